//! JSON Schema, lowered to rules.
//!
//! 1. [`document`] finds subschemas and follows references.
//! 2. [`read`] turns one subschema's keywords into a set of values, on first use.
//! 3. [`algebra`] intersects and subtracts such sets, so that no `not` or `oneOf` is left.
//! 4. [`emit`] spells a set as JSON text.

mod algebra;
mod decimal;
mod document;
mod emit;
mod formats;
mod keywords;
mod options;
mod pattern;
mod read;

use serde_json::Value;

use self::algebra::Algebra;
use self::document::Documents;
use self::emit::Emitter;
pub(crate) use self::emit::{Arguments, Values};
pub use self::options::{KeyOrder, SchemaOptions, Whitespace};
use super::rules::{ExprId, Rules};
use crate::error::{Result, Warning};

/// Adds the JSON texts that `schema` allows to `rules`. They have no whitespace at either end, and
/// their pieces suit a greedy lexer.
pub(crate) fn lower_into(
    rules: &mut Rules,
    schema: &Value,
    options: &SchemaOptions,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    emit::run(read(rules, schema, options, warnings)?, options, Emitter::root)
}

/// [`lower_into`] for a tool's arguments: it leaves out all values but objects.
pub(crate) fn lower_object_into(
    rules: &mut Rules,
    schema: &Value,
    options: &SchemaOptions,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    emit::run(read(rules, schema, options, warnings)?, options, Emitter::root_objects)
}

/// The shapes of those objects, for a format that doesn't write them as JSON.
pub(crate) fn arguments_into(
    rules: &mut Rules,
    schema: &Value,
    options: &SchemaOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Arguments>> {
    emit::run(read(rules, schema, options, warnings)?, options, Emitter::root_arguments)
}

fn read<'a>(
    rules: &'a mut Rules,
    schema: &'a Value,
    options: &'a SchemaOptions,
    warnings: &'a mut Vec<Warning>,
) -> Result<Algebra<'a>> {
    let Unwrapped { schema, pointer, strict } = unwrap(schema);
    let documents = Documents::new(schema, pointer, &options.documents)?;
    Ok(Algebra::new(rules, documents, warnings, options.strict || strict))
}

struct Unwrapped<'a> {
    schema: &'a Value,
    pointer: &'static str,
    strict: bool,
}

/// Takes the schema out of OpenAI's `response_format`, or out of that object's `json_schema`. Read
/// as a schema itself, the wrapper has no keyword, and would allow any value.
fn unwrap(outer: &Value) -> Unwrapped<'_> {
    let is_format = outer["type"] == "json_schema";
    let (wrapper, pointer) = match outer.get("json_schema") {
        Some(inner) if is_format => (inner, "/json_schema/schema"),
        _ => (outer, "/schema"),
    };
    let belongs = |key: &String| {
        matches!(key.as_str(), "name" | "description" | "schema" | "strict")
            || is_format && key == "type"
    };
    match wrapper.as_object() {
        Some(fields) if fields.keys().all(belongs) && wrapper["schema"].is_object() => {
            Unwrapped { schema: &wrapper["schema"], pointer, strict: wrapper["strict"] == true }
        }
        _ => Unwrapped { schema: outer, pointer: "", strict: false },
    }
}
