//! Changes one keyword of a schema, as its author might.

use serde_json::{Map, Value, json};

use crate::Rng;

const HOLD_ONE: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const HOLD_LIST: [&str; 5] = ["allOf", "anyOf", "oneOf", "items", "prefixItems"];
const HOLD_MAP: [&str; 4] = ["properties", "patternProperties", "dependencies", "dependentSchemas"];
const DEFINITIONS: [&str; 2] = ["definitions", "$defs"];
const COUNTS: [&str; 8] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "minContains",
    "maxContains",
];
const NUMBERS: [&str; 5] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const OTHERS: [&str; 9] = [
    "type",
    "enum",
    "const",
    "required",
    "pattern",
    "format",
    "uniqueItems",
    "dependentRequired",
    "$ref",
];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const FORMATS: [&str; 6] = ["date", "date-time", "email", "ipv4", "uri", "uuid"];

#[allow(dead_code, reason = "only the benchmark asks what was changed")]
pub struct Change {
    pub schema: Value,
    /// The subschema that was changed.
    pub pointer: String,
    pub keyword: String,
}

/// Picks one of the keywords that the schema uses, and then one of its uses, so that `type` doesn't crowd out
/// the rare ones. That use is removed or edited. `None` if the schema has no keyword.
pub fn change_one_keyword(schema: &Value, rng: &mut Rng) -> Option<Change> {
    let mut uses = Vec::new();
    find_uses(schema, "", &mut uses);
    let mut keywords = Vec::from_iter(uses.iter().map(|(_, keyword)| *keyword));
    keywords.sort_unstable();
    keywords.dedup();
    let keyword = rng.choice(keywords)?;
    uses.retain(|one| one.1 == keyword);
    let (pointer, _) = rng.choice(uses)?;

    let mut schema = schema.clone();
    let fields = schema.pointer_mut(&pointer)?.as_object_mut()?;
    let before = fields.clone();
    if rng.usize(..4) > 0 {
        edit(fields, keyword, rng);
    }
    if *fields == before {
        fields.shift_remove(keyword);
    }
    Some(Change { schema, pointer, keyword: keyword.into() })
}

fn find_uses<'a>(schema: &'a Value, pointer: &str, uses: &mut Vec<(String, &'a str)>) {
    for (key, value) in schema.as_object().into_iter().flatten() {
        let is_in = |names: &[&str]| names.contains(&key.as_str());
        if [&HOLD_ONE[..], &HOLD_LIST, &HOLD_MAP, &COUNTS, &NUMBERS, &OTHERS].into_iter().any(is_in)
        {
            uses.push((pointer.into(), key));
        }
        match value {
            Value::Array(parts) if is_in(&HOLD_LIST) => {
                for (index, part) in parts.iter().enumerate() {
                    find_uses(part, &format!("{pointer}/{key}/{index}"), uses);
                }
            }
            Value::Object(parts) if is_in(&HOLD_MAP) || is_in(&DEFINITIONS) => {
                for (name, part) in parts {
                    let name = name.replace('~', "~0").replace('/', "~1");
                    find_uses(part, &format!("{pointer}/{key}/{name}"), uses);
                }
            }
            _ if is_in(&HOLD_ONE) => find_uses(value, &format!("{pointer}/{key}"), uses),
            _ => {}
        }
    }
}

/// It may leave the keyword as it is.
fn edit(fields: &mut Map<String, Value>, keyword: &str, rng: &mut Rng) {
    let has_both = fields.contains_key("anyOf") && fields.contains_key("oneOf");
    if matches!(keyword, "anyOf" | "oneOf") && !has_both && rng.bool() {
        let other = if keyword == "anyOf" { "oneOf" } else { "anyOf" };
        let branches = fields.shift_remove(keyword).unwrap_or_default();
        fields.insert(other.into(), branches);
        return;
    }
    let type_name = TYPES[rng.usize(..TYPES.len())];
    let step = [-1, 1][rng.usize(..2)];
    match (keyword, &mut fields[keyword]) {
        ("const", value) => *value = "changed".into(),
        (_, Value::Bool(flag)) => *flag = !*flag,
        ("multipleOf", value) => *value = value.as_f64().map(|divisor| divisor * 2.0).into(),
        (_, value @ Value::Number(_)) => {
            *value = match value.as_i64().and_then(|whole| whole.checked_add(step)) {
                Some(..0) if COUNTS.contains(&keyword) => 1.into(),
                Some(whole) => whole.into(),
                None => value.as_f64().map(|number| number / 2.0).into(),
            }
        }
        ("type", Value::String(name)) if rng.bool() => *name = type_name.into(),
        ("type", value @ Value::String(_)) if *value != type_name => {
            *value = json!([value, type_name])
        }
        ("format", value) => *value = FORMATS[rng.usize(..FORMATS.len())].into(),
        ("pattern", Value::String(pattern)) => {
            let edits =
                [("^", ""), ("$", ""), ("]+", "]*"), ("]*", "]+"), ("a-z", "a-y"), ("0-9", "1-9")];
            let fits = |(from, _): &(&str, &str)| match *from {
                "^" => pattern.starts_with('^'),
                "$" => pattern.ends_with('$') && !pattern.ends_with("\\$"),
                _ => pattern.contains(from),
            };
            *pattern = match rng.choice(Vec::from_iter(edits.into_iter().filter(fits))) {
                Some(("$", _)) => pattern[..pattern.len() - 1].into(),
                Some((from, to)) => pattern.replacen(from, to, 1),
                None => format!("^({pattern})$"),
            };
        }
        ("enum" | "required", Value::Array(items)) if rng.bool() => items.push("added".into()),
        (_, Value::Array(items)) if items.len() > 1 => _ = items.remove(rng.usize(..items.len())),
        (_, Value::Object(parts)) if HOLD_MAP.contains(&keyword) && !parts.is_empty() => {
            let name = parts.keys().nth(rng.usize(..parts.len())).cloned().unwrap_or_default();
            let part = parts.shift_remove(&name).unwrap_or_default();
            parts.extend(rng.bool().then(|| (name + "2", part)));
        }
        (_, value @ Value::Object(_)) if HOLD_ONE.contains(&keyword) => {
            *value = json!({ "type": type_name })
        }
        _ => {}
    }
}
