//! The difference of object shapes.
//!
//! An object can fail a shape in about as many ways as the shape has properties, so failing several
//! shapes at once takes exponentially many pieces. Past a budget, the most unusual pieces are
//! dropped. The whole shape is then kept as an approximation, which causes a warning if the grammar
//! needs it.

use std::rc::Rc;

use super::{Algebra, Approximation, Id, KeyRule, Object, Origin, Property, Step, Witness};

/// How many pieces one shape may be cut into, beside one for each of its properties.
const MAX_PIECES: usize = 48;

type Shapes<'a> = Vec<Rc<Object<'a>>>;

impl<'a> Algebra<'a> {
    pub(super) fn subtract_objects(
        &mut self,
        from: &[Rc<Object<'a>>],
        removed: &[Rc<Object<'a>>],
    ) -> Step<Shapes<'a>> {
        let mut left = Vec::new();
        for whole in from {
            let mut pieces = vec![Rc::clone(whole)];
            let mut narrowed = false;
            for removed in removed {
                if pieces.is_empty() || self.intersect_objects(whole, removed)?.is_none() {
                    continue;
                }
                if whole.approximation.is_some() {
                    // An approximate shape is never generated, so it needn't be split. All that
                    // matters is whether it is removed entirely.
                    if self.ways_to_fail(whole, removed)?.is_empty() {
                        pieces.clear();
                    }
                    continue;
                }
                let ways = self.ways_to_fail(whole, removed)?;
                let mut cut = Vec::new();
                for piece in &pieces {
                    if !Rc::ptr_eq(piece, whole)
                        && self.intersect_objects(piece, removed)?.is_none()
                    {
                        cut.push(Rc::clone(piece));
                        continue;
                    }
                    for way in &ways {
                        cut.extend(self.intersect_objects(piece, way)?);
                    }
                }
                let dropped;
                (pieces, dropped) =
                    self.without_subsumed(cut, MAX_PIECES + whole.properties.len())?;
                narrowed |= dropped;
            }
            left.extend(pieces);
            if narrowed {
                let approximation = Some(
                    self.approximation("some objects that differ from several others at once"),
                );
                left.push(Rc::new(Object { approximation, ..Object::clone(whole) }));
            }
        }
        Ok(left)
    }

    /// Shapes that together hold those objects of `within` that are not surely of `shape`.
    fn ways_to_fail(
        &mut self,
        within: &Rc<Object<'a>>,
        shape: &Rc<Object<'a>>,
    ) -> Step<Shapes<'a>> {
        let free = Object::default;
        let mut ways = Vec::new();
        for (name, property) in &shape.properties {
            let known = within.properties.get(name);
            let wrong = self.not(property.value);
            let value = match known {
                Some(known) => known.value,
                None => self.ruled(&within.rules, name, &mut None)?,
            };
            let both = self.and(value, wrong);
            let can_be_wrong = !self.is_empty(both)?;
            let can_be_missing = property.required && !known.is_some_and(|known| known.required);
            if can_be_wrong || can_be_missing {
                let wrong = if can_be_wrong { wrong } else { Id::NONE };
                let expected =
                    can_be_missing || known.is_some_and(|one| one.origin > Origin::Implied);
                let way =
                    Object::with_property(name.clone(), Property::implied(wrong, !can_be_missing));
                ways.push(Object { oddness: u32::from(!expected), ..way });
            }
        }
        for rule in &shape.rules {
            let (outside, value) = (Rc::clone(shape), self.not(rule.value));
            let witness =
                Witness { keys: rule.keys, outside, value, keyword_ref: self.keyword_ref };
            if self.may_have_witness(within, &witness)? {
                ways.push(Object { witnesses: vec![witness], ..free() });
            }
        }
        for witness in &shape.witnesses {
            let exempt = |name: &_| (Clone::clone(name), Property::implied(Id::ANY, false));
            let properties = witness.outside.properties.keys().map(exempt).collect();
            let rules = vec![KeyRule { keys: witness.keys, value: self.not(witness.value) }];
            ways.push(Object { properties, rules, ..free() });
        }
        if let Some(choice) = shape.choices.iter().find(|choice| !within.has_choice(choice)) {
            let lost = "the objects that are valid only because they fail it";
            let approximation = Some(Approximation { keyword_ref: choice.1, lost });
            ways.push(Object { approximation, ..free() });
        }
        if shape.min > within.min && shape.min as usize > within.required() {
            ways.push(Object { max: Some(shape.min - 1), ..free() });
        }
        if let Some(max) = shape.max.filter(|&max| within.max.is_none_or(|most| most > max)) {
            ways.push(Object { min: max.saturating_add(1), ..free() });
        }
        ways.extend(
            shape
                .approximation
                .map(|approximation| Object { approximation: Some(approximation), ..free() }),
        );
        Ok(ways.into_iter().map(Rc::new).collect())
    }

