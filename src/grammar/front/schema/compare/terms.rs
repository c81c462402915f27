//! Schemas as Boolean formulas over simple statements about a value, which are called *atoms*.
//!
//! Each atom says that something exists, and is false for values of the other types. A keyword that holds for
//! all keys or items is therefore a negation: `"properties": {"a": S}` is "there is no key `a` with a value
//! outside `S`".

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::grammar::front::schema::algebra::{Language, Range};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::front::schema::keywords::Keyword;
use crate::limits::deeper;

pub(in super::super) type Name = Rc<str>;

/// A term, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in super::super) struct Literal(u32);

impl Literal {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    /// The position of its term in [`Terms`].
    pub fn index(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0 ^ u32::from(is_negated))
    }
}

impl std::ops::Not for Literal {
    type Output = Self;

    fn not(self) -> Self {
        self.negated_if(true)
    }
}

/// JSON's types, with one for each Boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) enum Kind {
    Null,
    Number,
    True,
    False,
    String,
    Array,
    Object,
}

impl Kind {
    /// In the order in which examples are looked for.
    pub const ALL: [Self; 7] = [
        Self::Null,
        Self::Number,
        Self::True,
        Self::False,
        Self::String,
        Self::Array,
        Self::Object,
    ];
}

/// A set of strings.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in super::super) struct Texts {
    pub language: Language,
    /// If the language is not exact, what it stands for, in words. Two such sets are the same only if these agree.
    pub inexact: Option<Name>,
}

impl Texts {
    pub fn new(language: Language, meaning: impl FnOnce() -> String) -> Self {
        Self { language, inexact: (language.sure != language.maybe).then(|| meaning().into()) }
    }
}

/// Some of an object's keys, and a set of values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in super::super) struct Entries {
    pub keys: Texts,
    /// These keys are not meant. They are sorted.
    pub except: Rc<[Name]>,
    pub value: Literal,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in super::super) enum Term {
    /// A conjunction. A disjunction is the negation of one.
    All(Rc<[Literal]>),
    /// Stands for a term that comes later, in a recursive schema. It is an index into [`Terms::links`].
    Link(usize),
    /// What a keyword says. The number is an index into [`Terms::pointers`]. Merging removes these.
    Keyword(usize, Keyword, Literal),
    Is(Kind),
    InRange(Rc<Range>),
    /// One of these numbers, which are sorted.
    Numbers(Rc<[Decimal]>),
    Matches(Texts),
    MinLength(u32),
    /// The array has an item at this position, which is in the set.
    Item(usize, Literal),
    /// At least `min` of the items from position `from` on are in the set.
    Items {
        from: usize,
        item: Literal,
        min: u32,
    },
    /// Two of the array's items are equal.
    HasRepeat,
    /// The object has this key, with a value in the set.
    Key(Name, Literal),
    /// The object has one of these entries.
    SomeKey(Entries),
    MinKeys(u32),
    /// A keyword whose meaning is not known, in words. All that is certain is that it equals itself.
    Opaque(Name),
}

