//! Decides whether an expression matches anything, and finds a short match. For most expressions
//! both follow from the structure. With intersection or difference, they take a search through the
//! derivatives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Node, Regexes, Rx};
use crate::error::{ErrorKind, Result};
use crate::limits::{Fuel, Limit, deeper};

/// Each state that a search met, with the index of the one before it and the symbol between.
type Trail = IndexMap<Rx, (usize, u32), FxBuildHasher>;

/// Nearly all searches meet fewer states.
const FIRST_ROOM: usize = 256;

/// Equally short choices are compared by this much of their text.
const COMPARED_SYMBOLS: usize = 256;

enum Outcome {
    /// The symbols that lead to a goal, and that state.
    Found(Vec<u32>, Rx),
    Nothing,
    OutOfRoom,
}

/// The result of [`Regexes::try_shortest`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shortest {
    Found(String),
    /// The expression matches no text.
    Nothing,
    TooHard,
}

impl Regexes {
    /// Whether `rx` matches no text at all.
    pub(crate) fn is_empty(&mut self, rx: Rx, fuel: &mut Fuel) -> Result<bool> {
        if let Some(live) = self.facts(rx).live {
            return Ok(!live);
        }
        let empty = deeper(|| match self.node(rx).clone() {
            Node::Concat(head, rest) => {
                Ok(self.is_empty(head, fuel)? || self.is_empty(rest, fuel)?)
            }
            Node::Repeat { item, .. } => self.is_empty(item, fuel),
            Node::Alt(choices) => choices
                .iter()
                .try_fold(true, |empty, &choice| Ok(empty && self.is_empty(choice, fuel)?)),
            _ => self.is_empty_by_search(rx, fuel),
        })?;
        self.facts[rx.0 as usize].live = Some(!empty);
        Ok(empty)
    }

    /// `(a & b) - c` is empty if `a - c` or `b - c` is, and one of those can take far fewer states
    /// to decide. So the searches for all of them take turns, and may visit more states in each
    /// round.
    fn is_empty_by_search(&mut self, rx: Rx, fuel: &mut Fuel) -> Result<bool> {
        let is_live = |facts: &super::Facts| facts.live == Some(true);
        let mut differences = Vec::new();
        if let Node::Minus(from, what) = *self.node(rx)
            && let Node::And(parts) = self.node(from)
        {
            differences.extend(parts.iter().map(|&part| (part, what)));
        }
        let mut room = if differences.is_empty() { usize::MAX } else { FIRST_ROOM };
        loop {
            match self.search(rx, is_live, room, fuel)? {
                Outcome::Found(..) => return Ok(false),
                Outcome::Nothing => return Ok(true),
                Outcome::OutOfRoom => {}
            }
            for &(part, what) in &differences {
                let wider = self.minus(part, what);
                if let Outcome::Nothing = self.search(wider, is_live, room, fuel)? {
                    return Ok(true);
                }
            }
            room = room.saturating_mul(4);
        }
    }

    /// A short match: the shortest for a plain expression, and nearly so for others.
    pub(crate) fn shortest(&mut self, rx: Rx, fuel: &mut Fuel) -> Result<Option<String>> {
        if self.is_empty(rx, fuel)? {
            return Ok(None);
        }
        let mut symbols = Vec::new();
        self.write_shortest(rx, usize::MAX, &mut symbols, fuel)?;
        Ok(symbols.into_iter().map(char::from_u32).collect())
    }

    /// [`Regexes::shortest`], which gives up after `most_work` steps. Those count against `fuel`.
    pub(crate) fn try_shortest(
        &mut self,
        rx: Rx,
        most_work: u64,
        fuel: &mut Fuel,
    ) -> Result<Shortest> {
        self.spend(fuel, 1)?;
        let mut allowance = Fuel::new(Limit::CompileWork, most_work);
        let found = self.shortest(rx, &mut allowance);
        fuel.charge(allowance.spent().min(most_work) as usize);
        match found {
            Ok(found) => Ok(found.map_or(Shortest::Nothing, Shortest::Found)),
            Err(error) if error.kind() == ErrorKind::Limit => Ok(Shortest::TooHard),
            Err(error) => Err(error),
        }
    }

