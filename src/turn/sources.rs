//! A request's sources for `x-quote`, and the places of its result's quotes in them.

use std::collections::BTreeMap;

use super::plan::Plan;
use super::progress::Progress;
use super::request::{Options, Raw};
use super::values::keywords_in;
use crate::chat::Tokenizer;
use crate::error::Result;
use crate::grammar::Grammar;
use crate::quotes::{SOURCE, Sources, Span};
use crate::tools::Tools;

/// Gives the grammars their defaults for generating, and the conversation as the source of any that has none.
pub(super) fn complete_grammars(options: &mut Options, tokenizer: &Tokenizer) -> Result<()> {
    if let Some((tools, builder)) = options.tools.as_mut().zip(options.grammar_options.as_ref()) {
        tools.take_sources(&builder.schema_options.sources);
    }
    let is_needed = options.tools.as_ref().is_some_and(Tools::needs_source)
        || options.answer_grammar().is_some_and(Grammar::needs_source);
    let messages = if is_needed { conversation(options, tokenizer) } else { Sources::default() };
    options.grammar = options.grammar.as_ref().map(|it| it.for_request(&messages)).transpose()?;
    options.tools = options.tools.as_ref().map(|it| it.for_request(&messages)).transpose()?;
    Ok(())
}

/// A raw prompt, or else the user's messages and the results of tools.
fn conversation(options: &Options, tokenizer: &Tokenizer) -> Sources {
    let prompt = options.raw.iter().map(|raw| match raw {
        Raw::Text(text) => ("prompt".into(), text.clone()),
        Raw::Tokens(tokens) => ("prompt".into(), tokenizer.decode(tokens)),
    });
    let messages = options.messages.iter().enumerate().flat_map(|(at, message)| {
        message.texts_for_the_model().enumerate().map(move |(part, text)| match part {
            0 => (format!("messages[{at}]"), text.to_owned()),
            _ => (format!("messages[{at}][{part}]"), text.to_owned()),
        })
    });
    prompt.chain(messages).collect()
}

impl Plan {
    /// The sources of a tool's arguments, by its namespace and name, or else of the answer.
    pub(super) fn sources_of(&self, tool: Option<(Option<&str>, &str)>) -> Sources {
        let given = || match tool {
            Some(_) => Some(self.options.tools.as_ref()?.sources.clone()),
            None => Some(self.options.answer_grammar()?.rules()?.given_sources.clone()),
        };
        let own = self.schema_of(tool).and_then(|schema| Sources::read(schema.get(SOURCE)?));
        own.or_else(given).unwrap_or_default()
    }
}

impl Progress {
    /// The place of each quote so far, by its pointer.
    pub(super) fn quotes(&self) -> BTreeMap<String, Span> {
        let (outline, mut quotes) = (&self.transcript.outline, BTreeMap::new());
        let leaves = if self.plan.has_quotes { outline.leaves() } else { &[] };
        for leaves in leaves.chunk_by(|a, b| a.tool == b.tool) {
            let tool = leaves[0].tool.as_deref().map(|(space, name)| (space.as_deref(), &**name));
            let sources = self.plan.sources_of(tool);
            quotes.extend(leaves.iter().filter_map(|leaf| {
                let names = keywords_in(&self.plan, tool, &leaf.pointer).quote()?;
                let span =
                    sources.named(&names).find(&outline.text()[leaf.place.clone()].parse().ok()?);
                Some((leaf.pointer.clone(), span?))
            }));
        }
        quotes
    }
}
