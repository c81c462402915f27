//! Shapes of objects, and their intersection.

use std::borrow::Cow;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::set::lesser;
use super::strings::Membership;
use super::{Algebra, Approximation, Id, KeywordRef, Language, Step};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::ir::regex::Rx;
use crate::json::Map;

/// The most work that is spent on the keys that match several of an object's patterns at once.
const MAX_OVERLAP_WORK: u64 = 2_000_000;

#[derive(Clone, Default)]
pub(in super::super) struct Object<'a> {
    /// The declared keys, in order. Each one's value already takes `rules` into account.
    pub properties: IndexMap<Cow<'a, str>, Property, FxBuildHasher>,
    /// Each of these holds of every key that is not declared.
    pub rules: Vec<KeyRule>,
    /// Each of these holds of some key, declared or not.
    pub witnesses: Vec<Witness<'a>>,
    /// One case of each of these holds. The keys that they mention are all in `properties`.
    pub choices: Vec<Choice<'a>>,
    pub min: u32,
    pub max: Option<u32>,
    /// For strict mode: whether `properties` was used, and the undeclared keys that other keywords
    /// explicitly allow.
    pub closable: bool,
    pub invited: Language,
    /// How many unusual choices subtraction made to reach this shape. If there are too many shapes,
    /// those with the lowest numbers are kept.
    pub oddness: u32,
    pub approximation: Option<Approximation>,
    pub node: Option<NodeId>,
}

/// Cases that have only properties, and the keyword that they come from.
pub(in super::super) type Choice<'a> = Rc<(Vec<Rc<Object<'a>>>, KeywordRef)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) struct Property {
    pub value: Id,
    pub required: bool,
    pub origin: Origin,
    pub node: Option<NodeId>,
}

/// How a key came to be declared. The strongest mention decides its position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in super::super) enum Origin {
    /// Only by a shape that the object must not have.
    Implied,
    Required,
    Listed,
}

/// The value of each key in `keys` is in `value`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) struct KeyRule {
    pub keys: Language,
    pub value: Id,
}

/// There is a key in `keys`, which `outside` doesn't declare, whose value is in `value`.
#[derive(Clone)]
pub(in super::super) struct Witness<'a> {
    pub keys: Language,
    pub outside: Rc<Object<'a>>,
    pub value: Id,
    pub keyword_ref: KeywordRef,
}

impl PartialEq for Witness<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.keys, self.value) == (other.keys, other.value)
            && Rc::ptr_eq(&self.outside, &other.outside)
    }
}

impl Property {
    pub fn implied(value: Id, required: bool) -> Self {
        Self { value, required, origin: Origin::Implied, node: None }
    }
}

impl<'a> Object<'a> {
    /// The objects in which `name` is as `property` says.
    pub fn with_property(name: Cow<'a, str>, property: Property) -> Self {
        Self { properties: IndexMap::from_iter([(name, property)]), ..Self::default() }
    }

    /// Whether every object has this shape.
    pub fn is_free(&self) -> bool {
        self.properties.is_empty() && self.has_only_properties() && !self.closable
    }

    pub fn has_only_properties(&self) -> bool {
        self.rules.is_empty()
            && self.witnesses.is_empty()
            && self.choices.is_empty()
            && (self.min, self.max, self.approximation) == (0, None, None)
            && self.invited.sure == Rx::NOTHING
    }

    pub(super) fn has_choice(&self, choice: &Choice<'a>) -> bool {
        self.choices.iter().any(|own| Rc::ptr_eq(own, choice))
    }

    pub fn required(&self) -> usize {
        self.properties.values().filter(|property| property.required).count()
    }

    /// The work of copying it.
    pub(super) fn size(&self) -> usize {
        16 + self.properties.len() + self.rules.len() + self.witnesses.len() + self.choices.len()
    }
}

