//! Shapes of arrays.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::set::lesser;
use super::{Algebra, Approximation, Id, KeywordRef, Step};
use crate::grammar::front::schema::document::NodeId;
use crate::json::Json;

/// The most shapes that subtracting from one shape may leave.
const MAX_PIECES: usize = 64;

#[derive(Clone, PartialEq)]
pub(in super::super) struct Array {
    pub prefix: Vec<Id>,
    pub rest: Id,
    pub min: u32,
    pub max: Option<u32>,
    pub contains: Vec<Contains>,
    pub uniqueness: Uniqueness,
    pub approximation: Option<Approximation>,
    pub node: Option<NodeId>,
}

/// Bounds on how many of the items, from some position on, are in a set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) struct Contains {
    pub from: usize,
    pub item: Id,
    pub min: u32,
    pub max: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Uniqueness {
    Free,
    Required(KeywordRef),
    /// The shape is one array, whose items are known to differ or known not to.
    Known(bool),
}

impl Default for Array {
    fn default() -> Self {
        Self {
            prefix: Vec::new(),
            rest: Id::ANY,
            min: 0,
            max: None,
            contains: Vec::new(),
            uniqueness: Uniqueness::Free,
            approximation: None,
            node: None,
        }
    }
}

impl Array {
    /// Whether every array has this shape.
    pub fn is_free(&self) -> bool {
        *self == Self { node: self.node, ..Self::default() }
    }

    pub fn item(&self, position: usize) -> Id {
        self.prefix.get(position).copied().unwrap_or(self.rest)
    }
}

impl<'a> Algebra<'a> {
    pub(super) fn array_equal_to(&mut self, items: &'a [Json]) -> Step<Array> {
        let (mut scalars, mut containers) = (FxHashSet::default(), Vec::new());
        let mut distinct = true;
        for item in items {
            if item.is_array() || item.is_object() {
                self.spend(1 + containers.len())?;
                for &earlier in &containers {
                    distinct = distinct && !self.are_equal(earlier, item)?;
                }
                containers.push(item);
            } else {
                let number = self.nearest_decimal(item);
                distinct &= scalars.insert(number.ok_or((item.as_bool(), item.as_str())));
            }
        }
        Ok(Array {
            prefix: items.iter().map(|item| self.equal_to(item)).collect(),
            rest: Id::NONE,
            min: items.len() as u32,
            max: Some(items.len() as u32),
            uniqueness: Uniqueness::Known(distinct),
            ..Array::default()
        })
    }

