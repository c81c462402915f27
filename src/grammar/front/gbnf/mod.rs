//! GBNF, as llama.cpp reads it. `docs/gbnf.md` lists what is taken beyond that.

mod merge;
mod words;

use indexmap::IndexMap;

use super::cursor::Cursor;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::regex::CharSet;
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules, TokenName, TokenTerm};
use crate::limits::{Limit, Limits, deeper};

pub(crate) fn parse(source: &str, start: &str, limits: Limits) -> Result<(Rules, Vec<Warning>)> {
    let mut parser = Parser {
        cursor: Cursor::new(source),
        rules: Rules::new(limits),
        names: IndexMap::new(),
        warnings: Vec::new(),
    };
    parser.cursor.skip_space(true);
    while parser.cursor.peek().is_some() {
        parser.definition()?;
    }
    parser.check_references()?;
    let start = parser.names.get(start).ok_or_else(|| {
        Error::new(ErrorKind::InvalidGrammar, format!("there is no rule named {start:?}"))
            .at(Place::in_text(source, 0))
            .with_hint("define it, or name another start rule")
    })?;
    parser.rules.start = start.reference;
    merge::mark_regular(&mut parser.rules)?;
    Ok((parser.rules, parser.warnings))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    rules: Rules,
    names: IndexMap<&'a str, Name<'a>>,
    warnings: Vec<Warning>,
}

#[derive(Clone, Copy)]
struct Name<'a> {
    rule: RuleId,
    reference: ExprId,
    first_use: Cursor<'a>,
}

impl<'a> Parser<'a> {
    fn definition(&mut self) -> Result<()> {
        let start = self.cursor;
        let name = self.cursor.name();
        if name.is_empty() {
            let hint = match start.peek() {
                Some('{') => "this looks like JSON; give it as a JSON Schema",
                _ => "to continue a rule on the next line, put it in parentheses",
            };
            return Err(start.expected("a rule's name", hint));
        }
        let rule = self.look_up(name, start).rule;
        self.cursor.skip_space(false);
        if !self.cursor.eat("::=") {
            let hint = "a rule is `name ::= …`; to continue one on the next line, use parentheses";
            return Err(self.cursor.expected("`::=`", hint));
        }
        self.cursor.skip_space(true);
        let body = self.choices(0)?;
        if !matches!(self.cursor.peek(), None | Some('\r' | '\n')) {
            let hint = match self.cursor.peek() {
                Some(':') => {
                    "each rule starts on its own line, and the one before can't end in `|`"
                }
                _ => "text goes in double quotes",
            };
            return Err(self.cursor.expected("an item or the end of the line", hint));
        }
        self.cursor.skip_space(true);

        if self.rules.rule(rule).place.is_some() {
            let message = format!("`{name}` is defined again, and only the last definition counts");
            self.warnings.push(Warning::new(message, Some(start.place())));
        }
        self.rules.define(rule, body);
        self.rules.set_place(rule, start.place());
        self.rules.spend(1)
    }

