//! The number that a JSON value in a schema stands for.

use std::ops::Bound::Excluded;

use super::{Algebra, Approximation, Range, Step};
use crate::grammar::front::schema::decimal::Decimal;
use crate::json::Json;

const ROUNDED: &str = "numbers close to one past 64 bits, which a `serde_json::Value` may have \
                       rounded (`Grammar::compile` reads a schema's text exactly)";
const TOO_LONG: &str = "numbers close to one of over 100 digits";

/// A number in a schema.
pub(in super::super) enum Number {
    Exact(Decimal),
    /// Only the nearest float is known, so it is somewhere between that float's two neighbours.
    Within(Box<Range>),
}

impl Algebra<'_> {
    pub(in super::super) fn number(&self, value: &Json) -> Step<Number> {
        if let Some(whole) = value.as_i64().map(i128::from).or(value.as_u64().map(i128::from)) {
            return Ok(Number::Exact(Decimal::new(whole, 0)));
        }
        let number = value.as_number().zip(value.as_f64());
        let (number, float) = number.ok_or_else(|| self.malformed("a number"))?;
        let lost = match number.wide().map(Decimal::parse) {
            Some(Some(exact)) => return Ok(Number::Exact(exact)),
            Some(None) => TOO_LONG,
            None if number.may_be_rounded() => ROUNDED,
            None => return Ok(Number::Exact(Decimal::of_float(float))),
        };
        let [low, high] = [float.next_down(), float.next_up()].map(|neighbour| match neighbour {
            f64::INFINITY => Excluded(Decimal::power_of_ten(309)),
            f64::NEG_INFINITY => Excluded(-Decimal::power_of_ten(309)),
            finite => Excluded(Decimal::of_float(finite)),
        });
        let approximation = Some(Approximation { keyword_ref: self.keyword_ref, lost });
        Ok(Number::Within(Box::new(Range { low, high, approximation, ..Range::ALL })))
    }

    /// The number that `value` is, as nearly as that is known. `None` for other values.
    pub(in super::super) fn nearest_decimal(&self, value: &Json) -> Option<Decimal> {
        let float = value.as_f64()?;
        match self.number(value) {
            Ok(Number::Exact(number)) => Some(number),
            _ => Some(Decimal::of_float(float)),
        }
    }
}
