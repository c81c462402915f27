//! Errors and warnings, each with its place.

use std::fmt;

use crate::limits::Limit;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to change.
///
/// `Display` gives all three on one line. Programs should branch on [`Error::kind`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    hint: Option<String>,
    output: Option<String>,
    limit: Option<Limit>,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The grammar or schema is malformed.
    InvalidGrammar,
    /// The grammar is well formed, but asks for something that can't be enforced or exported.
    Unsupported,
    /// No text matches the grammar.
    Unsatisfiable,
    /// The input is past one of the [`Limits`](crate::Limits).
    Limit,
    /// The grammar doesn't allow this token here. The matcher is as it was.
    TokenRefused,
    /// The text so far can't be finished with this vocabulary's tokens.
    DeadEnd,
    /// The token budget is too small: for any ending that could be found or, in a request for a
    /// typed value, for what the model wanted to write.
    Budget,
    /// An argument is out of range, of the wrong length, or used in the wrong order.
    InvalidArgument,
    /// The vocabulary is malformed, or lacks a token that the grammar names.
    Vocabulary,
    /// llama.cpp could not load or run the model.
    Model,
    /// The chat template is missing or could not be rendered.
    Template,
    /// The prompt and output don't fit in the model's context.
    ContextFull,
    /// A sampler chain picked no token, or one that the mask had refused.
    Sampling,
    /// A fault in this crate or in a dependency.
    Internal,
    /// A [`Cancel`](crate::Cancel) stopped the work.
    Cancelled,
}

/// Where in the input an [`Error`] or a [`Warning`] points.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A position in a text.
    #[non_exhaustive]
    Text {
        /// Bytes from the start of the text.
        offset: usize,
        /// The line, from 1.
        line: usize,
        /// The column in characters, from 1.
        column: usize,
    },
    /// A part of a JSON document, such as a schema's keyword.
    #[non_exhaustive]
    Json {
        /// The JSON pointer, such as `/properties/age/minimum`. Inside another document it
        /// follows that document's URI and a `#`.
        pointer: String,
    },
}

/// Something in a grammar that compiles, but is probably not what its author meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    message: String,
    place: Option<Place>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            place: None,
            hint: None,
            output: None,
            limit: None,
        }))
    }

    /// Sets the place, unless the code nearer to the fault has set one.
    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// The same fault with another message and no place, for a caller that knows more about it.
    pub(crate) fn restated(mut self, message: String) -> Self {
        (self.0.message, self.0.place) = (message, None);
        self
    }

    /// The same fault, found in a grammar's source and not in an argument.
    pub(crate) fn in_grammar(mut self) -> Self {
        if self.0.kind == ErrorKind::InvalidArgument {
            self.0.kind = ErrorKind::InvalidGrammar;
        }
        self
    }

    pub(crate) fn with_limit(mut self, limit: Limit) -> Self {
        self.0.limit = Some(limit);
        self
    }

    #[cfg(all(feature = "llama", feature = "schemars"))]
    pub(crate) fn with_output(mut self, text: String) -> Self {
        self.0.output = Some(text);
        self
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause in words, without the place and the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the fault is, if it has one place.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// What to change, if that is known.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The limit that the input is past, if it is one that a caller can raise.
    pub fn limit(&self) -> Option<Limit> {
        self.0.limit
    }

    /// The text that the model wrote, if a request for a typed value failed after writing it.
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_placed(f, self.place.as_ref(), &self.message)?;
        match &self.hint {
            Some(hint) => write!(f, " ({hint})"),
            None => Ok(()),
        }
    }
}

impl Place {
    /// The place `offset` bytes into `text`.
    pub(crate) fn in_text(text: &str, offset: usize) -> Self {
        let offset = (0..=offset.min(text.len())).rfind(|&at| text.is_char_boundary(at));
        let before = &text[..offset.unwrap_or(0)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self::Text {
            offset: before.len(),
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }

    /// The bytes before a place in a text.
    pub(crate) fn offset(&self) -> Option<usize> {
        if let Self::Text { offset, .. } = *self { Some(offset) } else { None }
    }

    pub(crate) fn in_json(pointer: impl Into<String>) -> Self {
        Self::Json { pointer: pointer.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { line, column, .. } => write!(f, "line {line}, column {column}"),
            Self::Json { pointer } if pointer.is_empty() => f.write_str("the document's root"),
            Self::Json { pointer } => write!(f, "{}", pointer.escape_debug()),
        }
    }
}

impl Warning {
    pub(crate) fn new(message: impl Into<String>, place: Option<Place>) -> Self {
        Self { message: message.into(), place }
    }

    /// The finding in words, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where the finding is, if it has one place.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_placed(f, self.place.as_ref(), &self.message)
    }
}

fn write_placed(f: &mut fmt::Formatter<'_>, place: Option<&Place>, message: &str) -> fmt::Result {
    match place {
        Some(place) => write!(f, "at {place}: {message}"),
        None => f.write_str(message),
    }
}
