//! The default engine: an Earley parser whose states, steps and masks are each worked out once.
//!
//! # Overview
//!
//! To compute a mask, an engine must find every token whose bytes can continue the text. Doing that
//! with a parser, for 100,000 tokens at each step, is slow. This engine avoids it in three ways:
//!
//! 1. Most tokens stay inside one terminal, such as a string. Whether they do depends on that terminal
//!    alone, so it is worked out once for all grammars, by a DFA.
//! 2. The few tokens that pass the end of a terminal have even fewer distinct suffixes. The parser sees
//!    each suffix once.
//! 3. A parser state holds no position in the text, so the same states come back, in one text and in
//!    the next. Their masks and steps are remembered.
//!
//! Each folder uses only those above it here.
//!
//! | Folder | Job |
//! |---|---|
//! | [`trie`] | The vocabulary as a trie, and sets of tokens. It knows no grammar |
//! | [`dfa`] | One lazy DFA for all terminals, and its scans of the trie. It knows no grammar |
//! | [`parser`] | One grammar's states, steps and masks |
//! | [`unique`] | Takes away the tokens that would lead to a repeated item or key |
//! | [`budget`] | Takes away the tokens after which no ending fits in the token budget |
//! | [`cache`] | Owns the memory of all of those, shares it among matchers, and bounds it |
//!
//! [`state`] puts them together for one call, and [`Earley`] is what a matcher sees.
//!
//! # Glossary
//!
//! | Term | Meaning |
//! |---|---|
//! | program | A grammar as flat lists of *slots*, one for each step of each alternative |
//! | terminal | A regular expression in the grammar, matched byte by byte |
//! | token terminal | A terminal that matches one whole token, such as GBNF's `<think>` |
//! | DFA state | What is left to match of a terminal |
//! | scan | For one DFA state: the tokens that stay inside the terminal, and its boundaries |
//! | boundary | A trie node at which a terminal can end while some tokens go on |
//! | group | Tokens whose suffix is all of one character class, which are decided together |
//! | item | An Earley item: a slot, and the context to resume when its alternative is finished |
//! | context | An interned list of the items that wait for a terminal or rule; a node of a graph-structured stack |
//! | active terminal | A DFA state, with the context that waits for the terminal |
//! | state | A parser state: an interned set of active terminals |
//! | chart | All states and contexts of one grammar in one cache |
//! | lead | Bytes that come before the grammar's text in a healed output |
//! | fuel | The work that one call may still do; see [`Limit::MaskWork`] |
//!
//! In [`unique`] and [`budget`], an *item* is an array's item, and *by the rules* means ignoring guards and
//! the Lark lexer. They also use these terms:
//!
//! | Term | Meaning |
//! |---|---|
//! | guard | The demand that the *entries* of a JSON container, its items or keys, be distinct |
//! | open | Of a container, entry or string: begun and not yet finished |
//! | new | Of an open entry: it holds a number, or a prefix of a string, that occurs nowhere earlier |
//! | used up | Of an item's prefix: every way to finish it repeats an earlier item |
//! | tracker | Reads the JSON in guarded containers, and logs a hash of each value |
//! | cursor | The tracker's state at one point in the text, cheap to copy. It is *off* outside guarded containers |
//! | position | A parser state and a cursor |
//! | move | One step of a search: a byte, or a token that matches a token terminal |
//! | distance | The fewest bytes that complete the text from a state, by the rules |
//! | ending | Tokens that complete the text. To *spell* bytes is to split them into as few tokens as possible |
//! | bound | An upper bound on the tokens that an ending needs. It *fits* if that many are left in the budget |
//! | detour | One choice other than the cheapest, made to avoid a repeat |
//! | surcharge | What a bound adds for detours, or for the spaces that the Lark lexer needs |
//! | part | The tokens of a mask that lead to the same state |
//! | witness | An ending that fits after a token, and so is the reason that the mask allows the token |
//! | kept ending | The witness for the last consumed token, which the matcher can always fall back on |
//!
//! # One token, from the text to the mask
//!
//! Take a schema for `{"name": <string>, "age": <integer>}`, the text `{"name": "An`, and the token `",`.
//!
//! 1. The matcher locks its cache. Its state has one active terminal. The DFA state is "the rest of a
//!    JSON string", and the context has one item, which is at the slot after the value of `name`.
//! 2. The parser has no mask for this state yet, so it asks for the *scan* of that DFA state. If any
//!    grammar has been inside a string before, the scan is there. Otherwise the scanner walks the trie.
//!    It takes the group of all plain text at once, so it never visits `na` or ` Lee`. It does visit the
//!    node for `"`, where the terminal ends. The token `"` stays inside, and since longer tokens go on
//!    from there, the node is a *boundary*. So are the nodes for `."`, `)"` and some hundreds more.
//! 3. The subtries below those boundaries are merged. `",` and `.",` and `)",` all have the suffix `,`,
//!    and `"}` has the suffix `}`.
//! 4. The parser *resumes* the context. Earley's closure gives the state after the string, which waits
//!    for whitespace or a comma. From that state the parser steps through the suffixes. The byte `,` leads
//!    to a live state, so `",` is allowed, with all tokens that share its suffix. The byte `}` leads to the
//!    dead state, since `age` is required.
//! 5. The mask is the scan's tokens plus those that were just found. It is stored as a reference to the
//!    scan's bitset and a short list, and is written out by copying the one and setting the other.
//! 6. If the grammar has guards or the matcher has a budget, those clear more bits in the written mask.
//!
//! When the model then picks `",`, the parser steps through its two bytes. If it picks `na` instead, the
//! state is the same as before, and the next mask takes only step 5's copy.

