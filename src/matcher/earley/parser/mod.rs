//! The Earley parser for one grammar: its states, the steps between them, and each state's mask.
//!
//! There is no lexer. A state holds every terminal that can be under way, and a terminal that can end
//! both ends and goes on. Only programs from Lark have a lexer's rules applied, in [`lark_lexer`].
//!
//! The parser knows nothing of distinct items or budgets, but for the `is_repeat` argument.

mod chart;
mod closure;
mod contexts;
mod costs;
mod lark_lexer;
mod masks;
mod prepare;
mod set_progress;
mod subsumption;
mod terminals;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use self::chart::context_set;
pub(crate) use self::chart::{ActiveTerminal, ActiveToken, Chart, StateId};
use self::closure::{Closure, Scratch};
pub(crate) use self::contexts::{ContextId, Item, Progress};
pub(crate) use self::costs::{Costs, Next, Surcharges, Unit};
use self::lark_lexer::{LarkLexer, LexerMemo};
use self::masks::{MaskBuilder, Masks};
pub(crate) use self::prepare::Frontier;
use self::terminals::Terminals;
use super::bound::BoundGrammar;
use super::dfa::{Dfa, DfaStateId, Scanner, Scans};
use super::lists::{Lists, define_list_id};
use super::trie::{ByteSet, CharClass, Group, TokenSet, TokenSets};
use crate::error::Result;
use crate::grammar::ir::program::{Cost, Program, SymbolId};
use crate::limits::Fuel;
use crate::matcher::lead::Lead;
use crate::memory::map_bytes;
use crate::vocab::TokenId;

define_list_id! {
    struct ContextListId;
}

/// What the parsers of all grammars in one cache share.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) dfa: Dfa,
    scans: Scans,
    sets: TokenSets,
    scratch: Scratch,
    /// Buffers for one step: the terminals that go on, and the contexts of those that end.
    step_buffers: (Vec<ActiveTerminal>, Vec<ContextId>),
}

impl Shared {
    /// Frees all but the DFA's states. Every [`ParserMemo`] of this cache must be dropped with it,
    /// since those hold the ids of token sets and boundaries.
    pub(crate) fn keep_only_states(&mut self) {
        (self.scans, self.sets) = Default::default();
        self.dfa.regexes.forget_derivatives();
    }

    pub(crate) fn bytes(&self) -> usize {
        self.dfa.bytes() + self.scans.bytes() + self.sets.bytes()
    }
}

/// What a parser has worked out for one chart. All of it can be worked out again.
#[derive(Default)]
pub(crate) struct ParserMemo {
    start: Option<StateId>,
    terminals: Terminals,
    /// The results of [`Parser::step`], by its arguments.
    steps: FxHashMap<(StateId, u8, bool), StateId>,
    /// The results of [`Parser::step_class`], by its arguments.
    class_steps: FxHashMap<(StateId, CharClass), Option<StateId>>,
    /// The results of [`Parser::resume`], by its arguments.
    resumed: FxHashMap<(ContextListId, bool), StateId>,
    context_lists: Lists<ContextListId, ContextId>,
    first_bytes: IndexVec<StateId, Option<ByteSet>>,
    masks: Masks,
    lexer: LexerMemo,
}

impl ParserMemo {
    pub(crate) fn bytes(&self) -> usize {
        self.terminals.bytes()
            + map_bytes(&self.steps)
            + map_bytes(&self.class_steps)
            + self.lexer.bytes()
            + map_bytes(&self.resumed)
            + self.context_lists.bytes()
            + size_of_val(&self.first_bytes.raw[..])
            + self.masks.bytes()
    }
}

/// One grammar's parser, for the length of one call into a cache.
///
/// It has no current state: each method takes one. An error, such as running out of fuel, leaves
/// nothing half done in the chart or the memo.
pub(crate) struct Parser<'a> {
    grammar: &'a BoundGrammar,
    shared: &'a mut Shared,
    chart: &'a mut Chart,
    memo: &'a mut ParserMemo,
    fuel: Fuel,
}

impl<'a> Parser<'a> {
    /// `chart` and `memo` must be the grammar's, and from the same cache as `shared`.
    pub(crate) fn new(
        grammar: &'a BoundGrammar,
        shared: &'a mut Shared,
        chart: &'a mut Chart,
        memo: &'a mut ParserMemo,
    ) -> Self {
        Self { grammar, shared, chart, memo, fuel: grammar.fuel() }
    }

