//! [`Matcher`]: follows a text token by token, and says which tokens may come next.

mod batch;
mod builder;
mod earley;
mod engines;
pub(crate) mod forward;
mod heal;
mod lead;
mod llguidance;
mod terminals;

use std::fmt;
use std::sync::Arc;

pub use self::builder::{Engine, MatcherBuilder};
use self::earley::Earley;
use self::engines::Engines;
use self::lead::Lead;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::mask::TokenMask;
use crate::mask::bits::set_bits;
use crate::vocab::{TokenId, Vocabulary};

/// Follows one output through a grammar.
///
/// No call that fails changes it, but for [`rollback`](Self::rollback) as described there, and
/// [`reset`](Self::reset) always works. Clones are independent of each other.
///
/// ```
/// use tokenmask::{Grammar, Matcher, Vocabulary};
///
/// let vocabulary = Vocabulary::builder(["y", "es", "no", "</s>"]).end_tokens([3]).build()?;
/// let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("yes|no")?)?;
/// assert_eq!(matcher.compute_mask()?.iter().collect::<Vec<_>>(), [0, 2]);
/// matcher.consume(0)?;
/// assert!(matcher.consume(2).is_err());
/// matcher.consume(1)?;
/// assert!(matcher.is_accepting());
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone)]
pub struct Matcher {
    vocabulary: Vocabulary,
    /// Only to explain a mismatch.
    pub(crate) grammar: Arc<Grammar>,
    engines: Engines,
    /// What the output has before the grammar's text.
    lead: Lead,
    tokens: Vec<TokenId>,
    /// How many of the tokens come before the first end token.
    text_tokens: usize,
    is_accepting: bool,
    accepts_empty: bool,
    budget: Option<Budget>,
    /// Allocated when first asked for, and valid while `has_mask`.
    mask: Option<TokenMask>,
    has_mask: bool,
    /// Whether the budget took a token out of the last mask that was computed.
    mask_is_steered: bool,
}

#[derive(Clone, Copy)]
struct Budget {
    /// The most tokens that the whole text may have.
    total: usize,
    /// The number of tokens at which it first took a token out of a mask.
    steered_at: Option<usize>,
}

impl Matcher {
    /// Enough work for [`prepare`](Self::prepare) to cover all but the largest schemas.
    pub const PREPARE_WORK: u64 = 2_000_000;

    /// A matcher at the start of a text. The first one on a vocabulary indexes its tokens, which
    /// takes about a tenth of a second.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Vocabulary`] if the grammar names a token that the vocabulary lacks.
    pub fn new(vocabulary: &Vocabulary, grammar: &Grammar) -> Result<Self> {
        Self::builder(vocabulary, grammar).build()
    }

    /// Starts a matcher with options.
    pub fn builder<'a>(vocabulary: &'a Vocabulary, grammar: &'a Grammar) -> MatcherBuilder<'a> {
        MatcherBuilder { vocabulary, grammar, engine: Engine::default(), end_tokens: None }
    }

    fn with_engines(
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        mut engines: Engines,
    ) -> Result<Self> {
        let is_accepting = engines.is_accepting()?;
        Ok(Self {
            vocabulary: vocabulary.clone(),
            grammar: Arc::new(grammar.clone()),
            engines,
            lead: Lead::default(),
            tokens: Vec::new(),
            text_tokens: 0,
            is_accepting,
            accepts_empty: is_accepting,
            budget: None,
            mask: None,
            has_mask: false,
            mask_is_steered: false,
        })
    }

    /// The vocabulary that its tokens are from.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The tokens consumed so far.
    pub fn tokens(&self) -> &[TokenId] {
        &self.tokens
    }

    /// Whether the text so far matches the grammar in full.
    pub fn is_accepting(&self) -> bool {
        self.is_accepting || self.is_finished()
    }

    /// Whether an end token has been consumed. After one, only end tokens are allowed.
    pub fn is_finished(&self) -> bool {
        self.tokens.len() > self.text_tokens
    }

    /// Every token that can come next. It is never empty, and is kept until the state changes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::DeadEnd`] if no token can, which takes a Lark grammar or a vocabulary that
    /// can't spell the rest. [`ErrorKind::Limit`] past [`Limit::MaskWork`](crate::Limit).
    pub fn compute_mask(&mut self) -> Result<&TokenMask> {
        let mut mask = self.mask.take().unwrap_or_else(|| TokenMask::none(self.vocabulary.len()));
        let filled = if self.has_mask { Ok(()) } else { self.fill(mask.words_mut()) };
        self.has_mask = filled.is_ok();
        let mask = self.mask.insert(mask);
        filled.map(|()| &*mask)
    }

