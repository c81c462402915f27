//! A set of JSON values, as one part for each type.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{Algebra, Array, KeywordRef, Number, Numbers, Object, Range, Spelling, Step, Strings};
use crate::grammar::ir::regex::Rx;
use crate::json::Json;

#[derive(Clone, Default)]
pub(in super::super) struct Set<'a> {
    /// Bits for [`Set::NULL`], [`Set::TRUE`] and [`Set::FALSE`].
    pub words: u8,
    pub numbers: Numbers,
    pub strings: Strings<'a>,
    /// Alternatives, which may overlap.
    pub arrays: Vec<Rc<Array>>,
    pub objects: Vec<Rc<Object<'a>>>,
}

/// Marks a shape or a range of numbers whose members are only possibly in the set, and says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) struct Approximation {
    pub keyword_ref: KeywordRef,
    /// The values that are lost by leaving the shape out.
    pub lost: &'static str,
}

impl Set<'_> {
    pub const NULL: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const FALSE: u8 = 4;

    pub fn everything(anything: Rx) -> Self {
        Self {
            words: Self::NULL | Self::TRUE | Self::FALSE,
            numbers: Numbers::of(Range::ALL),
            strings: Strings::of(anything.into()),
            arrays: vec![Rc::default()],
            objects: vec![Rc::default()],
        }
    }

    /// Whether it has no member, not even a possible one.
    pub fn is_empty(&self) -> bool {
        self.words == 0
            && self.numbers.is_empty()
            && self.strings.is_empty()
            && self.arrays.is_empty()
            && self.objects.is_empty()
    }

    fn scalars(&self) -> Self {
        let (numbers, strings) = (self.numbers.clone(), self.strings.clone());
        Self { words: self.words, numbers, strings, ..Self::default() }
    }

    fn size(&self) -> usize {
        4 + self.numbers.len() + self.strings.listed.len() + self.arrays.len() + self.objects.len()
    }
}

impl<'a> Algebra<'a> {
    pub(in super::super) fn set_of_values(&mut self, values: &'a [Json]) -> Step<Set<'a>> {
        self.spend(values.len())?;
        let mut set = Set::default();
        for value in values {
            match value {
                Json::Null => set.words |= Set::NULL,
                Json::Bool(truth) => set.words |= if *truth { Set::TRUE } else { Set::FALSE },
                Json::Number(_) => {
                    // Sorting and spelling it take far longer than for a string.
                    self.spend(48)?;
                    match self.number(value)? {
                        Number::Exact(number) => {
                            _ = set.numbers.points.insert(number, Spelling::Any)
                        }
                        Number::Within(range) => set.numbers.add(*range),
                    }
                }
                Json::String(text) => _ = set.strings.listed.insert(text),
                Json::Array(items) => set.arrays.push(Rc::new(self.array_equal_to(items)?)),
                Json::Object(fields) => set.objects.push(Rc::new(self.object_equal_to(fields))),
            }
        }
        Ok(set)
    }

    /// Where both have objects, `a`'s keys come first.
    pub(in super::super) fn intersect(&mut self, a: &Set<'a>, b: &Set<'a>) -> Step<Set<'a>> {
        self.spend(a.size() + b.size())?;
        let mut arrays = Vec::new();
        for (a, b) in pairs(&a.arrays, &b.arrays) {
            arrays.extend(self.intersect_arrays(a, b)?);
        }
        let mut objects = Vec::new();
        for (a, b) in pairs(&a.objects, &b.objects) {
            objects.extend(self.intersect_objects(a, b)?);
        }
        if a.objects.len() > 1 && b.objects.len() > 1 {
            objects = self.without_subsumed(objects, usize::MAX)?.0;
        }
        Ok(Set {
            words: a.words & b.words,
            numbers: self.intersect_numbers(&a.numbers, &b.numbers)?,
            strings: self.intersect_strings(&a.strings, &b.strings)?,
            arrays,
            objects,
        })
    }

