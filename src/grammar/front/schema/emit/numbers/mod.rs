//! Numbers as JSON text.
//!
//! A text must be valid both as an exact decimal and as the `i64`, `u64` or `f64` that a parser
//! makes of it. Rounding preserves order, so a bound still holds if it is first moved inward to the
//! nearest float. Rounding doesn't preserve divisibility, so under `multipleOf` the digits are
//! limited to those that a float holds. There is one exception: if the schema itself has an integer
//! past 64 bits, its users must have an exact parser, so integers need only be valid as exact ones.
//!
//! Plain numbers are a subset with two more rules: runs of digits are bounded, and the digits
//! before an exponent are themselves in range.

mod digits;

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::LazyLock;

use self::digits::{Length, below_ten, between};
use super::Emitter;
use crate::error::ErrorKind;
use crate::grammar::front::pattern::{Fixed, whole};
use crate::grammar::front::schema::algebra::{Algebra, Approximation, Range, Spelling, Step};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::ir::marks::NumberRange;
use crate::grammar::ir::regex::{Regexes, Rx};
use crate::grammar::ir::rules::{ExprId, Rules};

/// Any decimal with this many significant digits survives a trip through an `f64`.
pub(super) const FLOAT_DIGITS: i32 = 15;

/// The shortest form of an `f64` has at most this many digits after its first.
const MANTISSA_PLACES: u32 = 16;

/// Room for every `u128`, and for every `f64` that serde_json or Python writes with no exponent.
const PLAIN: Length = Length { whole: 39, places: Some(21) };

/// Zeros may fill a quoted number's fraction up to so many places.
const PADDED_PLACES: usize = 4;

static NUMBER: LazyLock<Fixed> = LazyLock::new(|| number(Length::ANY));
static PLAIN_NUMBER: LazyLock<Fixed> = LazyLock::new(|| number(PLAIN));
static INTEGER: LazyLock<Fixed> = LazyLock::new(|| integer(Length::ANY));
static PLAIN_INTEGER: LazyLock<Fixed> = LazyLock::new(|| integer(PLAIN));
static INTEGER_64: LazyLock<Fixed> = LazyLock::new(|| {
    let range = Range { spelling: Spelling::Integer64, ..Range::ALL };
    Fixed::build(|regexes| signed(regexes, &range, Style::default(), Half::integers))
});

/// The mantissas that may come with the exponent 308.
fn last_mantissa(length: Length) -> String {
    let digits = if length.places.is_some() { r"\d{0,15}" } else { r"\d*" };
    format!(r"1(\.([0-6]{digits}|7([0-8]{digits}|976931348623157)?))?")
}

fn number(length: Length) -> Fixed {
    let fraction = match length.places {
        None => r"(\.\d+)?".to_owned(),
        Some(places) => format!(r"(\.\d{{1,{places}}})?"),
    };
    let last = last_mantissa(length);
    let whole = format!(r"(0|[1-9]\d{{0,{}}})", length.whole - 1);
    let usual = format!(r"{whole}{fraction}([eE](-\d{{1,3}}|\+?\d{{1,2}}))?");
    let huge = format!(r"[1-9]{fraction}[eE]\+?([12]\d\d|30[0-7])");
    Fixed::new(&format!(r"-?({usual}|{huge}|{last}[eE]\+?308)"))
}

fn integer(length: Length) -> Fixed {
    Fixed::new(&format!(r"0|-?[1-9]\d{{0,{}}}", length.whole - 1))
}

/// What the spelling of all of a schema's numbers depends on.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    plain: bool,
    /// Integers are exact past 64 bits too.
    wide: bool,
    /// A listed number may have zeros after its fraction.
    padded: bool,
}

