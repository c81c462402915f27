//! GBNF, as llama.cpp reads it, and XGrammar's EBNF. `docs/gbnf.md` lists what is taken beyond that.
//!
//! The two read some texts differently: `a.b` is one name to XGrammar, and three items to llama.cpp.
//! So a source is read as XGrammar's only if it is malformed as llama.cpp's.

mod merge;
mod words;
mod xgrammar;

use indexmap::IndexMap;

pub(crate) use self::xgrammar::MACROS;
use super::cursor::Cursor;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::regex::CharSet;
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules, TokenName, TokenTerm};
use crate::limits::{Limit, Limits, deeper};

/// Fills `rules`, which are empty.
pub(crate) fn parse(source: &str, start: &str, rules: Rules) -> Result<(Rules, Vec<Warning>)> {
    match read(source, start, rules.clone(), false) {
        // The reading that gets further is the likelier to be meant.
        Err((first, unread)) if first.kind() == ErrorKind::InvalidGrammar => {
            read(source, start, rules, true)
                .map_err(|(second, left)| if left <= unread { second } else { first })
        }
        outcome => outcome.map_err(|(error, _)| error),
    }
}

pub(crate) fn parse_xgrammar(source: &str, limits: Limits) -> Result<(Rules, Vec<Warning>)> {
    read(source, "root", Rules::new(limits), true).map_err(|(error, _)| error)
}

/// An error comes with the length of the source that was not read.
fn read(
    source: &str,
    start: &str,
    mut rules: Rules,
    is_xgrammar: bool,
) -> Result<(Rules, Vec<Warning>), (Error, usize)> {
    let mut parser = Parser::new(source, &mut rules, is_xgrammar);
    let start = parser.grammar(start).map_err(|error| (error, parser.cursor.rest().len()))?;
    let warnings = parser.warnings;
    rules.start = start;
    Ok((rules, warnings))
}

struct Parser<'a, 'r> {
    cursor: Cursor<'a>,
    /// Where the latest item ended, before any blanks and comments.
    item_end: Cursor<'a>,
    rules: &'r mut Rules,
    is_xgrammar: bool,
    names: IndexMap<&'a str, Name<'a>>,
    /// The rules that end at their first match.
    lazy: Vec<(RuleId, Place)>,
    warnings: Vec<Warning>,
    /// The warnings that are given only once.
    warned: Vec<&'static str>,
}

#[derive(Clone, Copy)]
struct Name<'a> {
    rule: RuleId,
    reference: ExprId,
    first_use: Cursor<'a>,
}

impl<'a, 'r> Parser<'a, 'r> {
    fn new(source: &'a str, rules: &'r mut Rules, is_xgrammar: bool) -> Self {
        Self {
            cursor: Cursor::new(source),
            item_end: Cursor::new(source),
            rules,
            is_xgrammar,
            names: IndexMap::new(),
            lazy: Vec::new(),
            warnings: Vec::new(),
            warned: Vec::new(),
        }
    }

    /// Reads the whole source, and gives the rule named `start`.
    fn grammar(&mut self, start: &str) -> Result<ExprId> {
        self.cursor.skip_space(true);
        while self.cursor.peek().is_some() {
            self.definition()?;
        }
        self.check_references()?;
        let start = self.names.get(start).ok_or_else(|| {
            Error::new(ErrorKind::InvalidGrammar, format!("there is no rule named {start:?}"))
                .at(Place::in_text("", 0))
                .with_hint("define it, or name another start rule")
        })?;
        merge::mark_regular(self.rules, &self.lazy)?;
        Ok(start.reference)
    }

