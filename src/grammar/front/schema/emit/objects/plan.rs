//! From an object's shape to *plans*: lists of the entries that it may have.
//!
//! A *witness* is a demand that some key with some value exists, as negating `additionalProperties`
//! gives. Each way to meet the witnesses is one plan.

use std::borrow::Cow;

use super::Emitter;
use crate::grammar::front::schema::algebra::{
    Approximation, Id, KeywordRef, Object, Origin, Property, Step, Witness,
};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::ir::regex::{Rx, UNBOUNDED};

/// If a witness can choose from no more keys than this, they become declared keys. Otherwise other
/// entries could use them all up.
const FEW_KEYS: usize = 256;

/// How many plans one shape may have, beside two for each of its properties.
const MAX_PLANS: usize = 32;

#[derive(Clone, PartialEq)]
pub(in super::super) struct Entry<'a> {
    pub value: Id,
    pub required: bool,
    pub node: Option<NodeId>,
    pub name: Cow<'a, str>,
}

/// One way to write objects of a shape. The patterns in `others` may still match declared keys; the
/// emitter subtracts those.
#[derive(Clone, PartialEq)]
pub(in super::super) struct Plan<'a> {
    pub declared: Vec<Entry<'a>>,
    /// Keys and values that may come any number of times.
    pub others: Vec<(Rx, Id)>,
    /// Keys and values that must come once.
    pub witnesses: Vec<(Rx, Id)>,
    pub min: u32,
    pub max: Option<u32>,
    /// Set if a repeated key would change validity: by the count, or by replacing a witness.
    pub guard: Option<KeywordRef>,
}

impl Plan<'_> {
    pub fn required(&self) -> usize {
        self.declared.iter().filter(|entry| entry.required).count()
    }
}

