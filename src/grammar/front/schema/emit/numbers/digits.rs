//! The unsigned decimals between two bounds, as a regular expression.

use crate::grammar::front::schema::decimal::{Decimal, MAX_DIGITS};
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};

/// How long a numeral may be. Both limits are raised if the schema has a bound with more digits.
#[derive(Clone, Copy)]
pub(super) struct Length {
    /// The most digits before the point, where there is no upper bound.
    pub whole: u32,
    /// The most digits after the point, or `None` for any number of them.
    pub places: Option<u32>,
}

impl Length {
    /// [`MAX_DIGITS`] before the point keep every number within an `f64`'s range.
    pub const ANY: Self = Self { whole: MAX_DIGITS, places: None };

    /// The same with no fraction. The bounds must then be whole.
    pub fn of_integers(self) -> Self {
        Self { places: Some(0), ..self }
    }

    pub fn with_room_for(self, places: u32) -> Self {
        Self { places: self.places.map(|own| own.max(places)), ..self }
    }
}

/// Numerals with no exponent from `low` to `high`, both included and not below zero.
pub(super) fn between(
    regexes: &mut Regexes,
    low: Decimal,
    high: Option<Decimal>,
    length: Length,
) -> Rx {
    // An integer has no other spelling, so it may be as long as its lower bound demands.
    let is_long_integer = length.places == Some(0) && low.order() >= MAX_DIGITS as i32;
    let most_digits = if is_long_integer { f64::MAX_10_EXP as u32 } else { MAX_DIGITS };
    let too_long = Decimal::power_of_ten(most_digits as i32);
    let high = high.filter(|&high| high < too_long);
    if low >= too_long || high.is_some_and(|high| high < low) {
        return Rx::NOTHING;
    }
    let length = length.with_room_for(low.places().max(high.map_or(0, Decimal::places)));
    let (low, high) = (Digits::of(low), high.map(Digits::of));
    let mut numerals = Numerals::new(regexes, length);
    let Some(high) = high else {
        let longest = length.whole.max(low.whole + 1).min(most_digits);
        let choices = [numerals.of_length(&low, None), numerals.of_lengths(low.whole + 1, longest)];
        return regexes.alt(&choices);
    };
    if high.whole == low.whole {
        return numerals.of_length(&low, Some(&high));
    }
    let least_of_its_length = Digits::of(Decimal::power_of_ten(high.whole as i32 - 1));
    let choices = [
        numerals.of_length(&low, None),
        numerals.of_lengths(low.whole + 1, high.whole - 1),
        numerals.of_length(&least_of_its_length, Some(&high)),
    ];
    regexes.alt(&choices)
}

/// Numerals with one digit before the point, from `low` up.
pub(super) fn below_ten(regexes: &mut Regexes, low: Decimal, length: Length) -> Rx {
    Numerals::new(regexes, length.with_room_for(low.places())).of_length(&Digits::of(low), None)
}

struct Digits {
    /// With no zeros at the end: those are implied.
    digits: Vec<u8>,
    /// How many come before the point.
    whole: u32,
}

impl Digits {
    fn of(number: Decimal) -> Self {
        let (whole, fraction) = number.digits();
        let all = format!("{whole}{fraction}");
        let digits = all.trim_end_matches('0').bytes().map(|digit| digit - b'0').collect();
        Self { digits, whole: whole.len() as u32 }
    }

    fn at(&self, position: u32) -> u8 {
        self.digits.get(position as usize).copied().unwrap_or(0)
    }

    fn is_zero_from(&self, position: u32) -> bool {
        self.digits.len() <= position as usize
    }
}

struct Numerals<'r> {
    regexes: &'r mut Regexes,
    places: Option<u32>,
    digit: Rx,
    point: Rx,
}

impl<'r> Numerals<'r> {
    fn new(regexes: &'r mut Regexes, length: Length) -> Self {
        let (digit, point) = (span(regexes, 0, 9), regexes.symbol('.'.into()));
        Self { regexes, places: length.places, digit, point }
    }

    /// Every numeral with this many digits before the point.
    fn of_lengths(&mut self, min: u32, max: u32) -> Rx {
        let first = span(self.regexes, 1, 9);
        let others = self.regexes.repeat(self.digit, min - 1, Some(max - 1));
        let fraction = self.rest(0, 0, self.digit);
        self.regexes.seq(&[first, others, fraction])
    }

