//! Earley's completion and prediction: from resumed items to the terminals that can come next.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{Chart, ContextId, Item, StateId, Thread};
use super::lexicon::{Lex, Lexicon};
use super::progress::Progress;
use crate::error::Result;
use crate::grammar::program::{Program, Slot, SymbolId};
use crate::grammar::regex::{Regexes, Rx};
use crate::limits::deeper;

/// Marks a context that is still being collected: the rest is the index of a [`Goal`].
const PENDING: ContextId = 1 << 31;
const NO_WAITER: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Symbol(SymbolId),
    Text(Lex),
    Token(u32),
}

/// Something that is expected to start here.
#[derive(Clone, Copy)]
struct Goal {
    target: Target,
    /// The head of a linked list in [`Workspace::waiters`].
    last_waiter: u32,
    /// It has matched the empty text.
    is_through: bool,
    context: Settling,
}

#[derive(Clone, Copy)]
enum Settling {
    NotBegun,
    /// With a number, once it has turned out to be part of itself.
    Begun(Option<ContextId>),
    Done(ContextId),
}

/// Buffers that are kept from one closure to the next.
#[derive(Default)]
pub(super) struct Workspace {
    agenda: Vec<Item>,
    seen: FxHashSet<Item>,
    goals: Vec<Goal>,
    goal_of: FxHashMap<Target, u32>,
    waiters: Vec<(Item, u32)>,
    items: Vec<Item>,
    /// For a step: the threads that go on, and the contexts of those that can end.
    pub(super) step: (Vec<Thread>, Vec<ContextId>),
}

pub(super) struct Closure<'a> {
    pub(super) program: &'a Program,
    pub(super) chart: &'a mut Chart,
    pub(super) lexicon: &'a mut Lexicon,
    pub(super) work: &'a mut Workspace,
    /// The value that ends here repeats an earlier one, so [`Slot::Fresh`] doesn't hold.
    pub(super) repeated: bool,
}

