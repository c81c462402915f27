//! Exact decimal numbers, for bounds and divisors.

use std::cmp::Ordering;

use serde_json::Number;

/// `mantissa × 10^exponent`. The mantissa has no trailing zero, and at most 20 digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decimal {
    mantissa: i128,
    exponent: i32,
}

impl Decimal {
    pub(super) const ZERO: Self = Self::power_of_ten(0).with_mantissa(0);
    pub(super) const ONE: Self = Self::power_of_ten(0);

    pub(super) const fn power_of_ten(exponent: i32) -> Self {
        Self { mantissa: 1, exponent }
    }

    const fn with_mantissa(self, mantissa: i128) -> Self {
        Self { mantissa, ..self }
    }

    pub(super) fn new(mut mantissa: i128, mut exponent: i32) -> Self {
        if mantissa == 0 {
            return Self::ZERO;
        }
        while mantissa % 10 == 0 {
            mantissa /= 10;
            exponent += 1;
        }
        Self { mantissa, exponent }
    }

    /// `None` for a number that no `f64` holds, which only `arbitrary_precision` lets through.
    pub(super) fn of_json(number: &Number) -> Option<Self> {
        match number.as_i64().map(i128::from).or(number.as_u64().map(i128::from)) {
            Some(whole) => Some(Self::new(whole, 0)),
            None => number.as_f64().map(Self::of_float),
        }
    }

    /// The shortest decimal that reads back as `float`. But among the 64-bit integers it is the
    /// float's exact value, since that is what validators compare them with.
    pub(super) fn of_float(float: f64) -> Self {
        if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 {
            return Self::new(float as i128, 0);
        }
        let text = format!("{float:e}");
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let mantissa = digits.replace('.', "").parse().unwrap_or(0);
        Self::new(mantissa, exponent.parse().unwrap_or(0) - places as i32)
    }

    pub(super) fn to_float(self) -> f64 {
        format!("{}e{}", self.mantissa, self.exponent).parse().unwrap_or(0.0)
    }

    pub(super) fn is_whole(self) -> bool {
        self.exponent >= 0
    }

    /// The digits after the decimal point.
    pub(super) fn places(self) -> u32 {
        self.exponent.min(0).unsigned_abs()
    }

    /// The power of ten of the first digit.
    pub(super) fn order(self) -> i32 {
        self.mantissa.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + self.exponent
    }

    /// Times `10^places`.
    pub(super) fn shifted(self, places: i32) -> Self {
        Self::new(self.mantissa, self.exponent + places)
    }

    /// The greatest integer that is no greater, if `i128` holds it.
    pub(super) fn floor(self) -> Option<i128> {
        match 10_i128.checked_pow(self.exponent.unsigned_abs()) {
            scale if self.is_whole() => self.mantissa.checked_mul(scale?),
            Some(scale) => Some(self.mantissa.div_euclid(scale)),
            None => Some(-i128::from(self.mantissa < 0)),
        }
    }

    pub(super) fn times(self, factor: i128) -> Option<Self> {
        let product = Self::new(self.mantissa.checked_mul(factor)?, self.exponent);
        (product.mantissa.unsigned_abs() <= u128::from(u64::MAX)).then_some(product)
    }

    /// `step` must be positive.
    pub(super) fn is_multiple_of(self, step: Self) -> bool {
        let scaled =
            (step.exponent..self.exponent).fold(self.mantissa, |rest, _| rest % step.mantissa * 10);
        self == Self::ZERO || self.exponent >= step.exponent && scaled % step.mantissa == 0
    }

    /// The least common multiple of two positive numbers, if it has few enough digits.
    pub(super) fn common_multiple(self, other: Self) -> Option<Self> {
        let (fine, coarse) =
            if self.exponent < other.exponent { (self, other) } else { (other, self) };
        let scale = |rest: i128, _| rest * 10 % fine.mantissa;
        let mut pair =
            (fine.mantissa, (fine.exponent..coarse.exponent).fold(coarse.mantissa, scale));
        while pair.1 != 0 {
            pair = (pair.1, pair.0 % pair.1);
        }
        coarse.times(fine.mantissa / pair.0)
    }

    /// The magnitude's digits before and after the decimal point.
    pub(super) fn digits(self) -> (String, String) {
        let places = self.places() as usize;
        let zeros = "0".repeat(self.exponent.max(0) as usize);
        let mut whole = format!("{:0>1$}{zeros}", self.mantissa.unsigned_abs(), places + 1);
        let fraction = whole.split_off(whole.len() - places);
        (whole, fraction)
    }
}

impl std::ops::Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        self.with_mantissa(-self.mantissa)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let sign = self.mantissa.signum();
        let by_order = || (sign * i128::from(self.order() - other.order())).cmp(&0);
        // With equal orders the exponents are less than 20 apart, so this can't overflow.
        let aligned = |one: &Self| {
            one.mantissa * 10_i128.pow((one.exponent - self.exponent.min(other.exponent)) as u32)
        };
        sign.cmp(&other.mantissa.signum())
            .then_with(by_order)
            .then_with(|| aligned(self).cmp(&aligned(other)))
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
    fn divides_exactly() {
        let of = Decimal::of_float;
        assert!(of(0.3).is_multiple_of(of(0.1)) && of(1e300).is_multiple_of(of(0.25)));
        assert!(!of(0.35).is_multiple_of(of(0.1)) && !of(1e300).is_multiple_of(of(3.0)));
        assert_eq!(of(0.25).common_multiple(of(0.1)), Some(of(0.5)));
        assert_eq!(of(1.0).common_multiple(of(1e-300)), Some(of(1.0)));
        assert_eq!(of(6.0).common_multiple(of(40.0)), Some(of(120.0)));
    }
}
