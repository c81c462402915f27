//! Numbers as JSON text.
//!
//! A text must be valid both as an exact decimal and as the `i64`, `u64` or `f64` that a parser
//! makes of it. Rounding keeps order, so bounds hold if they are first moved inward to a float.
//! It doesn't keep divisibility, so there the digits are limited to what a float holds.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::LazyLock;

use super::Emitter;
use super::digits::{below_ten, between};
use crate::error::ErrorKind;
use crate::grammar::regex::{Regexes, Rx};
use crate::grammar::rules::{ExprId, Rules};
use crate::grammar::schema::algebra::{Range, Spelling, Step};
use crate::grammar::schema::decimal::Decimal;
use crate::grammar::schema::pattern::{Fixed, whole};

/// Any decimal with this many significant digits survives a trip through an `f64`.
pub(super) const FLOAT_DIGITS: i32 = 15;

/// The mantissas that may come with the exponent 308.
const LAST_MANTISSA: &str = r"1(\.([0-6]\d*|7([0-8]\d*|976931348623157)?))?";

static NUMBER: LazyLock<Fixed> = LazyLock::new(|| {
    let usual = r"(0|[1-9]\d{0,99})(\.\d+)?([eE](-\d{1,3}|\+?\d{1,2}))?";
    let huge = r"[1-9](\.\d+)?[eE]\+?([12]\d\d|30[0-7])";
    Fixed::new(&format!(r"-?({usual}|{huge}|{LAST_MANTISSA}[eE]\+?308)"))
});
static INTEGER: LazyLock<Fixed> = LazyLock::new(|| Fixed::new(r"0|-?[1-9]\d{0,99}"));
static INTEGER_64: LazyLock<Fixed> = LazyLock::new(|| {
    let range = Range { spelling: Spelling::Integer64, ..Range::ALL };
    Fixed::build(|regexes| signed(regexes, &range, Half::integers))
});

impl Emitter<'_> {
    pub(super) fn range(&mut self, range: &Range) -> Step<ExprId> {
        let all = Range { spelling: range.spelling, ..Range::ALL };
        let is_integers = *range == Range { step: Some(Decimal::ONE), ..all.clone() };
        let common = match range.spelling {
            _ if *range == all => Some(("number", &NUMBER)),
            Spelling::Integer if is_integers => Some(("integer", &INTEGER)),
            Spelling::Integer64 if is_integers => Some(("integer", &INTEGER_64)),
            _ => None,
        };
        let rx = match (self.ranges.get(range), common) {
            (Some(&known), _) => known,
            (None, Some((_, fixed))) => fixed.add_to(&mut self.algebra.rules.regexes),
            (None, None) => self.numerals(range)?,
        };
        self.ranges.insert(range.clone(), rx);
        Ok(match common {
            Some((name, _)) => self.named_text(name, rx),
            None if self.rules().regexes.is_empty(rx)? => Rules::NOTHING,
            None => self.text(rx),
        })
    }

    fn numerals(&mut self, range: &Range) -> Step<Rx> {
        self.algebra.spend(64)?;
        if range.step.iter().chain(&range.off).any(|&step| divisor(step).is_none()) {
            let error = self.algebra.error(ErrorKind::Unsupported, "has too large a `multipleOf`");
            let hint = "a divisor may have up to nine digits, not counting zeros in front";
            return Err(error.with_hint(hint).into());
        }
        Ok(signed(&mut self.rules().regexes, range, Half::numerals))
    }
}

/// `step` as a whole number and the places that its point was moved.
fn divisor(step: Decimal) -> Option<(u32, u8)> {
    let places = u8::try_from(step.places()).ok()?;
    Some((u32::try_from(step.shifted(places.into()).floor()?).ok()?, places))
}

fn multiples(regexes: &mut Regexes, step: Decimal) -> Rx {
    divisor(step).map_or(Rx::NOTHING, |(divisor, places)| regexes.multiple_of(divisor, places))
}

pub(super) fn limit(bound: Bound<Decimal>) -> Option<Decimal> {
    match bound {
        Included(number) | Excluded(number) => Some(number),
        Unbounded => None,
    }
}

fn signed(
    regexes: &mut Regexes,
    range: &Range,
    unsigned: impl Fn(&Half, &mut Regexes) -> Rx,
) -> Rx {
    let mut half = |mut range: Range, negative| {
        range.raise(Included(Decimal::ZERO));
        unsigned(&Half { range, negative }, regexes)
    };
    let above = half(range.clone(), false);
    if limit(range.low).is_some_and(|low| low >= Decimal::ZERO) {
        return above;
    }
    let negate = |bound: Bound<Decimal>| bound.map(|number| -number);
    let below =
        half(Range { low: negate(range.high), high: negate(range.low), ..range.clone() }, true);
    let minus = regexes.literal("-");
    let below = regexes.concat(minus, below);
    regexes.alt(&[above, below])
}

