//! JSON Schema, lowered to rules.
//!
//! 1. [`wrappers`] takes the schema out of a request, and [`document`] follows its references.
//! 2. [`read`] turns one subschema's keywords into a set of values, on first use.
//! 3. [`algebra`] intersects and subtracts such sets, so that no `not` or `oneOf` is left.
//! 4. [`emit`] spells a set as JSON text.

mod algebra;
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
use self::document::Documents;
use self::emit::Emitter;
pub(crate) use self::emit::{
    Arguments, GAP_RULE, Notation, Values, Xml, XmlStyle, json_escapes, rare_forms,
};
#[cfg(feature = "schemars")]
pub(crate) use self::formats::date as date_pattern;
pub(crate) use self::options::Document;
pub use self::options::{KeyOrder, NumberStyle, SchemaOptions, Whitespace};
pub(crate) use self::wrappers::PARAMETER_FIELDS;
#[cfg(feature = "chat")]
pub(crate) use self::wrappers::schema_inside;
use crate::error::{Result, Warning};
use crate::grammar::front::json::Json;
use crate::grammar::ir::rules::{ExprId, Rules};

/// A schema, with all else that its grammar depends on.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) schema: Json<'a>,
    /// The documents of the options, parsed, with their URIs.
    pub(crate) documents: &'a [(&'a str, Json<'a>)],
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
    algebra.strict = input.options.strict || found.strict;
    algebra.plain_numbers = input.options.has_plain_numbers();
    Ok(algebra)
}