impl Closure<'_> {
    /// The state in which all of `contexts` resume; with none, the state at the start.
    pub(super) fn run(&mut self, contexts: &[ContextId]) -> Result<StateId> {
        let work = &mut *self.work;
        work.agenda.clear();
        work.goals.clear();
        work.waiters.clear();
        work.items.clear();
        // Clearing costs as much as the largest closure so far did.
        work.seen.clear();
        work.seen.shrink_to(256);
        work.goal_of.clear();
        work.goal_of.shrink_to(256);
        for &context in contexts {
            work.agenda.extend_from_slice(self.chart.contexts.items(context));
        }
        if contexts.is_empty() {
            self.expect(Target::Symbol(Program::START), Item::ACCEPT);
        }

        let mut accepting = false;
        while let Some(item) = self.work.agenda.pop() {
            self.lexicon.spend(2)?;
            if item == Item::ACCEPT {
                accepting = true;
            } else if self.work.seen.insert(item) {
                self.process(item)?;
            }
        }

        let (mut texts, mut tokens) = (Vec::new(), Vec::new());
        for goal in 0..self.work.goals.len() {
            let (threads, terminal) = match self.work.goals[goal].target {
                Target::Symbol(_) => continue,
                Target::Text(lex) => (&mut texts, lex),
                Target::Token(index) => (&mut tokens, index),
            };
            threads.push(Thread { terminal, context: self.settle(goal) });
        }
        self.lexicon.spend(0)?;
        Ok(self.chart.intern(&mut texts, &mut tokens, accepting))
    }

    fn process(&mut self, item: Item) -> Result<()> {
        let next = Item { slot: item.slot + 1, progress: 0, ..item };
        match self.program.slots[item.slot as usize] {
            Slot::Text(rx) => {
                let lex = terminal(self.program, self.chart, self.lexicon, rx)?;
                self.expect(Target::Text(lex), next);
            }
            Slot::Token(index) => self.expect(Target::Token(index), next),
            Slot::Call(symbol) => self.expect(Target::Symbol(symbol), next),
            Slot::Loop { body, min, max } => {
                self.work.agenda.extend((item.progress >= min).then_some(next));
                if max.is_none_or(|max| item.progress < max) {
                    // With no upper bound, all turns past the lower are alike.
                    let progress = item.progress.saturating_add(1).min(max.unwrap_or(min));
                    // After the last turn the loop has nothing left to do, which lets it give way.
                    let waiter =
                        if Some(progress) == max { next } else { Item { progress, ..item } };
                    self.expect(Target::Symbol(body), waiter);
                }
            }
            Slot::Fresh => self.work.agenda.extend((!self.repeated).then_some(next)),
            Slot::End if item.context & PENDING == 0 => {
                self.work.agenda.extend_from_slice(self.chart.contexts.items(item.context));
            }
            Slot::End => self.match_empty((item.context ^ PENDING) as usize),
            Slot::Open(set) | Slot::Choose(set) | Slot::Took(set, _) => {
                self.process_set(item, set)?
            }
        }
        Ok(())
    }

    fn process_set(&mut self, item: Item, set: u32) -> Result<()> {
        let slot = self.program.slots[item.slot as usize];
        let set = &self.program.sets[set as usize];
        self.lexicon.spend(set.entries.len() / 4)?;
        let mut progress = Progress::new(set, self.chart.taken.get(item.progress));
        if let Slot::Took(_, entry) = slot {
            progress.take(entry as usize);
        }
        if !matches!(slot, Slot::Choose(_)) && progress.may_end() {
            self.work.agenda.push(Item { slot: set.end_slot(), progress: 0, ..item });
        }
        if !matches!(slot, Slot::Took(..)) {
            for entry in progress.choices() {
                let waiter = Item { slot: set.took_slot(entry), ..item };
                self.expect(Target::Symbol(set.entries[entry].symbol), waiter);
            }
        } else if progress.choices().next().is_some() {
            let progress = self.chart.taken.intern(progress.words());
            self.expect(
                Target::Symbol(set.separator),
                Item { slot: set.choose_slot(), progress, ..item },
            );
        }
        Ok(())
    }

    /// Has `waiter` go on once `target` has matched.
    fn expect(&mut self, target: Target, waiter: Item) {
        let work = &mut *self.work;
        let index = *work.goal_of.entry(target).or_insert_with(|| {
            let index = work.goals.len() as u32;
            let is_through = matches!(target, Target::Text(lex) if self.lexicon.is_accepting(lex));
            work.goals.push(Goal {
                target,
                last_waiter: NO_WAITER,
                is_through,
                context: Settling::NotBegun,
            });
            if let Target::Symbol(symbol) = target {
                let starts = self.program.alternatives(symbol).iter();
                work.agenda.extend(starts.map(|&slot| Item {
                    slot,
                    progress: 0,
                    context: PENDING | index,
                }));
            }
            index
        });
        let goal = &mut work.goals[index as usize];
        work.waiters.push((waiter, goal.last_waiter));
        goal.last_waiter = work.waiters.len() as u32 - 1;
        if goal.is_through {
            self.resume_after_empty(target, waiter);
        }
    }

    fn match_empty(&mut self, goal: usize) {
        let Goal { target, mut last_waiter, is_through, .. } = self.work.goals[goal];
        self.work.goals[goal].is_through = true;
        while let Some(&(waiter, before)) =
            self.work.waiters.get(last_waiter as usize).filter(|_| !is_through)
        {
            self.resume_after_empty(target, waiter);
            last_waiter = before;
        }
    }

    /// A loop whose body can be empty may end at once. Counting empty turns could take forever.
    fn resume_after_empty(&mut self, target: Target, waiter: Item) {
        let is_turn = |&slot: &Slot| matches!(slot, Slot::Loop { body, .. } if target == Target::Symbol(body));
        self.work.agenda.push(match self.program.slots.get(waiter.slot as usize) {
            Some(slot) if is_turn(slot) && waiter.progress > 0 => {
                Item { slot: waiter.slot + 1, progress: 0, ..waiter }
            }
            _ => waiter,
        });
    }

    /// The interned context of a goal.
    fn settle(&mut self, goal: usize) -> ContextId {
        let Goal { target, last_waiter, context, .. } = self.work.goals[goal];
        let reserved = match context {
            Settling::Done(context) | Settling::Begun(Some(context)) => return context,
            Settling::Begun(None) => Some(self.chart.contexts.reserve()),
            Settling::NotBegun => None,
        };
        self.work.goals[goal].context = Settling::Begun(reserved);
        if let Some(context) = reserved {
            return context;
        }
        let items = self.collect_waiters(last_waiter);
        let guarded = matches!(target, Target::Symbol(symbol) if self.program.symbols[symbol as usize].guarded);
        let Settling::Begun(reserved) = self.work.goals[goal].context else {
            unreachable!("only this call ends it")
        };
        let context =
            self.chart.contexts.finish(&self.work.items[items.clone()], guarded, reserved);
        self.work.items.truncate(items.start);
        self.work.goals[goal].context = Settling::Done(context);
        context
    }

    /// Pushes a goal's waiters, sorted and with settled contexts, on the workspace's items.
    fn collect_waiters(&mut self, mut link: u32) -> Range<usize> {
        let start = self.work.items.len();
        while let Some(&(mut waiter, before)) = self.work.waiters.get(link as usize) {
            if waiter.context & PENDING != 0 {
                waiter.context = deeper(|| self.settle((waiter.context ^ PENDING) as usize));
            }
            // A waiter with nothing left to do gives way to those that wait for it. This is what
            // makes each turn of a right recursion the same state.
            let contexts = &self.chart.contexts;
            let outer = contexts.items(waiter.context);
            let is_finished = self.program.slots.get(waiter.slot as usize) == Some(&Slot::End);
            if is_finished && !outer.is_empty() && !contexts.get(waiter.context).guarded {
                self.lexicon.regexes.fuel.charge(outer.len());
                self.work.items.extend_from_slice(outer);
            } else {
                self.work.items.push(waiter);
            }
            link = before;
        }
        let items = &mut self.work.items;
        if items.len() > start + 1 {
            let mut own = items.split_off(start);
            own.sort_unstable();
            own.dedup();
            items.append(&mut own);
        }
        start..items.len()
    }
}

/// The lexicon's state for one of the program's terminals.
pub(super) fn terminal(
    program: &Program,
    chart: &mut Chart,
    lexicon: &mut Lexicon,
    rx: Rx,
) -> Result<Lex> {
    if let Some(&known) = chart.memo.terminals.get(&rx) {
        return Ok(known);
    }
    let spelled = lexicon.regexes.import(
        &program.rules.regexes,
        rx,
        &mut chart.memo.imported,
        &Regexes::utf8_set,
    );
    let lex = lexicon.state(spelled)?;
    chart.memo.terminals.insert(rx, lex);
    Ok(lex)
}