/// The magnitudes of a range's members of one sign.
struct Half {
    range: Range,
    negative: bool,
}

impl Half {
    fn numerals(&self, regexes: &mut Regexes) -> Rx {
        let Range { low, high, step, ref off, spelling } = self.range;
        let only_integers = spelling != Spelling::Any && step.is_some_and(Decimal::is_whole);
        let divides = step.is_some() || !off.is_empty();
        // Otherwise the floats' numerals include the integers'.
        let is_large = |bound| limit(bound).is_some_and(|number| number.order() >= FLOAT_DIGITS);
        let mut plain = Vec::new();
        if divides || is_large(low) || is_large(high) {
            plain.push(self.integers(regexes));
        }
        let mut scientific = Rx::NOTHING;
        if let Some((low, high)) = self.floats().filter(|_| !only_integers) {
            plain.push(self.decimals(regexes, low, high));
            scientific = self.scientific(regexes, low, high);
        }
        let mut plain = regexes.alt(&plain);
        if let Some(step) = step.filter(|&step| !only_integers || step != Decimal::ONE) {
            let multiples = multiples(regexes, step);
            plain = regexes.and(&[plain, multiples]);
        }
        for &off in off {
            let multiples = multiples(regexes, off);
            plain = regexes.minus(plain, multiples);
        }
        regexes.alt(&[plain, scientific])
    }

    /// The members written with neither point nor exponent, which parsers keep exact to 64 bits.
    fn integers(&self, regexes: &mut Regexes) -> Rx {
        let last = if self.negative { -i128::from(i64::MIN) } else { u64::MAX.into() };
        let ceiling = |number: Decimal| (-number).floor().map(|floor| -floor);
        let low = match self.range.low {
            Included(low) => ceiling(low),
            Excluded(low) => low.floor().map(|floor| floor + 1),
            Unbounded => Some(0),
        };
        let high = match self.range.high {
            Included(high) => high.floor(),
            Excluded(high) => ceiling(high).map(|ceiling| ceiling - 1),
            Unbounded => None,
        };
        // `-0` is parsed as a float.
        let low = low.map(|low| low.max(self.negative.into()));
        let exact = |bound: Option<i128>| bound.filter(|&n| n <= last).map(|n| Decimal::new(n, 0));
        let Range { step, ref off, spelling, .. } = self.range;
        let stays_exact = spelling == Spelling::Integer64
            || !off.is_empty()
            || step.is_some_and(|step| !Decimal::ONE.is_multiple_of(step));
        let floats = self.floats().filter(|_| !stays_exact);
        let last = Decimal::new(last, 0);
        let beyond = floats.map(|(low, _)| low).filter(|&low| low >= last);
        let Some(low) = exact(low).or(beyond) else { return Rx::NOTHING };
        let high = match (exact(high), floats) {
            (Some(high), _) => Some(high),
            (None, Some((_, high))) => high.map(|high| high.max(last)),
            (None, None) => Some(last),
        };
        between(regexes, low, high, false)
    }

    /// The least and greatest floats within the bounds. `None` for the greatest is `f64::MAX`.
    fn floats(&self) -> Option<(Decimal, Option<Decimal>)> {
        let inward = |bound, start: f64, step: fn(f64) -> f64| {
            let start = limit(bound).map_or(start, Decimal::to_float);
            let floats = std::iter::successors(Some(start), |&float| Some(step(float))).take(3);
            let mut floats = floats.filter(|float| float.is_finite()).map(Decimal::of_float);
            floats.find(|float| (self.range.low, self.range.high).contains(float))
        };
        let low = inward(self.range.low, 0.0, f64::next_up)?;
        let high = inward(self.range.high, f64::MAX, f64::next_down)?;
        Some((low, Some(high).filter(|high| high.to_float() < f64::MAX)))
    }

    /// Numerals with no exponent that are multiples of the range's divisors after rounding just
    /// if they are before.
    fn decimals(&self, regexes: &mut Regexes, mut low: Decimal, mut high: Option<Decimal>) -> Rx {
        // Writing out more zeros than this is no ordinary spelling.
        let floor = Decimal::power_of_ten(-20);
        low = if low == Decimal::ZERO { low } else { low.max(floor) };
        high = high.map(|high| if high < floor { Decimal::ZERO } else { high });
        if let Some(step) = self.range.step {
            let largest =
                Decimal::new(10_i128.pow(FLOAT_DIGITS as u32) - 1, -(step.places() as i32));
            high = Some(high.map_or(largest, |high| high.min(largest)));
        }
        let all = between(regexes, low, high, true);
        let places = self.range.off.iter().map(|off| off.places()).max();
        let Some(places) = places.filter(|_| self.range.step.is_none()) else { return all };
        let mut safe = format!(r"[\d.]{{1,{FLOAT_DIGITS}}}|0\.0*[1-9]\d{{0,{}}}", FLOAT_DIGITS - 1);
        if places <= 3 {
            // Any number of digits may follow one that puts the value well between two multiples.
            safe += &format!(r"|\d{{1,6}}\.\d{{{places}}}([1-8]|0{{1,5}}[1-9]|9{{1,5}}[0-8])\d*");
        }
        let safe = whole(regexes, &safe);
        regexes.and(&[all, safe])
    }

