//! The keywords for numbers.

use std::ops::Bound::{self, Excluded, Included};

use serde_json::Value;

use super::Schema;
use crate::error::ErrorKind;
use crate::grammar::json::is_past_64_bits;
use crate::grammar::schema::algebra::{Algebra, Doubt, Numbers, Range, Spelling, Step};
use crate::grammar::schema::decimal::{Decimal, MAX_DIVISOR_DIGITS};
use crate::grammar::schema::keywords::Keyword;

const ROUNDED: &str = "numbers close to one past 64 bits, which a `serde_json::Value` may have \
                       rounded (`Grammar::compile` reads a schema's text exactly)";
const TOO_LONG: &str = "numbers close to one of over 100 digits";

/// A number in a schema.
pub(in super::super) enum Number {
    Exact(Decimal),
    /// Only the nearest float is known, so it is somewhere between that float's two neighbours.
    Within(Box<Range>),
}

impl<'a> Algebra<'a> {
    pub(in super::super) fn number(&self, value: &Value) -> Step<Number> {
        if let Some(whole) = value.as_i64().map(i128::from).or(value.as_u64().map(i128::from)) {
            return Ok(Number::Exact(Decimal::new(whole, 0)));
        }
        let float = value.as_f64().ok_or_else(|| self.malformed("a number"))?;
        let lost = match self.documents.numeral(value).map(Decimal::parse) {
            Some(Some(exact)) => return Ok(Number::Exact(exact)),
            Some(None) => TOO_LONG,
            None if is_past_64_bits(float) => ROUNDED,
            None => return Ok(Number::Exact(Decimal::of_float(float))),
        };
        let [low, high] = [float.next_down(), float.next_up()].map(|neighbour| match neighbour {
            f64::INFINITY => Excluded(Decimal::power_of_ten(309)),
            f64::NEG_INFINITY => Excluded(-Decimal::power_of_ten(309)),
            finite => Excluded(Decimal::of_float(finite)),
        });
        let doubt = Some(Doubt { spot: self.spot, lost });
        Ok(Number::Within(Box::new(Range { low, high, doubt, ..Range::ALL })))
    }

    /// The number that `value` is, as nearly as that is known. `None` for other values.
    pub(in super::super) fn nearest_decimal(&self, value: &Value) -> Option<Decimal> {
        let float = value.as_f64()?;
        match self.number(value) {
            Ok(Number::Exact(number)) => Some(number),
            _ => Some(Decimal::of_float(float)),
        }
    }

    pub(super) fn read_numbers(
        &mut self,
        schema: &Schema<'a>,
        spelling: Spelling,
    ) -> Step<Numbers> {
        let mut step = (spelling != Spelling::Any).then_some(Decimal::ONE);
        let (mut range, mut doubtful) = (Range { spelling, ..Range::ALL }, Vec::new());
        for (inclusive, exclusive) in [
            (Keyword::Minimum, Keyword::ExclusiveMinimum),
            (Keyword::Maximum, Keyword::ExclusiveMaximum),
        ] {
            let is_low = inclusive == Keyword::Minimum;
            for (number, is_open) in self.read_bounds(schema, inclusive, exclusive)? {
                let bound = match number {
                    Number::Exact(number) if is_open => Excluded(number),
                    Number::Exact(number) => Included(number),
                    Number::Within(around) => {
                        let inner = if is_low { around.high } else { around.low };
                        doubtful.push(*around);
                        closed(inner)
                    }
                };
                if is_low { range.raise(bound) } else { range.lower(bound) }
            }
        }
        if let Some(divisor) = self.read_divisor(schema)? {
            step = Some(self.common_step(step, divisor)?);
        }
        let mut numbers = Numbers::of(Range { step, ..range });
        for around in doubtful {
            numbers.add(Range { step, spelling, ..around });
        }
        Ok(numbers)
    }

    /// The bounds on one side, each with whether it is open. Draft 4's exclusive keyword is a flag
    /// on the other; later ones have a number of their own.
    fn read_bounds(
        &mut self,
        schema: &Schema<'a>,
        inclusive: Keyword,
        exclusive: Keyword,
    ) -> Step<Vec<(Number, bool)>> {
        let flag = schema.keywords.get(exclusive).and_then(Value::as_bool);
        let mut bounds = Vec::new();
        if let Some(value) = self.keyword(schema, inclusive) {
            bounds.push((self.number(value)?, flag == Some(true)));
        }
        if flag.is_none()
            && let Some(value) = self.keyword(schema, exclusive)
        {
            bounds.push((self.number(value)?, true));
        }
        Ok(bounds)
    }

    fn read_divisor(&mut self, schema: &Schema<'a>) -> Step<Option<Decimal>> {
        let Some(value) = self.keyword(schema, Keyword::MultipleOf) else { return Ok(None) };
        if value.as_f64().is_none_or(|divisor| divisor <= 0.0) {
            return Err(self.malformed("a number above 0"));
        }
        match self.number(value)? {
            Number::Exact(divisor) if divisor.significant().len() <= MAX_DIVISOR_DIGITS => {
                Ok(Some(divisor))
            }
            _ => Err(self.error(ErrorKind::Unsupported, "has too many digits").into()),
        }
    }
}

fn closed(bound: Bound<Decimal>) -> Bound<Decimal> {
    match bound {
        Excluded(number) => Included(number),
        other => other,
    }
}
