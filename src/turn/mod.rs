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
//!     let rows = vec![vec![0.0; 257]; turn.wanted()]; // the model's, for the last of `turn.tokens()`
//!     turn.feed(&rows)?;
//! }
//! let generation = turn.generation()?;
//! assert!(generation.finish == Finish::Stop && generation.text.starts_with("id-"));
//! # Ok::<(), tokenmask::Error>(())
//! ```

mod constraint;
mod cutter;
mod draft;
mod output;
mod plan;
mod progress;
mod prompt;
mod prompt_scores;
mod question;
mod ranking;
mod request;
mod shown;
mod sources;
mod step;
mod thinking;
mod trail;
mod transcript;
mod values;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;

pub use self::draft::Draft;
use self::draft::Situations;
pub(crate) use self::draft::{Guess, Memory};
pub use self::output::{
    Event, Finish, Generation, Overruling, ScoredChoice, ScoredToken, Step, Timings,
};
use self::plan::Plan;
use self::progress::{Forward, Progress};
pub use self::question::{Decision, Question};
#[cfg(feature = "llama")]
pub(crate) use self::ranking::MOST_BRANCHES;
use self::ranking::Ranking;
pub use self::request::Request;
pub(crate) use self::request::{Options, Raw};
use self::trail::Trail;
use self::values::{Bend, Repair};
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
pub use crate::quotes::Span;
use crate::sampling::chooser::Chooser;
use crate::sampling::stages::Settings;
use crate::vocab::TokenId;

/// What the model must have read, and for how many of the last of those tokens it must give logits.
pub(crate) type Wanted<'a> = (&'a [TokenId], usize);

