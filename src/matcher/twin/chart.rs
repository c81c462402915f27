//! A grammar's parser states, each stored once.
//!
//! This is an Earley parser whose items point not at a position in the text, but at a *context*:
//! the interned list of items that wait for the symbol in hand. Equal situations are then equal
//! numbers wherever in the text they arise. So a state is an exact key for its mask, costs nothing
//! to copy or to go back to, and its transitions can be remembered.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::byte_set::ByteSet;
use super::costs::Costs;
use super::lexicon::Lex;
use super::slices::{Slices, table_bytes};
use super::token_set::TokenSet;
use crate::grammar::program::Program;
use crate::grammar::regex::Rx;

pub(super) type ContextId = u32;
pub(super) type StateId = u32;

/// The state after a text that can't be continued.
pub(super) const NO_STATE: StateId = 0;

/// A place in the program, and what to do once its alternative is through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Item {
    pub(super) slot: u32,
    /// In a loop, the turns so far. In a set, the number of a list in [`Chart::taken`].
    pub(super) progress: u32,
    pub(super) context: ContextId,
}

impl Item {
    /// The whole text has matched.
    pub(super) const ACCEPT: Self = Self { slot: u32::MAX, progress: 0, context: Contexts::TOP };
}

/// A terminal that is being matched, and what waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Thread {
    /// A [`Lex`], or in [`State::tokens`] the index of a token terminal.
    pub(super) terminal: u32,
    pub(super) context: ContextId,
}