    /// Appends a short match of `rx`, which must have one. It may stop once `out` has `enough` symbols.
    pub(crate) fn write_shortest(
        &mut self,
        rx: Rx,
        enough: usize,
        out: &mut Vec<u32>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        let mut pending = vec![rx];
        while out.len() < enough
            && let Some(rx) = pending.pop()
        {
            self.spend(fuel, 1)?;
            match self.node(rx).clone() {
                _ if self.is_nullable(rx) => {}
                Node::Set(id) => out.extend(self.char_set(id).example()),
                Node::Concat(head, rest) => pending.extend([rest, head]),
                Node::Repeat { item, min, .. } => {
                    let turns = enough.min(min as usize);
                    self.spend(fuel, turns)?;
                    pending.extend(std::iter::repeat_n(item, turns));
                }
                Node::Alt(choices) => pending.push(self.shortest_choice(rx, &choices, fuel)?),
                Node::Indexed(indexed) => self.shortest_characters(&indexed, &mut pending, fuel)?,
                _ => {
                    let found =
                        self.search(rx, |facts| facts.nullable || facts.plain, usize::MAX, fuel)?;
                    if let Outcome::Found(symbols, rest) = found {
                        out.extend(symbols);
                        pending.push(rest);
                    }
                }
            }
        }
        Ok(())
    }

    /// The one of `rx`'s choices that may have the shortest match. A tie is broken by the text, since the
    /// order of the choices depends on what else the arena holds.
    fn shortest_choice(&mut self, rx: Rx, choices: &[Rx], fuel: &mut Fuel) -> Result<Rx> {
        if let Some(&known) = self.shortest_choices.get(&rx) {
            return Ok(known);
        }
        self.spend(fuel, choices.len() / 4)?;
        let mut choices = choices.to_vec();
        choices.sort_by_key(|&choice| self.facts(choice).min_len);
        let mut best: Option<(Vec<u32>, Rx)> = None;
        for choice in choices {
            let len = self.facts(choice).min_len;
            if best.as_ref().is_some_and(|(_, best)| self.facts(*best).min_len < len) {
                break;
            } else if !self.is_empty(choice, fuel)? {
                let mut text = Vec::new();
                deeper(|| self.write_shortest(choice, COMPARED_SYMBOLS, &mut text, fuel))?;
                best = best.into_iter().chain([(text, choice)]).min();
            }
        }
        let best = best.map_or(Rx::NOTHING, |(_, choice)| choice);
        self.shortest_choices.insert(rx, best);
        Ok(best)
    }

    /// Looks for a live state that `is_goal`, among about `room` states from `start` on.
    ///
    /// The search is best-first, by the shortest possible rest. Breadth-first search would visit
    /// every pair of pattern state and count before it reached a `minLength`.
    fn search(
        &mut self,
        start: Rx,
        is_goal: impl Fn(&super::Facts) -> bool,
        room: usize,
        fuel: &mut Fuel,
    ) -> Result<Outcome> {
        let mut trail = Trail::default();
        trail.insert(start, (0, 0));
        let mut queue = BinaryHeap::from([Reverse((0, 0))]);
        let mut symbols = Vec::new();
        while let Some(Reverse((_, index))) = queue.pop() {
            let Some((&state, _)) = trail.get_index(index) else { continue };
            if is_goal(self.facts(state)) {
                return Ok(Outcome::Found(self.retrace(&trail, index), state));
            } else if trail.len() > room {
                return Ok(Outcome::OutOfRoom);
            }
            // The order of the sets depends on what else the arena holds, and the match must not.
            symbols.clear();
            let sets = self.partition(state).sets;
            symbols.extend(sets.iter().filter_map(|&set| self.char_set(set).example()));
            symbols.sort_unstable();
            for &symbol in &symbols {
                self.spend(fuel, 2)?;
                let next = self.derive(state, symbol, fuel)?;
                let facts = self.facts(next);
                if facts.live != Some(false) && !trail.contains_key(&next) {
                    queue.push(Reverse((facts.min_len, trail.len())));
                    trail.insert(next, (index, symbol));
                }
            }
        }
        for state in trail.keys() {
            self.facts[state.0 as usize].live = Some(false);
        }
        Ok(Outcome::Nothing)
    }

    /// The symbols along the trail to `index`. Marks the states on the way as live.
    fn retrace(&mut self, trail: &Trail, mut index: usize) -> Vec<u32> {
        let mut symbols = Vec::new();
        while index > 0
            && let Some((state, &(before, symbol))) = trail.get_index(index)
        {
            self.facts[state.0 as usize].live = Some(true);
            symbols.push(symbol);
            index = before;
        }
        symbols.reverse();
        symbols
    }
}