    /// Drops the shapes that are clearly subsets of others, and then the most unusual ones until
    /// `most` are left. Returns whether the second step dropped any.
    pub(in super::super) fn without_subsumed(
        &mut self,
        mut shapes: Shapes<'a>,
        most: usize,
    ) -> Step<(Shapes<'a>, bool)> {
        shapes.sort_by_cached_key(|shape| {
            (shape.approximation.is_some(), shape.oddness, shape.required())
        });
        let mut kept: Shapes<'a> = Vec::new();
        'shapes: for shape in shapes {
            self.spend(kept.len() * (1 + shape.size() / 16))?;
            for wider in &kept {
                if self.holds(wider, &shape)? {
                    continue 'shapes;
                }
            }
            for narrower in std::mem::take(&mut kept) {
                if !self.holds(&shape, &narrower)? {
                    kept.push(narrower);
                }
            }
            if kept.len() == most {
                return Ok((kept, true));
            }
            kept.push(shape);
        }
        Ok((kept, false))
    }

    /// Whether it is quick to show that each object of `inner` is one of `outer`.
    fn holds(&mut self, outer: &Object<'a>, inner: &Object<'a>) -> Step<bool> {
        let keeps_to_bounds = outer.min <= inner.min
            && outer.max.is_none_or(|max| inner.max.is_some_and(|most| most <= max))
            && (outer.approximation.is_none() || inner.approximation.is_some())
            && outer.rules.iter().all(|rule| inner.rules.contains(rule))
            && outer.choices.iter().all(|choice| inner.has_choice(choice))
            && outer.witnesses.iter().all(|witness| inner.witnesses.contains(witness));
        if !keeps_to_bounds {
            return Ok(false);
        }
        // The formulas' structure must prove the inclusion for all properties but one, such as a
        // tag. Only for that one are the sets worked out and compared.
        let mut open = None;
        for (index, (name, wide)) in outer.properties.iter().enumerate().rev() {
            // Pieces of one shape keep its order, which spares hashing the name.
            let beside = inner.properties.get_index(index).filter(|(other, _)| *other == name);
            let narrow = beside.map(|(_, narrow)| narrow).or_else(|| inner.properties.get(name));
            let (value, required) =
                narrow.map_or((Id::ANY, false), |one| (one.value, one.required));
            let is_unclear = !self.implies(value, wide.value);
            let is_hopeless = value == Id::ANY || wide.value == Id::NONE || open.is_some();
            if wide.required && !required || is_unclear && is_hopeless {
                return Ok(false);
            } else if is_unclear {
                open = Some((value, wide.value));
            }
        }
        // In strict mode, a key that the schema mentions anywhere may be written.
        let is_covered = |(name, narrow): (_, &Property)| {
            let obeys = |rule: &KeyRule| self.implies(narrow.value, rule.value);
            !self.strict && outer.rules.iter().all(obeys) || outer.properties.contains_key(name)
        };
        if !inner.properties.iter().all(is_covered) {
            return Ok(false);
        }
        let Some((narrow, wide)) = open else { return Ok(true) };
        let outside = self.not(wide);
        let excess = self.and(narrow, outside);
        self.is_empty(excess)
    }
}
