//! The structure of a pattern: choices, groups, quantifiers and flags. [`super::escapes`] reads
//! the rest.

use super::term::Term;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::ir::regex::CharSet;
use crate::limits::Fuel;

/// Groups nest no deeper, so that walking and dropping a [`Term`] needs little stack.
const MAX_DEPTH: usize = 100;

const WORK_PER_BYTE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// ECMA-262 over code points, with the lenient forms of its Annex B.
    ///
    /// Schemas also borrow from other engines. Inline flags, `\A` and `\Z` mean the same in all of
    /// those, and are read that way. Other foreign syntax, such as `[[:alpha:]]`, is refused:
    /// ECMA-262 would read it as plain letters, which is never what its author meant.
    Ecma,
    /// The same, but `.` matches any character, and `\s` only ASCII's blanks and U+00A0.
    XGrammar,
    /// Python's `re`, on `str`.
    Python,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) ignore_case: bool,
    pub(super) ascii: bool,
    multiline: bool,
    dot_all: bool,
    verbose: bool,
}

/// An error comes with the offset of the construct at fault, for a caller that can place it.
pub(crate) fn parse(
    pattern: &str,
    syntax: Syntax,
    fuel: &mut Fuel,
) -> Result<Term, (Error, usize)> {
    fuel.spend(pattern.len().saturating_mul(WORK_PER_BYTE)).map_err(|error| (error, 0))?;
    let mut parser = Parser {
        rest: pattern,
        construct: pattern,
        syntax,
        flags: Flags { dot_all: syntax == Syntax::XGrammar, ..Flags::default() },
        depth: 0,
        is_at_start: true,
        fuel,
    };
    let term = parser.choices().and_then(|term| {
        parser.construct = parser.rest;
        if parser.rest.is_empty() { Ok(term) } else { Err(invalid("a `)` that closes nothing")) }
    });
    term.map_err(|error| (error, pattern.len() - parser.construct.len()))
}

pub(super) fn invalid(what: &str) -> Error {
    Error::new(ErrorKind::InvalidGrammar, format!("the pattern has {what}"))
}

pub(super) fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the pattern has {what}, which can't be enforced"))
}

pub(super) fn back_reference() -> Error {
    unsupported("a back-reference")
        .with_hint("write one choice for each text that the group may hold, as in `'a'|\"a\"`")
}

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    /// The pattern from the start of the construct that is being read.
    construct: &'a str,
    pub(super) syntax: Syntax,
    pub(super) flags: Flags,
    depth: usize,
    /// Nothing but flags has been read.
    is_at_start: bool,
    pub(super) fuel: &'a mut Fuel,
}

