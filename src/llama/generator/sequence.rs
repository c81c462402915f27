//! One request while it runs.

use std::time::{Duration, Instant};

use super::constraint::Constraint;
use super::output::Utf8Stream;
use super::request::Settings;
use super::{Event, Finish, Generation, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::{ToolFormat, Tools};
use crate::llama::Model;
use crate::llama::interop::chain::Chain;
use crate::mask::TokenMask;
use crate::vocab::TokenId;

pub(super) struct Sequence {
    model: Model,
    /// The prompt, then the output.
    pub(super) tokens: Vec<TokenId>,
    pub(super) constraint: Constraint,
    pub(super) result: Generation,
    /// Events that the caller has yet to get.
    pub(super) events: Vec<Event>,
    chain: Chain,
    tools: Option<(Tools, ToolFormat)>,
    stream: Utf8Stream,
    limit: usize,
    fast_forward: bool,
    explain: bool,
    started: Instant,
    first_logits: Option<Instant>,
}

impl Sequence {
    pub(super) fn new(model: &Model, settings: Settings, context_size: usize) -> Result<Self> {
        let started = Instant::now();
        let vocabulary = model.vocabulary();
        let chain = Chain::new(settings.sampling.unwrap_or_default().samplers(vocabulary.len())?);
        let format = settings.tool_format(model)?;
        let tokens = settings.tokenize(model, format.as_ref())?;
        let tools = settings.tools.clone().zip(format);
        let grammar = match (&tools, &settings.grammar) {
            (Some(_), Some(_)) => {
                let message = "a request takes a grammar or tools, not both";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            (Some((tools, format)), None) => Some(
                settings
                    .grammar_options
                    .clone()
                    .unwrap_or_default()
                    .tools(tools, format, vocabulary)?,
            ),
            (None, grammar) => grammar.clone(),
        };

        let context_full = |detail: &str| {
            let message = format!(
                "the prompt takes {} tokens, and the context holds {context_size}{detail}",
                tokens.len()
            );
            Error::new(ErrorKind::ContextFull, message).with_hint(
                "shorten the prompt, or raise `--ctx-size` or `GeneratorBuilder::context_size`",
            )
        };
        let room = context_size.checked_sub(tokens.len()).filter(|&room| room > 0);
        let room = room.ok_or_else(|| context_full(""))?;
        let limit = settings.max_tokens.map_or(room, |asked| asked.min(room));
        let constraint =
            match Constraint::new(vocabulary, grammar.as_ref(), &settings, &tokens, limit) {
                Err(error) if error.kind() == ErrorKind::Budget && limit == room => {
                    return Err(context_full(&format!(": {error}")));
                }
                constraint => constraint?,
            };

        Ok(Self {
            model: model.clone(),
            result: Generation { prompt_tokens: tokens.len(), ..Generation::default() },
            tokens,
            constraint,
            events: Vec::new(),
            chain,
            tools,
            stream: Utf8Stream::default(),
            limit,
            fast_forward: settings.fast_forward && !settings.explain,
            explain: settings.explain,
            started,
            first_logits: None,
        })
    }

    pub(super) fn has_sampled(&self) -> bool {
        self.first_logits.is_some()
    }

    /// Counts time that the grammar took from the generation.
    pub(super) fn charge(&mut self, time: Duration) {
        if self.has_sampled() {
            self.result.timings.constraint += time;
        }
    }

    /// The next token's mask, which the matcher keeps until it moves.
    pub(super) fn mask(&mut self) -> Result<Option<&TokenMask>> {
        self.constraint.matcher().map(|matcher| matcher.compute_mask()).transpose()
    }

    /// Picks the next token on the host.
    pub(super) fn pick(&mut self, logits: &[f32]) -> Result<TokenId> {
        self.first_logits.get_or_insert_with(Instant::now);
        let mask = self.constraint.matcher().map(|matcher| matcher.compute_mask()).transpose()?;
        let token = self.chain.pick(logits, mask)?;
        if self.explain {
            self.result.steps.push(Step::new(logits, mask, token));
        }
        Ok(token)
    }

    /// Takes a sampled token, and then whatever follows without the model.
    pub(super) fn accept(&mut self, token: TokenId) -> Result<Option<Finish>> {
        let start = Instant::now();
        self.first_logits.get_or_insert(start);
        if let Some(matcher) = self.constraint.matcher() {
            matcher.consume(token)?;
        }
        if self.model.vocabulary().end_tokens().contains(&token) {
            return Ok(Some(Finish::Stop));
        }
        self.append(&[token])?;
        let finish = self.run_ahead();
        self.charge(start.elapsed());
        finish
    }

    /// Takes the forced tokens, and gives the finish if the model has nothing left to decide.
    pub(super) fn run_ahead(&mut self) -> Result<Option<Finish>> {
        while self.fast_forward
            && let Some(matcher) = self.constraint.matcher()
        {
            let forced =
                self.model.fast_forward_at_most(matcher, self.limit - self.result.tokens.len())?;
            let was_thinking = self.constraint.is_thinking();
            self.result.forced_tokens += forced.len();
            self.append(&forced)?;
            if self.constraint.is_thinking() == was_thinking {
                break;
            }
        }
        let is_full = self.result.tokens.len() >= self.limit;
        if (is_full || !self.explain) && self.constraint.must_end()? {
            return Ok(Some(Finish::Stop));
        }
        Ok(is_full.then_some(Finish::Length))
    }

    /// Records tokens that the current matcher has consumed.
    fn append(&mut self, tokens: &[TokenId]) -> Result<()> {
        let mut piece = String::new();
        for &token in tokens {
            self.chain.accept(token);
            piece +=
                &self.stream.push(self.model.vocabulary().token_bytes(token).unwrap_or_default());
        }
        self.tokens.extend(tokens);
        self.result.tokens.extend(tokens);
        if !piece.is_empty() {
            self.events.push(if self.constraint.is_thinking() {
                self.result.reasoning.get_or_insert_default().push_str(&piece);
                Event::Reasoning(piece)
            } else {
                self.result.text.push_str(&piece);
                Event::Text(piece)
            });
        }
        self.constraint.advance(tokens.len())
    }

    pub(super) fn finish(self, finish: Finish) -> Result<Generation> {
        let mut result =
            Generation { finish, steered: self.constraint.has_steered(), ..self.result };
        let now = Instant::now();
        let first_logits = self.first_logits.unwrap_or(now);
        result.timings.prompt = first_logits - self.started;
        result.timings.generation = now - first_logits;
        result.timings.constraint += self.chain.masking;
        if let (Some(text), Some(reasoning)) = (&mut result.reasoning, &self.constraint.reasoning) {
            *text = reasoning.without_markers(text).to_owned();
        }
        if let (Some((tools, format)), Finish::Stop) = (&self.tools, finish) {
            (result.text, result.tool_calls) = tools.parse(format, &result.text)?;
        }
        Ok(result)
    }
}
