//! A position in a grammar's source, for the readers of GBNF and Lark.

use crate::error::{Error, ErrorKind, Place, Result};

/// It counts lines as it goes, so that a place costs nothing.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    source: &'a str,
    offset: usize,
    line: usize,
    column: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        let offset = source.len() - source.trim_start_matches('\u{FEFF}').len();
        Self { source, offset, line: 1, column: 1 }
    }

    pub(super) fn place(&self) -> Place {
        Place::Text { offset: self.offset, line: self.line, column: self.column }
    }

    pub(super) fn error(&self, message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::new(ErrorKind::InvalidGrammar, message).at(self.place()).with_hint(hint)
    }

    pub(super) fn expected(&self, what: &str, hint: &str) -> Error {
        let found = match self.peek() {
            None => "the end of the grammar".to_string(),
            Some('\r' | '\n') => "the end of the line".to_string(),
            Some(c) => format!("{c:?}"),
        };
        self.error(format!("expected {what}, found {found}"), hint)
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }

    /// The source from here up to `end`. It is empty if that comes earlier.
    pub(super) fn until(&self, end: Self) -> &'a str {
        self.source.get(self.offset..end.offset).unwrap_or_default()
    }

    /// Whether only blanks come before it in its line.
    pub(super) fn starts_line(&self) -> bool {
        let before = self.source[..self.offset].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', '\r'])
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn bump(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.offset += c.len_utf8();
        self.column += 1;
        if c == '\n' {
            (self.line, self.column) = (self.line + 1, 1);
        }
        Some(c)
    }

    /// Skips `text`, which is ASCII on one line, if it comes next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        if found {
            self.offset += text.len();
            self.column += text.len();
        }
        found
    }

    /// Skips `len` bytes, and gives them.
    pub(super) fn take(&mut self, len: usize) -> &'a str {
        let start = self.offset;
        while self.offset < start + len && self.bump().is_some() {}
        &self.source[start..self.offset]
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.offset;
        while self.peek().is_some_and(&wanted) {
            self.bump();
        }
        &self.source[start..self.offset]
    }

    /// A whole number, if one comes next.
    pub(super) fn number(&mut self) -> Result<Option<u32>> {
        let start = *self;
        let digits = self.take_while(|c| c.is_ascii_digit());
        let too_large =
            |_| start.error("the number is too large", format!("the largest is {}", u32::MAX));
        (!digits.is_empty()).then(|| digits.parse().map_err(too_large)).transpose()
    }
}
