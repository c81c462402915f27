//! The keys that a map's key type reads.
//!
//! schemars says of an integer key only that it is made of digits, and of most others nothing.

use serde_json::{Map, Value, json};

use super::formats;
use super::probe::{MARKER, Probe};

const DIGITS: [&str; 2] = [r"^\d+$", r"^-?\d+$"];

/// The largest value of each integer type, widest first.
const MAXIMA: [u128; 5] =
    [u128::MAX, u64::MAX as u128, u32::MAX as u128, u16::MAX as u128, u8::MAX as u128];

/// Formats of keys, each with some of its strings. A type that reads those is taken to read all.
const FORMATS: [(&str, &[&str]); 10] = [
    ("ipv4", &["192.0.2.1"]),
    ("ipv6", &["2001:db8::1"]),
    ("uuid", &["67e55044-10b1-426f-9247-bb680e5fe0c8"]),
    ("date", &["2024-02-29"]),
    ("date-time", &["2024-02-29T12:30:00Z", "2024-02-29T12:30:00.5+01:00"]),
    ("partial-date-time", &["2024-02-29T12:30:00"]),
    ("zoned-date-time", &["2024-02-29T12:30:00Z[UTC]", "2024-02-29T12:30:00+01:00[+01:00]"]),
    ("partial-time", &["12:30:00"]),
    ("duration", &["PT1H2M3S"]),
    ("uri", &["https://example.org/a"]),
];

/// The schema of the values, if `schema` is a map with keys that it doesn't spell out.
pub(super) fn values_of(schema: &Value) -> Option<&Value> {
    let digits = DIGITS.map(|pattern| &schema["patternProperties"][pattern]);
    let others = [&schema["additionalProperties"], &schema["unevaluatedProperties"]];
    others.into_iter().chain(digits).find(|values| values.is_object())
}

/// The keys that are fields, beside a flattened map's.
pub(super) fn field_names(schema: &Value) -> Vec<String> {
    let (mut names, mut pending) = (Vec::new(), vec![schema]);
    while let Some(schema) = pending.pop() {
        names.extend(schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned());
        for keyword in ["anyOf", "oneOf", "allOf"] {
            pending.extend(schema[keyword].as_array().into_iter().flatten());
        }
    }
    names
}

/// A copy of a map's schema that demands the marker as a key.
pub(super) fn marked(map: &Value) -> Value {
    let mut copy = map.clone();
    copy["properties"][MARKER] = values_of(map).cloned().unwrap_or_default();
    // This is where the findings from other routes to the map are.
    copy.as_object_mut().map(|keywords| keywords.shift_remove("propertyNames"));
    json!({"allOf": [copy], "type": "object", "required": [MARKER]})
}

/// Lets the map have only the keys that its type reads.
pub(super) fn narrow(map: &mut Value, probe: &Probe<'_>) {
    let Some(mut choices) = readable_keys(probe) else { return };
    choices.push(json!({"enum": field_names(map)}));
    let keys = json!({"anyOf": choices});
    map["propertyNames"] = match map.get("propertyNames") {
        Some(earlier) => json!({"allOf": [earlier, keys]}),
        None => keys,
    };
}

/// Schemas for the keys that are read. serde reads none but strings and variants inside `flatten`
/// or an enum without an outer tag, so there may be no keys at all.
///
/// `None` if any string is read, or if the type has a syntax of its own. A key that it refuses is
/// then an error that the caller sees, where a guess would lose entries in silence.
fn readable_keys(probe: &Probe<'_>) -> Option<Vec<Value>> {
    // Some other part of the value may fail whatever the key is.
    let mut without_key: Value = probe.text.parse().ok()?;
    remove_marker(&mut without_key);
    let unrelated = (probe.read)(&without_key.to_string());
    let reads = |key: &str| {
        let outcome = probe.read_with(&Value::from(key).to_string());
        outcome.is_ok() || outcome == unrelated
    };
    if reads(MARKER) {
        return None;
    }
    let refusal = probe.read_with(&Value::from(MARKER).to_string()).err().unwrap_or_default();
    if refusal.starts_with("unknown variant") {
        // The message lists the variants, each in backticks.
        let variants = refusal.split('`').skip(1).step_by(2).filter(|name| reads(name));
        return Some(vec![json!({"enum": variants.collect::<Vec<_>>()})]);
    }
    if ["word", "WORD", "Word"].into_iter().any(reads) {
        return None;
    }
    let mut choices = Vec::new();
    if reads("true") && reads("false") {
        choices.push(json!({"enum": ["true", "false"]}));
    }
    if ["x", "~", "é", "森"].into_iter().all(reads) {
        choices.push(json!({"minLength": 1, "maxLength": 1}));
    }
    choices.extend(integer_keys(reads).map(|pattern| json!({"pattern": pattern})));
    for (format, examples) in FORMATS {
        if examples.iter().all(|example| reads(example)) {
            choices.push(formats::meaning(format).unwrap_or_else(|| json!({"format": format})));
        }
    }
    let takes_no_string = ["invalid type", "key to be a number", "did not match any variant"]
        .map(|why| refusal.contains(why));
    if choices.is_empty() && !takes_no_string.contains(&true) { None } else { Some(choices) }
}

fn remove_marker(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_marker),
        Value::Object(fields) => {
            fields.shift_remove(MARKER);
            fields.values_mut().for_each(remove_marker);
        }
        _ => {}
    }
}

/// A pattern for the keys of the widest integer type whose extremes are read.
fn integer_keys(reads: impl Fn(&str) -> bool) -> Option<String> {
    let mut maxima = MAXIMA.into_iter().flat_map(|max| [max, max >> 1]);
    let max = maxima.find(|max| reads("1") && reads(&max.to_string()))?;
    let mut choices = vec![from_one_to(max)];
    if reads("0") {
        choices.push("0".to_owned());
    }
    if let Some(lowest) = max.checked_add(1)
        && reads(&format!("-{lowest}"))
    {
        choices.push(format!("-({})", from_one_to(lowest)));
    }
    Some(format!("^({})$", choices.join("|")))
}

/// A pattern for the integers from 1 to `max`, which has at least two digits.
fn from_one_to(max: u128) -> String {
    let digits = max.to_string();
    let mut choices = vec![format!("[1-9][0-9]{{0,{}}}", digits.len() - 2), digits.clone()];
    for (at, digit) in digits.bytes().enumerate() {
        let least = if at == 0 { b'1' } else { b'0' };
        if digit > least {
            let (least, most, free) = (least as char, (digit - 1) as char, digits.len() - at - 1);
            choices.push(format!("{}[{least}-{most}][0-9]{{{free}}}", &digits[..at]));
        }
    }
    choices.join("|")
}