    /// Equality as JSON Schema has it, where `1` is `1.0`.
    fn are_equal(&mut self, a: &Json, b: &Json) -> Step<bool> {
        let inner: Vec<_> = match (a, b) {
            (Json::Number(_), Json::Number(_)) => {
                return Ok(self.nearest_decimal(a) == self.nearest_decimal(b));
            }
            (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
                a.iter().zip(b.iter().map(Some)).collect()
            }
            (Json::Object(a), Json::Object(b)) if a.len() == b.len() => {
                a.iter().map(|(key, value)| (value, b.get(key))).collect()
            }
            (Json::Array(_) | Json::Object(_), _) => return Ok(false),
            _ => return Ok(a == b),
        };
        for (a, b) in inner {
            if !b.map_or(Ok(false), |b| self.nested(|this| this.are_equal(a, b)))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn intersect_arrays(
        &mut self,
        a: &Rc<Array>,
        b: &Rc<Array>,
    ) -> Step<Option<Rc<Array>>> {
        if a.is_free() || b.is_free() || Rc::ptr_eq(a, b) {
            return Ok(Some(Rc::clone(if a.is_free() { b } else { a })));
        }
        let positions = a.prefix.len().max(b.prefix.len());
        self.spend(16 + positions + a.contains.len() * b.contains.len())?;
        let uniqueness = match (a.uniqueness, b.uniqueness) {
            (Uniqueness::Required(_), Uniqueness::Known(false))
            | (Uniqueness::Known(false), Uniqueness::Required(_)) => return Ok(None),
            (Uniqueness::Free, kept) | (_, kept @ Uniqueness::Known(_)) | (kept, _) => kept,
        };
        let mut contains = a.contains.clone();
        contains.extend(b.contains.iter().filter(|one| !a.contains.contains(one)));
        let both = Array {
            prefix: (0..positions).map(|at| self.and(a.item(at), b.item(at))).collect(),
            rest: self.and(a.rest, b.rest),
            min: a.min.max(b.min),
            max: lesser(a.max, b.max),
            contains,
            uniqueness,
            approximation: a.approximation.or(b.approximation),
            node: a.node.max(b.node),
        };
        Ok(self.may_have_arrays(&both)?.then(|| Rc::new(both)))
    }

    fn may_have_arrays(&mut self, array: &Array) -> Step<bool> {
        let needs = |one: &Contains| if one.min == 0 { 0 } else { one.from + one.min as usize };
        let least = array.contains.iter().map(needs).fold(array.min as usize, usize::max);
        let most = array.max.map_or(usize::MAX, |max| max as usize);
        if least > most {
            return Ok(false);
        }
        for position in 0..least.min(array.prefix.len() + 1) {
            if self.is_empty(array.item(position))? {
                return Ok(false);
            }
        }
        for one in array.contains.iter().filter(|one| one.min > 0) {
            let mut room = 0;
            for position in one.from..most.min(array.prefix.len().max(one.from) + 1) {
                let both = self.and(array.item(position), one.item);
                if !self.is_empty(both)? {
                    room += if position < array.prefix.len() { 1 } else { u64::from(one.min) };
                }
            }
            if room < one.min.into() || one.max.is_some_and(|max| max < one.min) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn subtract_arrays(
        &mut self,
        from: &[Rc<Array>],
        removed: &[Rc<Array>],
    ) -> Step<Vec<Rc<Array>>> {
        let mut left = Vec::new();
        for whole in from {
            let mut pieces = vec![Rc::clone(whole)];
            let mut narrowed = false;
            for removed in removed {
                for piece in std::mem::take(&mut pieces) {
                    for piece in self.subtract_array(&piece, removed)? {
                        if !pieces.contains(&piece) {
                            pieces.push(piece);
                        }
                    }
                    narrowed |= pieces.len() > MAX_PIECES;
                    pieces.truncate(MAX_PIECES);
                }
            }
            left.extend(pieces);
            if narrowed {
                let approximation =
                    Some(self.approximation("some arrays that differ from several others at once"));
                left.push(Rc::new(Array { approximation, ..Array::clone(whole) }));
            }
        }
        Ok(left)
    }

    fn subtract_array(&mut self, from: &Rc<Array>, removed: &Rc<Array>) -> Step<Vec<Rc<Array>>> {
        if self.intersect_arrays(from, removed)?.is_none() {
            return Ok(vec![Rc::clone(from)]);
        }
        let mut pieces = Vec::new();
        for way in self.ways_to_fail_array(removed, from.uniqueness)? {
            let Some(piece) = self.intersect_arrays(from, &Rc::new(way))? else { continue };
            if self.may_have_arrays(&piece)? {
                pieces.push(piece);
            }
        }
        Ok(pieces)
    }

    /// Shapes that together hold the arrays that are not surely of shape `array`.
    fn ways_to_fail_array(&mut self, array: &Array, known: Uniqueness) -> Step<Vec<Array>> {
        let free = Array::default;
        let counting = |one| Array { contains: vec![one], ..free() };
        let mut ways = Vec::new();
        ways.extend(array.min.checked_sub(1).map(|max| Array { max: Some(max), ..free() }));
        ways.extend(array.max.map(|max| Array { min: max.saturating_add(1), ..free() }));
        for (position, &item) in array.prefix.iter().enumerate() {
            self.spend(position)?;
            let mut prefix = vec![Id::ANY; position];
            prefix.push(self.not(item));
            ways.push(Array { min: prefix.len() as u32, prefix, ..free() });
        }
        let from = array.prefix.len();
        match array.rest {
            _ if array.max.is_some_and(|max| max as usize <= from) => {}
            Id::NONE => ways.push(Array { min: from as u32 + 1, ..free() }),
            rest => ways.push(counting(Contains { from, item: self.not(rest), min: 1, max: None })),
        }
        for &one in &array.contains {
            match one.min {
                0 => {}
                1 => {
                    let prefix = vec![Id::ANY; one.from];
                    ways.push(Array { prefix, rest: self.not(one.item), ..free() });
                }
                min => ways.push(counting(Contains { min: 0, max: Some(min - 1), ..one })),
            }
            let too_many = |max: u32| Contains { min: max.saturating_add(1), max: None, ..one };
            ways.extend(one.max.map(too_many).map(counting));
        }
        if let (Uniqueness::Required(keyword_ref), Uniqueness::Free) = (array.uniqueness, known) {
            let approximation = Some(Approximation {
                keyword_ref,
                lost: "arrays that are valid only for having a repeat",
            });
            ways.push(Array { min: 2, approximation, ..free() });
        }
        ways.extend(
            array
                .approximation
                .map(|approximation| Array { approximation: Some(approximation), ..free() }),
        );
        Ok(ways)
    }

    pub(in super::super) fn approximation(&self, lost: &'static str) -> Approximation {
        Approximation { keyword_ref: self.keyword_ref, lost }
    }
}
