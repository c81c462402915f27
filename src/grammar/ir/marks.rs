//! What tests need to know of the rules, beyond the texts that they match.

use std::ops::Bound;

use super::rules::{Expr, ExprId, Rules};
use crate::error::Place;

/// The most characters of source that a report quotes.
const QUOTED_CHARS: usize = 48;

/// A part of a rule that a text may or may not go through, with the place where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    /// A sequence with the part as its only item. Nothing else refers to it, even if the part is shared.
    pub(crate) expr: ExprId,
    pub(crate) kind: MarkKind,
    pub(crate) place: Place,
    /// Its source, on one line and cut short.
    pub(crate) source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MarkKind {
    Alternative,
    /// The item of a repetition that may have no rounds.
    Optional,
}

/// The number `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scaled {
    pub(crate) digits: i128,
    pub(crate) exponent: i32,
}

/// The values that one of a schema's terminals spells. It may leave out some of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NumberRange {
    pub(crate) low: Bound<Scaled>,
    pub(crate) high: Bound<Scaled>,
    /// Each value is a multiple of this.
    pub(crate) step: Option<Scaled>,
}

impl Rules {
    /// Empty rules in which [`Self::mark`] takes effect.
    pub(crate) fn keeping_marks(mut self) -> Self {
        self.marks = Some(Vec::new());
        self
    }

    /// `part` with a mark around it. Rules that are compiled for matching keep no marks, and get `part` itself.
    pub(crate) fn mark(
        &mut self,
        part: ExprId,
        kind: MarkKind,
        place: Place,
        source: &str,
    ) -> ExprId {
        if self.marks.is_none() || part == Self::NOTHING {
            return part;
        }
        let expr = self.add(Expr::Seq(vec![part]));
        let mark = Mark { expr, kind, place, source: excerpt(source) };
        self.marks.get_or_insert_default().push(mark);
        expr
    }

    /// [`Self::alt`], with a mark around each choice if there are several.
    pub(crate) fn marked_alt(&mut self, choices: Vec<(ExprId, Place, &str)>) -> ExprId {
        if let [(only, ..)] = choices[..] {
            return only;
        }
        let mark = |(part, place, source)| self.mark(part, MarkKind::Alternative, place, source);
        let choices = Vec::from_iter(choices.into_iter().map(mark));
        self.alt(choices)
    }

    /// [`Self::repeat`], with a mark around an item that may be left out.
    pub(crate) fn marked_repeat(
        &mut self,
        (item, place, source): (ExprId, Place, &str),
        min: u32,
        max: Option<u32>,
    ) -> ExprId {
        let item = if min == 0 { self.mark(item, MarkKind::Optional, place, source) } else { item };
        self.repeat(item, min, max)
    }

    pub(crate) fn marks(&self) -> &[Mark] {
        self.marks.as_deref().unwrap_or_default()
    }
}

/// The start of some source, on one line.
pub(crate) fn excerpt(source: &str) -> String {
    let words = source.trim().lines().flat_map(|line| line.trim().chars().chain([' ']));
    let mut start = String::from_iter(words.take(QUOTED_CHARS + 2).flat_map(|symbol| {
        if symbol.is_control() { symbol.escape_debug().collect() } else { vec![symbol] }
    }));
    if let Some((end, _)) = start.trim_end().char_indices().nth(QUOTED_CHARS) {
        start.replace_range(end.., "…");
    }
    start.trim_end().to_owned()
}
