//! The two targets' syntax.

use std::fmt::Write;

use super::naming::Naming;
use super::terms::{Term, TermId, Terms};
use super::{Target, xgrammar};
use crate::grammar::ir::regex::CharSet;

pub(super) fn print(terms: &Terms, naming: &Naming, target: Target) -> String {
    let (header, defines) = match target {
        Target::Gbnf => ("", " ::= "),
        Target::Lark => ("%llguidance {}\n", ": "),
    };
    let mut printer = Printer { terms, naming, target, out: header.to_owned() };
    for &line in &naming.lines {
        printer.out.extend([&naming.names[&line], defines]);
        printer.spell_out(line, Binding::Alt);
        printer.out.push('\n');
    }
    printer.out
}

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Alt,
    And,
    Seq,
    Affix,
    Atom,
}

struct Printer<'a> {
    terms: &'a Terms,
    naming: &'a Naming,
    target: Target,
    out: String,
}

impl Printer<'_> {
    /// The recursion is shallow, because every deep or long term has been given a name.
    fn term(&mut self, id: TermId, context: Binding) {
        match self.naming.names.get(&id) {
            Some(name) => self.out += name,
            None => self.spell_out(id, context),
        }
    }

    fn spell_out(&mut self, id: TermId, context: Binding) {
        let term = &self.terms[id];
        let (binding, separator) = match term {
            Term::Alt(_) => (Binding::Alt, " | "),
            Term::And(_) => (Binding::And, " & "),
            Term::Seq(_) => (Binding::Seq, " "),
            Term::Repeat { .. } | Term::Not(_) => (Binding::Affix, ""),
            _ => (Binding::Atom, ""),
        };
        if binding < context {
            self.out.push('(');
        }
        match *term {
            Term::Literal(ref text) => self.literal(text),
            Term::Set(ref set) => self.set(set),
            Term::Token(ref token) => self.out += token,
            Term::Rule(rule) => self.term(self.terms.rules[rule].body, context),
            Term::Lexeme(text) => self.term(text, context),
            Term::Not(inner) => {
                self.out.push('~');
                self.term(inner, Binding::Atom);
            }
            Term::Repeat { item, min, max } => {
                self.term(item, Binding::Atom);
                self.bounds(min, max);
            }
            Term::Seq(ref parts) | Term::Alt(ref parts) | Term::And(ref parts) => {
                for (index, &part) in parts.iter().enumerate() {
                    if index > 0 {
                        self.out.push_str(separator);
                    }
                    self.term(part, binding);
                }
            }
        }
        if binding < context {
            self.out.push(')');
        }
    }

    fn bounds(&mut self, min: u32, max: Option<u32>) {
        // llguidance reads bounds as `i32`, and no text reaches a larger one.
        let _ = match (min, max.filter(|&max| i32::try_from(max).is_ok_and(|max| max < i32::MAX))) {
            (0, None) => write!(self.out, "*"),
            (1, None) => write!(self.out, "+"),
            (0, Some(1)) => write!(self.out, "?"),
            (_, None) => write!(self.out, "{{{min},}}"),
            (_, Some(max)) if max == min => write!(self.out, "{{{min}}}"),
            (_, Some(max)) => write!(self.out, "{{{min},{max}}}"),
        };
    }

    fn literal(&mut self, text: &str) {
        self.out.push('"');
        for symbol in text.chars() {
            match symbol {
                '"' | '\\' => self.out.extend(['\\', symbol]),
                // Lark's strings are JSON's, which have no escape past 16 bits.
                _ if is_visible(symbol) || self.target == Target::Lark && symbol > '\u{FFFF}' => {
                    self.out.push(symbol)
                }
                _ => self.escape(symbol),
            }
        }
        self.out.push('"');
    }

    fn set(&mut self, set: &CharSet) {
        let complement = set.complement();
        // llama.cpp refuses the first bytes of a character if a negated class holds any that
        // starts with them.
        let is_negated = set.contains(char::MAX.into())
            && (self.target == Target::Lark
                || complement.ranges().iter().all(|&(_, high)| high < 0x80));
        let slash = if self.target == Target::Lark { "/" } else { "" };
        if complement.is_empty() {
            // To XGrammar, `.` is the name of a rule.
            self.out += if self.target == Target::Lark { "/(?s:.)/" } else { r"[\x00-\U0010FFFF]" };
            return;
        }
        self.out.extend([slash, if is_negated { "[^" } else { "[" }]);
        let ranges = if is_negated { complement.ranges() } else { set.ranges() };
        let ranges = match self.target {
            Target::Gbnf => xgrammar::class(ranges, is_negated),
            Target::Lark => ranges.to_vec(),
        };
        for (low, high) in ranges {
            self.member(low);
            if high > low + 1 {
                self.out.push('-');
            }
            if high > low {
                self.member(high);
            }
        }
        self.out.extend(["]", slash]);
    }

    fn member(&mut self, code: u32) {
        match char::from_u32(code).unwrap_or_default() {
            symbol @ ('\\' | '[' | ']') => self.out.extend(['\\', symbol]),
            symbol @ ('/' | '&' | '~' | '-' | '^') if self.target == Target::Lark => {
                self.out.extend(['\\', symbol])
            }
            symbol if is_visible(symbol) && symbol != '-' => self.out.push(symbol),
            symbol => self.escape(symbol),
        }
    }

    fn escape(&mut self, symbol: char) {
        let _ = match u32::from(symbol) {
            0x09 | 0x0A | 0x0D => write!(self.out, "{}", symbol.escape_default()),
            code @ ..0x100 if self.target == Target::Gbnf => write!(self.out, "\\x{code:02X}"),
            code @ ..0x1_0000 => write!(self.out, "\\u{code:04X}"),
            code => write!(self.out, "\\U{code:08X}"),
        };
    }
}

fn is_visible(symbol: char) -> bool {
    matches!(symbol, ' '..='~') || symbol.is_alphanumeric()
}
