//! One grammar's parser states, each stored once.
//!
//! A state lists the terminals that are being matched, each with the context that waits for it. It
//! holds all that the text so far means for what may follow. So a state's id is an exact key for its
//! mask and its transitions, and going back to an earlier state costs nothing.

use index_vec::define_index_type;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::contexts::{ContextId, Contexts, SetProgressId};
use super::subsumption::Subsumption;
use crate::grammar::ir::program::{Program, TokenTermId};
use crate::limits::Fuel;
use crate::matcher::earley::dfa::DfaStateId;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::memory::index_set_bytes;

define_index_type! {
    /// A state in one chart. It means nothing in another, not even in one for the same grammar.
    pub(crate) struct StateId = u32;
}

impl StateId {
    /// The state after a text that can't be continued.
    pub(crate) const DEAD: Self = Self::from_raw_unchecked(0);
}

define_list_id! {
    struct TerminalListId;
}

define_list_id! {
    struct TokenListId;
}

/// A terminal that is being matched byte by byte, and the context that waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ActiveTerminal {
    /// What is left of the terminal.
    pub(crate) rest: DfaStateId,
    pub(crate) context: ContextId,
}

/// A token terminal, such as GBNF's `<think>`, that may come next, and the context that waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ActiveToken {
    pub(crate) terminal: TokenTermId,
    pub(crate) context: ContextId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    terminals: TerminalListId,
    tokens: TokenListId,
    begun: TerminalListId,
    is_accepting: bool,
}

pub(crate) struct Chart {
    states: IndexSet<State, FxBuildHasher>,
    terminal_lists: Lists<TerminalListId, ActiveTerminal>,
    token_lists: Lists<TokenListId, ActiveToken>,
    pub(crate) contexts: Contexts,
    pub(super) subsumption: Subsumption,
    set_progress: Lists<SetProgressId, u32>,
}

impl Chart {
    pub(crate) fn new(program: &Program) -> Self {
        Self {
            states: IndexSet::from_iter([State::default()]),
            terminal_lists: Lists::default(),
            token_lists: Lists::default(),
            contexts: Contexts::new(program),
            subsumption: Subsumption::default(),
            set_progress: Lists::default(),
        }
    }

    pub(crate) fn set_progress(&self, id: SetProgressId) -> &[u32] {
        self.set_progress.get(id)
    }

    pub(crate) fn intern_set_progress(&mut self, words: &[u32]) -> SetProgressId {
        self.set_progress.intern(words)
    }

    /// Whether `state` is one of this chart's ids.
    pub(crate) fn contains(&self, state: StateId) -> bool {
        state.index() < self.states.len()
    }

    /// Whether the text may end here.
    pub(crate) fn is_accepting(&self, state: StateId) -> bool {
        self.get(state).is_accepting
    }

    pub(crate) fn terminals(&self, state: StateId) -> &[ActiveTerminal] {
        self.terminal_lists.get(self.get(state).terminals)
    }

    pub(crate) fn tokens(&self, state: StateId) -> &[ActiveToken] {
        self.token_lists.get(self.get(state).tokens)
    }

    /// Under the Lark lexer, those of the terminals that have already begun. They get each byte first.
    pub(crate) fn begun(&self, state: StateId) -> &[ActiveTerminal] {
        self.terminal_lists.get(self.get(state).begun)
    }

    /// The state with these terminals. This sorts the lists.
    pub(crate) fn intern(
        &mut self,
        terminals: &mut Vec<ActiveTerminal>,
        tokens: &mut Vec<ActiveToken>,
        is_accepting: bool,
    ) -> StateId {
        let terminals = self.terminal_lists.intern_set(terminals);
        let tokens = self.token_lists.intern_set(tokens);
        self.insert(State { terminals, tokens, begun: TerminalListId::EMPTY, is_accepting })
    }

    /// The state in which nothing but this terminal can go on.
    pub(super) fn intern_single(&mut self, terminal: ActiveTerminal) -> StateId {
        let terminals = self.terminal_lists.intern(&[terminal]);
        self.insert(State { terminals, ..State::default() })
    }

    /// `state` with more terminals. The list is used as scratch space.
    pub(super) fn with_terminals(
        &mut self,
        state: StateId,
        more: &mut Vec<ActiveTerminal>,
    ) -> StateId {
        if more.is_empty() {
            return state;
        }
        merge(more, self.terminals(state));
        more.dedup();
        let terminals = self.terminal_lists.intern(more);
        self.insert(State { terminals, ..self.get(state) })
    }

    /// [`Self::with_terminals`], less the terminals that others [subsume](super::subsumption).
    pub(super) fn with_needed_terminals(
        &mut self,
        state: StateId,
        more: &mut Vec<ActiveTerminal>,
        fuel: &mut Fuel,
    ) -> StateId {
        if more.is_empty() {
            return state;
        }
        merge(more, self.terminals(state));
        self.subsumption.prune(more, |it| (it.rest, it.context), &self.contexts, fuel);
        let terminals = self.terminal_lists.intern(more);
        self.insert(State { terminals, ..self.get(state) })
    }

    /// `state`, with these of its terminals marked as [begun](Self::begun).
    pub(crate) fn with_begun(
        &mut self,
        state: StateId,
        begun: &mut Vec<ActiveTerminal>,
    ) -> StateId {
        let begun = self.terminal_lists.intern_set(begun);
        self.insert(State { begun, ..self.get(state) })
    }

    fn get(&self, state: StateId) -> State {
        self.states[state.index()]
    }

    fn insert(&mut self, state: State) -> StateId {
        StateId::new(self.states.insert_full(state).0)
    }

    pub(crate) fn bytes(&self) -> usize {
        index_set_bytes::<State>(self.states.capacity())
            + self.terminal_lists.bytes()
            + self.token_lists.bytes()
            + self.contexts.bytes()
            + self.subsumption.bytes()
            + self.set_progress.bytes()
    }
}

/// Sorts `list`, and merges a sorted list into it. A step adds a terminal or two to a state that may have dozens.
fn merge(list: &mut Vec<ActiveTerminal>, sorted: &[ActiveTerminal]) {
    list.sort_unstable();
    let (mut own, mut others) = (list.len(), sorted.len());
    list.extend_from_slice(sorted);
    while others > 0 {
        if own > 0 && list[own - 1] > sorted[others - 1] {
            own -= 1;
            list[own + others] = list[own];
        } else {
            others -= 1;
            list[own + others] = sorted[others];
        }
    }
}

/// The contexts, sorted and each once, as [`Parser::resume`](super::Parser::resume) takes them.
pub(super) fn context_set(contexts: impl IntoIterator<Item = ContextId>) -> Vec<ContextId> {
    let mut contexts = Vec::from_iter(contexts);
    contexts.sort_unstable();
    contexts.dedup();
    contexts
}
