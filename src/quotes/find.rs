//! Where a value is in its sources.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Sources, Spaced, Text, numbers};
use crate::json::Json;
use crate::text_index::words::is_boundary_at;

/// The first place where a source has a quoted value. The text there may have other whitespace than a string,
/// and another spelling than a number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The source's name.
    pub source: String,
    /// The offset of the first character, in code points, as Python counts.
    pub start: usize,
    /// The offset after the last one.
    pub end: usize,
    /// `start` in bytes of UTF-8, as Rust counts.
    pub start_byte: usize,
    /// `end` in bytes.
    pub end_byte: usize,
}

impl Sources {
    /// `None` if the value is no quote of these sources.
    pub(crate) fn find(&self, value: &Json) -> Option<Span> {
        self.texts.iter().find_map(|text| {
            let bytes = match value {
                Json::String(quote) => text.spaced().find(quote)?,
                number => text.find_number(number.as_f64()?)?,
            };
            let start = text.original[..bytes.start].chars().count();
            let end = start + text.original[bytes.clone()].chars().count();
            let (start_byte, end_byte) = (bytes.start, bytes.end);
            Some(Span { source: text.name.clone(), start, end, start_byte, end_byte })
        })
    }
}

impl Text {
    fn find_number(&self, wanted: f64) -> Option<Range<usize>> {
        let stop =
            |place, number: &str| if number.parse() == Ok(wanted) { Err(place) } else { Ok(()) };
        numbers::for_each(&self.original, stop).err()
    }
}

impl Spaced {
    /// The place in the original.
    fn find(&self, quote: &str) -> Option<Range<usize>> {
        let first = quote.chars().next().filter(|_| quote.trim() == quote)?;
        let mut from = 0;
        loop {
            let start = from + self.text[from..].find(quote)?;
            let end = start + quote.len();
            if is_boundary_at(&self.text, start) && is_boundary_at(&self.text, end) {
                return Some(self.in_original(start)..self.in_original(end - 1) + 1);
            }
            from = start + first.len_utf8();
        }
    }

    fn in_original(&self, offset: usize) -> usize {
        let (from, original) = self.shifts[self.shifts.partition_point(|it| it.0 <= offset) - 1];
        original + offset - from
    }
}
