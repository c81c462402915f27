//! Makes the endings after many tokens from one long ending.
//!
//! If an array still needs 80 distinct items, the endings after two tokens differ in the first item or two, and
//! can share all others. So a short search finds a *head* that leads to a state on a known ending, and the rest
//! of that ending follows. It need not be read to its end either: once the two agree after a comma, the rest is
//! valid unless it holds an item that has been written on the way.

use rustc_hash::FxHashMap;

use super::ending::Ending;
use super::finder::spell;
use crate::error::Result;
use crate::matcher::earley::parser::{Parser, StateId};
use crate::matcher::earley::unique::{Cursor, Goal, Joints, Position, UniqueFilter};

/// A place between two tokens of the known ending.
struct Place {
    state: StateId,
    /// How many entries of outermost guarded containers the ending has finished before it.
    entries: usize,
    rest: Ending,
}

pub(super) struct Splicer {
    /// Where the known ending starts.
    start: Cursor,
    places: Vec<Place>,
    joints: Joints,
    /// For each entry that the known ending finishes, how many it has finished before.
    entries: FxHashMap<u64, usize>,
}

impl Splicer {
    /// `None` unless `ending` can be followed from `from`.
    pub(super) fn new(
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        from: Position,
        mut ending: Ending,
    ) -> Result<Option<Self>> {
        let (mut places, mut position) = (Vec::with_capacity(ending.len() + 1), from);
        loop {
            let entries = filter.tracker().entries_between(from.cursor, position.cursor).len();
            places.push(Place { state: position.state, entries, rest: ending.clone() });
            let Some(token) = ending.next() else { break };
            let Some(next) = filter.follow(parser, position, token)? else { return Ok(None) };
            position = next;
        }
        let tracker = filter.tracker();
        let entries = tracker.entries_between(from.cursor, position.cursor);
        let joints = Joints {
            // Of two places with the same state, the later one has the shorter rest.
            states: places.iter().map(|place| place.state).zip(0..).collect(),
            values: tracker.values_between(from.cursor, position.cursor).collect(),
            // The first entry is open at the start, and a head finishes it in its own way.
            entries: entries.iter().copied().skip(1).collect(),
        };
        let entries = entries.iter().copied().zip(0..).collect();
        Ok(Some(Self { start: from.cursor, places, joints, entries }))
    }

    /// An ending for a position that comes after the start of the known one, if one can be made from that.
    pub(super) fn ending(
        &self,
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        from: Position,
    ) -> Result<Option<Ending>> {
        let Some(moves) = filter.search(parser, from, Goal::Join(&self.joints))? else {
            return Ok(None);
        };
        let Some(head) = spell(parser, &moves)? else { return Ok(None) };
        let mut position = from;
        for &token in &head {
            let Some(next) = filter.follow(parser, position, token)? else { return Ok(None) };
            position = next;
        }
        let Some(&index) = self.joints.states.get(&position.state) else { return Ok(None) };

        let joint = &self.places[index];
        for (place, token) in self.places[index + 1..].iter().zip(joint.rest.clone()) {
            match filter.follow(parser, position, token)? {
                Some(next) if next.state == place.state => position = next,
                _ => return Ok(None),
            }
            if place.entries > joint.entries {
                let written = filter.tracker().entries_between(self.start, position.cursor);
                let comes_again =
                    |entry| self.entries.get(entry).is_some_and(|&at| at >= place.entries);
                if written.iter().any(comes_again) {
                    return Ok(None);
                }
                break;
            }
        }
        Ok(Some(joint.rest.clone().preceded_by(&head)))
    }
}
