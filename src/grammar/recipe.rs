//! Compiling a grammar again, with the defaults for generating.

use std::sync::Arc;

use super::front::schema::SchemaOptions;
use super::structural_tag::TagSource;
use super::{Grammar, GrammarBuilder};
use crate::error::Result;
use crate::json::Json;

pub(super) enum Recipe {
    /// Its [`Grammar::schema`], with these options.
    Schema(GrammarBuilder),
    Tag(TagSource),
    /// For tools and for grammars around another: this gives the one for generating.
    Composed(Box<dyn Fn() -> Result<Grammar> + Send + Sync>),
}

impl Grammar {
    /// This grammar, with the [defaults for generating](SchemaOptions::for_generating) for each option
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
        match (self.recipe.as_deref(), &self.schema) {
            (Some(Recipe::Schema(builder)), Some(schema)) => {
                builder.clone().for_generating().shared_schema(schema)
            }
            (Some(Recipe::Tag(source)), _) => source.for_generating(),
            (Some(Recipe::Composed(compile)), _) => compile(),
            _ => Ok(self.clone()),
        }
    }

    /// Notes the options that a schema was compiled with, unless generating would leave them as they are.
    pub(super) fn with_schema_options(self, builder: &GrammarBuilder) -> Self {
        let options: &SchemaOptions = &builder.schema_options;
        let recipe = (!options.is_for_generating).then(|| Recipe::Schema(builder.clone()).into());
        Self { recipe, ..self }
    }

    /// Says how to make this grammar for generating.
    pub(crate) fn with_recipe(
        self,
        compile: impl Fn() -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        Self { recipe: Some(Arc::new(Recipe::Composed(Box::new(compile)))), ..self }
    }

    /// The JSON Schema that it was compiled from. A grammar around one, such as a [lazy](Self::lazy)
    /// one, has none.
    pub fn schema(&self) -> Option<&Json> {
        super::front::schema::schema_inside(self.schema.as_deref()?).ok()
    }
}
