//! ECMA-262 patterns, over code points, with the lenient forms of its Annex B.
//!
//! Syntax that belongs to another dialect, such as `\A` or `[[:alpha:]]`, is refused: ECMA-262
//! would read it as plain letters, which is never what its author meant.

use regex_syntax::hir::{Class, HirKind};

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::ir::regex::CharSet;

/// Groups nest no deeper, so that walking and dropping a [`Term`] needs little stack.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(super) enum Term {
    Char(u32),
    Set(CharSet),
    Seq(Vec<Term>),
    Alt(Vec<Term>),
    Repeat { item: Box<Term>, min: u32, max: Option<u32> },
    Start,
    End,
    WordBoundary { negated: bool },
    Ahead { inner: Box<Term>, negated: bool },
    Behind { inner: Box<Term>, negated: bool },
}

pub(super) fn parse(pattern: &str) -> Result<Term> {
    let mut parser = Parser { rest: pattern, depth: 0 };
    let term = parser.choices()?;
    if parser.rest.is_empty() { Ok(term) } else { Err(invalid("a `)` that closes nothing")) }
}

pub(super) fn word_characters() -> CharSet {
    CharSet::new([(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)])
}

fn spaces() -> CharSet {
    let singles = CharSet::of(" \u{A0}\u{1680}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}\u{FEFF}");
    singles.union(&CharSet::new([(0x09, 0x0D), (0x2000, 0x200A)]))
}

fn invalid(what: &str) -> Error {
    Error::new(ErrorKind::InvalidGrammar, format!("the pattern has {what}"))
}

pub(super) fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the pattern has {what}, which can't be enforced"))
}

