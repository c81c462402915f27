//! Earley's completion and prediction: from the items that resume, to the terminals that come next.
//!
//! A closure has two phases. The first works through the items, and records a *prediction* for each
//! symbol or terminal that can start here, with the items that wait for it. The second turns each
//! prediction's waiting items into an interned context. That can't be done sooner, because more
//! waiting items may turn up until the first phase ends.

mod interning;

use index_vec::{IndexVec, define_index_type};
use rustc_hash::{FxHashMap, FxHashSet};

use self::interning::{Buffers, Interner};
use super::chart::{ActiveTerminal, ActiveToken, Chart, StateId};
use super::contexts::{ContextId, Item, Progress};
use super::set_progress::SetProgress;
use super::terminals::Terminals;
use crate::error::Result;
use crate::grammar::ir::program::{Program, SetId, Slot, SymbolId, TokenTermId};
use crate::limits::Fuel;
use crate::matcher::earley::dfa::{Dfa, DfaStateId};

/// Clearing a table takes time in step with its capacity, so the scratch tables are shrunk to this.
const SCRATCH_CAPACITY: usize = 256;

define_index_type! {
    struct PredictionId = u32;
}

define_index_type! {
    struct WaiterId = u32;
}

/// Where an item returns to when its alternative is finished.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    /// The alternative began before this closure.
    Earlier(ContextId),
    /// It begins here, so its context is still being collected.
    Here(PredictionId),
}

type OpenItem = Item<Origin>;

fn reopen(item: &Item) -> OpenItem {
    item.with_context(Origin::Earlier(item.context))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Target {
    Symbol(SymbolId),
    Terminal(DfaStateId),
    Token(TokenTermId),
}

/// Something that can start here.
#[derive(Clone, Copy)]
struct Prediction {
    target: Target,
    /// The head of a linked list in [`Scratch::waiters`].
    last_waiter: Option<WaiterId>,
    /// The target has been found to match the empty text.
    matched_empty: bool,
}

/// Each waiting item, with the one that was added to the same prediction before it.
type Waiters = IndexVec<WaiterId, (OpenItem, Option<WaiterId>)>;

/// Buffers that are kept from one closure to the next, only to save allocations.
#[derive(Default)]
pub(super) struct Scratch {
    agenda: Vec<OpenItem>,
    seen: FxHashSet<OpenItem>,
    predictions: IndexVec<PredictionId, Prediction>,
    prediction_of: FxHashMap<Target, PredictionId>,
    waiters: Waiters,
    interning: Buffers,
}

impl Scratch {
    fn clear(&mut self) {
        self.agenda.clear();
        self.predictions.clear();
        self.waiters.clear();
        self.seen.clear();
        self.seen.shrink_to(SCRATCH_CAPACITY);
        self.prediction_of.clear();
        self.prediction_of.shrink_to(SCRATCH_CAPACITY);
    }
}

pub(super) struct Closure<'a> {
    program: &'a Program,
    chart: &'a mut Chart,
    terminals: &'a mut Terminals,
    dfa: &'a mut Dfa,
    scratch: &'a mut Scratch,
    fuel: &'a mut Fuel,
}

impl<'a> Closure<'a> {
    pub(super) fn new(
        program: &'a Program,
        chart: &'a mut Chart,
        terminals: &'a mut Terminals,
        dfa: &'a mut Dfa,
        scratch: &'a mut Scratch,
        fuel: &'a mut Fuel,
    ) -> Self {
        scratch.clear();
        Self { program, chart, terminals, dfa, scratch, fuel }
    }

    /// The state at the start of a text that `symbol` matches.
    pub(super) fn start(mut self, symbol: SymbolId) -> Result<StateId> {
        self.predict(Target::Symbol(symbol), reopen(&Item::ACCEPT));
        self.run(false)
    }

    /// The state in which all of `contexts` resume. `is_repeat` says that the JSON value which ends
    /// here equals an earlier sibling, so that no item gets past a [`Slot::Fresh`].
    pub(super) fn resume(mut self, contexts: &[ContextId], is_repeat: bool) -> Result<StateId> {
        contexts.iter().for_each(|&context| self.complete(context));
        self.run(is_repeat)
    }

    fn run(mut self, is_repeat: bool) -> Result<StateId> {
        let mut is_accepting = false;
        while let Some(item) = self.scratch.agenda.pop() {
            self.fuel.spend(2)?;
            if item.slot == Item::ACCEPT.slot {
                is_accepting = true;
            } else if self.scratch.seen.insert(item) {
                self.process(item, is_repeat)?;
            }
        }

        let (mut terminals, mut tokens) = (Vec::new(), Vec::new());
        let Scratch { predictions, waiters, interning, .. } = &mut *self.scratch;
        let mut interner =
            Interner::new(self.program, predictions, waiters, self.chart, interning, self.fuel);
        for (id, prediction) in predictions.iter_enumerated() {
            match prediction.target {
                Target::Symbol(_) => {}
                Target::Terminal(rest) => {
                    terminals.push(ActiveTerminal { rest, context: interner.context_of(id) })
                }
                Target::Token(terminal) => {
                    tokens.push(ActiveToken { terminal, context: interner.context_of(id) })
                }
            }
        }
        self.fuel.spend(0)?;
        Ok(self.chart.intern(&mut terminals, &mut tokens, is_accepting))
    }