impl Emitter<'_> {
    pub(super) fn style(&self) -> Style {
        let Algebra { plain_numbers: plain, pads_numbers: padded, ref documents, .. } =
            self.algebra;
        Style { plain, padded, wide: documents.has_wide_integers }
    }

    pub(super) fn range(&mut self, range: &Range) -> Step<ExprId> {
        if !self.is_sure(range.approximation) {
            return Ok(Rules::NOTHING);
        }
        let all = Range { spelling: range.spelling, ..Range::ALL };
        let is_integers = *range == Range { step: Some(Decimal::ONE), ..all.clone() };
        let common = match (range.spelling, self.style().plain) {
            (_, false) if *range == all => Some(("number", &NUMBER)),
            (_, true) if *range == all => Some(("number", &PLAIN_NUMBER)),
            (Spelling::Integer, false) if is_integers => Some(("integer", &INTEGER)),
            (Spelling::Integer, true) if is_integers => Some(("integer", &PLAIN_INTEGER)),
            (Spelling::Integer64, _) if is_integers => Some(("integer", &INTEGER_64)),
            _ => None,
        };
        let rx = match (self.ranges.get(range), common) {
            (Some(&known), _) => known,
            (None, Some((_, fixed))) => fixed.add_to(&mut self.algebra.rules.regexes),
            (None, None) => self.numerals(range)?,
        };
        if self.ranges.insert(range.clone(), rx).is_none() {
            let [low, high] = [range.low, range.high].map(|bound| bound.map(Decimal::scaled));
            let step = range.step.map(Decimal::scaled);
            self.rules().number_ranges.push((rx, NumberRange { low, high, step }));
        }
        Ok(match common {
            Some((name, _)) => self.named_text(name, rx),
            None => self.text(rx),
        })
    }

    /// [`Rx::NOTHING`] if there are none.
    fn numerals(&mut self, range: &Range) -> Step<Rx> {
        self.algebra.spend(64)?;
        if range.step.iter().chain(&range.off).any(|&step| divisor(step).is_none()) {
            let error = self.algebra.error(ErrorKind::Unsupported, "has too large a `multipleOf`");
            let hint = "a divisor may have up to nine digits, not counting zeros in front";
            return Err(error.with_hint(hint).into());
        }
        let mut style = self.style();
        loop {
            let rx = signed(&mut self.rules().regexes, range, style, Half::numerals);
            if !self.rules().is_empty(rx)? {
                return Ok(rx);
            } else if !style.plain {
                break;
            }
            style.plain = false;
        }
        // Only a divisor between two bounds can leave a range with no member at all.
        if range.step.is_none() || range.low == Unbounded || range.high == Unbounded {
            let lost = "numbers with too many digits to write";
            self.is_sure(Some(Approximation { keyword_ref: self.algebra.keyword_ref, lost }));
        }
        Ok(Rx::NOTHING)
    }
}

