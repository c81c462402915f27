//! Grammars for Rust types (feature `schemars`).
//!
//! schemars describes a type more loosely than serde reads it: a `u32` has no maximum, and an
//! `f32` may be `1e999`. So its schema is tightened before it is compiled.

mod formats;
mod keys;
mod probe;
mod quote;
#[cfg(test)]
mod tests;
mod tool;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use self::formats::LARGEST_F64;
use self::probe::{MARKER, Probe, Reader};
pub use self::quote::Quote;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::{Grammar, GrammarBuilder, GrammarKind, KeyOrder};

/// The definition that stands in for a value of any type.
const ANY: &str = "tokenmask.any";

/// Where a subschema keeps its `format` once that is replaced. Compiling ignores this key.
const FORMAT: &str = "x-format";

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
    /// Those of [`Grammar::json_schema`], and [`ErrorKind::Unsupported`] if every `T` has a 128-bit
    /// integer where serde can't read one.
    pub fn for_type<T: JsonSchema + DeserializeOwned>() -> Result<Self> {
        Self::builder().for_type::<T>()
    }
}

impl GrammarBuilder {
    /// See [`Grammar::for_type`].
    pub fn for_type<T: JsonSchema + DeserializeOwned>(&self) -> Result<Grammar> {
        let builder = self.clone().schema_options(self.schema_options.clone().strict(true));
        let (schema, unreadable) = tight_schema::<T>(&builder);
        match (builder.compile(GrammarKind::JsonSchema, &schema), unreadable) {
            (Err(error), Some(pointer)) if error.kind() == ErrorKind::Unsatisfiable => {
                let message = "serde can't read a 128-bit integer inside `flatten`, or inside an \
                               enum without an outer tag";
                Err(Error::new(ErrorKind::Unsupported, message)
                    .at(Place::in_json(pointer))
                    .with_hint("use a 64-bit integer there"))
            }
            (grammar, _) => grammar,
        }
    }
}

/// The text of a schema for just the values that `T` reads, and the place of a 128-bit integer that
/// it can't read, if there is one.
fn tight_schema<T: JsonSchema + DeserializeOwned>(
    builder: &GrammarBuilder,
) -> (String, Option<String>) {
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
    let read = |text: &str| {
        deserialise::<T>(text)?;
        // serde reads an enum's content in another way if it comes before its tag.
        match builder.schema_options.spelling().key_order {
            KeyOrder::Any => deserialise::<T>(&probe::with_keys_reversed(text)),
            KeyOrder::Schema | KeyOrder::Required => Ok(()),
        }
    };
    let unreadable = ask_the_type(&mut schema, builder, &read);
    (formats::to_text(&schema), unreadable)
}

/// The error is serde's message, without its position.
fn deserialise<T: DeserializeOwned>(text: &str) -> Result<(), String> {
    serde_json::from_str::<T>(text).map(drop).map_err(|error| {
        let message = error.to_string();
        message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
    })
}

/// Fits the schema to what the type reads where only [`probe`] can tell: the keys of maps, 128-bit
/// integers and durations. Gives the place of such an integer that can't be read, if there is one.
fn ask_the_type(root: &mut Value, builder: &GrammarBuilder, read: Reader<'_>) -> Option<String> {
    let is_wide = |schema: &Value| schema[FORMAT] == "int128" || schema[FORMAT] == "uint128";
    let is_unclear = |schema: &Value| {
        keys::values_of(schema).is_some() || is_wide(schema) || schema[FORMAT] == "duration"
    };
    let mut unreadable = None;
    for position in probe::positions(root, is_unclear) {
        let Some(schema) = root.pointer(&position.pointer) else { continue };
        let is_map = keys::values_of(schema).is_some();
        let marked = if is_map { keys::marked(schema) } else { json!({"const": MARKER}) };
        let Some(probe) = Probe::new(root, &position, marked, builder, read) else { continue };
        let Some(schema) = root.pointer_mut(&position.pointer) else { continue };
        if is_map {
            keys::narrow(schema, &probe);
        } else if is_wide(schema) {
            // An untagged enum doesn't pass on why a variant failed.
            let causes = ["128 is not supported", "did not match any variant"];
            if probe.read_with("1").is_err_and(|why| causes.iter().any(|one| why.contains(one))) {
                schema["not"] = json!({"type": "number"});
                unreadable.get_or_insert(position.pointer);
            }
        } else if probe.read_with(r#""P1Y2M3D""#).is_ok()
            && let Some(meaning) = schema["allOf"].as_array_mut().and_then(|all| all.last_mut())
        {
            *meaning = formats::calendar_durations();
        }
    }
    unreadable
}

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
    replace_format(keywords);
    bound_clocks(keywords);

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

/// Replaces a format by what it means. That goes last in `allOf`, so the user's own bounds stay.
fn replace_format(keywords: &mut Map<String, Value>) {
    let format = keywords.get("format").and_then(Value::as_str);
    let Some(meaning) = format.and_then(formats::meaning) else { return };
    let format = keywords.shift_remove("format").unwrap_or_default();
    keywords.insert(FORMAT.into(), format);
    if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
        parts.push(meaning);
    }
}

/// `Duration` and `SystemTime` refuse fields whose sum overflows.
fn bound_clocks(keywords: &mut Map<String, Value>) {
    // The last second of the year 9999, which every platform's `SystemTime` holds.
    const LATEST: u64 = 253_402_300_799;
    let clocks = [("secs", u64::MAX, "nanos"), ("secs_since_epoch", LATEST, "nanos_since_epoch")];
    for (seconds, most, nanoseconds) in clocks {
        if keywords.get("required") == Some(&json!([seconds, nanoseconds]))
            && let Some(fields) = keywords.get_mut("properties")
            && fields[seconds]["format"] == "uint64"
            && fields[nanoseconds]["format"] == "uint32"
        {
            fields[seconds]["maximum"] = most.into();
            fields[nanoseconds]["maximum"] = 999_999_999.into();
        }
    }
}
