//! Tool calls: the list of tools, wire formats, their grammar, and the parser for its output.

mod cache_key;
mod call;
mod choice;
mod format;
mod kinds;
mod layout;
mod list;
mod lower;
mod parse;
mod read;
#[cfg(test)]
mod tests;
#[cfg(feature = "chat")]
mod write;

pub use self::call::ToolCall;
pub use self::choice::ToolChoice;
pub use self::format::ToolFormat;
use self::layout::Layout;
pub use self::list::Tools;
use self::lower::Lowering;
pub use self::parse::{ToolEvent, ToolParser};
use crate::error::Result;
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{KeyOrder, SchemaOptions, Spelling};
use crate::grammar::ir::rules::Rules;
use crate::grammar::{Grammar, GrammarBuilder, intern};
use crate::matcher::Matcher;
use crate::quotes::Sources;
use crate::vocab::Vocabulary;

/// Mistral's templates refuse an id of any other length.
pub(crate) const ID_LENGTH: usize = 9;

/// The name of a custom tool's one argument.
const INPUT: &str = "input";

/// The most digits in a call's counter.
const INDEX_DIGITS: usize = 4;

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
    /// [`Grammar::tools`], with this builder's limits, whitespace, number style and sources.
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
        let mut tools = tools.clone();
        tools.take_sources(self.schema_options.sources());
        let tools = &tools;
        let source = cache_key::source(tools, format, &self.schema_options, vocabulary);
        let grammar =
            intern::find_or(source, self.limits, || self.compile_tools(tools, format, vocabulary))?;
        let (builder, tools, format, vocabulary) =
            (self.clone().for_generating(), tools.clone(), format.clone(), vocabulary.clone());
        Ok(grammar.with_recipe(move |messages| {
            builder.tools(&tools.for_request(messages)?, &format, &vocabulary)
        }))
    }

    fn compile_tools(
        &self,
        tools: &Tools,
        format: &ToolFormat,
        vocabulary: &Vocabulary,
    ) -> Result<Grammar> {
        let mut rules = Rules::with_recipe(self.limits);
        let mut warnings = [format.warnings(), tools.warnings()].concat();
        let Spelling { whitespace, numbers, .. } = self.schema_options.spelling();
        let mut lowering = Lowering {
            markers: Markers { rules: &mut rules, vocabulary },
            format,
            layout: &Layout::of(format)?,
            options: argument_options(&tools.sources).whitespace(whitespace).numbers(numbers),
            warnings: &mut warnings,
        };
        rules.start = lowering.turn(tools)?;
        Grammar::from_rules(rules, warnings)
    }
}

/// Whether a grammar matches a whole text. One that names a model's tokens matches none.
pub(crate) fn matches(grammar: &Grammar, text: &str) -> bool {
    Matcher::new(&Vocabulary::bytes(), grammar).is_ok_and(|mut matcher| {
        text.bytes().all(|byte| matcher.consume(byte.into()).is_ok()) && matcher.is_accepting()
    })
}

fn argument_options(sources: &Sources) -> SchemaOptions {
    let options = SchemaOptions { messages: sources.clone(), ..SchemaOptions::default() };
    options.key_order(KeyOrder::Any).strict(true)
}
