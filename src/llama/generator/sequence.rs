//! One request while it runs.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::constraint::Constraint;
use super::output::Utf8Stream;
use super::prompt::Prompt;
use super::request::Settings;
use super::samplers::host_chooser;
use super::transcript::Transcript;
use super::{Event, Finish, Generation, ScoredToken, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::llama::Model;
use crate::llama::interop::chooser::Chooser;
use crate::mask::TokenMask;
use crate::sampling::{LogProbabilities, likeliest};
use crate::tools::{self, ToolFormat, ToolParser};
use crate::vocab::TokenId;

pub(super) struct Sequence {
    model: Model,
    /// The prompt, then the output.
    pub(super) tokens: Vec<TokenId>,
    pub(super) constraint: Constraint,
    pub(super) result: Generation,
    /// Events that the caller has yet to get.
    pub(super) events: Vec<Event>,
    chain: Chooser,
    transcript: Transcript,
    /// What the text must match, as opposed to the whole output.
    text_grammar: Option<Grammar>,
    has_tools: bool,
    /// The prompt's last token, if healing took it off and the output has not begun.
    backed_up: Option<TokenId>,
    /// How many bytes before the answer's text have been left out of it.
    skipped_bytes: usize,
    stream: Utf8Stream,
    limit: usize,
    fast_forward: bool,
    explain: bool,
    alternatives: Option<usize>,
    /// That of the token that has been picked, until it is accepted.
    score: Option<ScoredToken>,
    /// The result of [`Self::contested_mask`], from [`Self::compute_masks`] until the next token.
    contested: Option<Option<TokenMask>>,
    pub(super) started: Instant,
    first_logits: Option<Instant>,
}

impl Sequence {
    pub(super) fn new(model: &Model, settings: Settings, context_size: usize) -> Result<Self> {
        let started = Instant::now();
        let vocabulary = model.vocabulary();
        let sampling = settings.sampling.unwrap_or_default();
        let chain = host_chooser(&sampling, &settings.logit_bias, model)?;
        let format = settings.tool_format(model)?;
        if settings.stops.iter().any(String::is_empty) {
            return Err(Error::new(ErrorKind::InvalidArgument, "a stop string is empty"));
        }
        let mut prompt = Prompt::new(model, &settings, format.as_ref())?;
        let (grammar, parser) = output_grammar(model, &settings, format.as_ref(), &mut prompt)?;
        let warnings = grammar.iter().filter(|_| parser.is_some()).flat_map(Grammar::warnings);
        let warnings = warnings.cloned().collect();
        let tokens = &prompt.tokens;

        let context_full = |detail: &str| {
            let message = format!(
                "the prompt takes {} tokens, and the context holds {context_size}{detail}",
                tokens.len()
            );
            Error::new(ErrorKind::ContextFull, message)
                .with_hint("shorten the prompt, or use a larger context")
        };
        let room = context_size.checked_sub(tokens.len()).filter(|&room| room > 0);
        let room = room.ok_or_else(|| context_full(""))?;
        let limit = settings.max_tokens.map_or(room, |asked| asked.min(room));
        let mut constraint =
            match Constraint::new(vocabulary, grammar.as_ref(), &settings, &prompt, limit) {
                Err(error) if error.kind() == ErrorKind::Budget && limit == room => {
                    return Err(context_full(&format!(": {error}")));
                }
                constraint => constraint?,
            };

        let mut transcript = Transcript::new(&prompt, parser, &settings.stops, grammar.is_some())?;
        let mut tokens = prompt.tokens;
        let prompt_tokens = tokens.len();
        let mut backed_up = None;
        if settings.heals_after(vocabulary.text_bytes(tokens[prompt_tokens - 1]))
            && constraint.heal(&tokens)? < prompt_tokens
        {
            backed_up = tokens.pop();
        }

        Ok(Self {
            model: model.clone(),
            result: Generation { prompt_tokens, warnings, ..Generation::default() },
            tokens,
            constraint,
            events: transcript.take_events(),
            chain,
            transcript,
            text_grammar: (settings.grammar.as_ref())
                .or(settings.tools.as_ref().and_then(|tools| tools.answer_grammar()))
                .cloned(),
            has_tools: format.is_some(),
            backed_up,
            skipped_bytes: 0,
            stream: Utf8Stream::default(),
            limit,
            fast_forward: settings.fast_forward && !settings.needs_logits(),
            explain: settings.explain,
            alternatives: settings.alternatives,
            score: None,
            contested: None,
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

    /// The tokens that may be sampled next. The matcher keeps its part of the work until it moves.
    pub(super) fn mask(&mut self) -> Result<Option<Cow<'_, TokenMask>>> {
        let mask = self.constraint.matcher().map(|matcher| matcher.compute_mask()).transpose()?;
        Ok(self.model.suppression.apply(mask))
    }

    /// Computes all that picking the next token needs of the grammar.
    pub(super) fn compute_masks(&mut self) -> Result<()> {
        let start = Instant::now();
        self.mask()?;
        self.contested = Some(self.contested_mask()?);
        self.charge(start.elapsed());
        Ok(())
    }

    /// What the grammar alone allows next, if the budget could overrule the model for the first
    /// time at this token.
    pub(super) fn contested_mask(&mut self) -> Result<Option<TokenMask>> {
        if self.result.overruled_at.is_some() {
            return Ok(None);
        }
        if let Some(known) = &self.contested {
            return Ok(known.clone());
        }
        let Some(mask) = self.constraint.mask_before_budget()? else { return Ok(None) };
        Ok(self.model.suppression.apply(Some(&mask)).map(Cow::into_owned))
    }

    /// Whether the budget refuses a token that was drawn from [`Self::contested_mask`]. If it does,
    /// it has overruled the model.
    pub(super) fn overrules(&mut self, token: TokenId) -> Result<bool> {
        let is_refused = self.mask()?.is_some_and(|mask| !mask.is_allowed(token));
        if is_refused {
            self.result.overruled_at.get_or_insert(self.transcript.text_length());
        }
        Ok(is_refused)
    }

    /// Picks the next token on the host.
    pub(super) fn pick(&mut self, logits: &[f32]) -> Result<TokenId> {
        self.first_logits.get_or_insert_with(Instant::now);
        if let Some(mask) = self.contested_mask()? {
            self.overrules(likeliest(logits, &mask)?)?;
        }
        let mask = self.constraint.matcher().map(|matcher| matcher.compute_mask()).transpose()?;
        let mask = self.model.suppression.apply(mask);
        let token = self.chain.pick(logits, mask.as_deref())?;
        if self.explain {
            self.result.steps.push(Step::new(logits, mask.as_deref(), token));
        }
        if let Some(count) = self.alternatives {
            let all = LogProbabilities::new(logits, mask.as_deref())?;
            let likeliest = all.likeliest(count.min(logits.len()));
            self.score = Some(ScoredToken { token, log_probability: all.of(token), likeliest });
        }
        Ok(token)
    }

    /// Takes a sampled token, and then whatever follows without the model.
    pub(super) fn accept(&mut self, token: TokenId) -> Result<Option<Finish>> {
        let start = Instant::now();
        self.first_logits.get_or_insert(start);
        self.contested = None;
        if let Some(matcher) = self.constraint.matcher() {
            matcher.consume(token)?;
        }
        if self.model.vocabulary().end_tokens().contains(&token) {
            return self.conclude(Some(Finish::Stop));
        }
        self.append(&[token])?;
        let finish = self.run_ahead();
        self.charge(start.elapsed());
        finish
    }

    /// Takes the forced tokens, and gives the finish if the model has nothing left to decide.
    pub(super) fn run_ahead(&mut self) -> Result<Option<Finish>> {
        let finish = self.forward()?;
        self.conclude(finish)
    }

    /// Passes on the events so far, and at the end those that were held back.
    fn conclude(&mut self, finish: Option<Finish>) -> Result<Option<Finish>> {
        if let Some(finish) = finish {
            self.transcript.end(finish)?;
        }
        self.events.extend(self.transcript.take_events());
        Ok(if self.transcript.has_stopped() { Some(Finish::Stop) } else { finish })
    }

    fn forward(&mut self) -> Result<Option<Finish>> {
        while self.fast_forward
            && !self.transcript.has_stopped()
            && let Some(matcher) = self.constraint.matcher()
        {
            let mut forced =
                self.model.fast_forward_at_most(matcher, self.limit - self.result.tokens.len())?;
            // The model may know another way to spell the text of a suppressed token.
            if let Some(at) = forced.iter().position(|&token| self.model.suppression.has(token)) {
                matcher.rollback(forced.len() - at)?;
                forced.truncate(at);
            }
            let was_thinking = self.constraint.is_thinking();
            self.result.forced_tokens += self.append(&forced)?;
            if self.constraint.is_thinking() == was_thinking {
                break;
            }
        }
        let is_full = self.result.tokens.len() >= self.limit;
        if (is_full || !self.explain) && self.constraint.must_end()? {
            // If it is the budget that ends the text, only the model can say whether that is early.
            return Ok(self.contested_mask()?.is_none().then_some(Finish::Stop));
        }
        Ok(is_full.then_some(Finish::Length))
    }

    /// Records tokens that the current matcher has consumed, and gives how many of them are output.
    fn append(&mut self, mut tokens: &[TokenId]) -> Result<usize> {
        let Some((&first, others)) = tokens.split_first() else { return Ok(0) };
        let vocabulary = self.model.vocabulary();
        let bytes: Vec<_> =
            tokens.iter().filter_map(|&token| vocabulary.token_bytes(token)).collect();
        let text_start = self.constraint.text_start();
        let skipped = text_start - std::mem::replace(&mut self.skipped_bytes, text_start);
        let piece = self.stream.push(&bytes.concat()[skipped..]);

        self.tokens.extend(tokens);
        if self.backed_up.take() == Some(first) {
            // The model has put the prompt's last token back, so that token is not output.
            self.constraint.refund_token(others.len())?;
            tokens = others;
        }
        tokens.iter().for_each(|&token| self.chain.accept(token));
        self.result.tokens.extend(tokens);
        let is_opening = self.constraint.is_thinking();
        let mut is_reasoning = self.transcript.is_in_unasked_reasoning();
        if is_opening {
            self.transcript.push_opening(&piece);
            is_reasoning = self.transcript.has_reasoning();
        } else {
            self.transcript.push_answer(&piece)?;
            is_reasoning |= self.transcript.is_in_unasked_reasoning();
        }
        if is_reasoning {
            self.result.reasoning_tokens += tokens.len();
        }
        let is_answer = !is_opening && !is_reasoning && !tokens.is_empty();
        if let Some(score) = self.score.take().filter(|_| is_answer) {
            self.result.scores.push(score.clone());
            self.events.push(Event::Score(score));
        }
        self.constraint.advance(tokens.len())?;
        Ok(tokens.len())
    }

    pub(super) fn finish(self, finish: Finish) -> Result<Generation> {
        let steered = self.constraint.has_steered() || self.result.overruled_at.is_some();
        let mut result = Generation { finish, steered, ..self.result };
        let now = Instant::now();
        let first_logits = self.first_logits.unwrap_or(now);
        result.timings.prompt = first_logits - self.started;
        result.timings.generation = now - first_logits;
        result.timings.constraint += self.chain.masking();
        self.transcript.write_into(&mut result);
        if result.stop_string.is_some() {
            if self.text_grammar.is_some_and(|grammar| !tools::matches(&grammar, &result.text)) {
                result.finish = Finish::StopString;
            }
        } else if self.has_tools && self.text_grammar.is_none() && finish == Finish::Stop {
            // Free text has no end of its own, so the budget can only cut it off.
            let was_cut = result.overruled_at.is_some() && result.tokens.len() >= self.limit;
            if was_cut && result.tool_calls.is_empty() {
                result.finish = Finish::Length;
            }
        }
        Ok(result)
    }
}

/// The grammar of all that follows the reasoning and the prompt's header, and with tools its parser.
fn output_grammar(
    model: &Model,
    settings: &Settings,
    format: Option<&ToolFormat>,
    prompt: &mut Prompt,
) -> Result<(Option<Grammar>, Option<ToolParser>)> {
    let vocabulary = model.vocabulary();
    match (settings.tools.clone().zip(format), &settings.grammar) {
        (Some((tools, format)), answer) => {
            let tools = answer.iter().fold(tools, |tools, answer| tools.answer(answer));
            let builder = settings.grammar_options.clone().unwrap_or_default().for_generating();
            Ok((Some(builder.tools(&tools, format, vocabulary)?), Some(tools.parser(format)?)))
        }
        (None, Some(grammar)) if !prompt.answer_end.is_empty() && grammar.rules().is_some() => {
            Ok((Some(grammar.followed_by(&prompt.answer_end, vocabulary)?), None))
        }
        (None, Some(grammar)) => {
            // Nothing can be put after a Lark grammar, so an end token follows it directly.
            prompt.answer_end.clear();
            Ok((Some(grammar.clone()), None))
        }
        (None, None) => Ok((None, None)),
    }
}
