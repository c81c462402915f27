//! The parts of a pattern that stand for characters: literals, escapes and classes.

use super::classes::{self, Folding};
use super::parse::{Parser, Syntax, back_reference, invalid, unsupported};
use super::term::Term;
use crate::error::{Error, Result};
use crate::grammar::ir::regex::{CharSet, WORK_PER_CLASS};

/// Case folding visits each member of a set, and this many take one step of work.
const FOLDS_PER_STEP: usize = 12;

impl Parser<'_> {
    pub(super) fn character(&mut self, code: u32) -> Result<Term> {
        if !self.flags.ignore_case {
            return Ok(Term::Char(code));
        }
        self.in_any_case(CharSet::new([(code, code)])).map(Term::Set)
    }

    fn in_any_case(&mut self, set: CharSet) -> Result<CharSet> {
        if !self.flags.ignore_case {
            return Ok(set);
        }
        let size: usize = set.ranges().iter().map(|(low, high)| (high - low) as usize + 1).sum();
        self.fuel.spend(16 + size / FOLDS_PER_STEP)?;
        let folding = match self.is_python() {
            true if self.flags.ascii => Folding::Ascii,
            true => Folding::Python,
            false if self.syntax == Syntax::XGrammar => Folding::Ascii,
            false => Folding::Unicode,
        };
        Ok(classes::fold_case(&set, folding))
    }

    /// What follows a `\` outside a class.
    pub(super) fn escape(&mut self) -> Result<Term> {
        let letter = self.escaped_letter()?;
        Ok(match letter {
            'A' => Term::Start,
            'Z' | 'z' => Term::End,
            'b' | 'B' if !self.is_python() => Term::WordBoundary { negated: letter == 'B' },
            'b' | 'B' => {
                let word = self.category('w')?.unwrap_or_default();
                self.fuel.spend(4 * word.ranges().len())?;
                let boundary = Term::boundary(&word, letter == 'B');
                // Before Python 3.14, `\B` doesn't hold in the empty text.
                let any = || Term::Set(CharSet::any());
                let in_text =
                    Term::Alt(vec![Term::behind(any(), false), Term::ahead(any(), false)]);
                if letter == 'B' { Term::Seq(vec![boundary, in_text]) } else { boundary }
            }
            _ => match self.category(letter)? {
                Some(set) => Term::Set(set),
                None => {
                    let code = self.escaped_character(letter, false)?;
                    self.character(code)?
                }
            },
        })
    }

    fn escaped_letter(&mut self) -> Result<char> {
        self.next().ok_or_else(|| invalid("a `\\` at its end"))
    }

    /// What follows a `[`.
    pub(super) fn class(&mut self) -> Result<CharSet> {
        let negated = self.eat("^");
        // The two are kept apart, since ignoring case changes only what is written out.
        let (mut written, mut categories) = (Vec::new(), Vec::new());
        if self.is_python() && self.rest.starts_with(']') {
            self.class_item(&mut written, &mut categories)?;
        }
        while !self.eat("]") {
            self.class_item(&mut written, &mut categories)?;
        }
        let set = self.in_any_case(CharSet::new(written))?.union(&CharSet::new(categories));
        Ok(if negated { set.complement() } else { set })
    }

    fn class_item(
        &mut self,
        written: &mut Vec<(u32, u32)>,
        categories: &mut Vec<(u32, u32)>,
    ) -> Result<()> {
        let mut members = vec![self.class_member()?];
        if !self.rest.starts_with("-]") && self.eat("-") {
            members.extend([Term::Char('-'.into()), self.class_member()?]);
        }
        if let [Term::Char(low), _, Term::Char(high)] = members[..] {
            written.push((low, high));
            return if low > high {
                Err(invalid("a range whose ends are out of order"))
            } else {
                Ok(())
            };
        }
        // In `[\w-.]` the hyphen stands for itself.
        for member in members {
            match member {
                Term::Char(code) => written.push((code, code)),
                other => categories.extend(other.as_set().unwrap_or_default().ranges()),
            }
        }
        Ok(())
    }

    fn class_member(&mut self) -> Result<Term> {
        let name = self.rest.strip_prefix("[:").unwrap_or_default();
        let after_name = name.trim_start_matches(|c: char| c.is_ascii_lowercase());
        if !self.is_python() && after_name.len() < name.len() && after_name.starts_with(":]") {
            return Err(self.foreign("a POSIX class such as `[:alpha:]`"));
        }
        Ok(match self.next().ok_or_else(|| invalid("a `[` that is never closed"))? {
            '\\' if self.eat("b") => Term::Char(0x08),
            '\\' => {
                let letter = self.escaped_letter()?;
                match self.category(letter)? {
                    Some(set) => Term::Set(set),
                    None => Term::Char(self.escaped_character(letter, true)?),
                }
            }
            other => Term::Char(other.into()),
        })
    }

    /// The set that an escape such as `\d` or `\P{L}` stands for, if it is one of those.
    fn category(&mut self, letter: char) -> Result<Option<CharSet>> {
        let is_unicode = self.is_python() && !self.flags.ascii;
        let set = match letter.to_ascii_lowercase() {
            'd' if is_unicode => classes::PYTHON_DIGITS.clone(),
            'd' => classes::digits(),
            'w' if is_unicode => classes::PYTHON_WORD.clone(),
            'w' => classes::word_characters(),
            's' if is_unicode => classes::python_spaces(),
            's' if self.is_python() => classes::ascii_spaces(),
            's' if self.syntax == Syntax::XGrammar => {
                classes::ascii_spaces().union(&CharSet::of("\u{A0}"))
            }
            's' => classes::ecma_spaces(),
            // Python's `re` lacks these, but Lark takes them through the `regex` module.
            'p' if self.eat("{") => {
                self.fuel.spend(WORK_PER_CLASS)?;
                let name = self.until('}')?;
                let set = classes::property(name).ok_or_else(|| {
                    invalid(&format!("the unknown Unicode property `{}`", name.escape_debug()))
                })?;
                self.in_any_case(set)?
            }
            _ => return Ok(None),
        };
        self.fuel.spend(set.ranges().len())?;
        Ok(Some(if letter.is_ascii_uppercase() { set.complement() } else { set }))
    }

    fn escaped_character(&mut self, letter: char, in_class: bool) -> Result<u32> {
        let code = match letter {
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'x' => self.hex(2),
            _ if !letter.is_ascii_alphanumeric() => Some(letter.into()),
            _ if self.is_python() => self.python_escape(letter, in_class)?,
            _ => self.ecma_escape(letter)?,
        };
        code.ok_or_else(|| self.foreign(&format!("an escape `\\{letter}`")))
    }

    fn ecma_escape(&mut self, letter: char) -> Result<Option<u32>> {
        Ok(match letter {
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => Some(0),
            '1'..='9' | 'k' => return Err(back_reference()),
            'c' => self.next().filter(char::is_ascii_alphabetic).map(|c| u32::from(c) % 32),
            'u' if self.eat("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'u' => self.hex(4).map(|unit| self.complete_pair(unit)),
            _ => None,
        })
    }

    fn python_escape(&mut self, letter: char, in_class: bool) -> Result<Option<u32>> {
        let octal =
            self.rest.bytes().take(2).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        Ok(match letter {
            'a' => Some(0x07),
            'u' => self.hex(4),
            'U' => self.hex(8).filter(|&code| code <= char::MAX.into()),
            'N' => {
                let hint = "write the character itself, or its code as `\\uHHHH`";
                return Err(unsupported("a character by name, `\\N{…}`").with_hint(hint));
            }
            '0'..='7' if letter == '0' || in_class || octal == 2 => {
                let (digits, rest) = self.rest.split_at(octal);
                self.rest = rest;
                u32::from_str_radix(&format!("{letter}{digits}"), 8).ok().filter(|&code| code < 256)
            }
            '1'..='9' if !in_class => return Err(back_reference()),
            _ => None,
        })
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let (text, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        text.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))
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

    fn foreign(&self, what: &str) -> Error {
        let syntax = if self.is_python() { "Python's" } else { "ECMA-262" };
        invalid(&format!("{what}, which is not {syntax} syntax"))
    }
}
