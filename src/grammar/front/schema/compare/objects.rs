//! An object for a conjunction of atoms.
//!
//! It starts from the required keys, adds a key for each *witness*, which is a demand that some such entry
//! exists, and then adds keys until there are enough.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::solve::{Doubt, MAX_SIZE, Outcome, Solver};
use super::terms::{Entries, Literal, Name, Term, Texts};
use super::values::Value;
use crate::grammar::front::schema::algebra::Step;
use crate::grammar::ir::regex::{Rx, Shortest};

/// Keys, each with the goal for its value.
type Goals = IndexMap<Name, Vec<Literal>, FxBuildHasher>;

#[derive(Default)]
struct Demands {
    /// Every key that an atom names, with what is asked of it by name.
    named: Goals,
    required: Vec<Name>,
    /// For each of these, every such key has such a value.
    rules: Vec<Entries>,
    witnesses: Vec<Entries>,
    min: usize,
    max: usize,
}

/// That a key could not be added. With no doubt, it is proven that none can.
struct NoKey(Option<Doubt>);

impl Solver<'_> {
    pub(super) fn object(&mut self, atoms: &[Literal]) -> Step<Outcome> {
        let Some(demands) = self.object_demands(atoms)? else { return Ok(Outcome::Empty) };
        let mut required = Goals::default();
        for name in &demands.required {
            required.insert(name.clone(), self.goal_for(&demands, name)?);
        }
        if demands.min.max(required.len()) > demands.max {
            return Ok(Outcome::Empty);
        } else if demands.min > MAX_SIZE / 6 {
            return Ok(Outcome::Unknown(Doubt::TOO_LONG));
        }
        for goal in required.values() {
            if let Outcome::Empty = self.solve(goal)? {
                return Ok(Outcome::Empty);
            }
        }
        let (mut entries, mut doubt) = (required.clone(), None);
        for witness in &demands.witnesses {
            if self.add_witness(&demands, &mut entries, witness)?.is_err() {
                // The keys that were picked for the earlier witnesses may be all that is in the way.
                let crowded =
                    Doubt::Other("no object could be built with several kinds of keys at once");
                match self.add_witness(&demands, &mut required.clone(), witness)? {
                    Err(NoKey(None)) => return Ok(Outcome::Empty),
                    Err(NoKey(why)) => doubt = why,
                    Ok(()) => doubt = Some(crowded),
                }
            }
        }
        let keys = Texts { language: self.algebra.anything.into(), inexact: None };
        let any = Entries { keys, except: [].into(), value: Literal::TRUE };
        while entries.len() < demands.min {
            if let Err(NoKey(why)) = self.add_key(&demands, &mut entries, &any)? {
                return Ok(why.map_or(Outcome::Empty, Outcome::Unknown));
            }
        }
        entries
            .sort_by_cached_key(|name, _| demands.named.get_index_of(name).unwrap_or(usize::MAX));
        let mut object = Vec::new();
        for (name, goal) in entries {
            match self.solve(&goal)? {
                Outcome::Found(value) => object.push((name, value)),
                Outcome::Unknown(why) => doubt = Some(why),
                Outcome::Empty => doubt = Some(Doubt::Other("no example could be built")),
            }
        }
        Ok(doubt.map_or_else(|| self.found(Value::Object(object.into())), Outcome::Unknown))
    }

    /// `None` if an atom holds for no object.
    fn object_demands(&mut self, atoms: &[Literal]) -> Step<Option<Demands>> {
        let mut demands = Demands { max: usize::MAX, ..Demands::default() };
        for &atom in atoms {
            match (self.terms.get(atom), !atom.is_negated()) {
                (Term::Key(name, value), holds) => {
                    demands.named.entry(name.clone()).or_default().push(value.negated_if(!holds));
                    demands.required.extend(holds.then(|| name.clone()));
                }
                (Term::SomeKey(entries), true) => demands.witnesses.push(entries.clone()),
                (Term::SomeKey(entries), false) => {
                    demands.rules.push(Entries { value: !entries.value, ..entries.clone() });
                }
                (&Term::MinKeys(min), true) => demands.min = demands.min.max(min as usize),
                (&Term::MinKeys(0), false) => return Ok(None),
                (&Term::MinKeys(min), false) => demands.max = demands.max.min(min as usize - 1),
                _ => {}
            }
        }
        for entries in demands.rules.iter().chain(&demands.witnesses) {
            self.algebra.spend(entries.except.len())?;
            for name in entries.except.iter() {
                demands.named.entry(name.clone()).or_default();
            }
        }
        Ok(Some(demands))
    }

    /// The rules that surely apply to a key.
    fn rules_for<'d>(&mut self, demands: &'d Demands, name: &Name) -> Step<Vec<&'d Entries>> {
        self.algebra.spend(demands.rules.len() * (1 + name.len() / 4))?;
        let mut found = Vec::new();
        for rule in demands.rules.iter().filter(|rule| rule.except.binary_search(name).is_err()) {
            if self.algebra.matches(rule.keys.language.sure, name)? {
                found.push(rule);
            }
        }
        Ok(found)
    }

    fn goal_for(&mut self, demands: &Demands, name: &Name) -> Step<Vec<Literal>> {
        let mut goal = demands.named.get(name).cloned().unwrap_or_default();
        goal.extend(self.rules_for(demands, name)?.iter().map(|rule| rule.value));
        Ok(goal)
    }

    fn may_be_wanted(&mut self, wanted: &Entries, name: &Name) -> Step<bool> {
        self.algebra.spend(1 + name.len() / 4)?;
        Ok(wanted.except.binary_search(name).is_err()
            && self.algebra.matches(wanted.keys.language.maybe, name)?)
    }

    /// Whether the goal has a known value. If that is open, it sets `doubt`.
    fn has_value(&mut self, goal: &[Literal], doubt: &mut Option<Doubt>) -> Step<bool> {
        let outcome = self.solve(goal)?;
        if let Outcome::Unknown(why) = outcome {
            *doubt = Some(why);
        }
        Ok(matches!(outcome, Outcome::Found(_)))
    }

    /// Lets one of the entries be the witness, or else adds one.
    fn add_witness(
        &mut self,
        demands: &Demands,
        entries: &mut Goals,
        witness: &Entries,
    ) -> Step<Result<(), NoKey>> {
        let mut doubt = None;
        for (name, goal) in entries.iter_mut() {
            if self.may_be_wanted(witness, name)? {
                goal.push(witness.value);
                if self.has_value(goal, &mut doubt)? {
                    return Ok(Ok(()));
                }
                goal.pop();
            }
        }
        if entries.len() == demands.max {
            return Ok(Err(NoKey(doubt)));
        }
        Ok(self.add_key(demands, entries, witness)?.map_err(|NoKey(why)| NoKey(why.or(doubt))))
    }

    /// Adds one of the wanted entries, with a key that is not there yet.
    fn add_key(
        &mut self,
        demands: &Demands,
        entries: &mut Goals,
        wanted: &Entries,
    ) -> Step<Result<(), NoKey>> {
        let mut doubt = None;
        for name in demands.named.keys() {
            if self.may_be_wanted(wanted, name)? && !entries.contains_key(name) {
                let goal = [self.goal_for(demands, name)?, vec![wanted.value]].concat();
                if self.has_value(&goal, &mut doubt)? {
                    entries.insert(name.clone(), goal);
                    return Ok(Ok(()));
                }
            }
        }
        // Each made-up key that fails rules out all the keys to which the same rules apply.
        let mut keys = wanted.keys.language.maybe;
        loop {
            let name: Name = match self.made_up_key(keys)? {
                Shortest::Found(name) => name.into(),
                Shortest::Nothing => return Ok(Err(NoKey(doubt))),
                Shortest::TooHard => return Ok(Err(NoKey(Some(Self::HARD_STRINGS)))),
            };
            let spent = if demands.named.contains_key(&name) || entries.contains_key(&name) {
                self.algebra.rules.literals([&*name].into_iter())?
            } else {
                let goal = [self.goal_for(demands, &name)?, vec![wanted.value]].concat();
                if self.has_value(&goal, &mut doubt)? {
                    entries.insert(name, goal);
                    return Ok(Ok(()));
                }
                self.keys_that_fail_like(demands, &name, wanted.value)?
            };
            keys = self.algebra.rules.regexes.minus(keys, spent);
        }
    }

    /// A short one of the keys. The empty key is hard to read, so it comes last.
    fn made_up_key(&mut self, keys: Rx) -> Step<Shortest> {
        let longer = self.algebra.rules.regexes.minus(keys, Rx::EMPTY);
        match self.shortest(longer)? {
            Shortest::Nothing => self.shortest(keys),
            found => Ok(found),
        }
    }

    /// The unnamed keys that fail to get a value in `wanted` for the same reason as `name`.
    fn keys_that_fail_like(&mut self, demands: &Demands, name: &Name, wanted: Literal) -> Step<Rx> {
        let mut parts = Vec::new();
        if !matches!(self.solve(&[wanted])?, Outcome::Empty) {
            for rule in self.rules_for(demands, name)? {
                if let Outcome::Empty = self.solve(&[rule.value, wanted])? {
                    return Ok(rule.keys.language.sure);
                }
                parts.push(rule.keys.language.sure);
            }
        }
        parts.retain(|&part| part != self.algebra.anything);
        Ok(if parts.is_empty() {
            self.algebra.anything
        } else {
            self.algebra.rules.regexes.and(&parts)
        })
    }
}
