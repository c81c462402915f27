//! Avoids the GBNF that XGrammar reads differently from llama.cpp.
//!
//! - XGrammar's `\x` takes all the hex digits that follow, so `[\x2D0-9]` starts with U+02D0. Another spelling of
//!   the character is no cure: XGrammar prints a parsed grammar and reads that again, and prints `é` as `\xe9`.
//!   So no hex digit may come straight after such a character.
//! - For the same reason, a class that starts with `^` is negated even if that is escaped.
//! - A literal ends at U+0000, and a class of just one character counts as a literal.
//! - Some words can't be the name of a rule.

use super::terms::{Term, TermId, Terms};
use crate::grammar::front::gbnf::MACROS;
use crate::grammar::ir::regex::CharSet;

pub(super) fn reserved_names() -> impl Iterator<Item = &'static str> {
    MACROS.into_iter().chain(["true", "false"])
}

/// A literal, cut into pieces where that is needed: `"décembre"` becomes `"dé" "cembre"`.
pub(super) fn literal(terms: &mut Terms, text: &str) -> TermId {
    let stay_together = |&first: &char, &second: &char| {
        let is_hex_escape = matches!(first, ..' ' | '\x7F'..='\u{FF}') && !"\t\n\r".contains(first);
        !([first, second].contains(&'\0') || is_hex_escape && second.is_ascii_hexdigit())
    };
    let symbols = Vec::from_iter(text.chars());
    let pieces = symbols.chunk_by(stay_together).map(|piece| match piece {
        ['\0'] => terms.add(Term::Set(CharSet::new([(0, 0)]))),
        _ => terms.add(Term::Literal(piece.iter().collect())),
    });
    let pieces = Vec::from_iter(pieces);
    terms.seq(pieces)
}

/// The sorted ranges of a class, as they are to be written.
pub(super) fn class(ranges: &[(u32, u32)], is_negated: bool) -> Vec<(u32, u32)> {
    const CARET: u32 = '^' as u32;
    let mut ranges = ranges.to_vec();
    // Of the ranges that start with a hex digit, only the last can end in an escape.
    ranges.sort_by_key(|&(low, _)| !u8::try_from(low).is_ok_and(|low| low.is_ascii_hexdigit()));
    match ranges[..] {
        _ if is_negated => {}
        [(0, 0)] => ranges.push((0, 0)),
        [(CARET, CARET), ..] => ranges.rotate_left(1),
        [(CARET, _), ..] => {
            ranges[0].0 += 1;
            ranges.push((CARET, CARET));
        }
        _ => {}
    }
    ranges
}