    fn complete(&mut self, context: ContextId) {
        self.scratch.agenda.extend(self.chart.contexts.items(context).iter().map(reopen));
    }

    fn process(&mut self, item: OpenItem, is_repeat: bool) -> Result<()> {
        let next = item.advanced();
        match self.program.slots[item.slot] {
            Slot::Text(rx) => {
                let start = self.terminals.start(self.program, rx, self.dfa, self.fuel)?;
                self.predict(Target::Terminal(start), next);
            }
            Slot::Token(terminal) => self.predict(Target::Token(terminal), next),
            Slot::Call(symbol) => self.predict(Target::Symbol(symbol), next),
            Slot::Loop { body, min, max } => self.process_loop(item, body, min, max),
            Slot::Fresh if is_repeat => {}
            Slot::Fresh => self.scratch.agenda.push(next),
            Slot::End => match item.context {
                Origin::Earlier(context) => self.complete(context),
                Origin::Here(prediction) => self.complete_empty(prediction),
            },
            Slot::Open(set) | Slot::Choose(set) | Slot::Took(set, _) => {
                self.process_set(item, set)?
            }
        }
        Ok(())
    }

    fn process_loop(&mut self, item: OpenItem, body: SymbolId, min: u32, max: Option<u32>) {
        let turns = item.progress.turns();
        if turns >= min {
            self.scratch.agenda.push(item.advanced());
        }
        if max.is_none_or(|max| turns < max) {
            // With no upper bound, turns past the lower bound make no difference, and aren't counted.
            let turns = turns.saturating_add(1).min(max.unwrap_or(min));
            // The last turn returns to after the loop. If that is the end of the alternative, the
            // item can then be left out of the context; see `Interner::tail_call`.
            let waiter = if Some(turns) == max {
                item.advanced()
            } else {
                Item { progress: Progress::in_loop(turns), ..item }
            };
            self.predict(Target::Symbol(body), waiter);
        }
    }

    fn process_set(&mut self, item: OpenItem, set: SetId) -> Result<()> {
        let (slot, set) = (self.program.slots[item.slot], &self.program.sets[set]);
        self.fuel.spend(set.entries.len() / 4)?;
        let mut progress = SetProgress::new(set, self.chart.set_progress(item.progress.set()));
        if let Slot::Took(_, entry) = slot {
            progress.take(entry as usize);
        }
        if !matches!(slot, Slot::Choose(_)) && progress.may_end() {
            self.scratch.agenda.push(Item::new(set.end_slot(), item.context));
        }
        if !matches!(slot, Slot::Took(..)) {
            for entry in progress.choices() {
                let waiter = Item { slot: set.took_slot(entry), ..item };
                self.predict(Target::Symbol(set.entries[entry].symbol), waiter);
            }
        } else if progress.choices().next().is_some() {
            let progress = Progress::in_set(self.chart.intern_set_progress(progress.words()));
            let waiter = Item { slot: set.choose_slot(), progress, ..item };
            self.predict(Target::Symbol(set.separator), waiter);
        }
        Ok(())
    }

    /// Records that `target` can start here, and that `waiter` resumes once it has matched.
    fn predict(&mut self, target: Target, waiter: OpenItem) {
        let scratch = &mut *self.scratch;
        let id = *scratch.prediction_of.entry(target).or_insert_with(|| {
            let id = scratch.predictions.push(Prediction {
                target,
                last_waiter: None,
                matched_empty: matches!(target, Target::Terminal(start) if self.dfa.is_accepting(start)),
            });
            if let Target::Symbol(symbol) = target {
                let starts = self.program.alternatives(symbol).iter();
                scratch.agenda.extend(starts.map(|&slot| Item::new(slot, Origin::Here(id))));
            }
            id
        });
        let prediction = &mut scratch.predictions[id];
        prediction.last_waiter = Some(scratch.waiters.push((waiter, prediction.last_waiter)));
        if prediction.matched_empty {
            self.resume_after_empty(target, waiter);
        }
    }

    /// A symbol that began here has also ended here, so the items that wait for it resume at once.
    fn complete_empty(&mut self, id: PredictionId) {
        let prediction = &mut self.scratch.predictions[id];
        if std::mem::replace(&mut prediction.matched_empty, true) {
            return;
        }
        let (target, mut link) = (prediction.target, prediction.last_waiter);
        while let Some(waiter) = link {
            let (item, earlier) = self.scratch.waiters[waiter];
            self.resume_after_empty(target, item);
            link = earlier;
        }
    }

    /// Resumes an item whose target has matched the empty text. If the target is a loop's body, all
    /// remaining turns can be empty too, so the loop ends at once instead of counting them.
    fn resume_after_empty(&mut self, target: Target, waiter: OpenItem) {
        let is_loop_body = match self.program.slots.get(waiter.slot) {
            Some(&Slot::Loop { body, .. }) => target == Target::Symbol(body),
            _ => false,
        };
        let ends_loop = is_loop_body && waiter.progress.turns() > 0;
        self.scratch.agenda.push(if ends_loop { waiter.advanced() } else { waiter });
    }
}
