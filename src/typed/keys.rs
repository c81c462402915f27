//! Bounds on the keys of maps such as `BTreeMap<u16, _>`.
//!
//! schemars says of such a key only that it is made of digits. So the type is asked: for each such
//! map, it is given the shortest value that holds the map with one extreme key, widest first.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::grammar::GrammarBuilder;
use crate::matcher::Matcher;
use crate::vocab::Vocabulary;

const UNSIGNED: &str = r"^\d+$";
const SIGNED: &str = r"^-?\d+$";

const UNSIGNED_MAXIMA: [u64; 4] = [u64::MAX, u32::MAX as u64, u16::MAX as u64, u8::MAX as u64];

/// A way down from a schema to one of its subschemas.
#[derive(Clone)]
enum Turn {
    Property(String),
    PatternProperty(String),
    Item(usize),
    Items,
    OtherProperties,
    Branch(&'static str, usize),
    /// With the pointer that it leads to.
    Reference(String),
}

pub(super) fn bound_integer_keys(
    root: &mut Value,
    builder: &GrammarBuilder,
    accepts: impl Fn(&str) -> bool,
) {
    let mut search = Search { root, route: Vec::new(), followed: HashSet::new(), maps: Vec::new() };
    search.visit(String::new());
    let maps = search.maps;

    // While one map is tried, the others have the one key that every integer type takes.
    let mut narrow = root.clone();
    maps.iter().for_each(|map| map.set_keys(&mut narrow, "^1$"));
    for map in &maps {
        let fits = |max: &u64| {
            let probe = requiring(&narrow, &narrow, &map.route, &max.to_string());
            shortest_text(&probe, &narrow, builder).is_some_and(|text| accepts(&text))
        };
        let max = UNSIGNED_MAXIMA.into_iter().map(|max| max >> u8::from(map.is_signed)).find(fits);
        // serde can't read integer keys at all inside `flatten` or an enum without an outer tag.
        map.set_keys(root, &max.map_or(r"[^\s\S]".into(), |max| keys_up_to(max, map.is_signed)));
    }
}

struct IntegerMap {
    pointer: String,
    is_signed: bool,
    route: Vec<Turn>,
}

impl IntegerMap {
    fn set_keys(&self, root: &mut Value, pattern: &str) {
        if let Some(schema) = root.pointer_mut(&self.pointer) {
            schema["propertyNames"] = json!({"pattern": pattern});
        }
    }
}

struct Search<'a> {
    root: &'a Value,
    route: Vec<Turn>,
    followed: HashSet<String>,
    maps: Vec<IntegerMap>,
}

impl Search<'_> {
    fn visit(&mut self, pointer: String) {
        let Some(schema) = self.root.pointer(&pointer) else { return };
        let has_keys = |pattern| !schema["patternProperties"][pattern].is_null();
        if has_keys(SIGNED) || has_keys(UNSIGNED) {
            self.maps.push(IntegerMap {
                pointer: pointer.clone(),
                is_signed: has_keys(SIGNED),
                route: self.route.clone(),
            });
        }
        for turn in turns(schema) {
            if let Turn::Reference(target) = &turn
                && (target.is_empty() || !self.followed.insert(target.clone()))
            {
                continue;
            }
            let next = turn.after(&pointer);
            self.route.push(turn);
            self.visit(next);
            self.route.pop();
        }
    }
}

fn turns(schema: &Value) -> Vec<Turn> {
    let keys = |keyword| schema[keyword].as_object().into_iter().flat_map(Map::keys).cloned();
    let indexes = |keyword| 0..schema[keyword].as_array().map_or(0, Vec::len);
    let mut turns = vec![Turn::Items, Turn::OtherProperties];
    turns.extend(keys("properties").map(Turn::Property));
    turns.extend(keys("patternProperties").map(Turn::PatternProperty));
    turns.extend(indexes("prefixItems").map(Turn::Item));
    for keyword in ["anyOf", "oneOf", "allOf"] {
        turns.extend(indexes(keyword).map(|index| Turn::Branch(keyword, index)));
    }
    let target = schema["$ref"].as_str().and_then(|uri| uri.strip_prefix('#'));
    turns.extend(target.map(|pointer| Turn::Reference(pointer.into())));
    turns
}

