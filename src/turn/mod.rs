//! One request, from its prompt to its result, for any inference engine (feature `chat`).
//!
//! A [`Turn`] never calls a model, and reads no clock. It says which tokens it wants logits for, takes
//! those logits, and gives events. So an engine only has to keep its cache in step with
//! [`Turn::tokens`].
//!
//! ```
//! use tokenmask::chat::Tokenizer;
//! use tokenmask::turn::{Finish, Request, Turn};
//! use tokenmask::{Grammar, Vocabulary};
//!
//! let bytes = |text: &str| Ok(text.bytes().map(u32::from).collect());
//! let tokenizer = Tokenizer::new(&Vocabulary::bytes(), bytes);
//! let request = Request::raw("The id is").grammar(&Grammar::regex("id-[0-9]")?);
//!
//! let mut turn = Turn::new(request, &tokenizer, 4096)?;
//! while !turn.is_finished() {
//!     let logits = vec![0.0; 257]; // the model's, after `turn.tokens()`
//!     turn.feed(&[logits])?;
//! }
//! let generation = turn.generation()?;
//! assert!(generation.finish == Finish::Stop && generation.text.starts_with("id-"));
//! # Ok::<(), tokenmask::Error>(())
//! ```

#[cfg(feature = "llama")]
mod choices;
mod constraint;
mod cutter;
mod output;
mod plan;
mod progress;
mod prompt;
mod request;
mod transcript;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

#[cfg(feature = "llama")]
pub(crate) use self::choices::Ranking;
pub use self::output::{Event, Finish, Generation, ScoredToken, Step, Timings};
use self::plan::Plan;
use self::progress::Progress;
pub use self::request::Request;
pub(crate) use self::request::{Options, Raw};
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
use crate::sampling::chooser::Chooser;
use crate::sampling::stages::Settings;
use crate::sampling::{LogProbabilities, likeliest};
use crate::vocab::TokenId;

/// A request while it runs; see [the module](self).
///
/// A clone is a fork: it goes on independently, with the same random draws. After an error in the
/// middle of a step, the turn is finished, and [`generation`](Self::generation) gives that error.
#[derive(Clone)]
pub struct Turn {
    progress: Progress,
    /// How many of the last tokens are a draft, which the model has yet to confirm.
    drafted: usize,
    /// Each token that the model has chosen. With these, a new turn can be led to any earlier point.
    history: Vec<Chosen>,
}

#[derive(Clone, Copy)]
struct Chosen {
    token: TokenId,
    /// The number of output tokens before it.
    position: usize,
    /// What the logits up to this token have added to the result, which a replay doesn't have.
    steps: usize,
    scores: usize,
    overruled_at: Option<usize>,
}

impl Turn {
    /// Renders and tokenises the prompt, and compiles what is still to be compiled. The prompt and the
    /// output together may take `context_size` tokens.
    ///
    /// # Errors
    ///
    /// Every refusal of a request happens here: [`ErrorKind::Template`], [`ErrorKind::ContextFull`] if the
    /// prompt leaves no room for the shortest output, [`ErrorKind::Budget`] if `max_tokens` doesn't,
    /// [`ErrorKind::InvalidArgument`], and the errors of the grammar for any tools.
    pub fn new(request: Request, tokenizer: &Tokenizer, context_size: usize) -> Result<Self> {
        let user = &request.options.sampling.unwrap_or_default();
        let settings = Settings { user, advice: &|_| None };
        let picker = request.options.picker(&settings, tokenizer.vocabulary().len())?;
        Self::with_chooser(request, tokenizer, context_size, Box::new(picker))
    }

    pub(crate) fn with_chooser(
        request: Request,
        tokenizer: &Tokenizer,
        context_size: usize,
        chooser: Box<dyn Chooser>,
    ) -> Result<Self> {
        let plan = Arc::new(Plan::new(request.options, tokenizer, context_size)?);
        Ok(Self { progress: Progress::start(plan, chooser)?, drafted: 0, history: Vec::new() })
    }

    /// What the model must have read: the prompt, the output so far, and any draft. It may differ from
    /// the last call's anywhere. [Healing](Request::heal) may have taken the prompt's last token off.
    pub fn tokens(&self) -> &[TokenId] {
        &self.progress.tokens
    }

    /// For how many of the last [`tokens`](Self::tokens) it wants logits: 1, and 1 more for each token of
    /// a draft.
    pub fn wanted(&self) -> usize {
        1 + self.drafted
    }

    /// Takes the [`wanted`](Self::wanted) rows of logits. It picks a token from the first, and goes on
    /// for as long as the output follows the draft. The result is the same as with no draft.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for another number of rows, and those of
    /// [`Picker::pick`](crate::Picker::pick) and [`accept`](Self::accept).
    pub fn feed(&mut self, rows: &[impl AsRef<[f32]>]) -> Result<()> {
        if rows.len() != self.wanted() {
            let message = format!("{} rows of logits for {} tokens", rows.len(), self.wanted());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let (draft, start, mut row) = (self.take_draft(), self.tokens().len(), 0);
        loop {
            let token = self.pick(rows[row].as_ref())?;
            self.accept(token)?;
            row = self.tokens().len() - start;
            if self.is_finished() || !draft.starts_with(&self.tokens()[start..]) {
                return Ok(());
            }
        }
    }

    /// The half of [`Self::feed`] that needs the logits. The grammar's work is in [`Self::accept`].
    pub(crate) fn pick(&mut self, logits: &[f32]) -> Result<TokenId> {
        self.progress.check_is_running()?;
        if let Some(mask) = self.mask_before_budget()? {
            self.overrules(likeliest(logits, &mask)?)?;
        }
        let Progress { plan, constraint, chooser, result, score, .. } = &mut self.progress;
        let mask = constraint.mask(&plan.tokenizer)?;
        let token = chooser.pick(logits, mask.as_deref())?;
        if plan.options.explain {
            result.steps.push(Step::new(logits, mask.as_deref(), token));
        }
        if let Some(count) = plan.options.alternatives {
            let all = LogProbabilities::new(logits, mask.as_deref())?;
            let likeliest = all.likeliest(count.min(logits.len()));
            *score = Some(ScoredToken { token, log_probability: all.of(token), likeliest });
        }
        Ok(token)
    }

    /// The tokens that may come next, for an engine that samples by itself. `None` allows all.
    pub fn mask(&mut self) -> Result<Option<Cow<'_, TokenMask>>> {
        self.progress.constraint.mask(&self.progress.plan.tokenizer)
    }

