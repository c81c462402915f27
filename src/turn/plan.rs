//! The part of a turn that never changes: a request, rendered, tokenised and compiled.

use std::sync::OnceLock;

use super::constraint::Constraint;
use super::prompt::Prompt;
use super::request::Options;
use super::{Finish, Generation, ranking, sources, thinking};
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::Grammar;
use crate::json::Json;
use crate::quotes;
use crate::tools::{self, ToolParser, Tools};

pub(super) struct Plan {
    pub(super) tokenizer: Tokenizer,
    pub(super) options: Options,
    pub(super) prompt: Prompt,
    /// The grammar of all that follows the reasoning and the prompt's header.
    pub(super) grammar: Option<Grammar>,
    /// With tools, a parser that has read nothing.
    pub(super) parser: Option<ToolParser>,
    pub(super) warnings: Vec<Warning>,
    /// Whether a schema of the answer or of a tool has an `x-quote`.
    pub(super) has_quotes: bool,
    /// The most tokens of output.
    pub(super) limit: usize,
    pub(super) context_size: usize,
    /// While the model [thinks first](thinking), the request that it will then answer.
    pub(super) question: Option<Options>,
    /// Afterwards, what it has thought. The output goes on from that.
    pub(super) thought: Generation,
    prompt_text: OnceLock<String>,
}

pub(super) fn context_full(tokens: usize, size: usize, detail: &str) -> Error {
    let message = format!("the prompt takes {tokens} tokens, and the context holds {size}{detail}");
    Error::new(ErrorKind::ContextFull, message)
        .with_hint("shorten the prompt, or use a larger context")
}

impl Plan {
    pub(super) fn new(
        mut options: Options,
        tokenizer: &Tokenizer,
        context_size: usize,
    ) -> Result<Self> {
        if options.stops.iter().any(String::is_empty) {
            return Err(Error::new(ErrorKind::InvalidArgument, "a stop string is empty"));
        }
        if let Some(count) = options.likeliest {
            ranking::check(&options, count)?;
            (options.no_mask, options.max_tokens) = (true, None);
        }
        sources::complete_grammars(&mut options, tokenizer)?;
        let has_json = options.answer_grammar().is_some_and(|it| it.schema().is_some());
        if options.confidence && !has_json && options.tools.is_none() {
            let message =
                "a confidence is given for JSON values, so it needs a JSON Schema or tools";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        thinking::plan(options, tokenizer, context_size)
    }

    /// With `is_free`, the model sees any tools, but writes free text.
    pub(super) fn of_one_answer(
        options: Options,
        tokenizer: &Tokenizer,
        context_size: usize,
        is_free: bool,
    ) -> Result<Self> {
        let mut prompt = Prompt::new(tokenizer, &options, context_size)?;
        if !options.decoder_start.is_empty() {
            if options.prefill || options.thinks {
                let message = "an encoder-decoder model can't continue a message, or think first";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            prompt.tokens.clone_from(&options.decoder_start);
        }
        let (vocabulary, mut warnings) = (tokenizer.vocabulary(), Vec::new());
        let is_free = is_free || options.no_mask;
        let (mut grammar, mut parser) = (options.grammar.clone().filter(|_| !is_free), None);
        let format = prompt.tool_format.as_ref().filter(|_| !is_free);
        if let Some((tools, format)) = options.tools.clone().zip(format) {
            let tools = grammar.iter().fold(tools, |tools, answer| tools.answer(answer));
            let builder = options.grammar_options.clone().unwrap_or_default().for_generating();
            warnings =
                grammar.insert(builder.tools(&tools, format, vocabulary)?).warnings().to_vec();
            parser = Some(tools.parser(format)?);
        } else if let Some(answer) = grammar.as_mut().filter(|_| !prompt.answer_end.is_empty()) {
            match answer.rules() {
                Some(_) => *answer = answer.followed_by(&prompt.answer_end, vocabulary)?,
                // Nothing can be put after a Lark grammar, so an end token follows it directly.
                None => prompt.answer_end.clear(),
            }
        }
        warnings.extend(prompt.warning.take());
        let room = context_size.saturating_sub(prompt.tokens.len());
        let own = options.answer_grammar().and_then(Grammar::schema);
        let has_quotes =
            !is_free && options.tools.iter().flat_map(Tools::schemas).chain(own).any(quotes::is_in);
        let plan = Self {
            has_quotes,
            tokenizer: tokenizer.clone(),
            limit: options.max_tokens.map_or(room, |asked| asked.min(room)),
            options,
            prompt,
            grammar,
            parser,
            warnings,
            context_size,
            question: None,
            thought: Generation::default(),
            prompt_text: OnceLock::new(),
        };
        if room == 0 { Err(plan.context_full("")) } else { Ok(plan) }
    }

    pub(super) fn is_thinking(&self) -> bool {
        self.question.is_some()
    }

    /// The schema of a tool's arguments, by its namespace and name, or else of the answer.
    pub(super) fn schema_of(&self, tool: Option<(Option<&str>, &str)>) -> Option<&Json> {
        match tool {
            Some((namespace, name)) => self.options.tools.as_ref()?.parameters(namespace, name),
            None => self.options.answer_grammar().filter(|_| self.grammar.is_some())?.schema(),
        }
    }

    pub(super) fn prompt_text(&self) -> &str {
        self.prompt_text.get_or_init(|| self.tokenizer.decode(&self.prompt.tokens))
    }

    /// The matchers at the start of the output.
    pub(super) fn constraint(&self) -> Result<Constraint> {
        let Self { tokenizer, grammar, options, prompt, .. } = self;
        let limit = self.limit - self.thought.tokens.len();
        let fills_context = prompt.tokens.len() + limit == self.context_size;
        match Constraint::new(tokenizer.vocabulary(), grammar.as_ref(), options, prompt, limit) {
            Err(error) if error.kind() == ErrorKind::Budget && fills_context => {
                Err(self.context_full(&format!(": {error}")))
            }
            constraint => constraint,
        }
    }

    fn context_full(&self, detail: &str) -> Error {
        context_full(self.prompt.tokens.len(), self.context_size, detail)
    }

    /// The finish of an output that has come to an end token or a stop string.
    pub(super) fn judge(&self, result: &Generation) -> Finish {
        // The grammar for tools has a budget, but all that it can do to free text is to cut it off.
        let was_cut = result.overruled_at == Some(result.text.len())
            && result.tokens.len() >= self.limit
            && result.tool_calls.is_empty();
        match (
            self.options.answer_grammar().filter(|_| self.grammar.is_some()),
            &result.stop_string,
        ) {
            (Some(grammar), Some(_)) if !tools::matches(grammar, &result.text) => {
                Finish::StopString
            }
            (None, None) if was_cut => Finish::Length,
            _ => Finish::Stop.given(result.overruled_at),
        }
    }
}