impl<'a> Algebra<'a> {
    pub(super) fn object_equal_to(&mut self, fields: &'a Map) -> Object<'a> {
        let mut object = Object::default();
        for (name, value) in fields {
            let value = self.equal_to(value);
            let property = Property { value, required: true, origin: Origin::Listed, node: None };
            object.properties.insert(name.into(), property);
        }
        object.rules.push(KeyRule { keys: self.anything.into(), value: Id::NONE });
        object
    }

    /// What `rules` ask of the value of `name`. Sets `approximation` if that is not certain.
    pub(in super::super) fn ruled(
        &mut self,
        rules: &[KeyRule],
        name: &str,
        approximation: &mut Option<Approximation>,
    ) -> Step<Id> {
        let mut value = Id::ANY;
        for rule in rules {
            match self.membership(rule.keys, name)? {
                Membership::Yes => value = self.and(value, rule.value),
                Membership::No => {}
                Membership::Unknown => {
                    *approximation = Some(
                        self.approximation("objects with a key that validators judge differently"),
                    );
                }
            }
        }
        Ok(value)
    }

    pub(in super::super) fn intersect_objects(
        &mut self,
        a: &Rc<Object<'a>>,
        b: &Rc<Object<'a>>,
    ) -> Step<Option<Rc<Object<'a>>>> {
        if a.is_free() || b.is_free() || Rc::ptr_eq(a, b) {
            return Ok(Some(Rc::clone(if a.is_free() { b } else { a })));
        }
        if self.clash(a, b)? {
            return Ok(None);
        }
        self.spend(a.size() + b.size())?;
        let mut both = Object::clone(a);
        both.approximation = a.approximation.or(b.approximation);
        if !b.rules.is_empty() {
            for (name, property) in &mut both.properties {
                if !b.properties.contains_key(name) {
                    let ruled = self.ruled(&b.rules, name, &mut both.approximation)?;
                    property.value = self.and(property.value, ruled);
                }
            }
        }
        for (name, &theirs) in &b.properties {
            let ours = match a.properties.get(name) {
                Some(&ours) => ours,
                None => {
                    Property::implied(self.ruled(&a.rules, name, &mut both.approximation)?, false)
                }
            };
            if ours.origin < theirs.origin && a.properties.contains_key(name) {
                self.spend(both.properties.len() / 8)?;
                both.properties.shift_remove(name);
            }
            let merged = Property {
                value: self.and(ours.value, theirs.value),
                required: ours.required || theirs.required,
                origin: ours.origin.max(theirs.origin),
                node: ours.node.or(theirs.node),
            };
            both.properties.insert(name.clone(), merged);
        }
        both.rules.extend(b.rules.iter().filter(|rule| !a.rules.contains(rule)));
        both.witnesses.extend(b.witnesses.iter().filter(|one| !a.witnesses.contains(one)).cloned());
        both.choices.extend(b.choices.iter().filter(|choice| !a.has_choice(choice)).cloned());
        both.min = a.min.max(b.min);
        both.max = lesser(a.max, b.max);
        both.closable |= b.closable;
        both.invited = a.invited.or(b.invited, &mut self.rules.regexes);
        both.oddness += b.oddness;
        both.node = a.node.max(b.node);
        Ok(self.may_have_objects(&both)?.then(|| Rc::new(both)))
    }