    fn definition(&mut self) -> Result<()> {
        let start = self.cursor;
        let name = self.cursor.name(self.is_xgrammar);
        if name.is_empty() {
            let hint = match start.peek() {
                Some('{') => "this looks like JSON; give it as a JSON Schema",
                _ => "a rule is `name ::= …`",
            };
            return Err(start.expected("a rule's name", hint));
        }
        let rule = self.look_up(name, start).rule;
        if self.is_xgrammar {
            self.rule_options(rule)?;
        }
        self.cursor.skip_space(self.is_xgrammar);
        if !self.cursor.eat("::=") {
            let hint = "a rule is `name ::= …`";
            return Err(self.cursor.expected("`::=`", hint));
        }
        self.cursor.skip_space(true);
        let body = self.choices(0)?;
        if self.is_xgrammar {
            self.lookahead()?;
        }
        let is_over = self.is_xgrammar && self.is_at_definition() && self.cursor.starts_line();
        if !is_over && !matches!(self.cursor.peek(), None | Some('\r' | '\n')) {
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
        let mut choices = Vec::new();
        loop {
            let start = self.cursor;
            choices.push((self.sequence(depth)?, start.place(), start.until(self.item_end)));
            let mut ahead = self.cursor;
            ahead.skip_space(true);
            if !ahead.eat("|") {
                return Ok(self.rules.marked_alt(choices));
            }
            self.cursor = ahead;
            self.cursor.skip_space(true);
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<ExprId> {
        let (mut items, across_lines) = (Vec::new(), depth > 0 || self.is_xgrammar);
        let mut item_start = self.cursor;
        loop {
            let start = self.cursor;
            self.rules.spend(8).map_err(|error| error.at(start.place()))?;
            if let Some((min, max)) = self.bounds(across_lines)? {
                let item = items.pop().ok_or_else(|| {
                    start.error(
                        "there is nothing to repeat",
                        "put an item before it, or put it in double quotes",
                    )
                })?;
                let allowed = self.rules.limits.check(Limit::Repetition, min as usize);
                allowed.map_err(|error| error.at(start.place()))?;
                let item = (item, item_start.place(), item_start.until(self.cursor));
                items.push(self.rules.marked_repeat(item, min, max));
            } else if let Some(item) = self.item(depth)? {
                item_start = start;
                items.push(item);
            } else {
                return Ok(self.rules.seq(items));
            }
            self.item_end = self.cursor;
            self.cursor.skip_space(across_lines);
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
        // XGrammar writes no bound as -1.
        if self.is_xgrammar && max.is_none() && self.cursor.eat("-1") {
            self.cursor.skip_space(true);
        }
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
            _ if self.is_xgrammar
                && (start.rest().starts_with("(=") || self.is_at_definition()) =>
            {
                return Ok(None);
            }
            Some('(') => {
                self.cursor.bump();
                deeper(|| self.rest_of_group(start, depth + 1))?
            }
            Some('.') => {
                self.cursor.bump();
                self.one_of(CharSet::any())
            }
            _ => match self.cursor.name(self.is_xgrammar) {
                "" => return Ok(None),
                name if self.is_xgrammar && xgrammar::MACROS.contains(&name) => {
                    self.call(name, start)?
                }
                name => self.look_up(name, start).reference,
            },
        }))
    }

    fn one_of(&mut self, set: CharSet) -> ExprId {
        let rx = self.rules.regexes.set(set);
        self.rules.text(rx)
    }

    fn rest_of_group(&mut self, open: Cursor<'a>, depth: usize) -> Result<ExprId> {
        self.rules.limits.check(Limit::Nesting, depth).map_err(|error| error.at(open.place()))?;
        self.cursor.skip_space(true);
        let inner = self.choices(depth)?;
        match self.cursor.peek() {
            Some(')') => self.cursor.bump(),
            next if matches!(next, None | Some(':')) || self.is_at_definition() => {
                return Err(open.error("this group is never closed", "add `)`"));
            }
            _ => return Err(self.cursor.expected("an item or `)`", "text goes in double quotes")),
        };
        Ok(inner)
    }

    fn literal(&mut self) -> Result<ExprId> {
        let symbols = self.literal_symbols()?.into_iter();
        let symbols: Vec<_> = symbols.map(|symbol| self.rules.regexes.symbol(symbol)).collect();
        let rx = self.rules.regexes.seq(&symbols);
        Ok(self.rules.text(rx))
    }

    fn literal_symbols(&mut self) -> Result<Vec<u32>> {
        let open = self.cursor;
        let unclosed = || open.error("this literal is never closed", "add `\"`");
        self.cursor.bump();
        let mut symbols = Vec::new();
        while !self.cursor.eat("\"") {
            symbols.push(self.cursor.character(self.is_xgrammar)?.ok_or_else(unclosed)?);
        }
        self.rules.limits.check(Limit::RegexSize, symbols.len())?;
        Ok(symbols)
    }

    fn class(&mut self) -> Result<ExprId> {
        let open = self.cursor;
        let unclosed = || open.error("this character class is never closed", "add `]`");
        self.cursor.bump();
        let negated = self.cursor.eat("^");
        let mut ranges = Vec::new();
        while !self.cursor.eat("]") {
            let low = self.cursor.character(self.is_xgrammar)?.ok_or_else(unclosed)?;
            let is_range = !self.cursor.rest().starts_with("-]") && self.cursor.eat("-");
            let high = if is_range {
                self.cursor.character(self.is_xgrammar)?.ok_or_else(unclosed)?
            } else {
                low
            };
            ranges.push((low, high));
        }
        // llama.cpp reads `[]` and `[^]` as no item at all.
        if ranges.is_empty() && !self.is_xgrammar {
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
