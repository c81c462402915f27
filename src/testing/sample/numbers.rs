//! A schema's numbers, drawn as numbers. Drawn digit by digit, they would neither spread evenly nor shrink well.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::choices::Choices;
use crate::grammar::ir::marks::{NumberRange, Scaled};

/// The most digits after the point.
const MOST_PLACES: u32 = 24;

/// How far a range with no bound is taken to go.
const FAR: i128 = i64::MAX as i128;

const CHANCE_OF_BOUND: f64 = 0.08;

/// The numbers `k` × `unit` / 10^`places` in a range, for each `k` from `low` to `high`.
struct Grid {
    low: Option<i128>,
    high: Option<i128>,
    unit: i128,
    places: u32,
}

impl Grid {
    /// `places` counts only if the range has no step. `None` if no number is on the grid.
    fn new(range: &NumberRange, places: u32) -> Option<Self> {
        let (unit, places) = match range.step {
            Some(step) => (
                step.digits.checked_mul(10_i128.checked_pow(step.exponent.max(0) as u32)?)?,
                places_of(step),
            ),
            None => (1, places),
        };
        // The highest `k` that a bound allows, and for a lower bound the same for the negated numbers.
        let last = |bound: Bound<Scaled>, sign: i128| {
            let (Included(number) | Excluded(number)) = bound else { return None };
            let power = |exponent: i32| 10_i128.checked_pow(exponent.max(0) as u32);
            let exponent = number.exponent + places as i32;
            let dividend = (sign * number.digits).checked_mul(power(exponent)?)?;
            let divisor = power(-exponent).and_then(|it| it.checked_mul(unit)).unwrap_or(i128::MAX);
            Some(sign * (dividend - i128::from(matches!(bound, Excluded(_)))).div_euclid(divisor))
        };
        let grid = Self { low: last(range.low, -1), high: last(range.high, 1), unit, places };
        (places <= MOST_PLACES && grid.ends().0 <= grid.ends().1).then_some(grid)
    }

    fn ends(&self) -> (i128, i128) {
        let low = self.low.unwrap_or(self.high.unwrap_or(0).min(0).saturating_sub(FAR / self.unit));
        (low, self.high.unwrap_or(low.max(0).saturating_add(FAR / self.unit)))
    }

    fn spell(&self, k: i128) -> String {
        let width = self.places as usize + 1;
        let digits = format!("{:0width$}", k.saturating_mul(self.unit).unsigned_abs());
        let (whole, fraction) = digits.split_at(digits.len() - self.places as usize);
        let (sign, fraction) = (if k < 0 { "-" } else { "" }, fraction.trim_end_matches('0'));
        [sign, whole, if fraction.is_empty() { "" } else { "." }, fraction].concat()
    }
}

fn places_of(number: Scaled) -> u32 {
    number.exponent.min(0).unsigned_abs()
}

/// The lowest and the highest number, as far as the range has them. For an open bound, a number close to it.
pub(super) fn bounds(range: &NumberRange) -> Vec<String> {
    let places = [range.low, range.high].map(|bound| match bound {
        Included(number) => places_of(number),
        Excluded(number) => places_of(number) + 2,
        Unbounded => 0,
    });
    let Some(grid) = Grid::new(range, places[0].max(places[1])) else { return Vec::new() };
    [grid.low, grid.high].into_iter().flatten().map(|k| grid.spell(k)).collect()
}

/// The range's terminal may still refuse the number, as it does one with too many digits.
pub(super) fn draw(range: &NumberRange, choices: &mut dyn Choices) -> Option<String> {
    let mut grid = (0..=MOST_PLACES).find_map(|places| Grid::new(range, places))?;
    let is_narrow = grid.ends().1.saturating_sub(grid.ends().0) < 50;
    if range.step.is_none() && choices.chance(if is_narrow { 0.95 } else { 0.5 }) {
        let more = 1 + u32::from(is_narrow) + choices.index(3) as u32;
        grid = Grid::new(range, grid.places + more).unwrap_or(grid);
    }
    let (low, high) = grid.ends();
    if let Some(k) = choices.integer(low, high) {
        return Some(grid.spell(k));
    }
    let is_bounded = grid.low.is_some() || grid.high.is_some();
    if is_bounded && choices.chance(CHANCE_OF_BOUND) {
        return Some(bounds(range)).filter(|it| !it.is_empty()).map(|it| choices.pick(&it));
    }
    let simplest = 0.clamp(low, high);
    let is_up = low == simplest || high > simplest && !choices.chance(0.3);
    let room = if is_up { high.abs_diff(simplest) } else { low.abs_diff(simplest) };
    // Evenly over a range of a usual size, and otherwise evenly over the numbers of digits.
    let most = match room {
        0..=100_000 => room as u64,
        _ if choices.chance(0.15) => room.min(u64::MAX as u128 >> choices.index(40)) as u64,
        _ => room
            .min(10_u128.saturating_pow(grid.places + 1 + choices.index(5) as u32))
            .min(u64::MAX.into()) as u64,
    };
    let distance = if most == 0 { 0 } else { i128::from(choices.below(most.saturating_add(1))) };
    Some(grid.spell(if is_up { simplest + distance } else { simplest - distance }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_the_outermost_multiples() {
        let number = |digits, exponent| Scaled { digits, exponent };
        let of = |low, high, step| bounds(&NumberRange { low, high, step });
        assert_eq!(
            of(Included(number(-7, 0)), Excluded(number(2, 1)), Some(number(5, 0))),
            ["-5", "15"]
        );
        assert_eq!(of(Excluded(number(0, 0)), Included(number(15, -1)), None), ["0.01", "1.5"]);
        assert_eq!(
            of(Excluded(number(-5, -1)), Included(number(1, 308)), Some(number(25, -2))),
            ["-0.25"]
        );
    }
}
