//! Earley items, and the contexts that they return to.
//!
//! A textbook Earley item holds the position in the text where its rule began, in order to find the
//! items that were waiting for the rule there. Ours holds those items themselves, as the id of an
//! interned list: its *context*. The contexts form a graph-structured stack. Since no position is
//! stored, the same situation has the same id wherever in a text it arises.

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashSet;

use crate::grammar::ir::program::{Program, Slot, SlotId};
use crate::limits::Fuel;
use crate::matcher::earley::lists::{Lists, define_list_id};

define_index_type! {
    /// A context in one chart. But for the three constants, it means nothing in another chart.
    pub(crate) struct ContextId = u32;
    DEFAULT = ContextId::TOP;
}

impl ContextId {
    /// Waits for the whole text. Its one item is [`Item::ACCEPT`].
    pub(crate) const TOP: Self = Self::from_raw_unchecked(0);
    /// Waits for the end of a healed output's lead. Its items are at the start of the grammar.
    pub(crate) const START: Self = Self::from_raw_unchecked(1);
    /// The same, but one space may still come first.
    pub(crate) const SPACE_OR_START: Self = Self::from_raw_unchecked(2);

    /// Whether it is one of the constants, which every chart has.
    pub(crate) fn is_constant(self) -> bool {
        self <= Self::SPACE_OR_START
    }
}

define_list_id! {
    struct ItemListId;
}

define_list_id! {
    struct CycleId;
}

define_list_id! {
    /// The words of a [`SetProgress`](super::set_progress::SetProgress) in one chart.
    pub(crate) struct SetProgressId;
}

/// How far an item has come in its slot. The slot says which of the two readings holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Progress(u32);

impl Progress {
    /// No turns of a loop, and no entries of a set.
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn in_loop(turns: u32) -> Self {
        Self(turns)
    }

    pub(crate) fn turns(self) -> u32 {
        self.0
    }

    pub(crate) fn in_set(progress: SetProgressId) -> Self {
        Self(progress.raw())
    }

    pub(crate) fn set(self) -> SetProgressId {
        SetProgressId::from_raw_unchecked(self.0)
    }
}

/// An Earley item: a place in an alternative, and the context to resume when that is finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Item<C = ContextId> {
    pub(crate) slot: SlotId,
    pub(crate) progress: Progress,
    pub(crate) context: C,
}

impl Item {
    /// The whole text has matched. Its slot is in no program.
    pub(crate) const ACCEPT: Self = Self::new(SlotId::from_raw_unchecked(u32::MAX), ContextId::TOP);
}

impl<C: Copy> Item<C> {
    pub(crate) const fn new(slot: SlotId, context: C) -> Self {
        Self { slot, progress: Progress::NONE, context }
    }

    /// The item after this slot has matched.
    pub(crate) fn advanced(self) -> Self {
        Self::new(self.slot + 1, self.context)
    }