/// Sorted, and each once.
pub(super) fn contexts_of<'a>(threads: impl IntoIterator<Item = &'a Thread>) -> Vec<ContextId> {
    let mut contexts: Vec<_> = threads.into_iter().map(|thread| thread.context).collect();
    contexts.sort_unstable();
    contexts.dedup();
    contexts
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct State {
    /// Lists in [`Chart::threads`].
    pub(super) texts: u32,
    pub(super) tokens: u32,
    /// Under a greedy lexer: those of `texts` that come first, having begun already.
    pub(super) begun: u32,
    pub(super) accepting: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Context {
    items: u32,
    /// It waits for a guarded container.
    pub(super) guarded: bool,
    /// It, or a context further out, does.
    pub(super) in_guard: bool,
}

pub(super) struct Contexts {
    all: Vec<Context>,
    items: Slices<Item>,
    /// For each list of items, its unguarded and its guarded context; 0 where there is none.
    by_items: Vec<[ContextId; 2]>,
}

impl Contexts {
    /// What waits for the whole text.
    pub(super) const TOP: ContextId = 0;

    /// What waits for the end of a lead: the grammar's start.
    pub(super) const START: ContextId = 1;
    /// The same, but a space may still come first.
    pub(super) const SPACE_OR_START: ContextId = 2;

    fn new(program: &Program) -> Self {
        let mut items = Slices::default();
        let top = Context { items: items.intern(&[Item::ACCEPT]), ..Context::default() };
        let starts = program.alternatives(Program::START).iter();
        let starts: Vec<_> =
            starts.map(|&slot| Item { slot, progress: 0, context: Self::TOP }).collect();
        let start = Context { items: items.intern(&starts), ..Context::default() };
        Self { all: vec![top, start, start], items, by_items: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn get(&self, context: ContextId) -> &Context {
        &self.all[context as usize]
    }

    /// Empty only while the context is reserved.
    pub(super) fn items(&self, context: ContextId) -> &[Item] {
        self.items.get(self.get(context).items)
    }

    /// A number for a context that left recursion makes part of its own items.
    pub(super) fn reserve(&mut self) -> ContextId {
        self.all.push(Context::default());
        self.all.len() as ContextId - 1
    }

    /// The context with these sorted items. A `reserved` number is filled in, and never shared.
    pub(super) fn finish(
        &mut self,
        items: &[Item],
        guarded: bool,
        reserved: Option<ContextId>,
    ) -> ContextId {
        let in_guard = guarded || items.iter().any(|item| self.get(item.context).in_guard);
        let context = Context { items: self.items.intern(items), guarded, in_guard };
        if let Some(id) = reserved {
            self.all[id as usize] = context;
            return id;
        }
        self.by_items.resize(self.items.len(), [0; 2]);
        let id = &mut self.by_items[context.items as usize][usize::from(guarded)];
        if *id == 0 {
            *id = self.all.len() as ContextId;
            self.all.push(context);
        }
        *id
    }
}

pub(super) struct Chart {
    pub(super) program: Arc<Program>,
    pub(super) contexts: Contexts,
    pub(super) threads: Slices<Thread>,
    states: IndexSet<State, FxBuildHasher>,
    /// Progress through a set: the number of entries, then a bit for each member that has come.
    pub(super) taken: Slices<u32>,
    pub(super) memo: Memo,
}

/// Results that can be worked out again.
#[derive(Default)]
pub(super) struct Memo {
    pub(super) start: Option<StateId>,
    /// The program's expressions, spelled in the lexicon's bytes.
    pub(super) imported: FxHashMap<Rx, Rx>,
    pub(super) terminals: FxHashMap<Rx, Lex>,
    /// By state, byte, and whether that byte ends a repeated value.
    pub(super) steps: FxHashMap<(StateId, u8, bool), StateId>,
    /// By a list in `lists` of contexts that resume together, and likewise.
    pub(super) resumed: FxHashMap<(u32, bool), StateId>,
    pub(super) lists: Slices<u32>,
    /// These two are by state.
    pub(super) first_bytes: Vec<Option<ByteSet>>,
    pub(super) masks: Vec<Option<TokenSet>>,
    /// The tokens that go on past a list of exits, into a context.
    pub(super) beyond: FxHashMap<(u32, ContextId), TokenSet>,
    pub(super) endings: Option<Box<super::ending::Endings>>,
    pub(super) frontier: super::prepare::Frontier,
    pub(super) costs: [Option<Box<Costs>>; 2],
}

impl Chart {
    pub(super) fn new(program: Arc<Program>) -> Self {
        Self {
            contexts: Contexts::new(&program),
            program,
            threads: Slices::default(),
            states: IndexSet::from_iter([State::default()]),
            taken: Slices::default(),
            memo: Memo::default(),
        }
    }

    pub(super) fn state(&self, state: StateId) -> State {
        self.states[state as usize]
    }

    pub(super) fn texts(&self, state: StateId) -> &[Thread] {
        self.threads.get(self.state(state).texts)
    }

    pub(super) fn tokens(&self, state: StateId) -> &[Thread] {
        self.threads.get(self.state(state).tokens)
    }

    pub(super) fn intern(
        &mut self,
        texts: &mut Vec<Thread>,
        tokens: &mut Vec<Thread>,
        accepting: bool,
    ) -> StateId {
        let (texts, tokens) = (self.intern_threads(texts), self.intern_threads(tokens));
        self.intern_state(State { texts, tokens, begun: 0, accepting })
    }

    pub(super) fn intern_threads(&mut self, threads: &mut Vec<Thread>) -> u32 {
        threads.sort_unstable();
        threads.dedup();
        self.threads.intern(threads)
    }

    pub(super) fn intern_state(&mut self, state: State) -> StateId {
        self.states.insert_full(state).0 as StateId
    }

    pub(super) fn bytes(&self) -> usize {
        let memo = &self.memo;
        let contexts = self.contexts.items.bytes() + self.contexts.len() * 16;
        let states = self.threads.bytes() + self.states.capacity() * 33 + self.taken.bytes();
        let tables = table_bytes(&memo.imported)
            + table_bytes(&memo.terminals)
            + table_bytes(&memo.steps)
            + table_bytes(&memo.resumed)
            + size_of_val(&memo.first_bytes[..])
            + table_bytes(&memo.beyond);
        let costs: usize = memo.costs.iter().flatten().map(|costs| costs.bytes()).sum();
        let endings = memo.endings.as_ref().map_or(0, |endings| endings.bytes());
        let lists = memo.lists.bytes() + memo.frontier.bytes() + size_of_val(&memo.masks[..]);
        size_of::<Self>()
            + self.program.bytes()
            + contexts
            + states
            + tables
            + costs
            + endings
            + lists
    }
}
