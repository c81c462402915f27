//! A grammar in the forms that the targets have, with equal parts shared.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::grammar::ir::regex::CharSet;
use crate::limits::Fuel;

/// An index into [`Terms`]. A term's parts have smaller ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct TermId(pub(super) usize);

impl TermId {
    pub(super) const NOTHING: Self = Self(0);
    pub(super) const EMPTY: Self = Self(1);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Literal(String),
    Set(CharSet),
    /// As it is written.
    Token(String),
    /// An index into [`Terms::rules`].
    Rule(usize),
    Seq(Vec<TermId>),
    Alt(Vec<TermId>),
    Repeat {
        item: TermId,
        min: u32,
        max: Option<u32>,
    },
    /// The last three are Lark's alone. This is one piece of text for its lexer.
    Lexeme(TermId),
    And(Vec<TermId>),
    Not(TermId),
}

impl Term {
    /// Doesn't look into a rule.
    pub(super) fn parts(&self) -> &[TermId] {
        match self {
            Self::Seq(parts) | Self::Alt(parts) | Self::And(parts) => parts,
            Self::Repeat { item, .. } | Self::Lexeme(item) | Self::Not(item) => {
                std::slice::from_ref(item)
            }
            _ => &[],
        }
    }
}

pub(super) struct Rule {
    /// Empty for a rule that is to be named after its user.
    pub(super) name: String,
    pub(super) body: TermId,
}

pub(super) struct Terms {
    terms: IndexSet<Term, FxBuildHasher>,
    pub(super) rules: Vec<Rule>,
    pub(super) start: TermId,
    pub(super) fuel: Fuel,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.terms[id.0]
    }
}

impl Terms {
    pub(super) fn new(fuel: Fuel) -> Self {
        let terms = [Term::Alt(Vec::new()), Term::Literal(String::new())].into_iter().collect();
        Self { terms, rules: Vec::new(), start: TermId::NOTHING, fuel }
    }

    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    pub(super) fn add(&mut self, term: Term) -> TermId {
        self.fuel.charge(4 + term.parts().len());
        TermId(self.terms.insert_full(term).0)
    }

    /// A new rule's index and a reference to it.
    pub(super) fn rule(&mut self, name: &str, body: TermId) -> (usize, TermId) {
        self.rules.push(Rule { name: name.to_owned(), body });
        (self.rules.len() - 1, self.add(Term::Rule(self.rules.len() - 1)))
    }

    pub(super) fn set(&mut self, set: CharSet) -> TermId {
        self.add(set.single().map_or(Term::Set(set), |only| Term::Literal(only.into())))
    }

    pub(super) fn seq(&mut self, parts: impl IntoIterator<Item = TermId>) -> TermId {
        let parts: Vec<_> = parts.into_iter().filter(|&part| part != TermId::EMPTY).collect();
        match parts[..] {
            [] => TermId::EMPTY,
            [only] => only,
            _ if parts.contains(&TermId::NOTHING) => TermId::NOTHING,
            _ => self.add(Term::Seq(parts)),
        }
    }

    pub(super) fn alt(&mut self, choices: impl IntoIterator<Item = TermId>) -> TermId {
        let mut choices: IndexSet<_, FxBuildHasher> = choices.into_iter().collect();
        choices.shift_remove(&TermId::NOTHING);
        let is_optional = choices.shift_remove(&TermId::EMPTY);
        let others = match choices.first() {
            Some(&only) if choices.len() == 1 => only,
            _ => self.add(Term::Alt(choices.into_iter().collect())),
        };
        if is_optional { self.repeat(others, 0, Some(1)) } else { others }
    }

    pub(super) fn repeat(&mut self, item: TermId, min: u32, max: Option<u32>) -> TermId {
        match (item, min, max) {
            (TermId::EMPTY, ..) | (_, _, Some(0)) | (TermId::NOTHING, 0, _) => TermId::EMPTY,
            (TermId::NOTHING, ..) | (_, 1, Some(1)) => item,
            _ => self.add(Term::Repeat { item, min, max }),
        }
    }

    /// The terms that the start leads to, through rules too, each after the first that uses it.
    pub(super) fn reachable(&self) -> Vec<TermId> {
        let (mut seen, mut order) = (vec![false; self.len()], Vec::new());
        let mut pending = vec![self.start];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut seen[id.0], true) {
                order.push(id);
                pending.extend(self.inside(id).iter().rev());
            }
        }
        order
    }

    /// A term's parts, or a rule's body.
    pub(super) fn inside(&self, id: TermId) -> &[TermId] {
        match &self[id] {
            Term::Rule(rule) => std::slice::from_ref(&self.rules[*rule].body),
            term => term.parts(),
        }
    }
}
