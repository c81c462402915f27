//! Moves from state to state. The other files of the twin add to [`Runner`].

use super::byte_set::ByteSet;
use super::chart::{Chart, ContextId, Contexts, NO_STATE, State, StateId, Thread, contexts_of};
use super::closure::{Closure, Workspace};
use super::lexicon::{DEAD, DONE, Lexicon};
use super::scan::Scans;
use super::tracker::{Cursor, Tracker};
use super::trie::Trie;
use crate::error::Result;
use crate::grammar::program::Program;
use crate::matcher::lead::Lead;
use crate::matcher::terminals::TokenTerminal;
use crate::vocab::{TokenId, Vocabulary};

/// One matcher's hold on a cache, for the length of one call.
pub(super) struct Runner<'a> {
    pub(super) program: &'a Program,
    pub(super) token_terminals: &'a [TokenTerminal],
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) trie: &'a Trie,
    pub(super) lexicon: &'a mut Lexicon,
    pub(super) scans: &'a mut Scans,
    pub(super) chart: &'a mut Chart,
    pub(super) workspace: &'a mut Workspace,
    pub(super) tracker: &'a mut Tracker,
}

/// All that a text so far means for what may follow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) state: StateId,
    pub(super) cursor: Cursor,
}

impl Runner<'_> {
    /// The state at the start of an output that begins with `lead`.
    pub(super) fn start_after(&mut self, lead: &Lead) -> Result<StateId> {
        if lead.is_empty() {
            return self.start();
        }
        let then = if lead.space { Contexts::SPACE_OR_START } else { Contexts::START };
        if lead.repeated.is_empty() {
            return self.resume(&[then], false);
        }
        self.with_literal(NO_STATE, &lead.repeated, then)
    }

    /// `state`, with one more way on: these bytes, for which `context` waits.
    fn with_literal(
        &mut self,
        state: StateId,
        bytes: &[u8],
        context: ContextId,
    ) -> Result<StateId> {
        let regexes = &mut self.lexicon.regexes;
        let symbols: Vec<_> = bytes.iter().map(|&byte| regexes.symbol(byte.into())).collect();
        let literal = regexes.seq(&symbols);
        let mut texts = vec![Thread { terminal: self.lexicon.state(literal)?, context }];
        texts.extend_from_slice(self.chart.texts(state));
        let texts = self.chart.intern_threads(&mut texts);
        Ok(self.chart.intern_state(State { texts, ..self.chart.state(state) }))
    }

    fn start(&mut self) -> Result<StateId> {
        if let Some(known) = self.chart.memo.start {
            return Ok(known);
        }
        let mut start = self.closure(false).run(&[])?;
        if let Some(lexer) = &self.program.lexer {
            start = self.start_greedily(lexer, start)?;
        }
        Ok(*self.chart.memo.start.insert(start))
    }

    fn closure(&mut self, repeated: bool) -> Closure<'_> {
        Closure {
            program: self.program,
            chart: self.chart,
            lexicon: self.lexicon,
            work: self.workspace,
            repeated,
        }
    }

    /// The state once the terminals that these sorted contexts wait for have ended.
    pub(super) fn resume(&mut self, contexts: &[ContextId], repeated: bool) -> Result<StateId> {
        if contexts.is_empty() {
            return Ok(NO_STATE);
        }
        let key = (self.chart.memo.lists.intern(contexts), repeated);
        if let Some(&known) = self.chart.memo.resumed.get(&key) {
            return Ok(known);
        }
        let state = match *contexts {
            [Contexts::START] => self.start()?,
            [Contexts::SPACE_OR_START] => {
                let start = self.start()?;
                self.with_literal(start, b" ", Contexts::START)?
            }
            _ => self.closure(repeated).run(contexts)?,
        };
        self.chart.memo.resumed.insert(key, state);
        Ok(state)
    }

    /// `repeated` says that a JSON value which ends with this byte equals an earlier sibling.
    #[inline]
    pub(super) fn step(&mut self, state: StateId, byte: u8, repeated: bool) -> Result<StateId> {
        match self.chart.memo.steps.get(&(state, byte, repeated)) {
            Some(&known) => Ok(known),
            None => self.step_anew(state, byte, repeated),
        }
    }

    fn step_anew(&mut self, state: StateId, byte: u8, repeated: bool) -> Result<StateId> {
        let next = match &self.program.lexer {
            Some(lexer) => self.step_greedily(lexer, state, byte)?,
            None => self.step_each_thread(state, byte, repeated)?,
        };
        self.chart.memo.steps.insert((state, byte, repeated), next);
        Ok(next)
    }

    fn step_each_thread(&mut self, state: StateId, byte: u8, repeated: bool) -> Result<StateId> {
        let (mut going_on, mut ended) = std::mem::take(&mut self.workspace.step);
        going_on.clear();
        ended.clear();
        self.lexicon.spend(8 + self.chart.texts(state).len() / 2)?;
        for thread in self.chart.texts(state) {
            let terminal = self.lexicon.next(thread.terminal, byte)?;
            going_on.extend(
                (!matches!(terminal, DEAD | DONE)).then_some(Thread { terminal, ..*thread }),
            );
            ended.extend(self.lexicon.is_accepting(terminal).then_some(thread.context));
        }
        ended.sort_unstable();
        ended.dedup();
        let resumed = self.resume(&ended, repeated)?;
        let next = self.with_texts(resumed, &mut going_on);
        self.workspace.step = (going_on, ended);
        Ok(next)
    }

    /// `state` with more threads.
    pub(super) fn with_texts(&mut self, state: StateId, texts: &mut Vec<Thread>) -> StateId {
        if texts.is_empty() {
            return state;
        }
        texts.extend_from_slice(self.chart.texts(state));
        let texts = self.chart.intern_threads(texts);
        self.chart.intern_state(State { texts, begun: 0, ..self.chart.state(state) })
    }

    /// The state after a token, read as text and as a token terminal alike. Guards don't apply.
    pub(super) fn step_token(&mut self, state: StateId, token: TokenId) -> Result<StateId> {
        let text = self.vocabulary.text_bytes(token);
        let (mut next, rest) =
            if text.is_empty() { (NO_STATE, text) } else { self.skim(state, text)? };
        for &byte in rest {
            next = self.step(next, byte, false)?;
        }
        self.with_token_terminals(state, token, next)
    }

    /// Most text is in a lone terminal, such as a string. Until that can end, only the lexicon is
    /// needed, and no state for each byte. Gives the state that this leads to, and the rest.
    fn skim<'t>(&mut self, state: StateId, text: &'t [u8]) -> Result<(StateId, &'t [u8])> {
        let &[thread] = self.chart.texts(state) else { return Ok((state, text)) };
        let (mut terminal, mut rest) = (thread.terminal, text);
        while let [byte, after @ ..] = rest
            && self.program.lexer.is_none()
        {
            match self.lexicon.next(terminal, *byte)? {
                next if next == DEAD || self.lexicon.is_accepting(next) => break,
                next => (terminal, rest) = (next, after),
            }
        }
        let here = self.chart.state(state);
        if rest.len() == text.len()
            || terminal == thread.terminal && here.tokens == 0 && !here.accepting
        {
            return Ok((state, rest));
        }
        self.lexicon.spend(2)?;
        let texts = self.chart.threads.intern(&[Thread { terminal, ..thread }]);
        Ok((self.chart.intern_state(State { texts, ..State::default() }), rest))
    }

    /// Adds to `as_text` what follows if `token` matches one of `state`'s token terminals.
    pub(super) fn with_token_terminals(
        &mut self,
        state: StateId,
        token: TokenId,
        as_text: StateId,
    ) -> Result<StateId> {
        if self.token_terminals.is_empty() {
            return Ok(as_text);
        }
        let matches =
            |thread: &&Thread| self.token_terminals[thread.terminal as usize].contains(token);
        let ended = contexts_of(self.chart.tokens(state).iter().filter(matches));
        let resumed = self.resume(&ended, false)?;
        if let Some(lexer) = &self.program.lexer {
            // llguidance reads a token as text only if no token terminal takes it.
            return if ended.is_empty() {
                Ok(as_text)
            } else {
                self.with_skip(lexer, resumed, &ended, 0)
            };
        }
        let mut texts = [resumed, as_text].map(|state| self.chart.texts(state)).concat();
        let mut tokens = [resumed, as_text].map(|state| self.chart.tokens(state)).concat();
        let accepting = self.is_accepting(resumed) || self.is_accepting(as_text);
        Ok(self.chart.intern(&mut texts, &mut tokens, accepting))
    }

    /// Holds every byte that `state` can go on with.
    pub(super) fn first_bytes(&mut self, state: StateId) -> ByteSet {
        if let Some(&Some(known)) = self.chart.memo.first_bytes.get(state as usize) {
            return known;
        }
        let each = self
            .chart
            .texts(state)
            .iter()
            .map(|thread| self.lexicon.alphabet(thread.terminal).first);
        let bytes = each.fold(ByteSet::EMPTY, ByteSet::union);
        let known = &mut self.chart.memo.first_bytes;
        known.resize(known.len().max(state as usize + 1), None);
        *known[state as usize].insert(bytes)
    }

    pub(super) fn is_accepting(&self, state: StateId) -> bool {
        self.chart.state(state).accepting
    }

    /// Whether the output may end with this end token. A grammar may name it as its last terminal.
    pub(super) fn may_end_with(&mut self, state: StateId, token: TokenId) -> Result<bool> {
        let named = self.with_token_terminals(state, token, NO_STATE)?;
        Ok(self.is_accepting(state) || self.is_accepting(named))
    }
}
