//! The part of a turn that never changes: a request, rendered, tokenised and compiled.

use super::constraint::Constraint;
use super::prompt::Prompt;
use super::request::Options;
use super::{Finish, Generation};
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::tools::{self, ToolParser};

pub(super) struct Plan {
    pub(super) tokenizer: Tokenizer,
    pub(super) options: Options,
    pub(super) prompt: Prompt,
    /// The grammar of all that follows the reasoning and the prompt's header.
    pub(super) grammar: Option<Grammar>,
    /// With tools, a parser that has read nothing.
    pub(super) parser: Option<ToolParser>,
    /// The most tokens of output.
    pub(super) limit: usize,
    context_size: usize,
}

impl Plan {
    pub(super) fn new(
        options: Options,
        tokenizer: &Tokenizer,
        context_size: usize,
    ) -> Result<Self> {
        if options.stops.iter().any(String::is_empty) {
            return Err(Error::new(ErrorKind::InvalidArgument, "a stop string is empty"));
        }
        let (mut prompt, vocabulary) = (Prompt::new(tokenizer, &options)?, tokenizer.vocabulary());
        let (mut grammar, mut parser) = (options.grammar.clone(), None);
        if let Some((tools, format)) = options.tools.clone().zip(prompt.tool_format.as_ref()) {
            let tools = grammar.iter().fold(tools, |tools, answer| tools.answer(answer));
            let builder = options.grammar_options.clone().unwrap_or_default().for_generating();
            grammar = Some(builder.tools(&tools, format, vocabulary)?);
            parser = Some(tools.parser(format)?);
        } else if let Some(answer) = grammar.as_mut().filter(|_| !prompt.answer_end.is_empty()) {
            match answer.rules() {
                Some(_) => *answer = answer.followed_by(&prompt.answer_end, vocabulary)?,
                // Nothing can be put after a Lark grammar, so an end token follows it directly.
                None => prompt.answer_end.clear(),
            }
        }
        let room = context_size.saturating_sub(prompt.tokens.len());
        let limit = options.max_tokens.map_or(room, |asked| asked.min(room));
        let tokenizer = tokenizer.clone();
        let plan = Self { tokenizer, options, prompt, grammar, parser, limit, context_size };
        if room == 0 { Err(plan.context_full("")) } else { Ok(plan) }
    }

    /// The matchers at the start of the output.
    pub(super) fn constraint(&self) -> Result<Constraint> {
        let Self { tokenizer, grammar, options, prompt, limit, .. } = self;
        let fills_context = prompt.tokens.len() + limit == self.context_size;
        match Constraint::new(tokenizer.vocabulary(), grammar.as_ref(), options, prompt, *limit) {
            Err(error) if error.kind() == ErrorKind::Budget && fills_context => {
                Err(self.context_full(&format!(": {error}")))
            }
            constraint => constraint,
        }
    }

    fn context_full(&self, detail: &str) -> Error {
        let (tokens, size) = (self.prompt.tokens.len(), self.context_size);
        let message =
            format!("the prompt takes {tokens} tokens, and the context holds {size}{detail}");
        Error::new(ErrorKind::ContextFull, message)
            .with_hint("shorten the prompt, or use a larger context")
    }

    /// The finish of an output that has come to an end token or a stop string.
    pub(super) fn judge(&self, result: &Generation) -> Finish {
        let Options { grammar, tools, .. } = &self.options;
        let text_grammar = grammar.as_ref().or(tools.as_ref().and_then(|it| it.answer_grammar()));
        // The grammar for tools has a budget, but all that it can do to free text is to cut it off.
        let was_cut = result.overruled_at == Some(result.text.len())
            && result.tokens.len() >= self.limit
            && result.tool_calls.is_empty();
        match (text_grammar, &result.stop_string) {
            (Some(grammar), Some(_)) if !tools::matches(grammar, &result.text) => {
                Finish::StopString
            }
            (None, None) if was_cut => Finish::Length,
            _ => Finish::Stop.given(result.overruled_at),
        }
    }
}
