//! JSON Schema, lowered to rules.
//!
//! A grammar has no form for `allOf`, `not` or `oneOf`, so a schema can't be translated keyword by keyword.
//! Instead, [`mod@read`] turns each subschema into the set of values that it allows, [`algebra`] intersects and
//! subtracts those sets, and [`emit`] writes rules for the result. These are not separate passes: the emitter
//! asks for one level of a value at a time, and each set is computed on first use, so a schema can be recursive.
//!
//! # Glossary
//!
//! | Term | Meaning |
//! |---|---|
//! | node | A place in the schema or in another supplied document. Errors point at one |
//! | source | A subschema: a node, and the scope that decides what `$dynamicRef` means there |
//! | formula | Sources and constants, joined by "and" and "not". An [`algebra::Id`] names one |
//! | set | The values that satisfy a formula, listed by JSON type. Their items and properties are formulas again |
//! | shape | One alternative for a set's arrays or objects, such as "objects with a required key `a`" |
//! | sure, possible | Where a set can't be exact, only its sure members are emitted, but `not` removes both kinds |
//! | witness | A shape's demand that some key with some value exists, as negating `additionalProperties` gives |
//! | plan | One way to write an object shape: its declared entries, and patterns for the other keys |
//!
//! # One schema, from the request to the rules
//!
//! ```json
//! {"type": "json_schema", "json_schema": {"name": "paint", "schema": {
//!   "type": "object", "required": ["trim"], "additionalProperties": false,
//!   "properties": {"trim": {"$ref": "#/$defs/color", "not": {"const": "red"}}},
//!   "$defs": {"color": {"enum": ["red", "green", "blue"]}}}}}
//! ```
//!
//! 1. [`wrappers`] recognises OpenAI's `response_format`, and takes out the value at `/json_schema/schema`.
//!    [`document`] makes that value the root node, so `#` in a reference means the schema, not the request.
//! 2. The emitter asks for the root's set. [`mod@read`] gives one object shape, which requires `trim` and allows
//!    no other key. The value of `trim` is still only a formula, and its `$ref` has not been followed.
//! 3. [`emit`] makes the shape's only plan. To write the entry for `trim`, it asks for that formula's set.
//! 4. [`mod@read`] starts from all values, since `trim` has no `type`. [`document`] resolves the `$ref`, and
//!    [`algebra`] intersects with the target's set, which leaves three strings. For `not`, it subtracts `"red"`.
//! 5. [`emit`] writes the two remaining strings as one terminal. With compact whitespace, the rules in GBNF are
//!    `root ::= "{" trim-entry "}"` and `trim-entry ::= "\"trim\"" ":" ("\"green\"" | "\"blue\"")`.

mod algebra;
mod compare;
mod decimal;
mod document;
mod emit;
mod formats;
mod keywords;
mod metaschemas;
mod options;
mod read;
mod wrappers;

use self::algebra::Algebra;
pub(crate) use self::compare::{Excess, compare};
use self::document::Documents;
use self::emit::Emitter;
pub(crate) use self::emit::{Arguments, GAP_RULE, Notation, Values, Xml, XmlStyle, rare_forms};
#[cfg(feature = "schemars")]
pub(crate) use self::formats::date as date_pattern;
pub(crate) use self::options::{Document, Objects, Spelling};
pub use self::options::{KeyOrder, NumberStyle, SchemaOptions, Whitespace};
#[cfg(feature = "chat")]
pub(crate) use self::read::check::phrase;
pub(crate) use self::read::check::{Checker, Fault, Open, Tail, Visit, either, with_checker};
pub(crate) use self::wrappers::PARAMETER_FIELDS;
pub(crate) use self::wrappers::{located, schema_inside};
use crate::error::{Result, Warning};
use crate::grammar::ir::rules::{ExprId, Rules};
use crate::json::Json;

/// A schema, with all else that its grammar depends on.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) schema: &'a Json,
    /// The documents of the options, parsed, with their URIs.
    pub(crate) documents: &'a [(&'a str, &'a Json)],
    pub(crate) options: &'a SchemaOptions,
}

/// Adds the JSON texts that the schema allows to `rules`. They have no whitespace at either end,
/// and their pieces suit a greedy lexer.
pub(crate) fn lower_into(
    rules: &mut Rules,
    input: Input<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    emit::run(read(rules, input, warnings)?, input.options, Emitter::root)
}

/// [`lower_into`] for a tool's arguments: it leaves out all values but objects.
pub(crate) fn lower_object_into(
    rules: &mut Rules,
    input: Input<'_>,
    notation: Notation,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    emit::run(read(rules, input, warnings)?, input.options, |this| this.root_objects_in(notation))
}

/// The shapes of those objects, for a format that doesn't write them as JSON.
pub(crate) fn arguments_into(
    rules: &mut Rules,
    input: Input<'_>,
    notation: Notation,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Arguments>> {
    emit::run(read(rules, input, warnings)?, input.options, |this| this.root_arguments(notation))
}

/// Those objects as the elements of an XML-like style.
pub(crate) fn lower_xml_into(
    rules: &mut Rules,
    input: Input<'_>,
    xml: Xml<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    emit::run(read(rules, input, warnings)?, input.options, |this| this.root_xml(xml))
}

fn read<'a>(
    rules: &'a mut Rules,
    input: Input<'a>,
    warnings: &'a mut Vec<Warning>,
) -> Result<Algebra<'a>> {
    let found = wrappers::unwrap(input.schema, warnings)?;
    let documents = Documents::new(found.schema, found.pointer, input.documents)?;
    let mut algebra = Algebra::new(rules, documents, Algebra::read, warnings);
    algebra.strict = input.options.spelling().objects != Objects::Open || found.strict;
    algebra.plain_numbers = input.options.spelling().numbers == NumberStyle::Plain;
    algebra.given_sources = input.options.sources().clone();
    algebra.has_own_sources = !input.options.sources.is_empty();
    Ok(algebra)
}
