//! Remembers the prefixes that are used up.
//!
//! In an array that has used most of a large `enum`, each search for an unused value would otherwise walk
//! through all the used ones again. A prefix that is used up stays so for the rest of the array.

use rustc_hash::FxHashMap;

use super::{Position, Tracker};
use crate::grammar::ir::program::Slot;
use crate::matcher::earley::dfa::DfaStateId;
use crate::matcher::earley::parser::Parser;
use crate::memory::map_bytes;

/// What is left of an item's terminal, and the hash of the item so far.
type Key = (DfaStateId, u64);

/// For each key, the [history](super::Cursor::history) of an array in which it was found used up.
#[derive(Default)]
pub(super) struct UsedUp(FxHashMap<Key, u64>);

impl UsedUp {
    /// Records that the open item's prefix is used up. Gives `false` if the position has no [`key`].
    pub(super) fn note(&mut self, parser: &Parser, position: Position) -> bool {
        key(parser, position).map(|key| self.0.insert(key, position.cursor.history())).is_some()
    }

    pub(super) fn contains(&self, parser: &Parser, tracker: &Tracker, position: Position) -> bool {
        let history = || self.0.get(&key(parser, position)?);
        !self.0.is_empty() && history().is_some_and(|&it| tracker.has_had(position.cursor, it))
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.0)
    }
}

/// A position has a key if its open array item is a single terminal, and no alternative allows that item to
/// repeat. Whether the prefix is used up then depends on nothing else in the parser's state.
fn key(parser: &Parser, Position { state, cursor }: Position) -> Option<Key> {
    let (chart, slots) = (parser.chart(), &parser.program().slots);
    let (&[only], Some(item)) = (chart.terminals(state), cursor.scalar_item()) else { return None };
    let items = chart.contexts.items(only.context);
    let is_guarded = items.iter().all(|item| slots.get(item.slot) == Some(&Slot::Fresh));
    is_guarded.then_some((only.rest, item))
}