    fn of_length(&mut self, low: &Digits, high: Option<&Digits>) -> Rx {
        self.walk(low.whole, 0, Some(low), high)
    }

    /// Every way to go on from `position` with only `digit`s.
    fn rest(&mut self, whole: u32, position: u32, digit: Rx) -> Rx {
        if position > whole {
            let left = self.places.map(|places| places.saturating_sub(position - whole));
            return self.regexes.repeat(digit, 0, left);
        }
        let before = self.regexes.repeat(digit, whole - position, Some(whole - position));
        if self.places == Some(0) {
            return before;
        }
        let after = self.regexes.repeat(digit, 1, self.places);
        let fraction = self.regexes.concat(self.point, after);
        let fraction = self.regexes.optional(fraction);
        self.regexes.concat(before, fraction)
    }

    /// The digits from `position` on. A bound is given while all earlier digits equal its own.
    fn walk(
        &mut self,
        whole: u32,
        position: u32,
        low: Option<&Digits>,
        high: Option<&Digits>,
    ) -> Rx {
        let low = low.filter(|low| !low.is_zero_from(position));
        let all_nines = |high: &Digits| (position..whole).all(|at| high.at(at) == 9);
        let high = high.filter(|high| self.places != Some(0) || !all_nines(high));
        match (low, high) {
            (None, None) => return self.rest(whole, position, self.digit),
            (None, Some(high)) if high.is_zero_from(position) => {
                let zero = span(self.regexes, 0, 0);
                return self.rest(whole, position, zero);
            }
            _ => {}
        }
        let least = low.map_or(0, |low| low.at(position));
        let most = high.map_or(9, |high| high.at(position));
        let free = self.rest(whole, position + 1, self.digit);
        let mut branches: Vec<(u8, u8, Rx)> = Vec::new();
        for digit in least..=most {
            // A bound still applies only while the digits so far equal its own.
            let low = if digit == least { low } else { None };
            let high = if digit == most { high } else { None };
            let rest = match (low, high) {
                (None, None) => free,
                (low, high) => self.walk(whole, position + 1, low, high),
            };
            match branches.last_mut() {
                Some((_, last, same)) if *same == rest => *last = digit,
                _ => branches.push((digit, digit, rest)),
            }
        }
        let join = |(first, last, rest)| {
            let digit = span(self.regexes, first, last);
            self.regexes.concat(digit, rest)
        };
        let branches: Vec<_> = branches.into_iter().map(join).collect();
        let mut next = self.regexes.alt(&branches);
        if position == whole {
            next = self.regexes.concat(self.point, next);
        }
        if position >= whole && low.is_none() { self.regexes.optional(next) } else { next }
    }
}

fn span(regexes: &mut Regexes, first: u8, last: u8) -> Rx {
    regexes.set(CharSet::new([(u32::from(b'0' + first), u32::from(b'0' + last))]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::{Limit, Limits};

    #[test]
    fn matches_exactly_the_numerals_in_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut regexes, mut fuel) = (Regexes::new(), Limits::default().fuel(Limit::CompileWork));
        let mut number = |places: i32| {
            let digits = (0..rng.usize(1..5)).map(|_| [0, 0, 1, 5, 9, 9][rng.usize(..6)]);
            Decimal::new(digits.fold(0, |all, digit| all * 10 + digit), -places)
        };
        for round in 0..600 {
            let places = round % 3;
            let (low, high) = (number(places), (round % 5 > 0).then(|| number(places)));
            let most = [Some(0), None, Some(2)][places as usize];
            let rx = between(&mut regexes, low, high, Length { places: most, ..Length::ANY });
            for probe in (0..40).map(|_| number(places)).chain([low]).chain(high) {
                let inside = low <= probe && high.is_none_or(|high| probe <= high);
                let (whole, fraction) = probe.digits();
                let plain = format!("{whole}.{fraction}");
                for text in [plain.trim_end_matches('.'), &format!("{plain}0")] {
                    let written = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                    let expected = inside && most.is_none_or(|most| written <= most as usize);
                    assert_eq!(
                        regexes.matches(rx, text, &mut fuel).unwrap(),
                        expected,
                        "{text} {low:?} {high:?}"
                    );
                }
                assert!(!regexes.matches(rx, &format!("0{whole}"), &mut fuel).unwrap());
            }
        }
    }
}