/// A request while it runs; see [the module](self).
///
/// A clone is a fork: it goes on independently, with the same random draws. After an error in the
/// middle of a step, the turn is finished, and [`generation`](Self::generation) gives that error.
#[derive(Clone)]
pub struct Turn {
    trail: Trail,
    /// How many of the last tokens are a draft, which the model has yet to confirm.
    drafted: usize,
    /// Tokens that come next whatever the logits say: those that a repair has chosen, or forced ones that the
    /// model may disagree with. They are decoded as a draft.
    script: VecDeque<TokenId>,
    is_script_forced: bool,
    /// While it is under way, the logits are for this.
    repair: Option<Box<Repair>>,
    /// The same, for a request that scores choices in place of generating.
    ranking: Option<Box<Ranking>>,
    /// What it guesses tokens from, once it has been asked to.
    memory: Option<Memory>,
    /// What it has guessed from that for the next step.
    guesses: Vec<Guess>,
    situations: Situations,
    /// What [`Self::pick`] has seen for [`Self::step`].
    bend: Option<Bend>,
    agreement: f32,
    /// No bend and no loop is looked for until the output has so many tokens.
    next_bend: usize,
    next_loop: usize,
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
        let plan = Plan::new(request.options, tokenizer, context_size)?;
        let ranking = Ranking::new(&plan)?;
        let mut turn = Self { ranking, ..Self::on(Trail::start(plan, chooser)?) };
        turn.script_forced_tokens();
        turn.draft_script();
        Ok(turn)
    }

    fn on(trail: Trail) -> Self {
        Self {
            trail,
            drafted: 0,
            script: VecDeque::new(),
            is_script_forced: false,
            repair: None,
            ranking: None,
            memory: None,
            guesses: Vec::new(),
            situations: Situations::default(),
            bend: None,
            agreement: 1.0,
            next_bend: 0,
            next_loop: 0,
        }
    }

    /// What the model must have read: the prompt, the output so far, and any draft. It may differ from
    /// the last call's anywhere. [Healing](Request::heal) may have taken the prompt's last token off.
    pub fn tokens(&self) -> &[TokenId] {
        if let Some((tokens, _)) = self.to_score() {
            return tokens;
        }
        self.repair.as_ref().map_or(&self.trail.progress.tokens, |repair| repair.tokens())
    }

    /// For how many of the last [`tokens`](Self::tokens) it wants logits: 1, and 1 more for each token of
    /// a draft. A turn also drafts by itself, to see the model's opinion of tokens that it must write.
    pub fn wanted(&self) -> usize {
        self.to_score().map_or(1 + self.drafted, |(_, rows)| rows)
    }

    /// The tokens and the number of rows, while the logits are only to score given tokens.
    fn to_score(&self) -> Option<Wanted<'_>> {
        self.trail.prompt_scores.wanted().or_else(|| self.ranking.as_ref()?.branches().next())
    }

    fn check_generates(&self) -> Result<()> {
        let message = "a request that scores choices takes only logits, by `feed`";
        match self.trail.progress.plan.options.likeliest {
            Some(_) => Err(Error::new(ErrorKind::InvalidArgument, message)),
            None => Ok(()),
        }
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
        } else if self.trail.prompt_scores.is_under_way() {
            return self.trail.prompt_scores.feed(rows);
        }
        self.trail.progress.check_is_running()?;
        if self.ranking.is_some() {
            return self.feed_branches(rows);
        } else if let Some(repair) = self.repair.take() {
            let outcome = repair.feed(&self.trail, rows[0].as_ref());
            return self.act_on(outcome).map(|()| self.draft_script());
        }
        let (draft, known, restarts) =
            (self.take_draft(), self.tokens().len(), self.trail.restarts);
        let mut row = 0;
        loop {
            let token = self.pick(rows[row].as_ref())?;
            self.step(token)?;
            let added = self.tokens().get(known..).filter(|_| self.trail.restarts == restarts);
            match added.filter(|added| added.len() > row && draft.starts_with(added)) {
                Some(added) if !self.is_finished() && self.repair.is_none() => row = added.len(),
                _ => break,
            }
        }
        self.draft_script();
        Ok(())
    }

    /// The tokens that may come next, for an engine that samples by itself. `None` allows all.
    pub fn mask(&mut self) -> Result<Option<Cow<'_, TokenMask>>> {
        self.trail.progress.constraint.mask(&self.trail.progress.plan.tokenizer)
    }

    /// What the grammar alone allows next, if the budget could overrule the model for the first time
    /// here. An engine that samples by itself passes the likeliest of these to [`overrules`](Self::overrules).
    pub fn mask_before_budget(&mut self) -> Result<Option<TokenMask>> {
        self.trail.progress.mask_before_budget()
    }

    /// Whether the budget refuses the token that the model wanted. If so, the output is marked as overruled.
    pub fn overrules(&mut self, wanted: TokenId) -> Result<bool> {
        let is_refused = self.mask()?.is_some_and(|mask| !mask.is_allowed(wanted));
        if is_refused {
            let Progress { result, transcript, .. } = &mut self.trail.progress;
            result.overruled_at.get_or_insert(transcript.text_length());
        }
        Ok(is_refused)
    }

    /// Takes a token that was sampled under the [`mask`](Self::mask), and then any that the grammar forces.
    /// With no logits, it can't [repair](Request::repair) a value or give it a confidence.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if the turn is finished or wants a confidence, and those of
    /// [`Matcher::consume`](crate::Matcher::consume). A refused token leaves the turn as it was.
    pub fn accept(&mut self, token: TokenId) -> Result<()> {
        if self.trail.progress.plan.options.confidence {
            let message = "a confidence needs the logits of each token, so use `feed`";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.check_generates()?;
        self.stop_repairing();
        self.take_draft();
        self.trail.accept(token, Forward::All, 1.0)
    }

    /// Adds a guess at the next tokens to [`tokens`](Self::tokens), in place of any earlier one, as far as the
    /// grammar and the token limit allow it. Gives how many were added, which is none
    /// while the turn has tokens of its own to try.
    pub fn draft(&mut self, guess: &[TokenId]) -> Result<usize> {
        self.trail.progress.check_is_running()?;
        if self.repair.is_some() || !self.script.is_empty() || self.to_score().is_some() {
            return Ok(0);
        }
        self.take_draft();
        let Progress { plan, constraint, tokens, result, .. } = &mut self.trail.progress;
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
        let tokens = &mut self.trail.progress.tokens;
        tokens.split_off(tokens.len() - std::mem::take(&mut self.drafted))
    }

    /// Takes back every choice of the model that came after the first `kept` tokens of the output, even if
    /// the turn is finished. Events that have not been taken are dropped, and none are given again.
    ///
    /// It replays the output up to there, with no logits. To return to one point often, keep a clone.
    pub fn rewind(&mut self, kept: usize) -> Result<()> {
        self.check_generates()?;
        let mut trail = self.trail.clone();
        trail.go_back(trail.index_after(kept))?;
        trail.take_events(trail.choices());
        *self = Self { memory: self.memory.take(), ..Self::on(trail) };
        self.script_forced_tokens();
        self.draft_script();
        Ok(())
    }

    /// The matcher of the answer, for [`Matcher::prepare`](crate::Matcher::prepare) and
    /// [`Matcher::fill_masks`](crate::Matcher::fill_masks). Moving it puts it out of step with the turn.
    pub fn answer_matcher(&mut self) -> Option<&mut crate::Matcher> {
        self.trail.progress.constraint.answer()
    }

    /// Takes the events since the last call, but for those that a [repair](Request::repair) could take back.
    pub fn events(&mut self) -> Vec<Event> {
        let held = match &self.repair {
            _ if self.is_finished() => None,
            Some(_) => return Vec::new(),
            None if self.trail.progress.plan.options.no_stream => return Vec::new(),
            None => values::first_held_choice(&self.trail),
        };
        self.trail.take_events(held.unwrap_or(self.trail.choices()))
    }

    /// Whether the output has ended, or the turn has failed.
    pub fn is_finished(&self) -> bool {
        self.trail.progress.end.is_some() && !self.trail.prompt_scores.is_under_way()
    }

    /// The result. Until the turn is finished it has the output so far, with [`Finish::Cancelled`].
    pub fn generation(&self) -> Result<Generation> {
        self.trail.generation()
    }
}