    /// The members written with one digit before the point, and an exponent.
    fn scientific(&self, regexes: &mut Regexes, low: Decimal, mut high: Option<Decimal>) -> Rx {
        let mut low = low.max(Decimal::of_float(0_f64.next_up()));
        if let Some(&off) = self.range.off.iter().min() {
            // Between zero and the least divisor, nothing is a multiple.
            let below = Decimal::power_of_ten(off.order().min(0) - 1);
            high = Some(high.map_or(below, |high| high.min(below)));
        }
        if high.is_some_and(|high| high < low) {
            return Rx::NOTHING;
        }
        let last = high.map_or(308, Decimal::order);
        let first = low.order();
        low = low.shifted(-first);
        let mantissas = |regexes: &mut Regexes, order: i32| {
            let least = if order == first { low } else { Decimal::ONE };
            match high {
                _ if order < last => below_ten(regexes, least),
                None if least == Decimal::ONE => whole(regexes, LAST_MANTISSA),
                _ => {
                    let most = high.unwrap_or_else(|| Decimal::of_float(f64::MAX));
                    between(regexes, least, Some(most.shifted(-last)), true)
                }
            }
        };
        let mut choices = Vec::new();
        if let Some(step) = self.range.step {
            // Only small multiples have an exponent in their ordinary spelling.
            for order in first.max(step.order())..=last.min(-5).min(step.order() + 5) {
                let parts = [mantissas(regexes, order), multiples(regexes, step.shifted(-order))];
                choices.push([regexes.and(&parts), exponents(regexes, order, order)]);
            }
        } else {
            for (from, to) in [(first, first), (first + 1, last - 1), (last, last)] {
                if from <= to {
                    choices.push([mantissas(regexes, from), exponents(regexes, from, to)]);
                }
            }
        }
        let choices: Vec<_> = choices.iter().map(|parts| regexes.seq(parts)).collect();
        regexes.alt(&choices)
    }
}

/// `e` and an exponent from `first` to `last`. Python pads one of a single digit with a zero.
fn exponents(regexes: &mut Regexes, first: i32, last: i32) -> Rx {
    let halves = [(r"[eE]\+?", first.max(0), last), ("[eE]-", (-last).max(1), -first)];
    let halves = halves.map(|(sign, low, high)| {
        if high < low {
            return Rx::NOTHING;
        }
        let mut up_to = |high: i32| {
            between(regexes, Decimal::new(low.into(), 0), Some(Decimal::new(high.into(), 0)), false)
        };
        let (all, single) = (up_to(high), up_to(high.min(9)));
        let zero = regexes.literal("0");
        let padded = regexes.concat(zero, single);
        let parts = [whole(regexes, sign), regexes.alt(&[all, padded])];
        regexes.seq(&parts)
    });
    regexes.alt(&halves)
}

/// The ordinary spellings of one number.
pub(super) fn point(regexes: &mut Regexes, number: Decimal, spelling: Spelling) -> Rx {
    let sign = if number < Decimal::ZERO { "-" } else { "" };
    let (whole, fraction) = number.digits();
    let is_64_bit =
        number.floor().is_some_and(|n| i64::try_from(n).is_ok() || u64::try_from(n).is_ok());
    let is_float = Decimal::of_float(number.to_float()) == number;
    let may_be_float = is_float && (spelling == Spelling::Any || !number.is_whole());
    let mut texts = Vec::new();
    if number.is_whole() && (is_64_bit || spelling != Spelling::Integer64) {
        texts.push(format!("{sign}{whole}"));
    }
    if may_be_float && (-20..=16).contains(&number.order()) {
        texts.push(format!("{sign}{whole}.{fraction:0<1}"));
    }
    if may_be_float && !(-4..16).contains(&number.order()) {
        let (first, others) = number.shifted(-number.order()).digits();
        let mantissa = format!("{sign}{first}.{others}");
        let (mantissa, order) = (mantissa.trim_end_matches('.'), number.order());
        texts.extend([format!("{mantissa}e{order}"), format!("{mantissa}e{order:+03}")]);
    }
    let texts: Vec<_> = texts.iter().map(|text| regexes.literal(text)).collect();
    regexes.alt(&texts)
}
