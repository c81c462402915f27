//! Spells out the orders of an object whose optional keys may come anywhere, with one rule for each set of
//! keys that has come.

use rustc_hash::FxHashMap;

use super::terms::{TermId, Terms};
use crate::grammar::ir::rules::Unordered;

/// Each optional key doubles the number of rules.
const MOST_RULES: usize = 1024;

pub(super) struct Orders<'a> {
    terms: &'a mut Terms,
    required: Vec<TermId>,
    optional: Vec<TermId>,
    other: TermId,
    separator: TermId,
    known: FxHashMap<Written, TermId>,
}

/// How many of the required entries have come, and a bit for each optional one that has.
type Written = (usize, usize);

impl<'a> Orders<'a> {
    pub(super) fn are_few(set: &Unordered) -> bool {
        let required = set.members.iter().filter(|member| member.required).count();
        let subsets = 2_usize.saturating_pow((set.members.len() - required) as u32);
        set.ordered == set.members.len()
            && set.ordered > 0
            && (set.min, set.max) == (1, None)
            && subsets.saturating_mul(required + 1) <= MOST_RULES
    }

    /// `entries` has a term for each of the set's members.
    pub(super) fn new(
        terms: &'a mut Terms,
        set: &Unordered,
        entries: Vec<TermId>,
        other: TermId,
        separator: TermId,
    ) -> Self {
        let with = |required| {
            let members = set.members.iter().zip(&entries);
            members
                .filter(|(member, _)| member.required == required)
                .map(|(_, &entry)| entry)
                .collect()
        };
        Self {
            terms,
            required: with(true),
            optional: with(false),
            other,
            separator,
            known: FxHashMap::default(),
        }
    }

    /// One entry or more.
    pub(super) fn all(mut self) -> TermId {
        // Each rule names only those for more entries, so they are made first.
        for required in (0..=self.required.len()).rev() {
            for optional in (0..1 << self.optional.len()).rev() {
                let rest = self.rest((required, optional));
                self.known.insert((required, optional), rest);
            }
        }
        let starts = [self.declared((0, 0)), self.terms.seq([self.other, self.known[&(0, 0)]])];
        self.terms.alt(starts)
    }

    /// A declared entry, and all that follows it.
    fn declared(&mut self, (required, optional): Written) -> TermId {
        let due = self.required.get(required).map(|&entry| (entry, (required + 1, optional)));
        let unused = (0..self.optional.len()).filter(|bit| optional >> bit & 1 == 0);
        let ways = due
            .into_iter()
            .chain(unused.map(|bit| (self.optional[bit], (required, optional | 1 << bit))));
        let ways =
            Vec::from_iter(ways.map(|(entry, after)| self.terms.seq([entry, self.known[&after]])));
        self.terms.alt(ways)
    }

    /// All that may follow an entry.
    fn rest(&mut self, written: Written) -> TermId {
        let another = self.terms.seq([self.separator, self.other]);
        let (others, declared) = (self.terms.repeat(another, 0, None), self.declared(written));
        let more = self.terms.seq([self.separator, declared]);
        let more = self.terms.repeat(more, u32::from(written.0 < self.required.len()), Some(1));
        match self.terms.seq([others, more]) {
            TermId::EMPTY => TermId::EMPTY,
            rest => self.terms.rule("more-keys", rest).1,
        }
    }
}
