//! Derives the endings after many tokens from one long, known ending.
//!
//! If an array still needs 80 distinct items, the endings after two tokens need differ only in their first item
//! or two. So a short search finds a *head*: tokens that lead to a *joint*, which is a state on the known
//! ending. The rest of the known ending is appended. It is parsed only until it finishes an entry. From there
//! on it is valid, unless it contains an entry that has just been written.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ending::Ending;
use super::finder::spell;
use crate::error::Result;
use crate::matcher::earley::parser::{Parser, StateId};
use crate::matcher::earley::unique::{Cursor, Goal, Joints, Position, UniqueFilter};
use crate::vocab::TokenId;

/// A place between two tokens of the known ending.
struct Place {
    state: StateId,
    /// How many entries of outermost guarded containers the ending has finished before it.
    entries: usize,
    rest: Ending,
}

pub(super) struct Splicer {
    start: Cursor,
    places: Vec<Place>,
    joints: Joints,
    /// The index of each entry that the known ending finishes, by the entry's hash.
    entries: FxHashMap<u64, usize>,
    /// The latest head that has given a short enough ending from each state. It mostly serves the next token too.
    heads: FxHashMap<StateId, Vec<TokenId>>,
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
            // The first entry is already open, and each head finishes it differently.
            entries: entries.iter().copied().skip(1).collect(),
        };
        let entries = entries.iter().copied().zip(0..).collect();
        Ok(Some(Self { start: from.cursor, places, joints, entries, heads: FxHashMap::default() }))
    }

    /// The hashes that the known ending adds to the tracker's.
    pub(super) fn values(&self) -> &FxHashSet<u64> {
        &self.joints.values
    }

    /// A spliced ending for `from`, which must come after the start of the known ending, and the cursor
    /// up to which it was parsed. It may have more than the `wanted` tokens.
    pub(super) fn ending(
        &mut self,
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        from: Position,
        wanted: usize,
    ) -> Result<Option<(Ending, Cursor)>> {
        let head = self.heads.get(&from.state).map_or(&[][..], Vec::as_slice);
        let quick = self.join(parser, filter, from, head)?;
        if quick.as_ref().is_some_and(|(ending, _)| ending.len() <= wanted) {
            return Ok(quick);
        }
        let Some(moves) = filter.search(parser, from, Goal::Join(&self.joints))? else {
            return Ok(None);
        };
        let Some(head) = spell(parser, &moves)? else { return Ok(None) };
        let found = self.join(parser, filter, from, &head)?;
        if found.as_ref().is_some_and(|(ending, _)| ending.len() <= wanted) {
            self.heads.insert(from.state, head);
        }
        Ok(found)
    }

    /// [`Self::ending`] with this head, if that is valid.
    fn join(
        &self,
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        mut position: Position,
        head: &[TokenId],
    ) -> Result<Option<(Ending, Cursor)>> {
        for &token in head {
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
        Ok(Some((joint.rest.clone().preceded_by(head), position.cursor)))
    }
}
