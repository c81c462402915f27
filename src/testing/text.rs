//! Matches a whole text, and explains a mismatch.

use std::fmt;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::matcher::Matcher;
use crate::vocab::TokenId;

/// Where a text leaves its grammar. `Display` says what was expected there, and what was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    offset: usize,
    place: Place,
    expected: Vec<String>,
    found: String,
}

impl Mismatch {
    /// The length in bytes of the longest start of the text, in whole characters, that is allowed.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The same position, with its line and column.
    pub fn place(&self) -> &Place {
        &self.place
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.expected.split_last() {
            None => f.write_str("nothing can follow here")?,
            Some((only, [])) => write!(f, "expected {only}")?,
            Some((last, others)) => write!(f, "expected {} or {last}", others.join(", "))?,
        }
        write!(f, ", found {}", self.found)
    }
}

/// Resets a matcher on [`Vocabulary::bytes`](crate::Vocabulary::bytes), and runs it over `text`.
/// Gives `None` if the whole text matches.
///
/// ```
/// use tokenmask::{Grammar, Matcher, Vocabulary, testing::find_mismatch};
///
/// let mut matcher = Matcher::new(&Vocabulary::bytes(), &Grammar::regex("a[0-9]+")?)?;
/// assert_eq!(find_mismatch(&mut matcher, "a42")?, None);
/// let mismatch = find_mismatch(&mut matcher, "ab")?.unwrap();
/// assert_eq!(mismatch.to_string(), "expected '0' to '9', found 'b'");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidArgument`] for a matcher on another vocabulary, and [`ErrorKind::Limit`]
/// if the text takes too much work.
pub fn find_mismatch(matcher: &mut Matcher, text: impl AsRef<[u8]>) -> Result<Option<Mismatch>> {
    let text = text.as_ref();
    if matches(matcher, text)? {
        return Ok(None);
    }
    let consumed = &text[..matcher.tokens().len()];
    let before = consumed.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    matcher.rollback(consumed.len() - before.len())?;

    let found = match text[before.len()..].utf8_chunks().next() {
        None => "the end of the text".into(),
        Some(chunk) => match chunk.valid().chars().next() {
            Some(symbol) => format!("{symbol:?}"),
            None => format!("the byte {:#04X}, which is not UTF-8", chunk.invalid()[0]),
        },
    };
    let allowed = match matcher.compute_mask() {
        Err(error) if error.kind() == ErrorKind::DeadEnd => Vec::new(),
        mask => mask?.iter().collect(),
    };
    let place = Place::in_text(before, before.len());
    Ok(Some(Mismatch { offset: before.len(), place, expected: describe(&allowed), found }))
}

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

/// Names the allowed tokens of the byte vocabulary, with runs as ranges.
fn describe(allowed: &[TokenId]) -> Vec<String> {
    let (ascii, others) = allowed.split_at(allowed.partition_point(|&token| token < 0x80));
    let name = |&token: &TokenId| format!("{:?}", char::from(token as u8));
    let mut names = Vec::new();
    for run in ascii.chunk_by(|a, b| a + 1 == *b) {
        match run {
            [first, _, .., last] => names.push(format!("{} to {}", name(first), name(last))),
            _ => names.extend(run.iter().map(name)),
        }
    }
    if others.first().is_some_and(|&token| token < 256) {
        names.push("certain non-ASCII characters".into());
    }
    if others.last().is_some_and(|&token| token >= 256) {
        names.push("the end of the text".into());
    }
    names
}