    pub(crate) fn with_context<D>(self, context: D) -> Item<D> {
        Item { slot: self.slot, progress: self.progress, context }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Context {
    items: ItemListId,
    /// Its items wait for a JSON container whose entries must be distinct.
    is_guarded: bool,
    /// That holds for it, or for a context that it returns to.
    is_inside_guard: bool,
    /// The result of [`Contexts::flattened`]. [`ContextId::TOP`] stands for none.
    flattened: ContextId,
}

/// Contexts that return to each other, under left recursion, in a form that doesn't depend on their ids.
///
/// Each member's items are followed by a marker. An item names a member by [`Cycle::member`].
#[derive(Default)]
pub(super) struct Cycle(Vec<Item>);

impl Cycle {
    const MARKER: SlotId = SlotId::from_raw_unchecked(u32::MAX - 1);

    /// A stand-in for a member's id. No chart has this many contexts.
    pub(super) fn member(number: usize) -> ContextId {
        ContextId::from_raw_unchecked(u32::MAX - number as u32)
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds the next member.
    pub(super) fn push(&mut self, items: &[Item], is_guarded: bool) {
        self.0.extend_from_slice(items);
        let progress = Progress(is_guarded.into());
        self.0.push(Item { slot: Self::MARKER, progress, context: ContextId::TOP });
    }

    /// Each member's items, and whether it is guarded.
    fn members(&self) -> impl Iterator<Item = (&[Item], bool)> {
        let members = self.0.split_inclusive(|item| item.slot == Self::MARKER);
        let members = members.filter_map(<[Item]>::split_last);
        members.map(|(marker, items)| (items, marker.progress != Progress::NONE))
    }
}

pub(crate) struct Contexts {
    all: IndexVec<ContextId, Context>,
    item_lists: Lists<ItemListId, Item>,
    /// For each list of items, its unguarded and its guarded context. [`ContextId::TOP`] stands for
    /// none.
    by_items: IndexVec<ItemListId, [ContextId; 2]>,
    cycles: Lists<CycleId, Item>,
    /// The id of each cycle's first member.
    by_cycle: IndexVec<CycleId, ContextId>,
}

impl Contexts {
    pub(super) fn new(program: &Program) -> Self {
        let mut item_lists = Lists::default();
        let top = Context { items: item_lists.intern(&[Item::ACCEPT]), ..Context::default() };
        let starts = program.alternatives(Program::START).iter();
        let starts: Vec<_> = starts.map(|&slot| Item::new(slot, ContextId::TOP)).collect();
        let start = Context { items: item_lists.intern(&starts), ..Context::default() };
        Self {
            all: index_vec![top, start, start],
            item_lists,
            by_items: IndexVec::new(),
            cycles: Lists::default(),
            by_cycle: index_vec![ContextId::TOP],
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// The items that resume. There are none only while the context is [reserved](Self::reserve).
    pub(crate) fn items(&self, context: ContextId) -> &[Item] {
        self.item_lists.get(self.all[context].items)
    }

    pub(crate) fn is_guarded(&self, context: ContextId) -> bool {
        self.all[context].is_guarded
    }

    pub(crate) fn is_inside_guard(&self, context: ContextId) -> bool {
        self.all[context].is_inside_guard
    }

    /// An id for a context whose items are not known yet, for copying a cycle from another chart.
    pub(crate) fn reserve(&mut self) -> ContextId {
        self.all.push(Context::default())
    }

    /// The context with these items, which are sorted. If an id was `reserved` for it, that id is
    /// filled in and returned, and is not shared with an equal context.
    pub(crate) fn intern(
        &mut self,
        items: &[Item],
        is_guarded: bool,
        reserved: Option<ContextId>,
    ) -> ContextId {
        debug_assert!(items.is_sorted());
        let is_inside_guard =
            is_guarded || items.iter().any(|item| self.is_inside_guard(item.context));
        let items = self.item_lists.intern(items);
        let context = Context { items, is_guarded, is_inside_guard, ..Context::default() };
        if let Some(id) = reserved {
            debug_assert!(self.items(id).is_empty(), "a reserved context is filled in once");
            self.all[id] = context;
            return id;
        }
        self.by_items.resize(self.item_lists.len(), [ContextId::TOP; 2]);
        let id = &mut self.by_items[context.items][usize::from(is_guarded)];
        if *id == ContextId::TOP {
            *id = self.all.push(context);
        }
        *id
    }

    /// Gives the id of the cycle's first member. Those of the others follow it.
    pub(super) fn intern_cycle(&mut self, cycle: &Cycle) -> ContextId {
        let id = self.cycles.intern(&cycle.0);
        if let Some(&first) = self.by_cycle.get(id) {
            return first;
        }
        let first = self.all.next_idx();
        self.by_cycle.push(first);
        // Each member returns to all the others, so what one is inside of, all are.
        let leads_into_guard =
            |item: &Item| item.context < first && self.is_inside_guard(item.context);
        let is_inside_guard = cycle
            .members()
            .any(|(items, is_guarded)| is_guarded || items.iter().any(leads_into_guard));
        let mut own = Vec::new();
        for (items, is_guarded) in cycle.members() {
            own.clear();
            own.extend(items.iter().map(|&item| match item.context < first {
                true => item,
                false => item.with_context(first + (u32::MAX - item.context.raw()) as usize),
            }));
            own.sort_unstable();
            let items = self.item_lists.intern(&own);
            self.all.push(Context { items, is_guarded, is_inside_guard, ..Context::default() });
        }
        first
    }

    /// A context that means the same, in which each item at the end of its alternative has given way to
    /// the items that it would resume. A guarded context stays, since it marks its container.
    pub(super) fn flattened(
        &mut self,
        context: ContextId,
        program: &Program,
        fuel: &mut Fuel,
    ) -> ContextId {
        if self.all[context].flattened != ContextId::TOP {
            return self.all[context].flattened;
        }
        let gives_way = |item: &Item| {
            program.slots.get(item.slot) == Some(&Slot::End) && !self.is_guarded(item.context)
        };
        let mut flat = context;
        if !self.is_guarded(context) && self.items(context).iter().any(gives_way) {
            let (mut pending, mut seen) = (vec![context], FxHashSet::from_iter([context]));
            let mut items = Vec::new();
            while let Some(next) = pending.pop() {
                fuel.charge(self.items(next).len());
                for item in self.items(next) {
                    if !gives_way(item) {
                        items.push(*item);
                    } else if seen.insert(item.context) {
                        pending.push(item.context);
                    }
                }
            }
            items.sort_unstable();
            items.dedup();
            flat = self.intern(&items, false, None);
        }
        self.all[context].flattened = flat;
        flat
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.all.raw[..])
            + self.item_lists.bytes()
            + size_of_val(&self.by_items.raw[..])
            + self.cycles.bytes()
            + size_of_val(&self.by_cycle.raw[..])
    }
}
