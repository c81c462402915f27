//! Tool calls: the list of tools, wire formats, their grammar, and the parser for its output.

mod call;
mod format;
mod grammar;
mod list;
mod parse;
mod tagged;
#[cfg(test)]
mod tests;

pub use self::call::ToolCall;
pub use self::format::ToolFormat;
use self::grammar::Lowering;
use self::list::Tool;
pub use self::list::{ToolChoice, Tools};
use crate::error::Result;
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{KeyOrder, SchemaOptions};
use crate::grammar::ir::rules::Rules;
use crate::grammar::{Grammar, GrammarBuilder};
use crate::vocab::Vocabulary;

/// Mistral's templates refuse an id of any other length.
const ID_LENGTH: usize = 9;

impl Grammar {
    /// Matches one turn of a model that has these tools. [`Tools::parse`] reads its output.
    ///
    /// Arguments come in any order. An object that has `properties` takes no keys but those that
    /// its schema names or allows outright, so a model can't invent an argument. The vocabulary
    /// says which of the format's markers are special tokens.
    ///
    /// # Errors
    ///
    /// Those of [`Grammar::json_schema`], placed in the list of tools, and
    /// [`ErrorKind::InvalidArgument`](crate::ErrorKind::InvalidArgument) for a faulty format or a
    /// choice that no tool meets.
    pub fn tools(tools: &Tools, format: &ToolFormat, vocabulary: &Vocabulary) -> Result<Self> {
        Self::builder().tools(tools, format, vocabulary)
    }
}

impl GrammarBuilder {
    /// [`Grammar::tools`], with this builder's limits, whitespace and number style.
    ///
    /// # Errors
    ///
    /// As for [`Grammar::tools`].
    pub fn tools(
        &self,
        tools: &Tools,
        format: &ToolFormat,
        vocabulary: &Vocabulary,
    ) -> Result<Grammar> {
        let (mut rules, mut warnings) = (Rules::new(self.limits), Vec::new());
        let SchemaOptions { whitespace, numbers, .. } = self.schema_options;
        let mut lowering = Lowering {
            markers: Markers { rules: &mut rules, vocabulary },
            format,
            layout: format.layout()?,
            options: SchemaOptions { whitespace, numbers, ..argument_options() },
            warnings: &mut warnings,
        };
        rules.start = lowering.turn(tools)?;
        Grammar::from_rules(rules, warnings)
    }
}

impl Tools {
    fn callable(&self) -> impl Iterator<Item = &Tool> {
        self.list.iter().filter(|tool| match &self.choice {
            ToolChoice::Auto | ToolChoice::Required => true,
            ToolChoice::None => false,
            ToolChoice::Named(name) => tool.name == *name,
        })
    }
}

fn argument_options() -> SchemaOptions {
    SchemaOptions::default().key_order(KeyOrder::Any).strict(true)
}
