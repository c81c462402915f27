//! A field that is taken from a source.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::quotes::QUOTE;

/// A string or a number that must be in the request's source (feature `schemars`). Its schema has
/// `"x-quote": true`.
///
/// ```
/// use tokenmask::{Grammar, Quote, SchemaOptions};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Invoice {
///     customer: Quote,
///     total: Option<Quote<f64>>,
/// }
/// let options = SchemaOptions::default().source("mail", "Ola Nordmann owes $1,240.50.");
/// let grammar = Grammar::builder().schema_options(options).for_type::<Invoice>()?;
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Quote<T = String>(pub T);

impl<T> Deref for Quote<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: std::fmt::Display> std::fmt::Display for Quote<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: JsonSchema> JsonSchema for Quote<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Quote_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<T>();
        schema.insert(QUOTE.into(), true.into());
        schema
    }
}
