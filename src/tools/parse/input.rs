//! The output so far, and how much of it has been read.

/// Why reading can't go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stall {
    /// What comes next depends on text that has yet to arrive.
    NeedsMore,
    Malformed,
    /// A call is well formed, but its input doesn't match the custom tool's grammar.
    InputMismatch,
}

pub(super) type Step<T> = Result<T, Stall>;

#[derive(Clone, Debug, Default)]
pub(super) struct Input {
    pub(super) text: String,
    pub(super) at: usize,
    /// No more text will arrive.
    pub(super) is_final: bool,
}

/// A position in the output, for looking ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a str,
    is_final: bool,
}

impl<'a> Cursor<'a> {
    /// The reason to give when the text has run out.
    pub(super) fn ran_out(self) -> Stall {
        if self.is_final { Stall::Malformed } else { Stall::NeedsMore }
    }

    pub(super) fn skip(self, bytes: usize) -> Self {
        Self { rest: &self.rest[bytes..], ..self }
    }

    pub(super) fn begins(self, marker: &str) -> Step<bool> {
        if self.rest.starts_with(marker) {
            Ok(true)
        } else if !self.is_final && marker.starts_with(self.rest) {
            Err(Stall::NeedsMore)
        } else {
            Ok(false)
        }
    }

    /// The longest of the markers that comes next.
    pub(super) fn longest<'m>(
        self,
        markers: impl IntoIterator<Item = &'m str>,
    ) -> Step<Option<&'m str>> {
        let mut longest: Option<&str> = None;
        for marker in markers {
            if self.begins(marker)? && longest.is_none_or(|other| other.len() < marker.len()) {
                longest = Some(marker);
            }
        }
        Ok(longest)
    }

    /// The text that is sure to come before the first of the markers, and whether one follows it.
    pub(super) fn until(self, markers: &[impl AsRef<str>]) -> (&'a str, bool) {
        for (at, _) in self.rest.char_indices() {
            let found = markers.iter().map(|marker| self.skip(at).begins(marker.as_ref()));
            if found.clone().any(|begins| begins != Ok(false)) {
                return (&self.rest[..at], found.into_iter().any(|begins| begins == Ok(true)));
            }
        }
        (self.rest, false)
    }

    /// The longest run of characters that pass a test, once it is known where that ends.
    pub(super) fn run(self, test: impl Fn(char) -> bool) -> Step<&'a str> {
        match self.rest.find(|symbol| !test(symbol)) {
            Some(end) => Ok(&self.rest[..end]),
            None => Err(self.ran_out()),
        }
    }

    /// The next `count` bytes, which must be ASCII.
    pub(super) fn ascii(self, count: usize) -> Step<&'a str> {
        if !self.rest.bytes().take(count).all(|byte| byte.is_ascii()) {
            return Err(Stall::Malformed);
        }
        self.rest.get(..count).ok_or(self.ran_out())
    }
}

impl Input {
    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor { rest: &self.text[self.at..], is_final: self.is_final }
    }

    pub(super) fn peek(&self) -> Step<char> {
        self.cursor().rest.chars().next().ok_or(self.cursor().ran_out())
    }

    /// Moves past a marker, if it comes next.
    pub(super) fn take(&mut self, marker: &str) -> Step<bool> {
        let begins = self.cursor().begins(marker)?;
        self.at += if begins { marker.len() } else { 0 };
        Ok(begins)
    }

    pub(super) fn expect(&mut self, marker: &str) -> Step<()> {
        if self.take(marker)? { Ok(()) } else { Err(Stall::Malformed) }
    }

    /// Adds the text up to the first of `ends` to `json`, as the inside of a string. It stalls
    /// after adding what it can, unless one of them has come.
    pub(super) fn copy_raw(&mut self, ends: &[impl AsRef<str>], json: &mut String) -> Step<()> {
        let (text, has_ended) = self.cursor().until(ends);
        push_escaped(json, text);
        self.at += text.len();
        if has_ended { Ok(()) } else { Err(self.cursor().ran_out()) }
    }
}

/// Adds text to the inside of a JSON string.
pub(super) fn push_escaped(json: &mut String, text: &str) {
    let quoted = serde_json::Value::from(text).to_string();
    json.push_str(&quoted[1..quoted.len() - 1]);
}