impl<'a> Emitter<'a> {
    pub(in super::super) fn plans(&mut self, object: &Object<'a>) -> Step<Vec<Plan<'a>>> {
        if object.choices.is_empty() {
            return self.plans_without_choices(object);
        }
        let mut plans = Vec::new();
        for shape in self.multiply_out(object)? {
            plans.extend(self.plans_without_choices(&shape)?);
        }
        Ok(plans)
    }

    /// The plans for all that `object` demands but its [`Object::choices`].
    pub(super) fn plans_without_choices(&mut self, object: &Object<'a>) -> Step<Vec<Plan<'a>>> {
        let mut object = Cow::Borrowed(object);
        let node = object.node.unwrap_or(self.algebra.keyword_ref.node);
        let universe = if object.closable { object.invited.sure } else { self.algebra.anything };
        let (others, is_narrowed) =
            self.algebra.regions(universe, &object.rules, |keys| keys.maybe)?;
        if is_narrowed {
            let keyword_ref = KeywordRef { node, keyword: Some(Keyword::PatternProperties) };
            let lost = "undeclared keys that match several of its patterns at once";
            self.is_sure(Some(Approximation { keyword_ref, lost }));
        }
        let counts_keys = object.min as usize > object.required() + 1;
        self.declare_scarce_keys(&mut object, &others, counts_keys)?;

        let mut declared = Vec::with_capacity(object.properties.len());
        // Keys that only a negation mentions are no part of the order, and come last.
        for implied in [false, true] {
            for (name, &Property { mut value, required, origin, node }) in &object.properties {
                if (origin == Origin::Implied) != implied {
                    continue;
                } else if implied && !self.algebra.matches(universe, name)? {
                    value = Id::NONE;
                }
                declared.push(Entry { name: name.clone(), value, required, node });
            }
        }
        let guard =
            counts_keys.then_some(KeywordRef { node, keyword: Some(Keyword::MinProperties) });
        let (min, max) = (object.min, object.max);
        let mut plans = vec![Plan { declared, others, witnesses: Vec::new(), min, max, guard }];
        for witness in &object.witnesses {
            for plan in std::mem::take(&mut plans) {
                self.place_witness(plan, witness, &mut plans)?;
            }
            plans.sort_by_cached_key(|plan| plan.required() + plan.witnesses.len());
            let most = MAX_PLANS + 2 * object.properties.len();
            if plans.len() > most {
                let lost = "some objects that differ from several others at once";
                self.is_sure(Some(Approximation { keyword_ref: witness.keyword_ref, lost }));
                plans.truncate(most);
            }
        }
        Ok(plans)
    }

    /// Turns small sets of undeclared keys into declared ones. The check for distinct keys can't
    /// foresee that a later entry will find no key left, so it isn't relied on when keys are few.
    fn declare_scarce_keys(
        &mut self,
        object: &mut Cow<'_, Object<'a>>,
        regions: &[(Rx, Id)],
        counts_keys: bool,
    ) -> Step<()> {
        let mut scarce = Vec::new();
        for &(keys, value) in regions {
            let mut note = |few: Option<Vec<_>>| {
                scarce.extend(few.into_iter().flatten().map(|key| (key, value)))
            };
            if counts_keys {
                note(self.few_strings(keys, object.min as usize + object.properties.len())?);
            }
            for witness in &object.witnesses {
                let both = self.rules().regexes.and(&[keys, witness.keys.sure]);
                note(self.few_strings(both, FEW_KEYS)?);
            }
        }
        for (key, value) in scarce {
            object.to_mut().properties.entry(key.into()).or_insert(Property::implied(value, false));
        }
        Ok(())
    }

    /// Adds a plan for each entry that could be the witness.
    fn place_witness(
        &mut self,
        plan: Plan<'a>,
        witness: &Witness<'a>,
        out: &mut Vec<Plan<'a>>,
    ) -> Step<()> {
        let failing = self.algebra.not(witness.value);
        let mut candidates = Vec::new();
        for (index, entry) in plan.declared.iter().enumerate() {
            if witness.outside.properties.contains_key(&entry.name)
                || !self.algebra.matches(witness.keys.sure, &entry.name)?
            {
                continue;
            }
            let value = self.algebra.and(entry.value, witness.value);
            let otherwise = self.algebra.and(entry.value, failing);
            if entry.required && self.algebra.is_empty(otherwise)? {
                out.push(plan);
                return Ok(());
            } else if !self.algebra.is_empty(value)? {
                candidates.push((index, value));
            }
        }
        let size = 16 + plan.declared.len();
        self.algebra.spend(size * (1 + candidates.len()) * (1 + out.len() / 64))?;
        for (index, value) in candidates {
            let mut plan = plan.clone();
            plan.declared[index].value = value;
            plan.declared[index].required = true;
            if !out.contains(&plan) {
                out.push(plan);
            }
        }

        // A declared key is kept out of the undeclared anyway.
        let is_declared =
            |name: &&Cow<'a, str>| plan.declared.iter().any(|entry| entry.name == **name);
        let names = witness.outside.properties.keys().filter(|name| !is_declared(name));
        let regexes = &mut self.rules().regexes;
        let names: Vec<_> = names.map(|name| regexes.literal(name)).collect();
        let names = regexes.alt(&names);
        let keys = regexes.minus(witness.keys.sure, names);

        let shared = plan.witnesses.iter().enumerate().map(|(index, &entry)| (Some(index), entry));
        for (index, (region, value)) in shared.chain(plan.others.iter().map(|&entry| (None, entry)))
        {
            let keys = self.rules().regexes.and(&[keys, region]);
            let value = self.algebra.and(value, witness.value);
            if self.algebra.is_empty(value)? || self.few_strings(keys, FEW_KEYS)?.is_some() {
                continue;
            }
            let mut plan = plan.clone();
            match index {
                Some(index) => plan.witnesses[index] = (keys, value),
                None => plan.witnesses.push((keys, value)),
            }
            if witness.value != Id::ANY {
                plan.guard.get_or_insert(witness.keyword_ref);
            }
            if plan.guard.is_some() && self.rules().regexes.facts(keys).max_len != UNBOUNDED {
                // The keys are finite, but more than `FEW_KEYS`. With at most that many entries,
                // they can't run out.
                plan.max = Some(plan.max.map_or(FEW_KEYS as u32, |max| max.min(FEW_KEYS as u32)));
            }
            out.push(plan);
        }
        Ok(())
    }
}