    fn look_up(&mut self, name: &'a str, first_use: Cursor<'a>) -> Name<'a> {
        *self.names.entry(name).or_insert_with(|| {
            let rule = self.rules.declare(name, None);
            Name { rule, reference: self.rules.add(Expr::Rule(rule)), first_use }
        })
    }

    fn check_references(&self) -> Result<()> {
        let is_defined = |name: &Name| self.rules.rule(name.rule).place.is_some();
        let Some((missing, name)) = self.names.iter().find(|(_, name)| !is_defined(name)) else {
            return Ok(());
        };
        let is_near = |other: &str| {
            other.len().max(missing.len()) <= 64
                && strsim::osa_distance(other, missing) <= 2.min(missing.len() / 2)
        };
        let hint = match self.names.iter().find(|(other, name)| is_defined(name) && is_near(other))
        {
            Some((other, _)) => format!("did you mean `{other}`?"),
            None => "define it, or put it in double quotes if it is text".to_string(),
        };
        Err(name.first_use.error(format!("there is no rule named `{missing}`"), hint))
    }

    /// `depth` counts the open parentheses. Inside any, line ends are blanks.
    fn choices(&mut self, depth: usize) -> Result<ExprId> {
        let mut choices = vec![self.sequence(depth)?];
        loop {
            let mut ahead = self.cursor;
            ahead.skip_space(true);
            if !ahead.eat("|") {
                return Ok(self.rules.alt(choices));
            }
            self.cursor = ahead;
            self.cursor.skip_space(true);
            choices.push(self.sequence(depth)?);
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<ExprId> {
        let mut items = Vec::new();
        loop {
            let start = self.cursor;
            self.rules.spend(8).map_err(|error| error.at(start.place()))?;
            if let Some((min, max)) = self.bounds(depth > 0)? {
                let item = items.pop().ok_or_else(|| {
                    start.error(
                        "there is nothing to repeat",
                        "put an item before it, or put it in double quotes",
                    )
                })?;
                let allowed = self.rules.limits.check(Limit::Repetition, min as usize);
                allowed.map_err(|error| error.at(start.place()))?;
                items.push(self.rules.repeat(item, min, max));
            } else if let Some(item) = self.item(depth)? {
                items.push(item);
            } else {
                return Ok(self.rules.seq(items));
            }
            self.cursor.skip_space(depth > 0);
        }
    }

    fn bounds(&mut self, across_lines: bool) -> Result<Option<(u32, Option<u32>)>> {
        const HINT: &str = "bounds are written {2}, {2,} or {2,5}";
        let start = self.cursor;
        for (sign, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.cursor.eat(sign) {
                return Ok(Some(bounds));
            }
        }
        if !self.cursor.eat("{") {
            return Ok(None);
        }
        let number = |cursor: &mut Cursor| {
            cursor.skip_space(across_lines);
            let number = cursor.number();
            cursor.skip_space(across_lines);
            number
        };
        let min =
            number(&mut self.cursor)?.ok_or_else(|| self.cursor.expected("a number", HINT))?;
        let max = if self.cursor.eat(",") { number(&mut self.cursor)? } else { Some(min) };
        if !self.cursor.eat("}") {
            return Err(self.cursor.expected("`}`", HINT));
        }
        if max.is_some_and(|max| max < min) {
            return Err(start.error("the upper bound is below the lower", HINT));
        }
        Ok(Some((min, max)))
    }

    fn item(&mut self, depth: usize) -> Result<Option<ExprId>> {
        let start = self.cursor;
        Ok(Some(match start.peek() {
            Some('"') => self.literal()?,
            Some('[') => self.class()?,
            Some('<' | '!') => self.token()?,
            Some('(') => deeper(|| self.group(depth + 1))?,
            Some('.') => {
                self.cursor.bump();
                self.one_of(CharSet::any())
            }
            _ => match self.cursor.name() {
                "" => return Ok(None),
                name => self.look_up(name, start).reference,
            },
        }))
    }

    fn one_of(&mut self, set: CharSet) -> ExprId {
        let rx = self.rules.regexes.set(set);
        self.rules.text(rx)
    }

    fn group(&mut self, depth: usize) -> Result<ExprId> {
        let open = self.cursor;
        self.rules.limits.check(Limit::Nesting, depth).map_err(|error| error.at(open.place()))?;
        self.cursor.bump();
        self.cursor.skip_space(true);
        let inner = self.choices(depth)?;
        match self.cursor.peek() {
            Some(')') => self.cursor.bump(),
            None | Some(':') => return Err(open.error("this group is never closed", "add `)`")),
            _ => return Err(self.cursor.expected("an item or `)`", "text goes in double quotes")),
        };
        Ok(inner)
    }

    fn literal(&mut self) -> Result<ExprId> {
        let open = self.cursor;
        let unclosed = || open.error("this literal is never closed", "add `\"`");
        self.cursor.bump();
        let mut symbols = Vec::new();
        while !self.cursor.eat("\"") {
            let symbol = self.cursor.character()?.ok_or_else(unclosed)?;
            symbols.push(self.rules.regexes.symbol(symbol));
        }
        self.rules.limits.check(Limit::RegexSize, symbols.len())?;
        let rx = self.rules.regexes.seq(&symbols);
        Ok(self.rules.text(rx))
    }

    fn class(&mut self) -> Result<ExprId> {
        let open = self.cursor;
        let unclosed = || open.error("this character class is never closed", "add `]`");
        self.cursor.bump();
        let negated = self.cursor.eat("^");
        let mut ranges = Vec::new();
        while !self.cursor.eat("]") {
            let low = self.cursor.character()?.ok_or_else(unclosed)?;
            let is_range = !self.cursor.rest().starts_with("-]") && self.cursor.eat("-");
            let high = if is_range { self.cursor.character()?.ok_or_else(unclosed)? } else { low };
            ranges.push((low, high));
        }
        // llama.cpp reads `[]` and `[^]` as no item at all.
        if ranges.is_empty() {
            return Ok(Rules::EMPTY);
        }
        let set = CharSet::new(ranges);
        Ok(self.one_of(if negated { set.complement() } else { set }))
    }

    fn token(&mut self) -> Result<ExprId> {
        const HINT: &str = "a token is written <[12]> or <name>; text goes in double quotes";
        let start = self.cursor;
        let negated = self.cursor.eat("!");
        let (name, closer) = if self.cursor.eat("<[") {
            let id = self.cursor.number()?;
            (TokenName::Id(id.ok_or_else(|| self.cursor.expected("a token id", HINT))?), "]>")
        } else if self.cursor.peek() == Some('<') {
            (TokenName::Text(format!("{}>", self.cursor.take_while(|c| c != '>'))), ">")
        } else {
            return Err(self.cursor.expected("`<`", HINT));
        };
        if !self.cursor.eat(closer) {
            return Err(start.error(format!("this token is not closed by `{closer}`"), HINT));
        }
        Ok(self.rules.add(Expr::Token(TokenTerm { name, negated, place: Some(start.place()) })))
    }
}
