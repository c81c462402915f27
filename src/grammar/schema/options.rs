//! What a caller can choose about a schema's grammar.

use std::sync::Arc;

use serde_json::Value;

/// How a JSON Schema becomes a grammar. No option lets an invalid text through.
///
/// ```
/// use serde_json::json;
/// use tokenmask::{Grammar, KeyOrder, SchemaOptions, Whitespace};
///
/// let options = SchemaOptions::default()
///     .key_order(KeyOrder::Any)
///     .whitespace(Whitespace::Compact)
///     .document("unit.json", json!({"enum": ["m", "ft"]}));
/// let schema = json!({"type": "array", "items": {"$ref": "unit.json"}});
/// let grammar = Grammar::builder().schema_options(options).json_schema(&schema)?;
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SchemaOptions {
    pub(crate) key_order: KeyOrder,
    pub(crate) whitespace: Whitespace,
    pub(crate) strict: bool,
    pub(crate) documents: Vec<(String, Arc<Value>)>,
}

/// The order of an object's keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyOrder {
    /// As `properties` lists them, and then any others. A schema can so put reasoning before
    /// the answer.
    #[default]
    Schema,
    /// Every order.
    Any,
}

/// The whitespace between JSON's tokens. There is never any before or after the whole value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Whitespace {
    /// Any ordinary layout. A gap holds up to 16 whitespace characters, or a line break and up to
    /// 160 of indentation, so that a model can't loop on it.
    #[default]
    Bounded,
    /// One space after each `,` and `:`, as Python's `json.dumps` writes.
    Spaced,
    /// None.
    Compact,
    /// A line for each item, indented by two spaces a level, as `serde_json::to_string_pretty`
    /// writes. Past 16 levels, the depth of the indentation is not checked.
    Pretty,
}

impl SchemaOptions {
    /// Sets the order of keys. Default: [`KeyOrder::Schema`].
    #[must_use]
    pub fn key_order(mut self, order: KeyOrder) -> Self {
        self.key_order = order;
        self
    }

    /// Sets the layout. Default: [`Whitespace::Bounded`].
    #[must_use]
    pub fn whitespace(mut self, whitespace: Whitespace) -> Self {
        self.whitespace = whitespace;
        self
    }

    /// Closes each object that has `properties`: it takes only the keys that the schema names, or
    /// that its `patternProperties`, `additionalProperties` or `unevaluatedProperties` allow.
    /// Default: off.
    #[must_use]
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Supplies a document that `$ref` may name, by `uri` or by its own `$id`. A relative `uri` is
    /// relative to the main schema. Nothing is ever fetched.
    #[must_use]
    pub fn document(mut self, uri: impl Into<String>, document: Value) -> Self {
        self.documents.push((uri.into(), Arc::new(document)));
        self
    }
}
