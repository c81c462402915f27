//! Matches a whole text.

use std::ops::Range;

use crate::error::{Error, ErrorKind, Result};
use crate::matcher::Matcher;

/// Leaves the matcher after the last byte that it allowed.
pub(super) fn matches(matcher: &mut Matcher, text: &[u8]) -> Result<bool> {
    let vocabulary = matcher.vocabulary();
    let is_itself = |&byte: &u8| vocabulary.token_bytes(byte.into()) == Some(&[byte]);
    if vocabulary.len() <= 256 || !text.iter().all(is_itself) {
        let message = "matching a text takes a matcher on `Vocabulary::bytes()`";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    matcher.reset();
    for &byte in text {
        match matcher.consume(byte.into()) {
            Err(error) if matches!(error.kind(), ErrorKind::TokenRefused | ErrorKind::DeadEnd) => {
                return Ok(false);
            }
            other => other?,
        }
    }
    Ok(matcher.is_accepting())
}

/// Whether putting `new` in the place of `span` runs two words together. An example is then shorter, but hard to read.
pub(super) fn joins_words(text: &str, span: &Range<usize>, new: &str) -> bool {
    let (before, old, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let touch = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    match new {
        "" => old.contains(' ') && touch(before, after),
        _ => old.starts_with(' ') && touch(before, new) || old.ends_with(' ') && touch(new, after),
    }
}
