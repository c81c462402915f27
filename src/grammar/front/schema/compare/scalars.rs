//! A number or a string for a conjunction of atoms.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use super::solve::{Doubt, MAX_SIZE, Outcome, Solver};
use super::terms::{Literal, Term};
use super::values::Value;
use crate::grammar::front::schema::algebra::{Language, Numbers, Range, Spelling, Step};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::ir::regex::{CharSet, Rx, Shortest};
use crate::limits::Limit;

/// How many multiples of a step are tried, for one that is no multiple of the excluded divisors.
const MAX_MULTIPLES: usize = 64;

/// A number of more digits may change when a validator reads it as a float.
const FLOAT_DIGITS: i32 = 15;

/// One question about strings may take this share of the work limit, so that others still get their turn.
const STRING_SHARE: u64 = 4;

/// The shortest strings of some formats, and others that a reader knows at once and every validator takes.
const PLAINER: [(&str, &str); 5] = [
    ("0000-01-01", "2000-01-01"),
    ("0000-01-01t00:00:00z", "2000-01-01T00:00:00Z"),
    ("00:00:00z", "00:00:00Z"),
    ("a@a", "a@example.com"),
    ("a:", "https://example.com"),
];

impl Solver<'_> {
    pub(super) fn number(&mut self, atoms: &[Literal]) -> Step<Outcome> {
        let (mut wanted, mut unwanted) = (Numbers::of(Range::ALL), Numbers::default());
        for &atom in atoms {
            let numbers = match self.terms.get(atom) {
                Term::InRange(range) => Numbers::of(Range::clone(range)),
                Term::Numbers(all) => Numbers {
                    points: all.iter().map(|&number| (number, Spelling::Any)).collect(),
                    ranges: Vec::new(),
                },
                _ => continue,
            };
            self.algebra.spend(8 * numbers.points.len())?;
            if atom.is_negated() {
                unwanted.extend(&numbers);
            } else {
                wanted = self.algebra.intersect_numbers(&wanted, &numbers)?;
            }
        }
        let Numbers { points, ranges } = self.algebra.subtract_numbers(&wanted, &unwanted)?;
        let (mut members, mut outcome) = (Vec::from_iter(points.into_keys()), Outcome::Empty);
        for range in &ranges {
            self.algebra.spend(32)?;
            for sign in [false, true] {
                match member(range, sign) {
                    Ok(member) => members.extend(member),
                    Err(doubt) => outcome = Outcome::Unknown(doubt),
                }
            }
        }
        let simplicity = |&it: &Decimal| (it.places(), it.max(-it), it < Decimal::ZERO);
        let simplest = members.into_iter().min_by_key(simplicity);
        Ok(simplest.map_or(outcome, |number| self.found(Value::Number(number.into()))))
    }

    pub(super) fn string(&mut self, atoms: &[Literal]) -> Step<Outcome> {
        let regexes = &mut self.algebra.rules.regexes;
        let (mut wanted, mut min, mut max) = (Language::from(self.algebra.anything), 0, u32::MAX);
        let (mut surely_out, mut maybe_out) = (Vec::new(), Vec::new());
        for &atom in atoms {
            match *self.terms.get(atom) {
                Term::Matches(ref texts) if atom.is_negated() => {
                    surely_out.push(texts.language.sure);
                    maybe_out.push(texts.language.maybe);
                }
                Term::Matches(ref texts) => wanted = wanted.and(texts.language, regexes),
                Term::MinLength(0) if atom.is_negated() => return Ok(Outcome::Empty),
                Term::MinLength(length) if atom.is_negated() => max = max.min(length - 1),
                Term::MinLength(length) => min = min.max(length),
                _ => {}
            }
        }
        if min > max {
            return Ok(Outcome::Empty);
        }
        let (sure, maybe) = (regexes.alt(&surely_out), regexes.alt(&maybe_out));
        let wanted = wanted.minus(Language { sure, maybe, brief: sure }, regexes);
        let mut found = self.string_within(wanted.sure, min, max)?;
        if !matches!(found, Shortest::Found(_)) && wanted.maybe != wanted.sure {
            found = self.string_within(wanted.maybe, min, max)?;
        }
        if let Shortest::Found(text) = &mut found
            && let Some((_, plainer)) = PLAINER.into_iter().find(|(odd, _)| odd == text)
            && (min..=max).contains(&(plainer.len() as u32))
            && self.algebra.matches(wanted.sure, plainer)?
        {
            *text = plainer.into();
        }
        Ok(match found {
            Shortest::Found(text) => self.found(Value::String(text.into())),
            Shortest::Nothing => Outcome::Empty,
            Shortest::TooHard if min as usize > MAX_SIZE => Outcome::Unknown(Doubt::TOO_LONG),
            Shortest::TooHard => Outcome::Unknown(Self::HARD_STRINGS),
        })
    }

    pub(super) const HARD_STRINGS: Doubt = Doubt::Other(
        "comparing two sets of strings takes more work than the `compile-work` limit allows",
    );

    /// A short match with `min` to `max` characters. The bounds multiply the states, so it first tries without.
    fn string_within(&mut self, rx: Rx, min: u32, max: u32) -> Step<Shortest> {
        match self.shortest(rx)? {
            Shortest::Nothing => return Ok(Shortest::Nothing),
            Shortest::Found(text) if (min..=max).contains(&(text.chars().count() as u32)) => {
                return Ok(Shortest::Found(text));
            }
            _ => {}
        }
        let regexes = &mut self.algebra.rules.regexes;
        let any = regexes.set(CharSet::any());
        let length = regexes.repeat(any, min, (max < u32::MAX).then_some(max));
        let both = Language::from(rx).and(length.into(), regexes).sure;
        if both != Rx::NOTHING && min as usize > MAX_SIZE {
            return Ok(Shortest::TooHard);
        }
        self.shortest(both)
    }

    pub(super) fn shortest(&mut self, rx: Rx) -> Step<Shortest> {
        if let Some(known) = self.strings.get(&rx) {
            return Ok(known.clone());
        }
        let rules = &mut *self.algebra.rules;
        let work = rules.limits.get(Limit::CompileWork) / STRING_SHARE;
        let found = rules.regexes.try_shortest(rx, work, &mut rules.fuel)?;
        self.strings.insert(rx, found.clone());
        Ok(found)
    }
}

