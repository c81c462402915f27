//! Divisibility as an automaton over decimal digits, too large to write out as an expression.

use super::{Node, Regexes, Rx};

/// The rest of an unsigned decimal whose value times `10^scale` is a whole multiple of `divisor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Multiple {
    divisor: u32,
    /// The digits so far, read as a whole number, modulo the divisor.
    remainder: u32,
    /// Fraction digits that still count. Any after those must be zeros.
    scale: u8,
    in_fraction: bool,
}

impl Multiple {
    pub(super) const SYMBOLS: &str = "0123456789.";

    pub(super) fn after(self, symbol: u32) -> Option<Self> {
        let Some(digit) = char::from_u32(symbol)?.to_digit(10) else {
            let opens_fraction = symbol == u32::from(b'.') && !self.in_fraction;
            return opens_fraction.then_some(Self { in_fraction: true, ..self });
        };
        if self.in_fraction && self.scale == 0 {
            return (digit == 0).then_some(self);
        }
        let remainder =
            (u64::from(self.remainder) * 10 + u64::from(digit)) % u64::from(self.divisor);
        let scale = self.scale - u8::from(self.in_fraction);
        Some(Self { remainder: remainder as u32, scale, ..self })
    }

    pub(super) fn fraction_digits(self) -> u32 {
        self.scale.into()
    }

    /// How many more digits make a multiple, if any do.
    pub(super) fn fewest_digits(self) -> Option<u32> {
        let scale = u32::from(self.scale);
        // Ten digits reach every remainder of a 32-bit divisor.
        let most = if self.in_fraction { scale.min(10) } else { 10 };
        (0..=most).find(|&digits| {
            let fewest_in_fraction = if self.in_fraction { digits } else { 0 };
            // Each fraction digit that is left out is a zero, which multiplies the scaled value by
            // ten.
            let mut modulus = u128::from(self.divisor);
            for _ in fewest_in_fraction..scale {
                modulus /= [10, 5, 2].into_iter().find(|factor| modulus % factor == 0).unwrap_or(1);
            }
            let span = 10_u128.pow(digits);
            (modulus - u128::from(self.remainder) * span % modulus) % modulus < span
        })
    }
}

impl Regexes {
    /// Runs of digits with at most one `.`, whose value is a multiple of `divisor / 10^scale`.
    /// The empty text and a bare `.` count as zero, so intersect it with a number's syntax.
    pub(crate) fn multiple_of(&mut self, divisor: u32, scale: u8) -> Rx {
        if divisor == 0 {
            return Rx::NOTHING;
        }
        self.intern(Node::Multiple(Multiple { divisor, remainder: 0, scale, in_fraction: false }))
    }
}