    pub(in super::super) fn subtract(&mut self, a: &Set<'a>, b: &Set<'a>) -> Step<Set<'a>> {
        self.spend(a.size() + b.size())?;
        Ok(Set {
            words: a.words & !b.words,
            numbers: self.subtract_numbers(&a.numbers, &b.numbers)?,
            strings: self.subtract_strings(&a.strings, &b.strings)?,
            arrays: self.subtract_arrays(&a.arrays, &b.arrays)?,
            objects: self.subtract_objects(&a.objects, &b.objects)?,
        })
    }

    pub(in super::super) fn unite(&mut self, into: &mut Set<'a>, other: &Set<'a>) -> Step<()> {
        self.spend(other.size() + into.arrays.len() + into.objects.len())?;
        into.words |= other.words;
        into.numbers.extend(&other.numbers);
        into.strings.extend(&other.strings, &mut self.rules.regexes);
        unite_shapes(&mut into.arrays, &other.arrays, Array::is_free);
        unite_shapes(&mut into.objects, &other.objects, Object::is_free);
        Ok(())
    }

    /// Empties `sets` into their union. By halves, each member is copied only a few times.
    pub(in super::super) fn unite_all(&mut self, sets: &mut [Set<'a>]) -> Step<Set<'a>> {
        if sets.len() <= 1 {
            return Ok(sets.first_mut().map(std::mem::take).unwrap_or_default());
        }
        let (left, right) = sets.split_at_mut(sets.len() / 2);
        let (mut all, right) = (self.unite_all(left)?, self.unite_all(right)?);
        self.unite(&mut all, &right)?;
        Ok(all)
    }

    /// The values that are in exactly one of `branches`. `candidates` holds the part of each
    /// branch that is of interest.
    pub(in super::super) fn exactly_one(
        &mut self,
        candidates: &[Set<'a>],
        branches: &[Rc<Set<'a>>],
    ) -> Step<Set<'a>> {
        let mut result = self.scalars_in_one(candidates, branches)?.0;
        for (index, candidate) in candidates.iter().enumerate() {
            let others = || branches[..index].iter().chain(&branches[index + 1..]);
            if !candidate.arrays.is_empty() {
                let rivals: Vec<_> = others().flat_map(|set| &set.arrays).cloned().collect();
                result.arrays.extend(self.subtract_arrays(&candidate.arrays, &rivals)?);
            }
            if !candidate.objects.is_empty() {
                let rivals: Vec<_> = others().flat_map(|set| &set.objects).cloned().collect();
                result.objects.extend(self.subtract_objects(&candidate.objects, &rivals)?);
            }
        }
        Ok(result)
    }

    /// The scalars in exactly one branch, and those in any. It goes by halves, since a labelled
    /// enum is a `oneOf` with thousands of branches.
    fn scalars_in_one(
        &mut self,
        candidates: &[Set<'a>],
        branches: &[Rc<Set<'a>>],
    ) -> Step<(Set<'a>, Set<'a>)> {
        match (candidates, branches) {
            ([], _) => return Ok(Default::default()),
            ([candidate], [branch]) => return Ok((candidate.scalars(), branch.scalars())),
            _ => {}
        }
        let half = branches.len() / 2;
        let (left, mut any) = self.scalars_in_one(&candidates[..half], &branches[..half])?;
        let (right, any_right) = self.scalars_in_one(&candidates[half..], &branches[half..])?;
        let mut one = self.subtract(&left, &any_right)?;
        let right = self.subtract(&right, &any)?;
        self.unite(&mut one, &right)?;
        self.unite(&mut any, &any_right)?;
        Ok((one, any))
    }
}

pub(super) fn pairs<'s, A, B>(a: &'s [A], b: &'s [B]) -> impl Iterator<Item = (&'s A, &'s B)> {
    a.iter().flat_map(move |a| b.iter().map(move |b| (a, b)))
}

/// The lower of two upper bounds.
pub(super) fn lesser(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a.into_iter().chain(b).min()
}

fn unite_shapes<T>(into: &mut Vec<Rc<T>>, more: &[Rc<T>], is_free: impl Fn(&T) -> bool) {
    if into.first().is_some_and(|first| is_free(first)) {
        return;
    }
    if let Some(free) = more.iter().find(|shape| is_free(shape)) {
        *into = vec![Rc::clone(free)];
        return;
    }
    if into.is_empty() || more.is_empty() {
        return into.extend_from_slice(more);
    }
    let known: FxHashSet<_> = into.iter().map(Rc::as_ptr).collect();
    into.extend(more.iter().filter(|shape| !known.contains(&Rc::as_ptr(shape))).cloned());
}