mod bound;
mod budget;
mod cache;
mod dfa;
mod forced;
mod lists;
mod parser;
mod state;
mod trie;
mod unique;

use std::sync::Arc;

use self::bound::BoundGrammar;
use self::budget::{Ending, Fit, KnownEndings};
use self::state::{Call, MatcherState};
use super::lead::Lead;
use crate::cancel;
use crate::error::{ErrorKind, Result};
use crate::grammar::ir::program::Program;
use crate::limits::{Fuel, Limit};
use crate::vocab::{TokenId, Vocabulary};

/// Follows one text through a program. Where a method takes `left`, that is the number of tokens that
/// may still come, if there is a budget.
#[derive(Clone)]
pub(super) struct Earley {
    state: MatcherState,
    endings: KnownEndings,
    is_accepting: bool,
    accepts_empty: bool,
}

impl Earley {
    pub(super) fn new(vocabulary: &Vocabulary, program: Arc<Program>) -> Result<Self> {
        let mut state = MatcherState::new(BoundGrammar::new(vocabulary, program)?);
        let accepts_empty = state.call(|call| Ok(call.is_accepting()))?;
        state.restart(Lead::default());
        let endings = KnownEndings::default();
        Ok(Self { state, endings, is_accepting: accepts_empty, accepts_empty })
    }

    /// A number that is the same for matchers in the same cache.
    pub(super) fn cache_id(&self) -> Option<usize> {
        self.state.cache_id()
    }

    pub(super) fn is_accepting(&self) -> bool {
        self.is_accepting
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        self.state.call(|call| call.may_end_with(token))
    }

    /// Writes the mask, and says whether the budget removed a token from it.
    pub(super) fn fill(&mut self, mask: &mut [u32], left: Option<usize>) -> Result<bool> {
        let len = self.state.len();
        self.state.call(|call| {
            let repeat = call.write_mask(mask)?;
            let Some(left) = left else { return Ok(false) };
            let (position, kept) = (call.position(), self.endings.kept_at(len));
            let outcome = call.budget()?.apply(position, left, kept, repeat, mask)?;
            self.endings.witnesses = outcome.witnesses;
            Ok(outcome.has_removed_tokens)
        })
    }

    /// Takes a token that isn't an end token, or changes nothing and gives `false`.
    pub(super) fn consume(&mut self, token: TokenId, left: Option<usize>) -> Result<bool> {
        let len = self.state.len();
        self.state.call(|call| {
            let Some(next) = call.after(token)? else { return Ok(false) };
            let mut fit = Fit::ByBound;
            match left {
                Some(left) if left == 0 || !call.budget()?.is_far(next, left - 1)? => {
                    let (position, kept) = (call.position(), self.endings.kept_at(len));
                    let witnesses = &self.endings.witnesses;
                    fit = call.budget()?.fit_after(position, token, left, kept, witnesses)?;
                    // The search for an ending has invalidated `next`.
                    if matches!(fit, Fit::No) || !call.advance(token)? {
                        return Ok(false);
                    }
                }
                _ => call.go_to(token, next),
            }
            self.is_accepting = call.is_accepting();
            if let Fit::With(ending) = fit {
                self.endings.keep(len + 1, ending);
            }
            Ok(true)
        })
    }

    /// Goes back to just after the first `len` of `tokens`, which are those that it has consumed.
    pub(super) fn rewind(&mut self, tokens: &[TokenId], len: usize) -> Result<()> {
        self.endings.rewind(tokens, len);
        if len == self.state.len() {
            return Ok(());
        }
        self.state.rewind(len);
        // A rewind that failed would lose the text, so it can't be cancelled.
        let is_accepting = || self.state.call(|call| Ok(call.is_accepting()));
        self.is_accepting = cancel::obeying(Vec::new(), is_accepting)?;
        Ok(())
    }

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: Lead) {
        self.is_accepting = self.accepts_empty && lead.repeated.is_empty();
        self.state.restart(lead);
        self.endings = KnownEndings::default();
    }

    /// A short ending, if one is found.
    pub(super) fn ending(&mut self) -> Result<Option<Vec<TokenId>>> {
        let found = self.state.call(|call| {
            let position = call.position();
            call.budget()?.ending(position)
        })?;
        let known = found.into_iter().chain(self.endings.kept_at(self.state.len()));
        Ok(known.min_by_key(Ending::len).map(Vec::from_iter))
    }

    /// Starts a new budget without looking for an ending, if the text is empty and a bound shows that one
    /// fits. Later in a text, a rollback could go to where no bound holds.
    pub(super) fn try_start_budget(&mut self, tokens: usize) -> Result<bool> {
        let is_far = |call: &mut Call| {
            let position = call.position();
            call.budget()?.is_far(position, tokens)
        };
        let is_started = self.state.len() == 0 && self.state.call(is_far)?;
        if is_started {
            self.endings = KnownEndings::default();
        }
        Ok(is_started)
    }

    /// Starts a new budget, in which `ending` is known to fit.
    pub(super) fn start_budget(&mut self, ending: &[TokenId]) {
        self.endings = KnownEndings::default();
        self.endings.keep(self.state.len(), ending.into());
    }

    pub(super) fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        self.state.call(|call| call.forced_bytes())
    }

    /// Works out likely masks, for up to `work` steps.
    pub(super) fn prepare(&mut self, work: u64) -> Result<()> {
        match self.state.prepare(Fuel::new(Limit::MaskWork, work)) {
            Err(error) if error.kind() == ErrorKind::Limit => Ok(()),
            result => result,
        }
    }
}