    /// Writes the mask into `words`: token `t` is bit `t % 32` of word `t / 32`. Words past the
    /// vocabulary are cleared, and after an error so are all.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if `words` is too short, and as for
    /// [`compute_mask`](Self::compute_mask).
    pub fn fill_mask(&mut self, words: &mut [u32]) -> Result<()> {
        let needed = self.vocabulary.len().div_ceil(32);
        let result = match (words.split_at_mut_checked(needed), &self.mask) {
            (Some((words, padding)), cached) => {
                padding.fill(0);
                match cached {
                    Some(mask) if self.has_mask => {
                        words.copy_from_slice(mask.words());
                        Ok(())
                    }
                    _ => self.fill(words),
                }
            }
            (None, _) => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("a mask takes {needed} words, not {}", words.len()),
            )),
        };
        result.inspect_err(|_| words.fill(0))
    }

    /// The tokens that the grammar alone allows next, if the budget takes some of them away.
    pub(crate) fn mask_before_budget(&mut self) -> Result<Option<TokenMask>> {
        self.compute_mask()?;
        if !self.mask_is_steered {
            return Ok(None);
        }
        let mut mask = TokenMask::none(self.vocabulary.len());
        self.engines.fill(mask.words_mut(), None)?;
        Ok(Some(mask))
    }

    fn fill(&mut self, words: &mut [u32]) -> Result<()> {
        self.mask_is_steered = false;
        if self.is_finished() {
            words.fill(0);
            set_bits(words, self.vocabulary.end_tokens());
            return Ok(());
        }
        let left = self.tokens_left();
        self.mask_is_steered = self.engines.fill(words, left)?;
        if self.mask_is_steered
            && let Some(budget) = &mut self.budget
        {
            budget.steered_at.get_or_insert(self.text_tokens);
        }
        let has_any =
            words.chunks(64).any(|chunk| chunk.iter().fold(0, |all, word| all | word) != 0);
        if has_any { Ok(()) } else { Err(dead_end()) }
    }

    /// Moves past a token.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TokenRefused`] if the mask doesn't allow it, and
    /// [`ErrorKind::InvalidArgument`] if the vocabulary has no such token.
    pub fn consume(&mut self, token: TokenId) -> Result<()> {
        if self.try_consume(token)? {
            return Ok(());
        }
        let text = self.vocabulary.token_bytes(token).unwrap_or_default();
        let message = format!(
            "token {token} ({:?}) is not allowed after {} tokens",
            String::from_utf8_lossy(text),
            self.tokens.len()
        );
        Err(Error::new(ErrorKind::TokenRefused, message))
    }

    fn try_consume(&mut self, token: TokenId) -> Result<bool> {
        if token as usize >= self.vocabulary.len() {
            let message = format!("there is no token {token} among {}", self.vocabulary.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        if self.vocabulary.end_tokens().contains(&token) {
            if !self.is_accepting() && !self.engines.may_end_with(token)? {
                return Ok(false);
            }
        } else {
            if self.is_finished()
                || !self.engines.consume(token, self.tokens_left(), self.tokens.len())?
            {
                return Ok(false);
            }
            match self.engines.is_accepting() {
                Ok(is_accepting) => self.is_accepting = is_accepting,
                Err(error) => {
                    return self.engines.rewind(&self.tokens, self.text_tokens).and(Err(error));
                }
            }
            self.text_tokens += 1;
        }
        self.tokens.push(token);
        self.has_mask = false;
        Ok(true)
    }

    /// How many of `draft`'s first tokens could be consumed in turn, as for speculative decoding.
    /// The matcher stays where it is.
    pub fn validate(&mut self, draft: &[TokenId]) -> Result<usize> {
        let (before, had_mask) = (self.tokens.len(), self.has_mask);
        let refusal = draft
            .iter()
            .map(|&token| self.try_consume(token))
            .find(|taken| !matches!(taken, Ok(true)));
        let allowed = self.tokens.len() - before;
        self.rollback(allowed)?;
        self.has_mask = had_mask;
        refusal.transpose().map(|_| allowed)
    }

    /// Takes back the last `count` tokens. A budget gets them back too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if it has consumed fewer. Going back far may replay the
    /// text; should that meet a limit, the matcher is reset.
    pub fn rollback(&mut self, count: usize) -> Result<()> {
        let kept = self.tokens.len().checked_sub(count).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidArgument,
                format!("can't take back {count} of {} tokens", self.tokens.len()),
            )
        })?;
        self.has_mask &= count == 0;
        if kept < self.text_tokens {
            self.text_tokens = kept;
            let rewound =
                self.engines.rewind(&self.tokens, kept).and_then(|()| self.engines.is_accepting());
            self.is_accepting = rewound.inspect_err(|_| self.reset())?;
        }
        self.tokens.truncate(kept);
        if let Some(budget) = &mut self.budget {
            budget.steered_at.take_if(|at| *at > kept);
        }
        Ok(())
    }

    /// Makes it as new: at the start of a text, with no budget and no healing.
    pub fn reset(&mut self) {
        self.lead = Lead::default();
        self.engines.restart(&self.lead);
        self.tokens.clear();
        (self.text_tokens, self.is_accepting) = (0, self.accepts_empty);
        (self.budget, self.has_mask) = (None, false);
    }

    /// The text that must come next, which may end inside a character. It is empty wherever there
    /// is a choice, ending included, and for Lark that llguidance runs. A very long one comes in parts.
    pub fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        if self.is_finished() { Ok(Vec::new()) } else { self.engines.forced_bytes() }
    }

    /// Few tokens after which an end token is allowed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::DeadEnd`] if none is found, and [`ErrorKind::Unsupported`] for a Lark grammar
    /// that only llguidance can follow.
    pub fn ending(&mut self) -> Result<Vec<TokenId>> {
        if self.is_accepting() {
            return Ok(Vec::new());
        }
        self.earley()?.ending()?.ok_or_else(dead_end)
    }

    fn earley(&mut self) -> Result<&mut Earley> {
        self.engines.for_endings(&self.vocabulary, &self.lead, &self.tokens[..self.text_tokens])
    }

    /// Sees to it that the text is complete within `tokens` more tokens, the end token not
    /// counted: a token is allowed only if an ending still fits after it. No mask changes until
    /// that matters. `None` lifts the budget.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Budget`], naming a budget that works, if no ending that short is found; and as
    /// for [`ending`](Self::ending).
    pub fn set_budget(&mut self, tokens: Option<usize>) -> Result<()> {
        if let Some(tokens) = tokens
            && !self.earley()?.try_start_budget(tokens)?
        {
            let ending = self.ending()?;
            if ending.len() > tokens {
                let message = format!(
                    "the shortest ending found takes {} tokens, but the budget is {tokens}",
                    ending.len()
                );
                return Err(Error::new(ErrorKind::Budget, message)
                    .with_hint(format!("allow at least {} tokens", ending.len())));
            }
            self.earley()?.start_budget(&ending);
        }
        self.budget = tokens.map(|tokens| Budget {
            total: self.text_tokens.saturating_add(tokens),
            steered_at: None,
        });
        self.has_mask = false;
        Ok(())
    }

    fn tokens_left(&self) -> Option<usize> {
        self.budget.map(|budget| budget.total.saturating_sub(self.text_tokens))
    }

    /// Whether the budget has taken a token out of a mask.
    pub fn has_steered(&self) -> bool {
        self.budget.is_some_and(|budget| budget.steered_at.is_some())
    }

    /// Works out masks that may be needed from here on, so that they are only copied later, for
    /// this matcher and others on the same grammar. It changes no mask. `work` is in the steps of
    /// [`Limit::MaskWork`](crate::Limit); see [`PREPARE_WORK`](Self::PREPARE_WORK). A second call goes on
    /// where the first stopped.
    pub fn prepare(&mut self, work: u64) -> Result<()> {
        self.engines.prepare(work)
    }
}

fn dead_end() -> Error {
    Error::new(ErrorKind::DeadEnd, "no token can continue the text to a match")
        .with_hint("lint the grammar for dead ends, and for text that the vocabulary can't spell")
}

impl fmt::Debug for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matcher")
            .field("engine", &self.engines.name())
            .field("tokens", &self.tokens)
            .field("is_accepting", &self.is_accepting())
            .finish_non_exhaustive()
    }
}
