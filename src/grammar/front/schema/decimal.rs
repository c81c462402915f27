//! Exact decimal numbers, for bounds, divisors and listed values.

use std::cmp::Ordering;
use std::fmt;

use crate::grammar::ir::marks::Scaled;

/// The most significant digits in a [`Decimal`], and the most written before a decimal point.
pub(super) const MAX_DIGITS: u32 = 100;

/// The most significant digits in a divisor. Arithmetic on one is then done in `i128`.
pub(super) const MAX_DIVISOR_DIGITS: usize = 20;

/// `sign × d.ddd… × 10^order`. The digits are held in place, so that bounds can be copied.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Decimal {
    sign: i8,
    /// How many of the digits count. Neither the first nor the last of those is 0, and the rest are.
    len: u8,
    order: i32,
    digits: [u8; MAX_DIGITS as usize],
}

impl Decimal {
    pub(super) const ZERO: Self =
        Self { sign: 0, len: 0, order: 0, digits: [0; MAX_DIGITS as usize] };
    pub(super) const ONE: Self = Self::power_of_ten(0);

    pub(super) const fn power_of_ten(order: i32) -> Self {
        let mut power = Self { sign: 1, len: 1, order, ..Self::ZERO };
        power.digits[0] = 1;
        power
    }

    /// `mantissa × 10^exponent`.
    pub(super) fn new(mantissa: i128, exponent: i32) -> Self {
        let mut rest = mantissa.unsigned_abs();
        let Some(last) = rest.checked_ilog10() else { return Self::ZERO };
        let sign = mantissa.signum() as i8;
        let mut number = Self { sign, order: last as i32 + exponent, ..Self::ZERO };
        for at in (0..=last as usize).rev() {
            number.digits[at] = (rest % 10) as u8;
            if number.len == 0 && number.digits[at] != 0 {
                number.len = at as u8 + 1;
            }
            rest /= 10;
        }
        number
    }

    /// Reads a JSON number. `None` if it has too many digits, or is far outside an `f64`'s range.
    pub(super) fn parse(numeral: &str) -> Option<Self> {
        let magnitude = numeral.trim_start_matches('-');
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        let Some(zeros) = digits().position(|digit| digit != b'0') else { return Some(Self::ZERO) };
        let order =
            whole.len() as i64 - zeros as i64 - 1 + i64::from(exponent.parse::<i32>().ok()?);
        if order.abs() > 400 {
            return None;
        }
        let sign = if magnitude.len() < numeral.len() { -1 } else { 1 };
        let mut number = Self { sign, order: order as i32, ..Self::ZERO };
        for (at, digit) in digits().skip(zeros).enumerate().filter(|&(_, digit)| digit != b'0') {
            *number.digits.get_mut(at)? = digit - b'0';
            number.len = at as u8 + 1;
        }
        Some(number)
    }

    /// The shortest decimal that reads back as `float`. But among the 64-bit integers it is the
    /// float's exact value, since that is what validators compare them with.
    pub(super) fn of_float(float: f64) -> Self {
        if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 {
            return Self::new(float as i128, 0);
        }
        Self::parse(&format!("{float:e}")).expect("a finite float has at most 17 digits")
    }