    /// Whether a key that one shape requires can have no value that suits both.
    fn clash(&mut self, a: &Object<'a>, b: &Object<'a>) -> Step<bool> {
        let mut values = Vec::new();
        for (one, other) in [(a, b), (b, a)] {
            self.spend(1 + one.properties.len() / 8)?;
            for (name, property) in one.properties.iter().filter(|(_, one)| one.required) {
                let theirs = match other.properties.get(name) {
                    Some(theirs) => theirs.value,
                    None => self.ruled(&other.rules, name, &mut None)?,
                };
                if theirs == Id::NONE || self.are_plainly_apart(property.value, theirs)? {
                    return Ok(true);
                }
                if theirs != Id::ANY && theirs != property.value {
                    values.push((name, property.value, theirs));
                }
            }
        }
        for (name, ..) in values {
            // The same order as in the intersection, which then finds this set worked out.
            let [ours, theirs] = [a, b].map(|object| match object.properties.get(name) {
                Some(property) => Ok(property.value),
                None => self.ruled(&object.rules, name, &mut None),
            });
            let both = self.and(ours?, theirs?);
            if self.is_empty(both)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the two are enums of strings with none in common, as the tags of a union are.
    /// Checking this first avoids intersecting all the other properties.
    fn are_plainly_apart(&mut self, a: Id, b: Id) -> Step<bool> {
        if a == Id::ANY || b == Id::ANY || a == b {
            return Ok(false);
        }
        let (Some(a), Some(b)) = (self.tags(a), self.tags(b)) else { return Ok(false) };
        self.spend(a.len() * b.len() / 8)?;
        Ok(!a.iter().any(|tag| b.contains(tag)))
    }

    fn may_have_objects(&mut self, object: &Object<'a>) -> Step<bool> {
        let least = object.required().max(object.min as usize);
        if object.max.is_some_and(|max| least > max as usize) {
            return Ok(false);
        }
        let closes = |rule: &KeyRule| rule.keys.sure == self.anything && rule.value == Id::NONE;
        let allowed = object.properties.values().filter(|one| one.value != Id::NONE).count();
        if object.rules.iter().any(closes) && allowed < least {
            return Ok(false);
        }
        for witness in &object.witnesses {
            if !self.may_have_witness(object, witness)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn may_have_witness(
        &mut self,
        object: &Object<'a>,
        witness: &Witness<'a>,
    ) -> Step<bool> {
        let (regions, is_narrowed) =
            self.regions(witness.keys.maybe, &object.rules, |keys| keys.sure)?;
        if is_narrowed {
            return Ok(true);
        }
        for (_, value) in regions {
            let both = self.and(value, witness.value);
            if !self.is_empty(both)? {
                return Ok(true);
            }
        }
        self.spend(object.properties.len())?;
        for (name, property) in &object.properties {
            if !witness.outside.properties.contains_key(name)
                && self.matches(witness.keys.maybe, name)?
            {
                let both = self.and(property.value, witness.value);
                if !self.is_empty(both)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Cuts `keys` into parts within which `rules` ask the same of a value, and drops the parts
    /// that allow none. `reach` picks the keys that a rule is taken to apply to.
    ///
    /// Unanchored patterns overlap in exponentially many ways. If that takes too much work, each rule keeps
    /// only the first part that it applies to, which has the fewest other rules. The flag says
    /// whether that happened.
    pub(in super::super) fn regions(
        &mut self,
        keys: Rx,
        rules: &[KeyRule],
        reach: impl Fn(Language) -> Rx,
    ) -> Step<(Vec<(Rx, Id)>, bool)> {
        if self.rules.is_empty(keys)? {
            return Ok((Vec::new(), false));
        }
        // The flag marks a part that only exists because two patterns overlap.
        let (mut regions, mut is_narrowed) = (vec![(keys, Id::ANY, false)], false);
        let most_work = self.rules.fuel.spent() + MAX_OVERLAP_WORK;
        for rule in rules {
            let mut has_part = false;
            for (keys, value, mut is_overlap) in std::mem::take(&mut regions) {
                self.spend(8)?;
                if is_overlap && self.rules.fuel.spent() > most_work {
                    is_narrowed = true;
                    continue;
                }
                let regexes = &mut self.rules.regexes;
                let mut inside = regexes.and(&[keys, reach(rule.keys)]);
                let outside = regexes.minus(keys, reach(rule.keys));
                if self.rules.is_empty(inside)? {
                    regions.push((keys, value, is_overlap));
                    continue;
                } else if self.rules.is_empty(outside)? {
                    inside = keys;
                } else {
                    regions.push((outside, value, is_overlap));
                    is_overlap |= has_part;
                }
                has_part |= !is_overlap;
                let both = self.and(value, rule.value);
                if both != Id::NONE && (value == Id::ANY || !self.is_empty(both)?) {
                    regions.push((inside, both, is_overlap));
                }
            }
            regions.retain(|&(.., is_overlap)| !(is_narrowed && is_overlap));
        }
        Ok((regions.into_iter().map(|(keys, value, _)| (keys, value)).collect(), is_narrowed))
    }
}
