//! Grammars for Rust types (feature `schemars`).
//!
//! schemars describes a type more loosely than serde reads it: a `u32` has no maximum, and an
//! `f32` may be `1e999`. So its schema is tightened before it is compiled.

mod keys;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::grammar::{Grammar, GrammarBuilder};

/// The definition that stands in for a value of any type.
const ANY: &str = "tokenmask.any";

impl Grammar {
    /// Matches JSON that deserialises as a `T` (feature `schemars`).
    ///
    /// Numbers keep to their type's range, and objects have only the keys that `T` reads. A
    /// hand-written `Deserialize` that refuses more than its `JsonSchema` says is not followed.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Person {
    ///     name: String,
    ///     age: Option<u8>,
    /// }
    /// let grammar = tokenmask::Grammar::for_type::<Person>()?;
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Grammar::json_schema`].
    pub fn for_type<T: JsonSchema + DeserializeOwned>() -> Result<Self> {
        Self::builder().for_type::<T>()
    }
}

impl GrammarBuilder {
    /// See [`Grammar::for_type`].
    pub fn for_type<T: JsonSchema + DeserializeOwned>(&self) -> Result<Grammar> {
        let builder = self.clone().schema_options(self.schema_options.clone().strict(true));
        let mut schema = schemars::schema_for!(T).to_value();
        tighten(&mut schema, true);
        let any = json!({"$ref": format!("#/$defs/{ANY}")});
        schema["$defs"][ANY] = json!({
            "type": ["null", "boolean", "number", "string", "array", "object"],
            "minimum": -LARGEST_F64,
            "maximum": LARGEST_F64,
            "items": any,
            "additionalProperties": any,
        });
        keys::bound_integer_keys(&mut schema, &builder, |text| {
            serde_json::from_str::<T>(text).is_ok()
        });
        builder.json_schema(&schema)
    }
}

/// Round bounds just inside the types' ranges. The exact ones would take a grammar of 309 digits.
const LARGEST_F64: f64 = 1e308;
const LARGEST_F32: f64 = 3.4e38;

/// `is_whole` says that `schema` is all that is known about a value, and not one of several parts.
fn tighten(schema: &mut Value, is_whole: bool) {
    if is_whole && *schema == true {
        *schema = json!({});
    }
    let Value::Object(keywords) = schema else { return };
    let is_typed = ["type", "enum", "const", "$ref", "properties"]
        .iter()
        .any(|key| keywords.contains_key(*key));
    let has_branches = ["anyOf", "oneOf", "allOf"].iter().any(|key| keywords.contains_key(*key));
    if is_whole && !is_typed && !has_branches {
        keywords.insert("$ref".into(), format!("#/$defs/{ANY}").into());
    }
    tighten_format(keywords);

    for (keyword, inner) in keywords {
        let is_whole = match keyword.as_str() {
            "anyOf" | "oneOf" => is_whole && !is_typed,
            "allOf" => false,
            "items" | "additionalProperties" | "unevaluatedProperties" => {
                tighten(inner, true);
                continue;
            }
            "prefixItems" | "properties" | "patternProperties" | "$defs" => true,
            _ => continue,
        };
        match inner {
            Value::Array(list) => list.iter_mut().for_each(|schema| tighten(schema, is_whole)),
            Value::Object(named) => named.values_mut().for_each(|schema| tighten(schema, is_whole)),
            _ => {}
        }
    }
}

/// Replaces the formats that schemars has made up by what they mean.
fn tighten_format(keywords: &mut Map<String, Value>) {
    let (least, most) = match keywords.get("format").and_then(Value::as_str) {
        Some("int8") => (json!(i8::MIN), json!(i8::MAX)),
        Some("int16") => (json!(i16::MIN), json!(i16::MAX)),
        Some("int32") => (json!(i32::MIN), json!(i32::MAX)),
        Some("int") => (json!(isize::MIN), json!(isize::MAX)),
        // Inside `flatten` and untagged enums, serde reads no integer wider than 64 bits.
        Some("int64" | "int128") => (json!(i64::MIN), json!(i64::MAX)),
        Some("uint8") => (json!(0), json!(u8::MAX)),
        Some("uint16") => (json!(0), json!(u16::MAX)),
        Some("uint32") => (json!(0), json!(u32::MAX)),
        Some("uint") => (json!(0), json!(usize::MAX)),
        Some("uint64" | "uint128") => (json!(0), json!(u64::MAX)),
        Some("float") => (json!(-LARGEST_F32), json!(LARGEST_F32)),
        Some("double") => (json!(-LARGEST_F64), json!(LARGEST_F64)),
        Some("ip") => {
            return replace_format(
                keywords,
                json!({"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}),
            );
        }
        _ => return,
    };
    replace_format(keywords, json!({"minimum": least, "maximum": most}));
}

/// Goes through `allOf`, so that the user's own, narrower bounds stay.
fn replace_format(keywords: &mut Map<String, Value>, meaning: Value) {
    keywords.shift_remove("format");
    if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
        parts.push(meaning);
    }
}
