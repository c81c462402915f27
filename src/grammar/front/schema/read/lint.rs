//! Warnings about what a schema's author probably meant to constrain the value, and doesn't.

use super::Schema;
use super::types::standard_name;
use crate::error::Place;
use crate::grammar::front::schema::algebra::Algebra;
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::{Keyword, is_annotation};
use crate::json::{Json, Map, push_key};

impl<'a> Algebra<'a> {
    /// Warns of keywords that look as if they constrain the value, and don't.
    pub(super) fn lint(&mut self, schema: &Schema<'a>) {
        let node = schema.source.node;
        let Some(fields) = self.documents.value(node).as_object() else { return };
        if fields.len() == schema.keywords.len() {
            return;
        }
        if schema.keywords.len() == 0
            && let Some(finding) = look_alike(fields, node == NodeId::ROOT)
        {
            let message = format!("the schema has no keyword, so it allows any value{finding}");
            self.warn(message, |this| Place::in_json(this.documents.pointer(node)));
        }
        for name in fields.keys().filter(|name| !is_annotation(name)) {
            let message = match Keyword::parse(name) {
                Some(keyword) if schema.keywords.has(keyword) => continue,
                Some(Keyword::Type) => continue,
                Some(keyword) if keyword.is_in(schema.draft) => {
                    format!(
                        "`{name}` is ignored: before draft 2019-09, `$ref` hides its neighbours"
                    )
                }
                Some(_) => format!("`{name}` is ignored: the draft in `$schema` doesn't have it"),
                None if !self.memory.unknown_keywords.insert(name) => continue,
                None if is_misplaced_property(schema, &fields[name])
                    && Keyword::resembling(name).is_none() =>
                {
                    format!(
                        "`{}` is no keyword, and is ignored; to describe a property, put it under \
                     `properties`",
                        name.escape_debug()
                    )
                }
                None => {
                    let Some(meant) = Keyword::resembling(name) else { continue };
                    let (name, meant) = (name.escape_debug(), meant.name());
                    format!("`{name}` is no keyword, and is ignored; did you mean `{meant}`?")
                }
            };
            self.warn(message, |this| {
                let mut pointer = this.documents.pointer(node);
                push_key(&mut pointer, name);
                Place::in_json(pointer)
            });
        }
    }
}

fn is_type(value: &Json) -> bool {
    value.as_str().and_then(standard_name).is_some()
}

fn is_schema(value: &Json) -> bool {
    is_type(&value["type"]) || value["properties"].is_object() || value["$ref"].is_string()
}

/// Whether an unknown key with this `value`, beside a `type`, seems to describe a property.
fn is_misplaced_property(schema: &Schema<'_>, value: &Json) -> bool {
    let Some(own_type) = schema.keywords.get(Keyword::Type) else { return false };
    let may_be_object = own_type == "object" || schema.source.node == NodeId::ROOT;
    may_be_object
        && !schema.keywords.has(Keyword::Properties)
        && (is_type(value) || is_schema(value))
}

/// What an object with no keywords was probably meant to be, as the end of a sentence. These are
/// valid schemas all the same, so they can't be refused.
fn look_alike(fields: &Map, is_root: bool) -> Option<String> {
    let unknown =
        || fields.iter().filter(|(name, _)| !is_annotation(name) && Keyword::parse(name).is_none());
    if let Some((name, _)) = unknown().find(|(_, value)| is_schema(value)) {
        return Some(format!(
            "; `{}` looks like a schema: put it under `properties`, or in place of this one",
            name.escape_debug()
        ));
    }
    if is_root && (fields.contains_key("$defs") || fields.contains_key("definitions")) {
        return Some("; to use one of its definitions, name that in a `$ref`".to_owned());
    }
    let is_example = if is_root {
        unknown().any(|(name, _)| Keyword::resembling(name).is_none())
            || fields.values().all(is_type)
    } else {
        unknown().next().is_some() && unknown().all(|(_, value)| is_type(value))
    };
    let name = unknown().chain(fields).next()?.0.as_str();
    is_example.then(|| {
        let schema =
            serde_json::json!({"type": "object", "properties": {name: {"type": "string"}}});
        format!("; it looks like an example of a value, whose schema has the form {schema}")
    })
}