    /// What the grammar alone allows next, if the budget could overrule the model for the first time
    /// here. An engine that samples by itself passes the likeliest of these to [`overrules`](Self::overrules).
    pub fn mask_before_budget(&mut self) -> Result<Option<TokenMask>> {
        self.progress.mask_before_budget()
    }

    /// Whether the budget refuses the token that the model wanted. If so, the output is marked as overruled.
    pub fn overrules(&mut self, wanted: TokenId) -> Result<bool> {
        let is_refused = self.mask()?.is_some_and(|mask| !mask.is_allowed(wanted));
        if is_refused {
            let Progress { result, transcript, .. } = &mut self.progress;
            result.overruled_at.get_or_insert(transcript.text_length());
        }
        Ok(is_refused)
    }

    /// Takes a token that was sampled under the [`mask`](Self::mask), and then any that the grammar forces.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if the turn is finished, and those of
    /// [`Matcher::consume`](crate::Matcher::consume). A refused token leaves the turn as it was.
    pub fn accept(&mut self, token: TokenId) -> Result<()> {
        self.take_draft();
        let position = self.progress.result.tokens.len();
        self.progress.accept(token)?;
        let Generation { steps, scores, overruled_at, .. } = &self.progress.result;
        let (steps, scores, overruled_at) = (steps.len(), scores.len(), *overruled_at);
        self.history.push(Chosen { token, position, steps, scores, overruled_at });
        Ok(())
    }

    /// Adds a guess at the next tokens to [`tokens`](Self::tokens), in place of any earlier one, as far as the
    /// grammar and the token limit allow it. Gives how many were added.
    pub fn draft(&mut self, guess: &[TokenId]) -> Result<usize> {
        self.progress.check_is_running()?;
        self.take_draft();
        let Progress { plan, constraint, tokens, result, .. } = &mut self.progress;
        let vocabulary = plan.tokenizer.vocabulary();
        let is_output = |token: &&TokenId| {
            (**token as usize) < vocabulary.len() && !vocabulary.end_tokens().contains(token)
        };
        let room = plan.limit - result.tokens.len();
        let guess = &guess[..guess.iter().take(room).take_while(is_output).count()];
        self.drafted = constraint.matcher().map_or(Ok(guess.len()), |it| it.validate(guess))?;
        tokens.extend(&guess[..self.drafted]);
        Ok(self.drafted)
    }

    fn take_draft(&mut self) -> Vec<TokenId> {
        let start = self.tokens().len() - std::mem::take(&mut self.drafted);
        self.progress.tokens.split_off(start)
    }

    /// Takes back every choice of the model that came after the first `kept` tokens of the output, even if
    /// the turn is finished. Events that have not been taken are dropped, and none are given again.
    ///
    /// It replays the output up to there, with no logits. To return to one point often, keep a clone.
    pub fn rewind(&mut self, kept: usize) -> Result<()> {
        let history = &self.history[..self.history.partition_point(|it| it.position < kept)];
        let Progress { plan, chooser, result: old, .. } = &self.progress;
        let mut chooser = chooser.clone();
        chooser.restart(true);
        let mut progress = Progress::start(Arc::clone(plan), chooser)?;
        for chosen in history {
            progress.result.overruled_at = chosen.overruled_at;
            progress.accept(chosen.token)?;
        }
        if let Some(last) = history.last() {
            progress.result.steps = old.steps[..last.steps].to_vec();
            progress.result.scores = old.scores[..last.scores].to_vec();
        }
        progress.events.clear();
        *self = Self { progress, drafted: 0, history: history.to_vec() };
        Ok(())
    }

    /// Takes the events since the last call.
    pub fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.progress.events)
    }

    /// Whether the output has ended, or the turn has failed.
    pub fn is_finished(&self) -> bool {
        self.progress.end.is_some()
    }

    /// The result. Until the turn is finished it has the output so far, with [`Finish::Cancelled`].
    pub fn generation(&self) -> Result<Generation> {
        self.progress.generation()
    }
}

/// What a scheduler does with a turn between two picks.
#[cfg(feature = "llama")]
impl Turn {
    pub(crate) fn prompt_tokens(&self) -> usize {
        self.progress.result.prompt_tokens
    }

    /// Computes all that the next pick needs of the grammar.
    pub(crate) fn compute_masks(&mut self) -> Result<()> {
        if !self.is_finished() {
            self.mask()?;
            self.progress.mask_before_budget = Some(self.mask_before_budget()?);
        }
        Ok(())
    }

    pub(crate) fn answer_matcher(&mut self) -> Option<&mut crate::Matcher> {
        self.progress.constraint.answer()
    }

    /// Ends the turn where it stands, with an error or as cancelled, unless its output has ended.
    pub(crate) fn abandon(&mut self, error: Option<Error>) {
        if !matches!(self.progress.end, Some(Ok(_))) {
            self.progress.end = Some(error.map_or(Ok(Finish::Cancelled), Err));
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("output", &self.progress.result.tokens).finish_non_exhaustive()
    }
}