    /// The exact value of a float that is a whole number, unless that has too many digits.
    pub(super) fn of_whole_float(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:.0}"))
    }

    pub(super) fn to_float(self) -> f64 {
        match self.to_small_integer() {
            Some(integer) => integer as f64,
            None => self.to_string().parse().unwrap_or(0.0),
        }
    }

    /// Most bounds are small integers, which need no detour through text.
    fn to_small_integer(self) -> Option<i64> {
        let zeros = u32::try_from(self.exponent()).ok()?;
        (self.order < 18).then(|| i64::from(self.sign) * self.mantissa() as i64 * 10_i64.pow(zeros))
    }

    /// The digits from the first to the last that is not 0.
    pub(super) fn significant(&self) -> &[u8] {
        &self.digits[..self.len.into()]
    }

    /// The power of ten of the last significant digit.
    fn exponent(self) -> i32 {
        self.order - i32::from(self.len.saturating_sub(1))
    }

    /// The significant digits as an integer, with no sign. There must be at most 38.
    fn mantissa(self) -> i128 {
        self.significant().iter().fold(0, |all, &digit| all * 10 + i128::from(digit))
    }

    /// The same number, less any digits past the 30th.
    pub(super) fn scaled(self) -> Scaled {
        let kept = Self { len: self.len.min(30), ..self };
        Scaled { digits: i128::from(self.sign) * kept.mantissa(), exponent: kept.exponent() }
    }

    pub(super) fn is_whole(self) -> bool {
        self.exponent() >= 0
    }

    /// The digits after the decimal point.
    pub(super) fn places(self) -> u32 {
        self.exponent().min(0).unsigned_abs()
    }

    /// The power of ten of the first digit.
    pub(super) fn order(self) -> i32 {
        self.order
    }

    /// Times `10^places`.
    pub(super) fn shifted(self, places: i32) -> Self {
        if self.sign == 0 { self } else { Self { order: self.order + places, ..self } }
    }

    /// Without its fraction.
    pub(super) fn truncated(mut self) -> Self {
        let Ok(order) = usize::try_from(self.order) else { return Self::ZERO };
        self.digits.iter_mut().skip(order + 1).for_each(|digit| *digit = 0);
        self.len = self.digits.iter().rposition(|&digit| digit != 0).map_or(0, |at| at as u8 + 1);
        self
    }

    /// The next integer after one that is not negative. `None` if it has too many digits.
    pub(super) fn next_up(self) -> Option<Self> {
        self.carry('9', '0', 1)
    }

    /// The integer before a positive one. `None` if it has too many digits.
    pub(super) fn next_down(self) -> Option<Self> {
        self.carry('0', '9', -1)
    }

    /// Turns each `from` at the end of an integer into `to`, and changes the digit before those.
    fn carry(self, from: char, to: char, change: i8) -> Option<Self> {
        if let Some(integer) = self.to_small_integer() {
            return Some(Self::new(i128::from(integer) + i128::from(change), 0));
        }
        let digits = format!("0{}", self.digits().0);
        let mut changed = digits.trim_end_matches(from).to_owned();
        let last = changed.pop()? as u8;
        changed.push(last.wrapping_add_signed(change).into());
        changed.extend(std::iter::repeat_n(to, digits.len() - changed.len()));
        Self::parse(&changed)
    }

    /// A divisor times `factor`, if the product has few enough digits to be a divisor itself.
    pub(super) fn times(self, factor: i128) -> Option<Self> {
        let product = Self::new(self.mantissa().checked_mul(factor)?, self.exponent());
        (product.significant().len() <= MAX_DIVISOR_DIGITS).then_some(product)
    }

    /// The significant digits, followed by `zeros` zeros, modulo those of a divisor.
    fn remainder(self, zeros: i32, divisor: Self) -> i128 {
        let modulus = divisor.mantissa();
        let digits = self.significant().iter().copied().chain((0..zeros).map(|_| 0));
        digits.fold(0, |rest, digit| (rest * 10 + i128::from(digit)) % modulus)
    }

    /// `step` must be a positive divisor.
    pub(super) fn is_multiple_of(self, step: Self) -> bool {
        let zeros = self.exponent() - step.exponent();
        self.sign == 0 || zeros >= 0 && self.remainder(zeros, step) == 0
    }

    /// The least common multiple of two positive divisors, if it has few enough digits.
    pub(super) fn common_multiple(self, other: Self) -> Option<Self> {
        let (fine, coarse) =
            if self.exponent() < other.exponent() { (self, other) } else { (other, self) };
        let mut pair =
            (fine.mantissa(), coarse.remainder(coarse.exponent() - fine.exponent(), fine));
        while pair.1 != 0 {
            pair = (pair.1, pair.0 % pair.1);
        }
        coarse.times(fine.mantissa() / pair.0)
    }

    /// The multiples of a positive divisor in rising order, from the last that is not above `start`, which must
    /// not be negative. There are none if they would have too many digits.
    pub(super) fn multiples_near(self, start: Self) -> impl Iterator<Item = Self> {
        let (step, units) = (self.mantissa(), start.shifted(-self.exponent()).truncated());
        let first = (units.order < 37).then(|| {
            let units = units.mantissa() * 10_i128.pow(units.exponent().unsigned_abs());
            units - units % step
        });
        let all = std::iter::successors(first, move |units| units.checked_add(step));
        all.map(move |units| Self::new(units, self.exponent()))
    }

    /// The magnitude's digits before and after the decimal point.
    pub(super) fn digits(self) -> (String, String) {
        let digit = |power: i32| {
            let digit = usize::try_from(self.order - power).ok().and_then(|at| self.digits.get(at));
            char::from(b'0' + digit.unwrap_or(&0))
        };
        let whole = (0..=self.order.max(0)).rev().map(digit).collect();
        (whole, (self.exponent()..0).rev().map(digit).collect())
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.sign < 0 { "-0" } else { "0" })?;
        self.significant().iter().try_for_each(|digit| write!(f, "{digit}"))?;
        write!(f, "e{}", self.exponent())
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::ops::Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        Self { sign: -self.sign, ..self }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size = (self.order, self.significant()).cmp(&(other.order, other.significant()));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_floats_do() {
        let floats = [-1e300, -12.5, -12.0, -0.001, 0.0, 5e-324, 0.1, 0.11, 1.0, 1e19, f64::MAX];
        for a in floats {
            assert_eq!(Decimal::of_float(a).to_float(), a);
            for b in floats {
                assert_eq!(Decimal::of_float(a).cmp(&Decimal::of_float(b)), a.total_cmp(&b));
            }
        }
    }

    #[test]
    fn agrees_with_128_bit_integers() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let digits = (0..rng.usize(1..38)).map(|_| [0, 0, 1, 5, 9, 9][rng.usize(..6)]);
            let integer = digits.fold(0, |all, digit| all * 10 + digit) + 1;
            let (number, divisor) = (Decimal::new(integer, 0), rng.i128(1..30));
            assert_eq!(number.digits().0, integer.to_string());
            assert_eq!(number.next_up(), Some(Decimal::new(integer + 1, 0)));
            assert_eq!(number.next_down(), Some(Decimal::new(integer - 1, 0)));
            assert_eq!(number.shifted(-3).truncated(), Decimal::new(integer / 1000, 0));
            assert_eq!(number.is_multiple_of(Decimal::new(divisor, 0)), integer % divisor == 0);
        }
    }

    #[test]
    fn divides_exactly() {
        let of = Decimal::of_float;
        assert!(of(0.3).is_multiple_of(of(0.1)) && of(1e300).is_multiple_of(of(0.25)));
        assert!(!of(0.35).is_multiple_of(of(0.1)) && !of(1e300).is_multiple_of(of(3.0)));
        assert_eq!(of(0.25).common_multiple(of(0.1)), Some(of(0.5)));
        assert_eq!(of(1.0).common_multiple(of(1e-300)), Some(of(1.0)));
        assert_eq!(of(6.0).common_multiple(of(40.0)), Some(of(120.0)));
    }
}
