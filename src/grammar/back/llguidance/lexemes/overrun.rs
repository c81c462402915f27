//! What happens when the lexer reads two lexemes side by side.

use bitvec::BitArr;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::grammar::ir::rules::Rules;
use crate::limits::Fuel;

/// The first bytes of some characters. The lexer commits to a lexeme on a character's first
/// byte, so `é` after `[à-è]+` is lost although the class lacks it.
pub(super) type LeadBytes = BitArr!(for 256, in u64);

/// Counts above this are treated as unbounded, which only adds texts and so errs on the safe side.
const LARGEST_COUNT: u32 = 40;
/// Past this many pairs of states, assume the worst.
const MOST_STATES: usize = 20_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Meeting {
    /// Both match some text.
    pub(super) tie: bool,
    /// The bytes with which the second can go on after a whole match of the first.
    pub(super) runs_on: LeadBytes,
}

/// Remembers results from one round of splitting to the next.
#[derive(Default)]
pub(super) struct Pairs {
    meetings: FxHashMap<(Rx, Rx), Meeting>,
    widened: FxHashMap<Rx, Rx>,
    leads: FxHashMap<Rx, LeadBytes>,
}

impl Pairs {
    /// The bytes that a match can start with.
    pub(super) fn leads(&mut self, rules: &mut Rules, rx: Rx) -> LeadBytes {
        *self.leads.entry(rx).or_insert_with(|| match rules.transitions(rx) {
            Ok(edges) => edges.iter().fold(LeadBytes::ZERO, |all, (set, _)| all | lead_bytes(set)),
            Err(_) => !LeadBytes::ZERO,
        })
    }

    pub(super) fn meet(
        &mut self,
        rules: &mut Rules,
        a: Rx,
        b: Rx,
        allowance: &mut Fuel,
    ) -> Option<Meeting> {
        allowance.spend(1).ok()?;
        if let Some(&known) = self.meetings.get(&(a, b)) {
            return Some(known);
        }
        let start = (self.widen(&mut rules.regexes, a), self.widen(&mut rules.regexes, b));
        let before = rules.fuel.spent();
        // If the search gives up, assume that `b` can run on with any byte, unless it is a single
        // character. That exception guarantees that splitting lexemes comes to an end.
        let runs_on =
            if rules.regexes.as_set(b).is_some() { LeadBytes::ZERO } else { !LeadBytes::ZERO };
        let meeting = self.explore(rules, start).unwrap_or(Meeting { tie: true, runs_on });
        allowance.spend((rules.fuel.spent() - before) as usize).ok()?;
        self.meetings.insert((a, b), meeting);
        Some(meeting)
    }

    fn explore(&mut self, rules: &mut Rules, start: (Rx, Rx)) -> Option<Meeting> {
        let mut meeting = Meeting::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![start];
        let most_work = rules.fuel.spent() + 50 * MOST_STATES as u64;
        while let Some((a, b)) = pending.pop() {
            let (from_a, from_b) = (rules.transitions(a).ok()?, rules.transitions(b).ok()?);
            rules.fuel.charge(from_a.len() * from_b.len() / 4);
            for (set_a, a) in &from_a {
                for (_, b) in from_b.iter().filter(|(set_b, _)| set_a.overlaps(set_b)) {
                    if !seen.insert((*a, *b)) {
                        continue;
                    }
                    if rules.regexes.is_nullable(*a) {
                        meeting.tie |= rules.regexes.is_nullable(*b);
                        meeting.runs_on |= self.leads(rules, *b);
                    }
                    pending.push((*a, *b));
                }
            }
            if seen.len() > MOST_STATES || rules.fuel.spent() > most_work {
                return None;
            }
        }
        Some(meeting)
    }

    /// An expression that matches at least what `rx` does, and has few states.
    fn widen(&mut self, regexes: &mut Regexes, rx: Rx) -> Rx {
        regexes.rewrite(rx, &mut self.widened, &|_| true, &mut |min, max| {
            (min.min(LARGEST_COUNT), max.filter(|&max| max <= LARGEST_COUNT))
        })
    }
}

fn lead_bytes(set: &CharSet) -> LeadBytes {
    let lead =
        |symbol| char::from_u32(symbol).map_or(0, |c| c.encode_utf8(&mut [0; 4]).as_bytes()[0]);
    let mut bytes = LeadBytes::ZERO;
    for &(low, high) in set.ranges() {
        bytes[usize::from(lead(low))..=usize::from(lead(high))].fill(true);
    }
    bytes
}
