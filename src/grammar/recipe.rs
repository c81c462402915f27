//! Compiling a grammar again, with the defaults for generating and with a request's sources.

use std::sync::Arc;

use super::front::schema::Input;
use super::ir::rules::no_source;
use super::structural_tag::TagSource;
use super::{Grammar, GrammarBuilder};
use crate::error::Result;
use crate::json::Json;
use crate::quotes::Sources;

type Compile = dyn Fn(&Sources) -> Result<Grammar> + Send + Sync;

pub(super) enum Recipe {
    /// Its [`Grammar::schema`], with these options.
    Schema(GrammarBuilder),
    Tag(TagSource),
    /// For tools and for grammars around another: this gives the one for generating.
    Composed(Box<Compile>),
}

impl Grammar {
    /// This grammar, with the [defaults for generating](crate::SchemaOptions::for_generating) for each option
    /// that was left unset when it was compiled. A grammar with no JSON Schema in it stays as it is.
    ///
    /// Every request does this by itself. Call it for a decode loop of your own.
    ///
    /// ```
    /// use tokenmask::{Grammar, Matcher, Vocabulary};
    ///
    /// let schema = serde_json::json!({"properties": {"name": {}, "age": {}}});
    /// let grammar = Grammar::json_schema(&schema)?.for_generating()?;
    /// let mut matcher = Matcher::new(&Vocabulary::bytes(), &grammar)?;
    /// let answer = br#"{"age": 31, "name": "Maria"}"#.map(u32::from);
    /// assert_eq!(matcher.validate(&answer)?, answer.len());
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of compiling it.
    pub fn for_generating(&self) -> Result<Self> {
        self.for_request(&Sources::default())
    }

    /// Whether it has an `x-quote` with no source. A request then takes its messages for the sources, but
    /// a [`Matcher`](crate::Matcher) or an export refuses it.
    pub fn needs_source(&self) -> bool {
        self.check_has_sources().is_err()
    }

    pub(crate) fn check_has_sources(&self) -> Result<()> {
        let place = self.rules().and_then(|rules| rules.unsourced.clone());
        place.map_or(Ok(()), |place| Err(no_source(place)))
    }

    /// [`Self::for_generating`], with a request's messages if it [needs a source](Self::needs_source).
    pub(crate) fn for_request(&self, messages: &Sources) -> Result<Self> {
        let messages = if self.needs_source() { messages } else { &Sources::default() };
        match (self.recipe.as_deref(), &self.schema) {
            (Some(Recipe::Schema(builder)), Some(schema)) if self.may_change(builder) => {
                builder.clone().for_request(messages).shared_schema(schema)
            }
            (Some(Recipe::Tag(source)), _) => source.for_request(messages),
            (Some(Recipe::Composed(compile)), _) => compile(messages),
            _ => Ok(self.clone()),
        }
    }

    /// Notes the options that a schema was compiled with.
    pub(super) fn with_schema_options(self, builder: &GrammarBuilder) -> Self {
        Self { recipe: Some(Recipe::Schema(builder.clone()).into()), ..self }
    }

    /// Calls `work` with all that a schema's grammar was compiled from. `None` for any other grammar.
    pub(crate) fn with_schema_input<T>(
        &self,
        work: impl FnOnce(Input<'_>) -> Result<T>,
    ) -> Option<Result<T>> {
        let (Some(Recipe::Schema(builder)), Some(schema)) = (self.recipe.as_deref(), &self.schema)
        else {
            return None;
        };
        let options = &builder.schema_options;
        Some(builder.with_documents(|documents| work(Input { schema, documents, options })))
    }

    /// Whether compiling its schema for a request could give another grammar than `builder` did.
    fn may_change(&self, builder: &GrammarBuilder) -> bool {
        !builder.schema_options.is_for_generating || self.needs_source()
    }

    /// Its schema as it was given, and a builder with the limits, documents and sources for that.
    pub(crate) fn schema_and_builder(&self) -> Option<(&Json, GrammarBuilder)> {
        let Recipe::Schema(builder) = self.recipe.as_deref()? else { return None };
        Some((self.schema.as_deref()?, builder.clone()))
    }

    /// Says how to make this grammar for generating.
    pub(crate) fn with_recipe(
        self,
        compile: impl Fn(&Sources) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        Self { recipe: Some(Arc::new(Recipe::Composed(Box::new(compile)))), ..self }
    }

    /// The JSON Schema that it was compiled from. A grammar around one, such as a [lazy](Self::lazy)
    /// one, has none.
    pub fn schema(&self) -> Option<&Json> {
        super::front::schema::schema_inside(self.schema.as_deref()?).ok()
    }
}
