//! What a schema says of the value at one place.
//!
//! This only decides which values are worth a second look, and what to call a fault. The grammar decides what
//! is valid. So it takes every branch of a choice, and follows only references that are JSON pointers.

use super::outline::Segment;
use crate::grammar::front::schema;
use crate::json::{Json, unescape_key};
use crate::quotes::{self, QUOTE};

/// The most subschemas that are looked at for each step of a path.
const MOST_SUBSCHEMAS: usize = 256;

/// The subschemas that may apply to one value.
#[derive(Default)]
pub(in crate::turn) struct Keywords<'a>(Vec<&'a Json>);

impl<'a> Keywords<'a> {
    pub(super) fn at<'b>(root: &'a Json, path: impl Iterator<Item = Segment<'b>>) -> Self {
        path.fold(Self::with_branches(root, vec![root]), |outer, step| outer.inner(root, &[step]))
    }

    /// A step of digits may be a key or a position.
    pub(super) fn at_pointer(root: &'a Json, pointer: &str) -> Self {
        pointer.split('/').skip(1).fold(Self::with_branches(root, vec![root]), |outer, step| {
            let key = unescape_key(step);
            match step.parse() {
                Ok(index) => outer.inner(root, &[Segment::Key(&key), Segment::Index(index)]),
                Err(_) => outer.inner(root, &[Segment::Key(&key)]),
            }
        })
    }

    /// Those of the value that any of these segments leads to.
    fn inner(&self, root: &'a Json, segments: &[Segment<'_>]) -> Self {
        let each = |&schema| segments.iter().flat_map(move |&segment| inside(schema, segment));
        Self::with_branches(root, self.0.iter().flat_map(each).take(MOST_SUBSCHEMAS).collect())
    }

    fn with_branches(root: &'a Json, mut schemas: Vec<&'a Json>) -> Self {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
            let lists = ["allOf", "anyOf", "oneOf"].map(|name| schema[name].as_array());
            let branches = lists.into_iter().flatten().flatten();
            let branches = branches.chain(schema.get("then")).chain(schema.get("else"));
            schemas.extend(branches.chain(target).take(MOST_SUBSCHEMAS - schemas.len()));
            next += 1;
        }
        Self(schemas)
    }

    fn first_of(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|&name| self.0.iter().any(|schema| schema.get(name).is_some()))
    }

    /// The keyword that keeps a string from being free text.
    pub(super) fn of_string(&self) -> Option<&'static str> {
        let other = || self.first_of(&["enum", "const", "format", "pattern"]);
        self.quote().map(|_| QUOTE).or_else(other).filter(|_| !self.is_fixed())
    }

    /// If the value is a quote, the names of its sources. None stand for all.
    pub(in crate::turn) fn quote(&self) -> Option<Vec<&'a str>> {
        self.0.iter().find_map(|schema| quotes::names_in(&schema[QUOTE]))
    }

    pub(super) fn may_be_null(&self) -> bool {
        self.0.iter().any(|schema| {
            let mut types = schema["type"].children().chain([&schema["type"]]);
            types.any(|name| name.as_str().is_some_and(|it| it.eq_ignore_ascii_case("null")))
                || schema["nullable"] == true
                || schema["enum"].children().chain(schema.get("const")).any(Json::is_null)
        })
    }

    /// The keys that this object declares after one, or all if it doesn't declare that.
    pub(super) fn keys_after(self, key: &str) -> impl Iterator<Item = &'a str> {
        let declared = self.0.into_iter().filter_map(|schema| schema["properties"].as_object());
        declared.flat_map(move |fields| {
            let known = fields.get_index_of(key).map_or(0, |at| at + 1);
            fields.keys().skip(known).map(String::as_str)
        })
    }

    /// Whether this container can do without an entry, and the others keep their meaning.
    pub(super) fn may_lack(&self, entry: Segment<'_>) -> bool {
        !self.0.iter().any(|schema| match entry {
            Segment::Key(key) => schema["required"].children().any(|name| name == key),
            Segment::Index(_) => schema.get("prefixItems").is_some() || schema["items"].is_array(),
        })
    }

    /// Whether there is only one value, which the model is therefore not asked for.
    pub(super) fn is_fixed(&self) -> bool {
        let has_one = |schema: &&Json| {
            schema.get("const").is_some() || schema["enum"].children().count() == 1
        };
        self.0.iter().copied().filter(has_one).count() == 1
            && self.first_of(&["anyOf", "oneOf", "if"]).is_none()
    }

    /// The keyword that refuses a number.
    pub(super) fn against(&self, number: f64) -> &'static str {
        type Test = fn(f64, f64) -> bool;
        let tests: [(_, Test); 5] = [
            ("maximum", |number, bound| number > bound),
            ("minimum", |number, bound| number < bound),
            ("exclusiveMaximum", |number, bound| number >= bound),
            ("exclusiveMinimum", |number, bound| number <= bound),
            ("multipleOf", |number, step| (number / step - (number / step).round()).abs() > 1e-9),
        ];
        let fails = |&(name, test): &(&str, Test)| {
            self.0.iter().any(|schema| schema[name].as_f64().is_some_and(|it| test(number, it)))
        };
        let listed = || self.quote().map(|_| QUOTE).or(self.first_of(&["enum", "const", "not"]));
        let other = || listed().unwrap_or("type");
        tests.into_iter().find(fails).map_or_else(other, |(name, _)| name)
    }

    /// What is wrong with a value that a keyword refuses, in the words of a [`Reason`](crate::testing::Reason).
    pub(in crate::turn) fn phrase(&self, keyword: &str) -> String {
        let mut bounds = self.0.iter().filter_map(|schema| schema.get(keyword));
        // If the branches of a choice differ, no one bound is to blame.
        let only = bounds.next().filter(|&first| bounds.all(|other| other == first));
        only.map_or_else(|| format!("refused by {keyword}"), |bound| schema::phrase(keyword, bound))
    }

    /// The largest value of a keyword such as `minItems`, or 0.
    pub(super) fn count(&self, name: &str) -> usize {
        self.0.iter().filter_map(|schema| Some(schema[name].as_f64()? as usize)).max().unwrap_or(0)
    }
}

fn inside<'a>(schema: &'a Json, segment: Segment<'_>) -> Vec<&'a Json> {
    match segment {
        Segment::Key(key) => match schema["properties"].get(key) {
            Some(declared) => vec![declared],
            None => {
                let patterns = schema["patternProperties"].children();
                patterns.chain(schema.get("additionalProperties")).collect()
            }
        },
        Segment::Index(index) => {
            let own = schema["prefixItems"].get(index).or(schema["items"].get(index));
            let rest = || schema.get("items").filter(|items| items.is_object());
            Vec::from_iter(own.or_else(rest).or(schema.get("additionalItems")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_are_found_through_references_and_branches() {
        let root: Json = r##"{"$ref": "#/$defs/all", "$defs": {"all": {
            "allOf": [{"$ref": "#"}],
            "properties": {"days": {"prefixItems": [{"maximum": 7}],
                "items": {"anyOf": [{"type": "null"}, {"format": "date"}]}}}}}}"##
            .parse()
            .unwrap();
        let day =
            |index| Keywords::at(&root, [Segment::Key("days"), Segment::Index(index)].into_iter());
        assert_eq!([day(0).of_string(), day(1).of_string()], [None, Some("format")]);
        assert_eq!([day(0).against(8.0), day(0).against(1.5)], ["maximum", "type"]);
    }
}