/// What a scheduler does with a turn between two picks.
#[cfg(feature = "llama")]
impl Turn {
    pub(crate) fn prompt_tokens(&self) -> usize {
        self.trail.progress.result.prompt_tokens
    }

    pub(crate) fn cache_salt(&self) -> &std::sync::Arc<str> {
        &self.trail.progress.plan.options.cache_salt
    }

    pub(crate) fn draft_setting(&self) -> Draft {
        self.trail.progress.plan.options.draft
    }

    /// Has it guess from a memory that other turns may share, unless its drafts are off.
    pub(crate) fn guess_from(&mut self, memory: Memory) {
        self.memory = (self.draft_setting() != Draft::Off).then_some(memory);
    }

    pub(crate) fn streams(&self) -> bool {
        !self.trail.progress.plan.options.no_stream
    }

    /// Whether the next logits can go to [`Self::pick`] and [`Self::take`], in place of [`Self::feed`].
    pub(crate) fn picks_one(&self) -> bool {
        self.repair.is_none() && self.drafted == 0 && self.to_score().is_none()
    }

    /// How many tokens all of its branches share, and each branch after the first, with its number of rows. An engine
    /// may give [`Self::feed_branches`] the rows of the first few of these too.
    pub(crate) fn branches(&self) -> Option<(usize, Vec<Wanted<'_>>)> {
        self.ranking.as_ref().map(|it| (it.trunk(), it.branches().skip(1).collect()))
    }

    pub(crate) fn take(&mut self, picked: TokenId) -> Result<()> {
        self.step(picked).map(|()| self.draft_script())
    }

    /// Computes all that the next pick needs of the grammar.
    pub(crate) fn compute_masks(&mut self) -> Result<()> {
        if !self.is_finished() {
            self.mask()?;
            self.trail.progress.mask_before_budget = Some(self.mask_before_budget()?);
        }
        Ok(())
    }

    /// Ends the turn where it stands, with an error or as cancelled, unless its output has ended.
    pub(crate) fn abandon(&mut self, error: Option<Error>) {
        if self.trail.prompt_scores.give_up() || !matches!(self.trail.progress.end, Some(Ok(_))) {
            self.trail.progress.end = Some(error.map_or(Ok(Finish::Cancelled), Err));
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn")
            .field("output", &self.trail.progress.result.tokens)
            .finish_non_exhaustive()
    }
}