impl Turn {
    fn after(&self, pointer: &str) -> String {
        let escape = |key: &str| key.replace('~', "~0").replace('/', "~1");
        match self {
            Self::Property(key) => format!("{pointer}/properties/{}", escape(key)),
            Self::PatternProperty(key) => format!("{pointer}/patternProperties/{}", escape(key)),
            Self::Item(index) => format!("{pointer}/prefixItems/{index}"),
            Self::Items => format!("{pointer}/items"),
            Self::OtherProperties => format!("{pointer}/additionalProperties"),
            Self::Branch(keyword, index) => format!("{pointer}/{keyword}/{index}"),
            Self::Reference(target) => target.clone(),
        }
    }
}

/// A copy of `schema` whose every value reaches the map at the end of `route`, and has `key` there.
fn requiring(root: &Value, schema: &Value, route: &[Turn], key: &str) -> Value {
    let mut copy = schema.clone();
    let Some((turn, rest)) = route.split_first() else {
        copy["propertyNames"] = json!({"const": key});
        return json!({"allOf": [copy], "type": "object", "required": [key]});
    };
    let pointer = turn.after("");
    let from = if matches!(turn, Turn::Reference(_)) { root } else { schema };
    let inner = requiring(root, from.pointer(&pointer).unwrap_or(&Value::Null), rest, key);
    let demand = match turn {
        Turn::Reference(_) => {
            copy.as_object_mut().map(|keywords| keywords.shift_remove("$ref"));
            return json!({"allOf": [copy, inner]});
        }
        Turn::Branch("allOf", _) => json!({}),
        Turn::Branch(keyword, _) => {
            copy[keyword] = json!([inner]);
            return copy;
        }
        Turn::Property(name) => json!({"type": "object", "required": [name]}),
        Turn::PatternProperty(_) | Turn::OtherProperties => {
            json!({"type": "object", "minProperties": schema["required"].as_array().map_or(0, Vec::len) + 1})
        }
        Turn::Item(_) | Turn::Items => json!({"type": "array", "minItems": 1}),
    };
    if let Some(slot) = copy.pointer_mut(&pointer) {
        *slot = inner;
    }
    json!({"allOf": [copy, demand]})
}

/// The probe's references point into `root`, so it is compiled as that document's entry point.
fn shortest_text(probe: &Value, root: &Value, builder: &GrammarBuilder) -> Option<String> {
    const ROOT: &str = "urn:tokenmask:root";
    let probe = probe.to_string().replace("\"$ref\":\"#", &format!("\"$ref\":\"{ROOT}#"));
    let options = builder.schema_options.clone().document(ROOT, root.clone());
    let grammar = builder.clone().schema_options(options).json_schema(&probe.parse().ok()?).ok()?;
    let ending = Matcher::new(&Vocabulary::bytes(), &grammar).ok()?.ending().ok()?;
    String::from_utf8(ending.into_iter().map(|byte| byte as u8).collect()).ok()
}

/// A pattern for the integers up to `max` and, if signed, as far below zero.
fn keys_up_to(max: u64, is_signed: bool) -> String {
    let digits = max.to_string();
    let mut choices = vec![format!("[1-9][0-9]{{0,{}}}", digits.len() - 2), digits.clone()];
    for (at, digit) in digits.bytes().enumerate() {
        let least = if at == 0 { b'1' } else { b'0' };
        if digit > least {
            let (least, most, free) = (least as char, (digit - 1) as char, digits.len() - at - 1);
            choices.push(format!("{}[{least}-{most}][0-9]{{{free}}}", &digits[..at]));
        }
    }
    let (positive, sign) = (choices.join("|"), if is_signed { "-?" } else { "" });
    let lowest = if is_signed { format!("|-{}", max + 1) } else { String::new() };
    format!("^(0|{sign}({positive}){lowest})$")
}
