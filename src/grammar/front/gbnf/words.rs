//! The blanks, names and characters of GBNF source.

use crate::error::Result;
use crate::grammar::front::cursor::Cursor;

impl<'a> Cursor<'a> {
    /// Skips blanks and comments, and with `across_lines` line ends too.
    pub(super) fn skip_space(&mut self, across_lines: bool) {
        loop {
            self.take_while(|c| {
                matches!(c, ' ' | '\t') || across_lines && matches!(c, '\r' | '\n')
            });
            if self.peek() != Some('#') {
                return;
            }
            self.take_while(|c| !matches!(c, '\r' | '\n'));
        }
    }

    /// A rule's name, which is empty if none comes next.
    pub(super) fn name(&mut self, with_dots: bool) -> &'a str {
        self.take_while(|c| {
            c.is_ascii_alphanumeric() || matches!(c, '-' | '_') || with_dots && c == '.'
        })
    }

    /// One character of a literal or class, or `None` at the end of the source. An escape may
    /// name a value that is no character.
    pub(super) fn character(&mut self, is_xgrammar: bool) -> Result<Option<u32>> {
        let start = *self;
        let digits = match self.bump() {
            Some('\\') => match self.bump() {
                // XGrammar takes all the hex digits that follow.
                Some('x') if is_xgrammar => {
                    self.rest().bytes().take_while(u8::is_ascii_hexdigit).count().clamp(1, 8)
                }
                Some('x') => 2,
                Some('u') => 4,
                Some('U') => 8,
                Some('t') => return Ok(Some(0x09)),
                Some('n') => return Ok(Some(0x0A)),
                Some('r') => return Ok(Some(0x0D)),
                Some(c @ ('\\' | '"' | '[' | ']' | '-')) => return Ok(Some(c as u32)),
                Some(c) if is_xgrammar && c.is_ascii_punctuation() => return Ok(Some(c as u32)),
                Some('0') if is_xgrammar => return Ok(Some(0x00)),
                Some('a') if is_xgrammar => return Ok(Some(0x07)),
                Some('b') if is_xgrammar => return Ok(Some(0x08)),
                Some('v') if is_xgrammar => return Ok(Some(0x0B)),
                Some('f') if is_xgrammar => return Ok(Some(0x0C)),
                Some('e') if is_xgrammar => return Ok(Some(0x1B)),
                None => return Ok(None),
                Some(c) => {
                    return Err(start.error(
                        format!("unknown escape `\\{}`", c.escape_debug()),
                        r#"the escapes are \t \n \r \\ \" \[ \] \- \xHH \uHHHH and \UHHHHHHHH"#,
                    ));
                }
            },
            plain => return Ok(plain.map(u32::from)),
        };
        let value =
            (0..digits).try_fold(0, |value, _| Some(value << 4 | self.bump()?.to_digit(16)?));
        let short =
            || start.error(format!("the escape needs {digits} hex digits"), "pad it with zeros");
        value.map(Some).ok_or_else(short)
    }
}