fn foreign(what: &str) -> Error {
    invalid(&format!("{what}, which is not ECMA-262 syntax"))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (inside, rest) =
            self.rest.split_once(end).ok_or_else(|| invalid(&format!("no `{end}`")))?;
        self.rest = rest;
        Ok(inside)
    }

    fn choices(&mut self) -> Result<Term> {
        let mut choices = vec![self.sequence()?];
        while self.eat("|") {
            choices.push(self.sequence()?);
        }
        Ok(if choices.len() == 1 { choices.remove(0) } else { Term::Alt(choices) })
    }

    fn sequence(&mut self) -> Result<Term> {
        let mut terms = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if self.quantifier().is_some() {
                return Err(invalid("a quantifier with nothing to repeat"));
            }
            let term = self.atom()?;
            match (self.quantifier(), term) {
                (Some((min, Some(max))), _) if max < min => {
                    return Err(invalid("a quantifier whose bounds are out of order"));
                }
                (Some((min, max)), term) => {
                    self.eat("?");
                    terms.push(Term::Repeat { item: Box::new(term), min, max });
                }
                (None, Term::Seq(inner)) => terms.extend(inner),
                (None, term) => terms.push(term),
            }
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { Term::Seq(terms) })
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
                let (min, max) = inside.split_once(',').unwrap_or((inside, inside));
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

    fn atom(&mut self) -> Result<Term> {
        Ok(match self.next().unwrap_or_default() {
            '^' => Term::Start,
            '$' => Term::End,
            '.' => Term::Set(CharSet::of("\n\r\u{2028}\u{2029}").complement()),
            '(' => self.group()?,
            '[' => Term::Set(self.class()?),
            '\\' if self.eat("b") => Term::WordBoundary { negated: false },
            '\\' if self.eat("B") => Term::WordBoundary { negated: true },
            '\\' => self.escape()?,
            other => Term::Char(other.into()),
        })
    }

    fn group(&mut self) -> Result<Term> {
        let kind =
            ["?:", "?=", "?!", "?<=", "?<!", "?<", "?P<", "?"].into_iter().find(|k| self.eat(k));
        match kind {
            Some("?<" | "?P<") => _ = self.until('>')?,
            Some("?") => return Err(unsupported("flags or a special group after `(?`")),
            _ => {}
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(unsupported(&format!("groups more than {MAX_DEPTH} deep")));
        }
        let inner = self.choices()?;
        self.depth -= 1;
        if !self.eat(")") {
            return Err(invalid("a `(` that is never closed"));
        }
        let negated = kind.is_some_and(|kind| kind.ends_with('!'));
        Ok(match kind {
            Some("?=" | "?!") => Term::Ahead { inner: Box::new(inner), negated },
            Some("?<=" | "?<!") => Term::Behind { inner: Box::new(inner), negated },
            _ => inner,
        })
    }

    fn class(&mut self) -> Result<CharSet> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        while !self.eat("]") {
            let mut members = vec![self.class_member()?];
            if !self.rest.starts_with("-]") && self.eat("-") {
                members.extend([Term::Char('-'.into()), self.class_member()?]);
            }
            match members[..] {
                [Term::Char(low), _, Term::Char(high)] if low > high => {
                    return Err(invalid("a range whose ends are out of order"));
                }
                [Term::Char(low), _, Term::Char(high)] => ranges.push((low, high)),
                // In `[\w-.]` the hyphen stands for itself.
                _ => ranges.extend(
                    members.iter().filter_map(Term::as_set).flat_map(|set| set.ranges().to_vec()),
                ),
            }
        }
        let set = CharSet::new(ranges);
        Ok(if negated { set.complement() } else { set })
    }

    fn class_member(&mut self) -> Result<Term> {
        let name = self.rest.strip_prefix("[:").unwrap_or_default();
        let after_name = name.trim_start_matches(|c: char| c.is_ascii_lowercase());
        if after_name.len() < name.len() && after_name.starts_with(":]") {
            return Err(foreign("a POSIX class such as `[:alpha:]`"));
        }
        match self.next().ok_or_else(|| invalid("a `[` that is never closed"))? {
            '\\' if self.eat("b") => Ok(Term::Char(0x08)),
            '\\' => self.escape(),
            other => Ok(Term::Char(other.into())),
        }
    }

    fn escape(&mut self) -> Result<Term> {
        let letter = self.next().ok_or_else(|| invalid("a `\\` at its end"))?;
        let set = match letter.to_ascii_lowercase() {
            'd' => CharSet::new([(0x30, 0x39)]),
            'w' => word_characters(),
            's' => spaces(),
            'p' if self.eat("{") => property(self.until('}')?)?,
            _ => return self.escaped_character(letter).map(Term::Char),
        };
        Ok(Term::Set(if letter.is_ascii_uppercase() { set.complement() } else { set }))
    }

    fn escaped_character(&mut self, letter: char) -> Result<u32> {
        let code = match letter {
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => Some(0),
            '1'..='9' | 'k' => return Err(unsupported("a back-reference")),
            'c' => self.next().filter(char::is_ascii_alphabetic).map(|c| u32::from(c) % 32),
            'x' => self.hex(2),
            'u' if self.eat("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'u' => self.hex(4).map(|unit| self.complete_pair(unit)),
            _ => (!letter.is_ascii_alphanumeric()).then_some(letter.into()),
        };
        code.ok_or_else(|| foreign(&format!("an escape `\\{letter}`")))
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let (text, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        text.chars().try_fold(0, |code, digit| Some(code * 16 + digit.to_digit(16)?))
    }

    fn complete_pair(&mut self, high: u32) -> u32 {
        let before = self.rest;
        if (0xD800..0xDC00).contains(&high)
            && self.eat("\\u")
            && let Some(low @ 0xDC00..0xE000) = self.hex(4)
        {
            return 0x1_0000 + ((high - 0xD800) << 10) + (low - 0xDC00);
        }
        self.rest = before;
        high
    }
}

fn property(name: &str) -> Result<CharSet> {
    match regex_syntax::parse(&format!("[\\p{{{name}}}]")).map(regex_syntax::hir::Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(class))) => {
            Ok(CharSet::new(class.iter().map(|range| (range.start().into(), range.end().into()))))
        }
        Ok(HirKind::Literal(only)) => Ok(CharSet::of(&String::from_utf8_lossy(&only.0))),
        _ => Err(invalid(&format!("the unknown Unicode property `{}`", name.escape_debug()))),
    }
}

impl Term {
    /// The characters that it matches, if it is just one of some characters.
    pub(super) fn as_set(&self) -> Option<CharSet> {
        match self {
            &Self::Char(code) => Some(CharSet::new([(code, code)])),
            Self::Set(set) => Some(set.clone()),
            Self::Alt(choices) => choices
                .iter()
                .try_fold(CharSet::default(), |all, choice| Some(all.union(&choice.as_set()?))),
            _ => None,
        }
    }

    pub(super) fn parts(&self) -> &[Term] {
        match self {
            Self::Seq(parts) | Self::Alt(parts) => parts,
            Self::Repeat { item: inner, .. }
            | Self::Ahead { inner, .. }
            | Self::Behind { inner, .. } => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// Whether `test` holds of it or of anything in it.
    pub(super) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    pub(super) fn is_lookaround(&self) -> bool {
        matches!(self, Self::WordBoundary { .. } | Self::Ahead { .. } | Self::Behind { .. })
    }

    pub(super) fn is_assertion(&self) -> bool {
        self.is_lookaround() || matches!(self, Self::Start | Self::End)
    }
}
