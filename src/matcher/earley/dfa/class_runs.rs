//! How far a DFA state gets on runs of characters from one class.
//!
//! If every run of up to 40 letters stays inside a terminal, so does every token of a [`Group`] of
//! letters whose suffix is that short. The group then needs no walk through its tokens.

use rustc_hash::FxHashMap;

use super::automaton::{Dfa, DfaStateId};
use crate::error::Result;
use crate::grammar::ir::regex::{Node, UNBOUNDED};
use crate::limits::Fuel;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::trie::{CharClass, Group, Trie};
use crate::memory::map_bytes;

/// If the runs of one length lead to more states than this, they are not followed further.
const MOST_STATES: usize = 12;
/// How many parts of an expression to look at, in search of a loop at its front.
const MOST_FRONT_PARTS: usize = 32;

define_list_id! {
    struct StateListId;
}

/// What a state does with the runs of one class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Runs {
    /// Every run of up to this many characters stays inside the terminal.
    pub(crate) sure_len: usize,
    /// No longer run stays inside, and the terminal can't end in the middle of one. Whether a token
    /// is allowed then depends on its length alone.
    is_exact: bool,
    /// After every run, the terminal can't end yet and can continue in infinitely many ways.
    pub(super) stays_infinite: bool,
}

#[derive(Default)]
pub(super) struct ClassRuns {
    known: FxHashMap<(DfaStateId, CharClass), Runs>,
    /// The states after one character of a class, sorted. The dead state may be among them.
    steps: FxHashMap<(DfaStateId, CharClass), StateListId>,
    state_lists: Lists<StateListId, DfaStateId>,
}

impl ClassRuns {
    /// What `state` does with a group's tokens, if their length alone decides. They are then allowed
    /// up to [`Runs::sure_len`]. Otherwise the caller must walk through them.
    pub(super) fn decide(
        &mut self,
        dfa: &mut Dfa,
        trie: &Trie,
        state: DfaStateId,
        group: &Group,
        fuel: &mut Fuel,
    ) -> Result<Option<Runs>> {
        let first_bytes = dfa.first_bytes(state);
        if !first_bytes.overlaps(group.first_bytes()) {
            return Ok(Some(Runs { sure_len: 0, is_exact: true, stays_infinite: false }));
        }
        if !first_bytes.includes(group.first_bytes()) {
            return Ok(None);
        }
        let class = group.class();
        let runs = match self.known.get(&(state, class)) {
            Some(&known) => known,
            None => {
                let mut runs =
                    self.follow(dfa, state, class, trie.longest_run(class), fuel, |_| {})?;
                if !runs.is_exact && self.starts_with_loop(dfa, state, class, fuel)? {
                    runs.sure_len = usize::MAX;
                }
                self.known.insert((state, class), runs);
                runs
            }
        };
        Ok((runs.is_exact || runs.sure_len >= group.longest()).then_some(runs))
    }

    /// Follows all runs of up to `longest` characters at once, and calls `visit` with the states that
    /// they lead to.
    pub(super) fn follow(
        &mut self,
        dfa: &mut Dfa,
        start: DfaStateId,
        class: CharClass,
        longest: usize,
        fuel: &mut Fuel,
        mut visit: impl FnMut(DfaStateId),
    ) -> Result<Runs> {
        let (mut states, mut next) = (vec![start], Vec::new());
        let (mut can_end, mut all_infinite) = (false, true);
        for len in 0..longest {
            next.clear();
            for &state in &states {
                next.extend_from_slice(self.step(dfa, state, class, fuel)?);
            }
            next.sort_unstable();
            next.dedup();
            if next[0] == DfaStateId::DEAD || next.len() > MOST_STATES {
                let is_exact = next == [DfaStateId::DEAD] && !can_end;
                return Ok(Runs { sure_len: len, is_exact, stays_infinite: false });
            }
            for &state in &next {
                visit(state);
                can_end |= dfa.is_accepting(state);
                all_infinite &= dfa.facts(state).is_endless();
            }
            if next == states {
                break;
            }
            std::mem::swap(&mut states, &mut next);
        }
        Ok(Runs { sure_len: usize::MAX, is_exact: true, stays_infinite: all_infinite && !can_end })
    }

    /// Whether the state can begin with a loop that takes the whole class, such as the `.*` before an
    /// unanchored pattern. Every run then stays inside, however many states the runs lead to.
    fn starts_with_loop(
        &mut self,
        dfa: &mut Dfa,
        state: DfaStateId,
        class: CharClass,
        fuel: &mut Fuel,
    ) -> Result<bool> {
        let mut pending = vec![dfa.rx(state)];
        for _ in 0..MOST_FRONT_PARTS {
            let Some(rx) = pending.pop() else { break };
            let regexes = &mut dfa.regexes;
            if regexes.facts(rx).max_len < UNBOUNDED || regexes.is_empty(rx, fuel)? {
                continue;
            }
            match regexes.node(rx).clone() {
                Node::Concat(head, rest) if regexes.is_nullable(head) => {
                    pending.extend([rest, head])
                }
                Node::Concat(head, _) => pending.push(head),
                Node::Alt(choices) => pending.extend(choices.iter().take(MOST_FRONT_PARTS).rev()),
                Node::Repeat { item, max: None, .. } => {
                    let item = dfa.state(item, fuel)?;
                    let after_one = self.step(dfa, item, class, fuel)?;
                    if after_one.iter().all(|&next| dfa.is_accepting(next)) {
                        return Ok(true);
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// The states that one character of the class can lead to. If some characters are refused and others are not,
    /// it gives the dead state and only some of the live ones, since that already leaves a group undecided.
    pub(super) fn step(
        &mut self,
        dfa: &mut Dfa,
        start: DfaStateId,
        class: CharClass,
        fuel: &mut Fuel,
    ) -> Result<&[DfaStateId]> {
        if let Some(&known) = self.steps.get(&(start, class)) {
            return Ok(self.state_lists.get(known));
        }
        fuel.spend(16)?;
        let (mut all, mut states, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for spelling in class.spellings() {
            states.push(start);
            for bytes in *spelling {
                for state in states.drain(..) {
                    dfa.collect_targets(state, bytes, &mut next, fuel)?;
                }
                std::mem::swap(&mut states, &mut next);
            }
            all.append(&mut states);
            if all.contains(&DfaStateId::DEAD) && all.iter().any(|&it| it != DfaStateId::DEAD) {
                break;
            }
        }
        let list = self.state_lists.intern_set(&mut all);
        self.steps.insert((start, class), list);
        Ok(self.state_lists.get(list))
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.known) + map_bytes(&self.steps) + self.state_lists.bytes()
    }
}