impl Term {
    /// The only kind of value that an atom can hold for, if there is one.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::All(_) | Self::Link(_) | Self::Keyword(..) | Self::Opaque(_) => return None,
            Self::Is(kind) => *kind,
            Self::InRange(_) | Self::Numbers(_) => Kind::Number,
            Self::Matches(_) | Self::MinLength(_) => Kind::String,
            Self::Item(..) | Self::Items { .. } | Self::HasRepeat => Kind::Array,
            Self::Key(..) | Self::SomeKey(_) | Self::MinKeys(_) => Kind::Object,
        })
    }

    /// What an atom says about an item or about a key's value.
    pub fn inner(&self) -> Option<Literal> {
        match *self {
            Self::Item(_, inner)
            | Self::Items { item: inner, .. }
            | Self::Key(_, inner)
            | Self::SomeKey(Entries { value: inner, .. }) => Some(inner),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Mark {
    Unseen,
    OnPath,
    Done,
}

/// An arena in which equal terms have equal ids. Each term refers only to earlier ones, except through a link.
pub(in super::super) struct Terms {
    terms: IndexSet<Term, FxBuildHasher>,
    pub links: Vec<Literal>,
    /// The JSON pointers of subschemas.
    pub pointers: Vec<String>,
}

impl Default for Terms {
    fn default() -> Self {
        let terms = IndexSet::from_iter([Term::All(Rc::new([]))]);
        Self { terms, links: Vec::new(), pointers: Vec::new() }
    }
}

impl Terms {
    pub fn add(&mut self, term: Term) -> Literal {
        Literal(2 * self.terms.insert_full(term).0 as u32)
    }

    pub fn get(&self, literal: Literal) -> &Term {
        &self.terms[literal.index()]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Term> {
        self.terms.iter()
    }

    /// The conjuncts of a term that is no atom.
    pub fn parts(&self, literal: Literal) -> Option<Rc<[Literal]>> {
        match *self.get(literal) {
            Term::All(ref parts) => Some(Rc::clone(parts)),
            Term::Link(link) => Some(Rc::new([self.links[link]])),
            Term::Keyword(.., inner) => Some(Rc::new([inner])),
            _ => None,
        }
    }

    /// A subschema that leads back to itself without going into the value, as an index into [`Terms::pointers`].
    pub fn circular_subschema(&self) -> Option<usize> {
        let mut marks = vec![Mark::Unseen; self.terms.len()];
        self.links.iter().find_map(|&target| self.find_cycle(target, 0, &mut marks))
    }

    /// A depth-first search. `subschema` is that of the last keyword on the way.
    fn find_cycle(&self, literal: Literal, subschema: usize, marks: &mut [Mark]) -> Option<usize> {
        match marks[literal.index()] {
            Mark::Unseen => marks[literal.index()] = Mark::OnPath,
            Mark::OnPath => return Some(subschema),
            Mark::Done => return None,
        }
        let subschema =
            if let Term::Keyword(own, ..) = *self.get(literal) { own } else { subschema };
        let parts = self.parts(literal).unwrap_or_default();
        let found =
            parts.iter().find_map(|&part| deeper(|| self.find_cycle(part, subschema, marks)));
        marks[literal.index()] = Mark::Done;
        found
    }

    pub fn all(&mut self, parts: impl IntoIterator<Item = Literal>) -> Literal {
        let parts = Vec::from_iter(parts.into_iter().filter(|&part| part != Literal::TRUE));
        match parts[..] {
            [only] => only,
            _ if parts.contains(&Literal::FALSE) => Literal::FALSE,
            _ => self.add(Term::All(parts.into())),
        }
    }

    pub fn any(&mut self, parts: impl IntoIterator<Item = Literal>) -> Literal {
        !self.all(parts.into_iter().map(|part| !part))
    }

    pub fn exactly_one(&mut self, parts: &[Literal]) -> Literal {
        let (some, several) = self.some_and_several(parts);
        self.all([some, !several])
    }

    /// That at least one of the parts holds, and that at least two do. Going by halves keeps both linear in size.
    fn some_and_several(&mut self, parts: &[Literal]) -> (Literal, Literal) {
        if parts.len() < 2 {
            return (self.any(parts.iter().copied()), Literal::FALSE);
        }
        let (left, right) = parts.split_at(parts.len() / 2);
        let (left, right) = (self.some_and_several(left), self.some_and_several(right));
        let one_in_each = self.all([left.0, right.0]);
        (self.any([left.0, right.0]), self.any([left.1, right.1, one_in_each]))
    }

    /// Holds for the values of other kinds, and for those that satisfy `demand`.
    pub fn only_for(&mut self, kind: Kind, demand: Literal) -> Literal {
        let is_of_kind = self.add(Term::Is(kind));
        self.any([!is_of_kind, demand])
    }

    /// The arrays with at least so many items.
    pub fn min_items(&mut self, min: u32) -> Literal {
        self.add(Term::Items { from: 0, item: Literal::TRUE, min })
    }

    /// The arrays that have just these items.
    pub fn array_of(&mut self, items: Vec<Literal>) -> Literal {
        let mut parts =
            vec![self.add(Term::Is(Kind::Array)), !self.min_items(items.len() as u32 + 1)];
        parts
            .extend(items.into_iter().enumerate().map(|(at, item)| self.add(Term::Item(at, item))));
        self.all(parts)
    }

    /// The objects that have just these entries.
    pub fn object_of(&mut self, entries: Vec<(Name, Literal)>) -> Literal {
        let has_more = self.add(Term::MinKeys(entries.len() as u32 + 1));
        let mut parts = vec![self.add(Term::Is(Kind::Object)), !has_more];
        parts.extend(entries.into_iter().map(|(name, value)| self.add(Term::Key(name, value))));
        self.all(parts)
    }
}