/// `step` as a whole number and the places that its point was moved.
fn divisor(step: Decimal) -> Option<(u32, u8)> {
    let places = u8::try_from(step.places()).ok()?;
    Some((step.shifted(places.into()).digits().0.parse().ok()?, places))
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
    style: Style,
    unsigned: impl Fn(&Half, &mut Regexes) -> Rx,
) -> Rx {
    let mut half = |mut range: Range, negative| {
        range.raise(Included(Decimal::ZERO));
        unsigned(&Half { range, negative, style }, regexes)
    };
    let above = half(range.clone(), false);
    // `-0.0` is zero. But a minus sign that can only lead to zero would mislead a model.
    let has_minus = match range.low {
        Included(Decimal::ZERO) => !style.plain,
        low => limit(low).is_none_or(|low| low < Decimal::ZERO),
    };
    if !has_minus {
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
    style: Style,
}

impl Half {
    fn length(&self) -> Length {
        if self.style.plain { PLAIN } else { Length::ANY }
    }

    fn numerals(&self, regexes: &mut Regexes) -> Rx {
        let Range { low, high, step, ref off, spelling, .. } = self.range;
        let only_integers = spelling != Spelling::Any && step.is_some_and(Decimal::is_whole);
        let divides = step.is_some() || !off.is_empty();
        // Otherwise the floats' numerals include the integers'.
        let is_large = |bound| limit(bound).is_some_and(|number| number.order() >= FLOAT_DIGITS);
        let mut positional = Vec::new();
        if divides || is_large(low) || is_large(high) {
            positional.push(self.integers(regexes));
        }
        let mut scientific = Rx::NOTHING;
        if !only_integers && let Some((low, high)) = self.floats() {
            positional.push(self.decimals(regexes, low, high));
            scientific = self.scientific(regexes, low, high);
        }
        let mut positional = regexes.alt(&positional);
        if let Some(step) = step.filter(|&step| !only_integers || step != Decimal::ONE) {
            let multiples = multiples(regexes, step);
            positional = regexes.and(&[positional, multiples]);
        }
        for &off in off {
            let multiples = multiples(regexes, off);
            positional = regexes.minus(positional, multiples);
        }
        regexes.alt(&[positional, scientific])
    }

    /// The least and greatest integers within the bounds, or the nearest floats where those have
    /// too many digits. The greatest is `None` if there is no bound.
    fn whole_bounds(&self) -> Option<(Decimal, Option<Decimal>)> {
        let low = match self.range.low {
            Included(low) if low.is_whole() => low,
            low => {
                let low = limit(low)?.truncated();
                low.next_up().or_else(|| self.floats().map(|(least, _)| least))?
            }
        };
        let high = match self.range.high {
            high if !(Unbounded, high).contains(&low) => return None,
            Excluded(high) if high.is_whole() => match high.next_down() {
                None => self.floats()?.1,
                exact => exact,
            },
            high => limit(high).map(Decimal::truncated),
        };
        // `-0` is parsed as a float.
        Some((if self.negative { low.max(Decimal::ONE) } else { low }, high))
    }

    /// The members written with neither point nor exponent, which parsers keep exact to 64 bits.
    fn integers(&self, regexes: &mut Regexes) -> Rx {
        let length = self.length().of_integers();
        let Some((low, high)) = self.whole_bounds() else { return Rx::NOTHING };
        let last = if self.negative { -i128::from(i64::MIN) } else { u64::MAX.into() };
        let last = Decimal::new(last, 0);
        if self.style.wide || high.is_some_and(|high| high <= last) {
            return between(regexes, low, high, length);
        }
        let Range { step, ref off, spelling, .. } = self.range;
        let stays_exact = spelling == Spelling::Integer64
            || !off.is_empty()
            || step.is_some_and(|step| !Decimal::ONE.is_multiple_of(step));
        match self.floats() {
            Some((least, most)) if !stays_exact => {
                let low = if low <= last { low } else { least };
                between(regexes, low, most.map(|most| most.max(last)), length)
            }
            _ => between(regexes, low, Some(last), length),
        }
    }

    /// The least and greatest decimals that are within the bounds both before and after rounding.
    /// `None` for the greatest is `f64::MAX`.
    fn floats(&self) -> Option<(Decimal, Option<Decimal>)> {
        let bounds = (self.range.low, self.range.high);
        let is_inside = |float: &f64| {
            // A reader of wide integers compares one with a float's exact value.
            let exact = self.style.wide && float.fract() == 0.0;
            float.is_finite()
                && bounds.contains(&Decimal::of_float(*float))
                && (!exact || Decimal::of_whole_float(*float).is_none_or(|n| bounds.contains(&n)))
        };
        let inward = |bound, unbounded: f64, step: fn(f64) -> f64| {
            // A reader that rounds the value rounds a bound with a fraction in the same way.
            let start = match bound {
                Included(limit)
                    if !Decimal::is_whole(limit) && Decimal::order(limit) < FLOAT_DIGITS =>
                {
                    return Some(limit);
                }
                Excluded(limit) if !limit.is_whole() => step(limit.to_float()),
                bound => limit(bound).map_or(unbounded, Decimal::to_float),
            };
            let floats = std::iter::successors(Some(start), |&float| Some(step(float)));
            floats.take(3).find(is_inside).map(Decimal::of_float)
        };
        let low = inward(self.range.low, 0.0, f64::next_up)?;
        let high = inward(self.range.high, f64::MAX, f64::next_down)?;
        (low <= high).then(|| (low, Some(high).filter(|high| high.to_float() < f64::MAX)))
    }

    /// The numerals with no exponent for which rounding to a float doesn't change whether they are
    /// multiples of the range's divisors.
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
        // Small numbers need room for their zeros, and for a digit that tells them from a multiple.
        let places = self.range.off.iter().map(|off| off.places()).max();
        let zeros = high.map_or(0, |high| (high.order() - 1).min(0).unsigned_abs());
        let finest = self.range.step.map_or(0, Decimal::places).max(places.unwrap_or(0) + 1);
        let length = self.length().with_room_for(finest.max(zeros + MANTISSA_PLACES));
        let all = between(regexes, low, high, length);
        let (Some(places), None) = (places, self.range.step) else { return all };
        let mut safe = format!(r"[\d.]{{1,{FLOAT_DIGITS}}}|0\.0*[1-9]\d{{0,{}}}", FLOAT_DIGITS - 1);
        if places <= 3 {
            // Any number of digits may follow one that puts the value well between two multiples.
            safe += &format!(r"|\d{{1,6}}\.\d{{{places}}}([1-8]|0{{1,5}}[1-9]|9{{1,5}}[0-8])\d*");
        }
        let safe = whole(regexes, &safe);
        regexes.and(&[all, safe])
    }

    /// Bounds on the digits before an exponent, for members from `low` to `high`. A plain number's
    /// are in range themselves, unless the whole range is too large or too small to write out.
    fn mantissa_bounds(&self, low: Decimal, high: Option<Decimal>) -> (Decimal, Option<Decimal>) {
        let needs_exponent = low.order() >= PLAIN.whole as i32
            || high.is_some_and(|high| high.order() < -FLOAT_DIGITS);
        if self.style.plain && !needs_exponent {
            (low.max(Decimal::ONE), high.filter(|high| high.order() <= 0))
        } else {
            (Decimal::ONE, None)
        }
    }

    /// The members written with one digit before the point, and an exponent.
    fn scientific(&self, regexes: &mut Regexes, low: Decimal, mut high: Option<Decimal>) -> Rx {
        let (least_mantissa, most_mantissa) = self.mantissa_bounds(low, high);
        if least_mantissa.order() > 0 {
            return Rx::NOTHING;
        }
        let length = Length { whole: 1, places: self.style.plain.then_some(MANTISSA_PLACES) };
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
            let least = if order == first { low.max(least_mantissa) } else { least_mantissa };
            let top = match high {
                _ if order < last => None,
                None if least == Decimal::ONE => return whole(regexes, &last_mantissa(length)),
                _ => Some(high.unwrap_or_else(|| Decimal::of_float(f64::MAX)).shifted(-last)),
            };
            match top.into_iter().chain(most_mantissa).min() {
                None => below_ten(regexes, least, length),
                most => between(regexes, least, most, length),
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
            between(
                regexes,
                Decimal::new(low.into(), 0),
                Some(Decimal::new(high.into(), 0)),
                Length::ANY.of_integers(),
            )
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
pub(super) fn point(
    regexes: &mut Regexes,
    number: Decimal,
    spelling: Spelling,
    style: Style,
) -> Rx {
    let sign = if number < Decimal::ZERO { "-" } else { "" };
    let (whole, fraction) = number.digits();
    let integer = format!("{sign}{whole}");
    let is_64_bit = integer.parse::<i64>().is_ok() || integer.parse::<u64>().is_ok();
    // A reader makes a float of a point or an exponent, but may keep the schema's integer exact.
    let read_back = |float| match style.wide {
        true => Decimal::of_whole_float(float),
        false => Some(Decimal::of_float(float)),
    };
    let may_be_float = !number.is_whole()
        || spelling == Spelling::Any && read_back(number.to_float()) == Some(number);
    let mut texts = Vec::new();
    if number.is_whole() && (is_64_bit || spelling != Spelling::Integer64) {
        texts.push(integer);
    }
    if may_be_float && (-20..=16).contains(&number.order()) {
        let places = if style.padded { 1..=fraction.len().max(PADDED_PLACES) } else { 1..=1 };
        let places = places.filter(|&places| !style.padded || places >= fraction.len());
        texts.extend(places.map(|places| format!("{sign}{whole}.{fraction:0<places$}")));
    }
    if may_be_float && !(-4..16).contains(&number.order()) {
        let (first, others) = number.shifted(-number.order()).digits();
        let mantissa = format!("{sign}{first}.{others}");
        let (mantissa, order) = (mantissa.trim_end_matches('.'), number.order());
        texts.extend([format!("{mantissa}e{order}"), format!("{mantissa}e{order:+03}")]);
    }
    if may_be_float && number == Decimal::ZERO && !style.plain {
        texts.push("-0.0".to_owned());
    }
    let texts: Vec<_> = texts.iter().map(|text| regexes.literal(text)).collect();
    regexes.alt(&texts)
}
