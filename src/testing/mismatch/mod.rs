//! Where a text leaves its grammar, and why.
//!
//! The matcher says where. For a schema, [`json`] then looks for the keyword that the value breaks. For all else,
//! [`words`] lists what could have come there.

mod cut;
mod json;
mod words;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use self::words::next_words;
use super::text::matches;
use crate::error::{Place, Result};
use crate::grammar::Grammar;
use crate::grammar::front::schema::Fault;
use crate::grammar::ir::rules::Rule;
use crate::matcher::Matcher;

/// Why a grammar refuses a text. `Display` gives all of it in one line, such as `/age: over the maximum of 130`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reason {
    /// What is wrong, without the pointer and the rule.
    pub message: String,
    /// Under a schema, the JSON pointer of the value that is wrong.
    pub pointer: Option<String>,
    /// The schema's keyword that refuses that value, if one does.
    pub keyword: Option<String>,
    /// The rule of GBNF or Lark that the text is in.
    pub rule: Option<String>,
    /// Where that keyword or rule is in the grammar.
    pub place: Option<Place>,
    /// What could have come, as [`next_words`] names it, if the message is about that.
    pub expected: Vec<String>,
}

impl Reason {
    pub(super) fn in_rule(rule: Option<&Rule>, message: String) -> Self {
        let rule = rule.filter(|rule| matches!(rule.place, Some(Place::Text { .. })));
        Self {
            message,
            rule: rule.map(|it| it.name.clone()),
            place: rule.and_then(|it| it.place.clone()),
            ..Self::default()
        }
    }

    /// Why a grammar refuses `next` after `before`, or with `None` refuses to end there. It gives `None` if the grammar
    /// doesn't refuse that, or names tokens.
    #[cfg(feature = "chat")]
    pub(crate) fn for_refusing(
        grammar: &Grammar,
        before: &[u8],
        next: Option<&[u8]>,
    ) -> Option<Self> {
        let mut matcher = Matcher::new(&crate::Vocabulary::bytes(), grammar).ok()?;
        let text = [before, next.unwrap_or_default()].concat();
        let is_refused = !matches(&mut matcher, &text).ok()?
            && (next.is_none() || matcher.tokens().len() < text.len());
        is_refused.then(|| Mismatch::after(&matcher, &text).reason().clone())
    }
}

impl From<Fault> for Reason {
    fn from(Fault { pointer, keyword, place, message, .. }: Fault) -> Self {
        Self {
            message,
            pointer: Some(pointer),
            keyword: Some(keyword.into()),
            place: Some(place),
            ..Self::default()
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(pointer) = self.pointer.as_ref().filter(|it| !it.is_empty()) {
            write!(f, "{}: ", pointer.escape_debug())?;
        }
        f.write_str(&self.message)?;
        match (&self.rule, &self.place) {
            (Some(rule), Some(Place::Text { line, .. })) => {
                write!(f, ", in the rule `{}` on line {line}", rule.escape_debug())
            }
            _ => Ok(()),
        }
    }
}

/// Where a text leaves its grammar. `Display` gives the [reason](Self::reason).
#[derive(Clone)]
pub struct Mismatch {
    offset: usize,
    place: Place,
    grammar: Arc<Grammar>,
    text: Vec<u8>,
    reason: OnceLock<Reason>,
}

impl Mismatch {
    /// `matcher` has consumed as much of `text` as it allows.
    fn after(matcher: &Matcher, text: &[u8]) -> Self {
        let before = valid_start(&text[..matcher.tokens().len()]);
        let (place, grammar) = (Place::in_text(before, before.len()), Arc::clone(&matcher.grammar));
        Self { offset: before.len(), place, grammar, text: text.into(), reason: OnceLock::new() }
    }

    /// The length in bytes of the longest start of the text, in whole characters, that is allowed.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The same position, with its line and column.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The keyword that refuses the text, or else what was expected and in which rule. The first call reads the grammar
    /// and the text again. If that takes too much work, the reason lists single characters.
    pub fn reason(&self) -> &Reason {
        self.reason.get_or_init(|| {
            let (broken, pointer) =
                json::explain(&self.grammar, valid_start(&self.text), self.offset).unzip();
            broken.flatten().unwrap_or_else(|| Reason {
                pointer,
                ..words::explain(&self.grammar, &self.text, self.offset)
            })
        })
    }
}

fn valid_start(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

impl PartialEq for Mismatch {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place && self.reason() == other.reason()
    }
}

impl Eq for Mismatch {}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mismatch")
            .field("place", &self.place)
            .field("reason", self.reason())
            .finish()
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason().fmt(f)
    }
}

/// Resets a matcher on [`Vocabulary::bytes`](crate::Vocabulary::bytes), and runs it over `text`.
/// Gives `None` if the whole text matches.
///
/// ```
/// use tokenmask::{Grammar, Matcher, Vocabulary, testing::find_mismatch};
///
/// let schema = serde_json::json!({"properties": {"age": {"type": "integer", "maximum": 130}}});
/// let mut matcher = Matcher::new(&Vocabulary::bytes(), &Grammar::json_schema(&schema)?)?;
/// assert_eq!(find_mismatch(&mut matcher, r#"{"age": 42}"#)?, None);
/// let mismatch = find_mismatch(&mut matcher, r#"{"age": 131}"#)?.unwrap();
/// assert_eq!(mismatch.to_string(), "/age: over the maximum of 130");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidArgument`](crate::ErrorKind) for a matcher on another vocabulary, and
/// [`ErrorKind::Limit`](crate::ErrorKind) if the text takes too much work.
pub fn find_mismatch(matcher: &mut Matcher, text: impl AsRef<[u8]>) -> Result<Option<Mismatch>> {
    let text = text.as_ref();
    if matches(matcher, text)? {
        return Ok(None);
    }
    let mismatch = Mismatch::after(matcher, text);
    matcher.rollback(matcher.tokens().len() - mismatch.offset)?;
    Ok(Some(mismatch))
}
