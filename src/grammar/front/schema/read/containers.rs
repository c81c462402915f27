//! The keywords for arrays and objects.

use super::Schema;
use crate::grammar::front::schema::algebra::{
    Algebra, Array, Contains, Id, KeyRule, Language, Object, Origin, Property, Step, Uniqueness,
};
use crate::grammar::front::schema::keywords::{Draft, Keyword};
use crate::json::Json;

impl Schema<'_> {
    /// The keywords for the first items and for the rest. Draft 2020-12 renamed both.
    pub(super) fn item_keywords(&self) -> (Keyword, Keyword) {
        if self.keywords.get(Keyword::Items).is_some_and(Json::is_array) {
            (Keyword::Items, Keyword::AdditionalItems)
        } else {
            (Keyword::PrefixItems, Keyword::Items)
        }
    }

    pub(super) fn contains_evaluates(&self) -> bool {
        self.draft >= Draft::Of2020
    }
}

impl<'a> Algebra<'a> {
    pub(super) fn read_array(&mut self, schema: &Schema<'a>) -> Step<Array> {
        let (first, others) = schema.item_keywords();
        let (min, max) = self.bounds(schema, Keyword::MinItems, Keyword::MaxItems)?;
        let mut array = Array {
            prefix: self.subschemas(schema, first)?,
            rest: self.subschema(schema, others)?.unwrap_or(Id::ANY),
            min,
            max,
            node: Some(schema.source.node),
            ..Array::default()
        };
        if let Some(item) = self.subschema(schema, Keyword::Contains)? {
            let (min, max) = self.bounds(schema, Keyword::MinContains, Keyword::MaxContains)?;
            let min = if schema.keywords.has(Keyword::MinContains) { min } else { 1 };
            array.contains.push(Contains { from: 0, item, min, max });
        }
        if self.typed(schema, Keyword::UniqueItems, "true or false", Json::as_bool)? == Some(true) {
            array.uniqueness = Uniqueness::Required(self.keyword_ref);
        }
        Ok(array)
    }

    pub(super) fn read_object(&mut self, schema: &Schema<'a>) -> Step<Object<'a>> {
        let (min, max) = self.bounds(schema, Keyword::MinProperties, Keyword::MaxProperties)?;
        let mut object = Object { min, max, node: Some(schema.source.node), ..Object::default() };
        object.closable = self.strict && schema.keywords.has(Keyword::Properties);

        let mut patterned = Language::default();
        for (pattern, source) in self.map(schema, Keyword::PatternProperties)? {
            let rule = KeyRule { keys: self.pattern(pattern)?, value: self.schema(source)? };
            patterned = patterned.or(rule.keys, &mut self.rules.regexes);
            self.add_rule(&mut object, rule);
        }
        if let Some(names) = self.subschema(schema, Keyword::PropertyNames)? {
            let allowed = self.set(names)?.strings.language(&mut self.rules.regexes);
            let keys = Language::from(self.anything).minus(allowed, &mut self.rules.regexes);
            object.rules.push(KeyRule { keys, value: Id::NONE });
        }
        let listed = self.map(schema, Keyword::Properties)?;
        object.properties.reserve(listed.len());
        for (name, source) in listed {
            let own = self.schema(source)?;
            let ruled = self.ruled(&object.rules, name, &mut object.approximation)?;
            let (value, node) = (self.and(own, ruled), Some(source.node));
            let property = Property { value, required: false, origin: Origin::Listed, node };
            object.properties.insert(name.into(), property);
        }
        if let Some(value) = self.subschema(schema, Keyword::AdditionalProperties)? {
            let keys = Language::from(self.anything).minus(patterned, &mut self.rules.regexes);
            self.add_rule(&mut object, KeyRule { keys, value });
        }
        if let Some(names) = self.keyword(schema, Keyword::Required) {
            self.require(&mut object, names)?;
        }
        Ok(object)
    }

    pub(super) fn add_rule(&mut self, object: &mut Object<'a>, rule: KeyRule) {
        if self.strict {
            object.invited = object.invited.or(rule.keys, &mut self.rules.regexes);
        }
        if rule.value != Id::ANY {
            object.rules.push(rule);
        }
    }

    pub(super) fn require(&mut self, object: &mut Object<'a>, names: &'a Json) -> Step<()> {
        let expected = "an array of the names of properties";
        for name in names.as_array().ok_or_else(|| self.malformed(expected))? {
            let name = name.as_str().ok_or_else(|| self.malformed(expected))?;
            if let Some(property) = object.properties.get_mut(name) {
                property.required = true;
            } else {
                let value = self.ruled(&object.rules, name, &mut object.approximation)?;
                let property =
                    Property { value, required: true, origin: Origin::Required, node: None };
                object.properties.insert(name.into(), property);
            }
        }
        Ok(())
    }
}
