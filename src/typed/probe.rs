//! Asks a type what it reads, where its schema doesn't tell.
//!
//! schemars describes the keys of a `HashMap<bool, _>` as any strings, and an `i128` in the same way
//! inside `flatten`, where serde can't read one. So for each such place we make the shortest value
//! that reaches it, put candidates there, and see which ones deserialise.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::ANY;
use super::formats::to_text;
use crate::grammar::{GrammarBuilder, GrammarKind};
use crate::json::pointer_to;
use crate::matcher::Matcher;
use crate::vocab::Vocabulary;

/// The string that stands where the candidates go, as a key or as a value.
pub(super) const MARKER: &str = "tokenmask probe";

/// A definition may be read differently wherever it is used, but the ways to it can be
/// exponentially many. This many are tried.
const ROUTES_PER_DEFINITION: usize = 8;

/// Deserialises a text as the type, and gives the error's message if that fails.
pub(super) type Reader<'a> = &'a dyn Fn(&str) -> Result<(), String>;

/// A step down from a schema to one of its subschemas.
#[derive(Clone, PartialEq)]
enum Step {
    Property(String),
    PatternProperty(String),
    OtherProperties(&'static str),
    Item(usize),
    Items,
    Branch(&'static str, usize),
    /// With the pointer that it leads to.
    Reference(String),
}

/// A subschema, with one way to reach it from the root.
pub(super) struct Position {
    pub(super) pointer: String,
    route: Vec<Step>,
}

/// The subschemas that are `wanted`, each after those around it.
pub(super) fn positions(root: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<Position> {
    let (mut found, mut visits) = (Vec::new(), HashMap::new());
    let mut pending = vec![Position { pointer: String::new(), route: Vec::new() }];
    while let Some(position) = pending.pop() {
        let Some(schema) = root.pointer(&position.pointer) else { continue };
        for step in steps(schema).into_iter().rev() {
            if let Step::Reference(target) = &step {
                let count = visits.entry(target.clone()).or_insert(0);
                let recurs = target.is_empty() || position.route.contains(&step);
                if recurs || target.ends_with(ANY) || *count == ROUTES_PER_DEFINITION {
                    continue;
                }
                *count += 1;
            }
            let pointer = step.after(&position.pointer);
            pending.push(Position { pointer, route: [&position.route[..], &[step]].concat() });
        }
        if wanted(schema) {
            found.push(position);
        }
    }
    found
}

fn steps(schema: &Value) -> Vec<Step> {
    let keys = |keyword| schema[keyword].as_object().into_iter().flat_map(Map::keys).cloned();
    let indexes = |keyword| 0..schema[keyword].as_array().map_or(0, Vec::len);
    let mut steps = vec![Step::Items];
    steps.extend(["additionalProperties", "unevaluatedProperties"].map(Step::OtherProperties));
    steps.extend(keys("properties").map(Step::Property));
    steps.extend(keys("patternProperties").map(Step::PatternProperty));
    steps.extend(indexes("prefixItems").map(Step::Item));
    for keyword in ["anyOf", "oneOf", "allOf"] {
        steps.extend(indexes(keyword).map(|index| Step::Branch(keyword, index)));
    }
    if let Some(pointer) = schema["$ref"].as_str().and_then(|uri| uri.strip_prefix('#')) {
        steps.push(Step::Reference(percent_decode_str(pointer).decode_utf8_lossy().into()));
    }
    steps
}

impl Step {
    fn after(&self, pointer: &str) -> String {
        match self {
            Self::Property(key) => pointer_to(&format!("{pointer}/properties"), key),
            Self::PatternProperty(key) => pointer_to(&format!("{pointer}/patternProperties"), key),
            Self::OtherProperties(keyword) => format!("{pointer}/{keyword}"),
            Self::Item(index) => format!("{pointer}/prefixItems/{index}"),
            Self::Items => format!("{pointer}/items"),
            Self::Branch(keyword, index) => format!("{pointer}/{keyword}/{index}"),
            Self::Reference(target) => target.clone(),
        }
    }
}

/// A value of the type with [`MARKER`] in it, as text.
pub(super) struct Probe<'a> {
    pub(super) text: String,
    pub(super) read: Reader<'a>,
}

impl<'a> Probe<'a> {
    /// The shortest value that reaches `position`, and there follows `marked`, a schema that
    /// demands the marker. `None` if no value gets there.
    pub(super) fn new(
        root: &Value,
        position: &Position,
        marked: Value,
        builder: &GrammarBuilder,
        read: Reader<'a>,
    ) -> Option<Self> {
        // The references point into `root`, so that is supplied as another document.
        const ROOT: &str = "urn:tokenmask:root";
        let schema = to_text(&requiring(root, root, &position.route, marked));
        let schema = schema.replace("\"$ref\":\"#", &format!("\"$ref\":\"{ROOT}#"));
        // What a type reads doesn't depend on any source, so its quotes are taken for plain values.
        let unquoted = |text: &str| text.replace("\"x-quote\":true", "\"x-quote\":false");
        let (schema, root) = (unquoted(&schema), unquoted(&to_text(root)));
        let options = builder.schema_options.clone().document_text(ROOT, &root);
        let grammar =
            builder.clone().schema_options(options).compile(GrammarKind::JsonSchema, &schema);
        let ending = Matcher::new(&Vocabulary::bytes(), &grammar.ok()?).ok()?.ending().ok()?;
        let text = String::from_utf8(ending.into_iter().map(|byte| byte as u8).collect()).ok()?;
        text.contains(MARKER).then_some(Self { text, read })
    }

    /// Deserialises the value with some JSON text in place of the marker.
    pub(super) fn read_with(&self, json: &str) -> Result<(), String> {
        (self.read)(&self.text.replace(&format!("\"{MARKER}\""), json))
    }
}

/// The same JSON with the keys of each object in the opposite order.
pub(super) fn with_keys_reversed(text: &str) -> String {
    fn reverse(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(reverse).collect(),
            Value::Object(fields) => {
                fields.into_iter().rev().map(|(key, value)| (key, reverse(value))).collect()
            }
            scalar => scalar,
        }
    }
    text.parse().map_or_else(|_| text.to_owned(), |value| reverse(value).to_string())
}

/// A copy of `schema` whose every value goes along `route`, and at its end follows `last`.
fn requiring(root: &Value, schema: &Value, route: &[Step], last: Value) -> Value {
    let Some((step, rest)) = route.split_first() else { return last };
    let mut copy = schema.clone();
    let pointer = step.after("");
    let from = if matches!(step, Step::Reference(_)) { root } else { schema };
    let inner = requiring(root, from.pointer(&pointer).unwrap_or(&Value::Null), rest, last);
    let demand = match step {
        Step::Reference(_) => {
            copy.as_object_mut().map(|keywords| keywords.shift_remove("$ref"));
            return json!({"allOf": [copy, inner]});
        }
        Step::Branch("allOf", _) => json!({}),
        Step::Branch(keyword, _) => {
            copy[keyword] = json!([inner]);
            return copy;
        }
        Step::Property(name) => json!({"type": "object", "required": [name]}),
        Step::PatternProperty(_) | Step::OtherProperties(_) => {
            // Some key that is no field's.
            let fields = super::keys::field_names(schema);
            json!({"type": "object", "not": {"propertyNames": {"enum": fields}}})
        }
        Step::Item(_) | Step::Items => json!({"type": "array", "minItems": 1}),
    };
    if let Some(slot) = copy.pointer_mut(&pointer) {
        *slot = inner;
    }
    json!({"allOf": [copy, demand]})
}