    pub(crate) fn grammar(&self) -> &'a BoundGrammar {
        self.grammar
    }

    pub(crate) fn program(&self) -> &'a Program {
        &self.grammar.program
    }

    pub(crate) fn chart(&self) -> &Chart {
        self.chart
    }

    pub(crate) fn sets(&self) -> &TokenSets {
        &self.shared.sets
    }

    /// Counts work against the limit of this call.
    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.fuel.spend(steps)
    }

    pub(crate) fn fuel(&mut self) -> &mut Fuel {
        &mut self.fuel
    }

    /// Gives the rest of this call another limit on its work.
    pub(crate) fn set_fuel(&mut self, fuel: Fuel) {
        self.fuel = fuel;
    }

    /// The memory of the shared data and of this grammar's.
    fn bytes(&self) -> usize {
        self.shared.bytes() + self.chart.bytes() + self.memo.bytes()
    }

    pub(crate) fn scanner(&mut self) -> Scanner<'_> {
        let Shared { dfa, scans, sets, .. } = self.shared;
        Scanner::new(&self.grammar.trie, dfa, scans, sets, &mut self.fuel)
    }

    fn closure(&mut self) -> Closure<'_> {
        let Shared { dfa, scratch, .. } = self.shared;
        let (program, terminals) = (&self.grammar.program, &mut self.memo.terminals);
        Closure::new(program, self.chart, terminals, dfa, scratch, &mut self.fuel)
    }

    /// The state at the start of an output that begins with `lead`.
    pub(crate) fn start_after(&mut self, lead: &Lead) -> Result<StateId> {
        if lead.is_empty() {
            return self.start();
        }
        let then = if lead.space { ContextId::SPACE_OR_START } else { ContextId::START };
        if lead.repeated.is_empty() {
            return self.resume(&[then], false);
        }
        self.with_literal(StateId::DEAD, &lead.repeated, then)
    }

    fn start(&mut self) -> Result<StateId> {
        if let Some(known) = self.memo.start {
            return Ok(known);
        }
        let mut start = self.closure().start(Program::START)?;
        if let Some(mut lexer) = LarkLexer::of(self) {
            start = lexer.start(start)?;
        }
        Ok(*self.memo.start.insert(start))
    }

    /// The state at the start of a text that is only this symbol's.
    pub(crate) fn start_of(&mut self, symbol: SymbolId) -> Result<StateId> {
        self.closure().start(symbol)
    }

    /// The state in which the terminals that these contexts wait for have ended, and some others go on.
    pub(crate) fn after_ending(
        &mut self,
        ended: Vec<ContextId>,
        mut going_on: Vec<ActiveTerminal>,
    ) -> Result<StateId> {
        let resumed = self.resume(&context_set(ended), false)?;
        Ok(self.chart.with_terminals(resumed, &mut going_on))
    }

    /// A state that has the same endings as `state` after each token of that one's mask, and that many
    /// states share. It lacks the upper bounds on counts that make no difference to those endings.
    pub(crate) fn without_lengths(&mut self, state: StateId) -> Result<StateId> {
        if self.program().lexer.is_some() {
            return Ok(state);
        }
        let mut terminals = self.chart.terminals(state).to_vec();
        for terminal in &mut terminals {
            terminal.rest = self.scanner().without_length(terminal.rest)?;
        }
        let (mut tokens, is_accepting) =
            (self.chart.tokens(state).to_vec(), self.is_accepting(state));
        Ok(self.chart.intern(&mut terminals, &mut tokens, is_accepting))
    }

    /// The most bytes of a healed output's lead that are still to come.
    #[inline]
    pub(crate) fn lead_bytes(&self, state: StateId) -> Cost {
        let is_lead = |context| matches!(context, ContextId::START | ContextId::SPACE_OR_START);
        match *self.chart.terminals(state) {
            [only] if is_lead(only.context) => self.shared.dfa.facts(only.rest).min_len,
            _ => 0,
        }
    }

    /// `state` with one more terminal: exactly these bytes, for which `context` waits.
    fn with_literal(
        &mut self,
        state: StateId,
        bytes: &[u8],
        context: ContextId,
    ) -> Result<StateId> {
        let rest = self.shared.dfa.literal(bytes, &mut self.fuel)?;
        Ok(self.chart.with_terminals(state, &mut vec![ActiveTerminal { rest, context }]))
    }

    /// The state once the terminals that these contexts wait for have ended. The contexts are sorted.
    ///
    /// `is_repeat` says that a JSON value which ends here equals an earlier one in its container.
    /// The alternatives that demand distinct values then die.
    pub(crate) fn resume(&mut self, contexts: &[ContextId], is_repeat: bool) -> Result<StateId> {
        debug_assert!(contexts.is_sorted());
        if contexts.is_empty() {
            return Ok(StateId::DEAD);
        }
        let key = (self.memo.context_lists.intern(contexts), is_repeat);
        if let Some(&known) = self.memo.resumed.get(&key) {
            return Ok(known);
        }
        let state = match *contexts {
            [ContextId::START] => self.start()?,
            [ContextId::SPACE_OR_START] => {
                let start = self.start()?;
                self.with_literal(start, b" ", ContextId::START)?
            }
            _ => self.closure().resume(contexts, is_repeat)?,
        };
        self.memo.resumed.insert(key, state);
        Ok(state)
    }

    /// The state after one byte. `is_repeat` is as for [`Self::resume`].
    #[inline]
    pub(crate) fn step(&mut self, state: StateId, byte: u8, is_repeat: bool) -> Result<StateId> {
        match self.memo.steps.get(&(state, byte, is_repeat)) {
            Some(&known) => Ok(known),
            None => self.compute_step(state, byte, is_repeat),
        }
    }

    /// Whether [`Self::step`] would give a live state. A terminal that takes the byte can always be finished,
    /// so this needs no closure, which in a programming language's grammar is most of the work.
    fn takes(&mut self, state: StateId, byte: u8) -> Result<bool> {
        self.fuel.spend(1 + self.chart.terminals(state).len() / 4)?;
        for terminal in self.chart.terminals(state) {
            if self.shared.dfa.next(terminal.rest, byte, &mut self.fuel)? != DfaStateId::DEAD {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn compute_step(&mut self, state: StateId, byte: u8, is_repeat: bool) -> Result<StateId> {
        let next = match LarkLexer::of(self) {
            Some(mut lexer) => lexer.step(state, byte)?,
            None => self.step_each_terminal(state, byte, is_repeat)?,
        };
        self.memo.steps.insert((state, byte, is_repeat), next);
        Ok(next)
    }

    fn step_each_terminal(&mut self, state: StateId, byte: u8, is_repeat: bool) -> Result<StateId> {
        let (mut going_on, mut ended) = std::mem::take(&mut self.shared.step_buffers);
        going_on.clear();
        ended.clear();
        self.fuel.spend(8 + self.chart.terminals(state).len() / 2)?;
        for &ActiveTerminal { rest, context } in self.chart.terminals(state) {
            let rest = self.shared.dfa.next(rest, byte, &mut self.fuel)?;
            if rest != DfaStateId::DEAD && rest != DfaStateId::DONE {
                going_on.push(ActiveTerminal { rest, context });
            }
            if self.shared.dfa.is_accepting(rest) {
                ended.push(context);
            }
        }
        ended.sort_unstable();
        ended.dedup();
        let resumed = self.resume(&ended, is_repeat)?;
        let next = self.chart.with_needed_terminals(resumed, &mut going_on, &mut self.fuel);
        self.shared.step_buffers = (going_on, ended);
        Ok(next)
    }

    /// The state after one character of the group's class, if that is the same for all of them.
    pub(crate) fn step_class(&mut self, state: StateId, group: &Group) -> Result<Option<StateId>> {
        if let Some(&known) = self.memo.class_steps.get(&(state, group.class())) {
            return Ok(known);
        }
        let next = self.compute_class_step(state, group)?;
        self.memo.class_steps.insert((state, group.class()), next);
        Ok(next)
    }

    fn compute_class_step(&mut self, state: StateId, group: &Group) -> Result<Option<StateId>> {
        // Under the Lark lexer, the other terminals get no byte that a begun one takes.
        let takes_some = |it: &ActiveTerminal| {
            self.shared.dfa.first_bytes(it.rest).overlaps(group.first_bytes())
        };
        let only_begun = self.chart.begun(state).iter().any(takes_some);
        let terminals = if only_begun { Chart::begun } else { Chart::terminals };
        for index in 0..terminals(self.chart, state).len() {
            let rest = terminals(self.chart, state)[index].rest;
            if !self.scanner().treats_alike(rest, group)? {
                return Ok(None);
            }
        }
        let mut example = group.class().spellings()[0].iter().map(|bytes| *bytes.start());
        example.try_fold(state, |state, byte| self.step(state, byte, false)).map(Some)
    }

    /// The state after a token, read both as text and as a token terminal. No value is a repeat.
    pub(crate) fn step_token(&mut self, state: StateId, token: TokenId) -> Result<StateId> {
        let text = self.grammar.vocabulary.text_bytes(token);
        let (mut next, rest) =
            if text.is_empty() { (StateId::DEAD, text) } else { self.step_inside(state, text)? };
        for &byte in rest {
            next = self.step(next, byte, false)?;
        }
        self.with_token_terminals(state, token, next)
    }

    /// A shortcut for a state with one terminal, such as the inside of a string. Until that terminal
    /// can end, the DFA alone reads the text, and no parser state is made for each byte. Gives the
    /// state that this reaches, and the text that is left.
    fn step_inside<'t>(&mut self, state: StateId, text: &'t [u8]) -> Result<(StateId, &'t [u8])> {
        let (&[only], None) = (self.chart.terminals(state), &self.program().lexer) else {
            return Ok((state, text));
        };
        let (mut rest, mut unread) = (only.rest, text);
        while let [byte, after @ ..] = unread {
            let next = self.shared.dfa.next(rest, *byte, &mut self.fuel)?;
            if next == DfaStateId::DEAD || self.shared.dfa.is_accepting(next) {
                break;
            }
            (rest, unread) = (next, after);
        }
        let is_same_state =
            rest == only.rest && self.chart.tokens(state).is_empty() && !self.is_accepting(state);
        if unread.len() == text.len() || is_same_state {
            return Ok((state, unread));
        }
        self.fuel.spend(2)?;
        Ok((self.chart.intern_single(ActiveTerminal { rest, ..only }), unread))
    }

    /// `as_text` is the state after `token` when it is read as text. This adds what follows if it
    /// matches one of `state`'s token terminals.
    pub(crate) fn with_token_terminals(
        &mut self,
        state: StateId,
        token: TokenId,
        as_text: StateId,
    ) -> Result<StateId> {
        if self.program().tokens.is_empty() {
            return Ok(as_text);
        }
        let active = self.chart.tokens(state).iter();
        let matched = active.filter(|it| self.grammar.token_terminal(it.terminal).contains(token));
        let ended = context_set(matched.map(|active| active.context));
        if ended.is_empty() {
            return Ok(as_text);
        }
        let resumed = self.resume(&ended, false)?;
        if let Some(mut lexer) = LarkLexer::of(self) {
            // llguidance reads a token as text only if no token terminal matches it.
            return lexer.with_ignored(resumed, &ended, 0);
        }
        let mut terminals = [resumed, as_text].map(|state| self.chart.terminals(state)).concat();
        let mut tokens = [resumed, as_text].map(|state| self.chart.tokens(state)).concat();
        let is_accepting = self.is_accepting(resumed) || self.is_accepting(as_text);
        Ok(self.chart.intern(&mut terminals, &mut tokens, is_accepting))
    }

    /// Every byte that `state` can go on with, and perhaps some others.
    pub(crate) fn first_bytes(&mut self, state: StateId) -> ByteSet {
        if let Some(&Some(known)) = self.memo.first_bytes.get(state) {
            return known;
        }
        let each =
            self.chart.terminals(state).iter().map(|it| *self.shared.dfa.first_bytes(it.rest));
        let bytes = each.fold(ByteSet::EMPTY, ByteSet::union);
        remember(&mut self.memo.first_bytes, state, bytes)
    }

    /// Whether a terminal of `state` that is inside a guarded container can take this byte.
    pub(crate) fn guarded_terminal_takes(&mut self, state: StateId, byte: u8) -> Result<bool> {
        for terminal in self.chart.terminals(state) {
            if self.chart.contexts.is_inside_guard(terminal.context)
                && self.shared.dfa.next(terminal.rest, byte, &mut self.fuel)? != DfaStateId::DEAD
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the text so far may be inside a guarded container.
    pub(crate) fn is_inside_guard(&self, state: StateId) -> bool {
        let contexts = &self.chart.contexts;
        self.chart.terminals(state).iter().any(|it| contexts.is_inside_guard(it.context))
    }

    pub(crate) fn is_accepting(&self, state: StateId) -> bool {
        self.chart.is_accepting(state)
    }

    /// Whether the output may end with this end token. A grammar may name it as its last terminal.
    pub(crate) fn may_end_with(&mut self, state: StateId, token: TokenId) -> Result<bool> {
        let named = self.with_token_terminals(state, token, StateId::DEAD)?;
        Ok(self.is_accepting(state) || self.is_accepting(named))
    }

    /// A short text that finishes a terminal or, if that is long, its first piece and what is then left.
    pub(crate) fn shortest_piece(
        &mut self,
        rest: DfaStateId,
    ) -> Result<(Vec<u8>, Option<DfaStateId>)> {
        self.shared.dfa.shortest_piece(rest, &mut self.fuel)
    }

    /// The first byte of a short text that finishes a terminal, unless that text is empty.
    pub(crate) fn shortest_byte(&mut self, rest: DfaStateId) -> Result<Option<u8>> {
        Ok(self.shared.dfa.shortest(rest, 1, &mut self.fuel)?.first().copied())
    }

    /// The tokens that the grammar allows in `state`, if no value is a repeat.
    #[inline]
    pub(crate) fn mask(&mut self, state: StateId) -> Result<TokenSet> {
        match self.memo.masks.get(state) {
            Some(known) => Ok(known),
            None => MaskBuilder::new(self).state_mask(state),
        }
    }
}

/// Stores a value in a table that is indexed by state, and gives it back.
fn remember<T: Copy>(table: &mut IndexVec<StateId, Option<T>>, state: StateId, value: T) -> T {
    table.resize(table.len().max(state.index() + 1), None);
    *table[state].insert(value)
}