/// A simple member of the range that is at least zero, or else one that is at most zero.
fn member(range: &Range, is_negative: bool) -> Result<Option<Decimal>, Doubt> {
    let mut range = range.clone();
    if is_negative {
        (range.low, range.high) = (range.high.map(|it| -it), range.low.map(|it| -it));
    }
    range.raise(Included(Decimal::ZERO));
    let (Included(start) | Excluded(start)) = range.low else { return Ok(None) };
    if !(Unbounded, range.high).contains(&start) {
        return Ok(None);
    }
    // Between two bounds there is always a number with one more place than any of these has.
    let bounds = [range.low, range.high].into_iter().filter_map(|bound| match bound {
        Included(number) | Excluded(number) => Some(number),
        Unbounded => None,
    });
    let places = bounds.chain(range.off.iter().copied()).map(Decimal::places).max().unwrap_or(0);
    let coarsest = if start.order() < FLOAT_DIGITS { 0 } else { start.order() };
    let powers = (-(places as i32) - 1..=coarsest).rev().map(Decimal::power_of_ten);
    let steps: Vec<_> = match range.step {
        Some(step) => {
            powers.filter_map(|power| power.common_multiple(step)).chain([step]).collect()
        }
        None => powers.collect(),
    };
    let mut is_exhausted = false;
    for step in steps {
        is_exhausted = false;
        for multiple in step.multiples_near(start).take(MAX_MULTIPLES) {
            if range.contains(multiple) {
                return Ok(Some(if is_negative { -multiple } else { multiple }));
            } else if !(Unbounded, range.high).contains(&multiple) {
                is_exhausted = true;
                break;
            }
        }
    }
    let doubt = Doubt::Other("no number could be found between two bounds");
    if is_exhausted { Ok(None) } else { Err(doubt) }
}
