//! Regular expressions in the syntax of the `regex` crate, which is llguidance's.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::{CharSet, Regexes, Rx};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits::{Fuel, deeper};

/// Whether the current subpattern can only occur at the start of the text, and only at its end.
#[derive(Clone, Copy)]
struct Edges {
    start: bool,
    end: bool,
}

/// Steps of work for one of Unicode's classes, which has hundreds of ranges.
pub(crate) const WORK_PER_CLASS: usize = 800;
/// When case is ignored, `regex-syntax` folds each member of a class. These are the steps of work
/// for `\w`, and for a class that may hold every character.
const WORK_PER_FOLDED_WORD: usize = 10_000;
const WORK_PER_FOLDED_CLASS: usize = 80_000;

/// An upper estimate of the work that `regex-syntax` does for the classes in `source`, which is a
/// pattern or a Lark grammar. That crate doesn't count its own work.
pub(crate) fn class_work(source: &str) -> usize {
    let has_flag_i = |rest: &str| {
        let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        word.contains('i') && word.chars().all(|flag| "ilmsuxRU".contains(flag))
    };
    let folds = source.split(['?', '/']).skip(1).any(has_flag_i);
    let work = |pair: &[u8]| match (pair, folds) {
        ([b'\\', b'p' | b'P' | b'w' | b'W'], false) => WORK_PER_CLASS,
        ([b'\\', b'w'], true) => WORK_PER_FOLDED_WORD,
        ([b'\\', b'p' | b'P' | b'W' | b'S' | b'D'] | [b'-', b'\\' | 0x80..], true) => {
            WORK_PER_FOLDED_CLASS
        }
        _ => 0,
    };
    source.as_bytes().windows(2).map(work).fold(0, usize::saturating_add)
}

impl Regexes {
    /// Reads a pattern that must match a text in full.
    pub(crate) fn parse(&mut self, pattern: &str, fuel: &mut Fuel) -> Result<Rx> {
        self.spend(fuel, class_work(pattern).saturating_add(pattern.len() * 16))?;
        let hir = regex_syntax::parse(pattern).map_err(|error| {
            let (cause, offset) = match &error {
                regex_syntax::Error::Parse(error) => {
                    (error.kind().to_string(), error.span().start.offset)
                }
                regex_syntax::Error::Translate(error) => {
                    (error.kind().to_string(), error.span().start.offset)
                }
                other => (other.to_string(), 0),
            };
            Error::new(ErrorKind::InvalidGrammar, cause).at(Place::in_text(pattern, offset))
        })?;
        self.translate(&hir, Edges { start: true, end: true }, fuel)
    }

    /// The texts that `hir` matches in full. `^` and `$` are taken only where they change nothing.
    fn translate(&mut self, hir: &Hir, edges: Edges, fuel: &mut Fuel) -> Result<Rx> {
        self.spend(fuel, 1)?;
        deeper(|| match hir.kind() {
            HirKind::Empty => Ok(Rx::EMPTY),
            HirKind::Literal(literal) => Ok(self.literal(&String::from_utf8_lossy(&literal.0))),
            HirKind::Class(Class::Unicode(class)) => {
                Ok(self.set(CharSet::new(class.iter().map(|r| (r.start().into(), r.end().into())))))
            }
            HirKind::Class(Class::Bytes(class)) => {
                Ok(self.set(CharSet::new(class.iter().map(|r| (r.start().into(), r.end().into())))))
            }
            HirKind::Look(Look::Start) if edges.start => Ok(Rx::EMPTY),
            HirKind::Look(Look::End) if edges.end => Ok(Rx::EMPTY),
            HirKind::Look(_) => Err(Error::new(
                ErrorKind::Unsupported,
                "a word boundary, or an anchor inside the pattern, can't be enforced",
            )
            .with_hint("the pattern always matches the whole text, so anchors can be left out")),
            HirKind::Repetition(repetition) => {
                let item =
                    self.translate(&repetition.sub, Edges { start: false, end: false }, fuel)?;
                Ok(self.repeat(item, repetition.min, repetition.max))
            }
            HirKind::Capture(capture) => self.translate(&capture.sub, edges, fuel),
            HirKind::Concat(parts) => {
                let is = |look| move |part: &&Hir| *part.kind() == HirKind::Look(look);
                let leading = parts.iter().take_while(is(Look::Start)).count();
                let trailing = parts.iter().rev().take_while(is(Look::End)).count();
                let translate = |(index, part)| {
                    let start = edges.start && index <= leading;
                    let end = edges.end && index + 1 + trailing >= parts.len();
                    self.translate(part, Edges { start, end }, fuel)
                };
                let parts = parts.iter().enumerate().map(translate).collect::<Result<Vec<_>>>()?;
                Ok(self.seq(&parts))
            }
            HirKind::Alternation(choices) => {
                let choices = choices.iter().map(|choice| self.translate(choice, edges, fuel));
                let choices = choices.collect::<Result<Vec<_>>>()?;
                Ok(self.alt(&choices))
            }
        })
    }
}
