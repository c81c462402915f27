//! What a caller can choose about a schema's grammar.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::json::Json;
use crate::quotes::Sources;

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
    /// Each is `None` until the caller chooses, since its default depends on what the grammar is for.
    pub(crate) key_order: Option<KeyOrder>,
    pub(crate) whitespace: Option<Whitespace>,
    pub(crate) numbers: Option<NumberStyle>,
    pub(crate) strict: Option<bool>,
    pub(crate) is_for_generating: bool,
    pub(crate) documents: Vec<(String, Document)>,
    pub(crate) sources: Sources,
    /// What a request has for `x-quote`, if the caller has given no sources.
    pub(crate) messages: Sources,
}

/// The options, with a default for each that is unset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spelling {
    pub(crate) key_order: KeyOrder,
    pub(crate) whitespace: Whitespace,
    pub(crate) numbers: NumberStyle,
    pub(crate) objects: Objects,
}

/// Whether an object with `properties` takes other keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Objects {
    Open,
    Closed,
    /// Closed, unless nothing would then satisfy the schema.
    ClosedIfPossible,
}

/// The defaults. Every way into the crate takes its own from these two.
const FOR_MATCHING: Spelling = Spelling {
    key_order: KeyOrder::Schema,
    whitespace: Whitespace::Bounded,
    numbers: NumberStyle::Any,
    objects: Objects::Open,
};
const FOR_GENERATING: Spelling = Spelling {
    key_order: KeyOrder::Required,
    whitespace: Whitespace::Bounded,
    numbers: NumberStyle::Plain,
    objects: Objects::ClosedIfPossible,
};

/// A document that `$ref` may name, as it was supplied.
#[derive(Clone, Debug)]
pub(crate) enum Document {
    Parsed(Arc<Json>),
    /// It is parsed with the schema, since the limits are known only then.
    Text(Arc<str>),
}

/// The order of an object's keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeyOrder {
    /// As `properties` lists them, and then any others. A schema can so put reasoning before
    /// the answer.
    #[default]
    Schema,
    /// Required keys as `properties` lists them, and the others anywhere. A model that has skipped an
    /// optional key can so come back to it.
    Required,
    /// Every order.
    Any,
}

/// The whitespace between JSON's tokens. There is never any before or after the whole value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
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

/// How numbers may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NumberStyle {
    /// Every ordinary spelling. This suits checking a text.
    Any,
    /// Only spellings that can't lead a model astray. This suits generating.
    ///
    /// The digits before an exponent must be in range themselves, so a number from 0 to 1 can't
    /// start with `3.14`. Runs of digits are bounded: to 39 before the point, 21 after it, and 9
    /// in the fraction of a time's seconds. These rules yield where a schema needs more.
    Plain,
}

impl SchemaOptions {
    /// Gives the options that are left unset the defaults for a grammar that a model writes from: optional
    /// keys may come [anywhere](KeyOrder::Required), numbers are [plain](NumberStyle::Plain), and objects
    /// are [closed](Self::strict) unless nothing would then satisfy the schema. Every request uses these;
    /// see [`Grammar::for_generating`](crate::Grammar::for_generating).
    #[must_use]
    pub fn for_generating(self) -> Self {
        Self { is_for_generating: true, ..self }
    }

    /// Sets the order of keys. Default: [`KeyOrder::Schema`].
    #[must_use]
    pub fn key_order(mut self, order: KeyOrder) -> Self {
        self.key_order = Some(order);
        self
    }

    /// Sets the layout. Default: [`Whitespace::Bounded`].
    #[must_use]
    pub fn whitespace(mut self, whitespace: Whitespace) -> Self {
        self.whitespace = Some(whitespace);
        self
    }

    /// Sets how numbers may be written. Default: [`NumberStyle::Any`].
    #[must_use]
    pub fn numbers(mut self, style: NumberStyle) -> Self {
        self.numbers = Some(style);
        self
    }

    /// Closes each object that has `properties`: it takes only the keys that the schema names, or
    /// that its `patternProperties`, `additionalProperties` or `unevaluatedProperties` allow.
    /// Default: off.
    #[must_use]
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = Some(strict);
        self
    }

    /// Supplies a document that `$ref` may name, by `uri` or by its own `$id`. A relative `uri` is
    /// relative to the main schema. Nothing is ever fetched.
    #[must_use]
    pub fn document(mut self, uri: impl Into<String>, document: Value) -> Self {
        self.documents.push((uri.into(), Document::Parsed(Arc::new(document.into()))));
        self
    }

    /// Like [`SchemaOptions::document`], for JSON text, whose numbers are read exactly. Compiling
    /// reports a fault in its syntax.
    #[must_use]
    pub fn document_text(mut self, uri: impl Into<String>, text: &str) -> Self {
        self.documents.push((uri.into(), Document::Text(text.into())));
        self
    }

    /// Adds a text that the values with `"x-quote": true` are taken from, unless the schema has an `x-source`.
    /// Results and `x-quote` know it by `name`. Default: a request's messages from the user, and its tool results.
    #[must_use]
    pub fn source(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.sources.push(name.into(), text.into());
        self
    }

    pub(crate) fn sources(&self) -> &Sources {
        if self.sources.is_empty() { &self.messages } else { &self.sources }
    }

    pub(crate) fn spelling(&self) -> Spelling {
        let default = if self.is_for_generating { FOR_GENERATING } else { FOR_MATCHING };
        let objects =
            self.strict.map(|strict| if strict { Objects::Closed } else { Objects::Open });
        Spelling {
            key_order: self.key_order.unwrap_or(default.key_order),
            whitespace: self.whitespace.unwrap_or(default.whitespace),
            numbers: self.numbers.unwrap_or(default.numbers),
            objects: objects.unwrap_or(default.objects),
        }
    }
}
