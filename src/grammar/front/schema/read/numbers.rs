//! The keywords for numbers.

use std::ops::Bound::{self, Excluded, Included};

use super::Schema;
use crate::error::ErrorKind;
use crate::grammar::front::schema::algebra::{Algebra, Number, Numbers, Range, Spelling, Step};
use crate::grammar::front::schema::decimal::{Decimal, MAX_DIVISOR_DIGITS};
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::Json;

impl<'a> Algebra<'a> {
    pub(super) fn read_numbers(
        &mut self,
        schema: &Schema<'a>,
        spelling: Spelling,
    ) -> Step<Numbers> {
        let mut step = (spelling != Spelling::Any).then_some(Decimal::ONE);
        let (mut range, mut approximate) = (Range { spelling, ..Range::ALL }, Vec::new());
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
                        approximate.push(*around);
                        closed(inner)
                    }
                };
                if is_low { range.raise(bound) } else { range.cap(bound) }
            }
        }
        if let Some(divisor) = self.read_divisor(schema)? {
            step = Some(self.common_step(step, divisor)?);
        }
        let mut numbers = Numbers::of(Range { step, ..range });
        for around in approximate {
            numbers.add(Range { step, spelling, ..around });
        }
        Ok(numbers)
    }

    /// The bounds on one side, each with whether it is open. Draft 4's exclusive keyword is a flag
    /// on the other; later ones have a number of their own.
    pub(super) fn read_bounds(
        &mut self,
        schema: &Schema<'a>,
        inclusive: Keyword,
        exclusive: Keyword,
    ) -> Step<Vec<(Number, bool)>> {
        let flag = schema.keywords.get(exclusive).and_then(Json::as_bool);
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

    pub(super) fn read_divisor(&mut self, schema: &Schema<'a>) -> Step<Option<Decimal>> {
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

pub(super) fn closed(bound: Bound<Decimal>) -> Bound<Decimal> {
    match bound {
        Excluded(number) => Included(number),
        other => other,
    }
}