impl<'a> Parser<'a> {
    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub(super) fn until(&mut self, end: char) -> Result<&'a str> {
        let (inside, rest) =
            self.rest.split_once(end).ok_or_else(|| invalid(&format!("no `{end}`")))?;
        self.rest = rest;
        Ok(inside)
    }

    pub(super) fn is_python(&self) -> bool {
        self.syntax == Syntax::Python
    }

    fn choices(&mut self) -> Result<Term> {
        let mut choices = vec![self.sequence()?];
        while self.eat("|") {
            self.is_at_start = false;
            choices.push(self.sequence()?);
        }
        Ok(if choices.len() == 1 { choices.remove(0) } else { Term::Alt(choices) })
    }

    fn sequence(&mut self) -> Result<Term> {
        let mut terms = Vec::new();
        loop {
            self.skip_comments()?;
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(if terms.len() == 1 { terms.remove(0) } else { Term::Seq(terms) });
            }
            if self.quantifier().is_some() {
                return Err(invalid("a quantifier with nothing to repeat"));
            }
            let Some(term) = self.atom()? else { continue };
            self.is_at_start = false;
            match self.quantified(term)? {
                Term::Seq(inner) => terms.extend(inner),
                term => terms.push(term),
            }
        }
    }

    /// Skips `(?#…)`, and under the flag `x` also blanks and `#` comments.
    fn skip_comments(&mut self) -> Result<()> {
        loop {
            if self.flags.verbose {
                self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', '\x0B', '\x0C']);
            }
            self.construct = self.rest;
            if self.eat("(?#") {
                self.until(')')?;
            } else if self.flags.verbose && self.eat("#") {
                self.rest = self.rest.trim_start_matches(|c| c != '\n');
            } else {
                return Ok(());
            }
        }
    }

    fn quantified(&mut self, term: Term) -> Result<Term> {
        self.skip_comments()?;
        let Some((min, max)) = self.quantifier() else { return Ok(term) };
        if max.is_some_and(|max| max < min) {
            return Err(invalid("a quantifier whose bounds are out of order"));
        }
        if !(self.is_python() && self.eat("+")) {
            return Ok(Term::Repeat { item: Box::new(term), min, max, lazy: self.eat("?") });
        }
        // A possessive quantifier stops only at its bound, or where no further round matches.
        let set = term.as_set().ok_or_else(|| {
            unsupported("a possessive quantifier on more than one character")
                .with_hint("leave out the last `+`")
        })?;
        let one = || Term::Set(set.clone());
        let cut_short = Term::Seq(vec![Term::repeat(one(), min, max), Term::ahead(one(), true)]);
        Ok(match max {
            Some(max) => Term::Alt(vec![Term::repeat(one(), max, Some(max)), cut_short]),
            None => cut_short,
        })
    }

    fn quantifier(&mut self) -> Option<(u32, Option<u32>)> {
        let (bounds, length) = match self.rest.as_bytes().first()? {
            b'*' => ((0, None), 1),
            b'+' => ((1, None), 1),
            b'?' => ((0, Some(1)), 1),
            b'{' => {
                let inside = &self.rest[1..];
                let end = inside.find(|c: char| !c.is_ascii_digit() && c != ',')?;
                let inside = inside[end..].starts_with('}').then_some(&inside[..end])?;
                let (min, max) = match inside.split_once(',') {
                    Some(("", max)) if self.is_python() => ("0", max),
                    bounds => bounds.unwrap_or((inside, inside)),
                };
                if min.is_empty() || max.contains(',') {
                    return None;
                }
                // An upper bound past 32 bits is out of any text's reach.
                ((min.parse().unwrap_or(u32::MAX), max.parse().ok()), end + 2)
            }
            _ => return None,
        };
        self.rest = &self.rest[length..];
        Some(bounds)
    }

    /// `None` for a group that only sets flags.
    fn atom(&mut self) -> Result<Option<Term>> {
        let line_ends = if self.syntax == Syntax::Ecma { "\n\r\u{2028}\u{2029}" } else { "\n" };
        let in_line = |ends| Term::Set(CharSet::of(ends).complement());
        Ok(Some(match self.next().unwrap_or_default() {
            '^' if self.flags.multiline => Term::behind(in_line("\n"), true),
            '^' => Term::Start,
            '$' if self.flags.multiline => Term::ahead(in_line("\n"), true),
            // Python's `$` also holds before a final line feed.
            '$' if self.is_python() => {
                let line_feed = Term::repeat(Term::Char(0x0A), 0, Some(1));
                Term::ahead(Term::Seq(vec![line_feed, Term::End]), false)
            }
            '$' => Term::End,
            '.' => in_line(if self.flags.dot_all { "" } else { line_ends }),
            '(' => return self.group(),
            '[' => Term::Set(self.class()?),
            '\\' => self.escape()?,
            other => self.character(other.into())?,
        }))
    }

    fn group(&mut self) -> Result<Option<Term>> {
        let (open, outer_flags) = (self.construct, self.flags);
        let kinds = ["?:", "?=", "?!", "?<=", "?<!", "?<", "?P<", "?P=", "?>", "?(", "?"];
        let kind = kinds.into_iter().find(|kind| self.eat(kind));
        match kind {
            Some("?<" | "?P<") => _ = self.until('>')?,
            Some("?P=") => return Err(back_reference()),
            Some("?>") => {
                return Err(unsupported("an atomic group").with_hint("write `(?:` for `(?>`"));
            }
            Some("?(") => {
                let hint = "write the two cases as choices, with `|`";
                return Err(unsupported("a conditional group").with_hint(hint));
            }
            Some("?") if self.read_flags()? == ')' => {
                if self.is_python() && !self.is_at_start {
                    return Err(invalid("flags that are not at its start")
                        .with_hint("give them a group of their own, as in `(?i:abc)`"));
                }
                return Ok(None);
            }
            _ => {}
        }
        (self.depth, self.is_at_start) = (self.depth + 1, false);
        if self.depth > MAX_DEPTH {
            let refuse = if self.is_python() { invalid } else { unsupported };
            return Err(refuse(&format!("groups more than {MAX_DEPTH} deep")));
        }
        let inner = self.choices()?;
        (self.depth, self.flags) = (self.depth - 1, outer_flags);
        if !self.eat(")") {
            self.construct = open;
            return Err(invalid("a `(` that is never closed"));
        }
        let negated = kind.is_some_and(|kind| kind.ends_with('!'));
        Ok(Some(match kind {
            Some("?=" | "?!") => Term::ahead(inner, negated),
            Some("?<=" | "?<!") => Term::behind(inner, negated),
            _ => inner,
        }))
    }

    /// Reads the letters after `(?`, and gives the `:` or `)` that ends them.
    fn read_flags(&mut self) -> Result<char> {
        let mut on = true;
        loop {
            match self.next() {
                Some('i') => self.flags.ignore_case = on,
                Some('m') => self.flags.multiline = on,
                Some('s') => self.flags.dot_all = on,
                Some('x') => self.flags.verbose = on,
                Some(flag @ ('a' | 'u')) if on && self.is_python() => {
                    self.flags.ascii = flag == 'a'
                }
                Some('-') if on => on = false,
                Some(end @ (':' | ')')) => return Ok(end),
                _ => {
                    let known =
                        if self.is_python() { "a, i, m, s, u and x" } else { "i, m, s and x" };
                    return Err(unsupported("an unknown flag or group after `(?`")
                        .with_hint(format!("the flags are {known}")));
                }
            }
        }
    }
}
