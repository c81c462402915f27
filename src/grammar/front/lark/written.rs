//! A grammar's rules with the shape and the places that they have in its source. llguidance keeps neither.
//!
//! llguidance has accepted the source, so nothing is checked here. What has no counterpart in our rules, such as
//! parameters, `stop=` or a nested grammar, is an error.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::front::cursor::Cursor;
use crate::grammar::front::python_lark::standard;
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules, TokenName};
use crate::grammar::written::{Lexer, Written};
use crate::json::split_json;
use crate::limits::{Limit, deeper};

/// Adds the rules for the text of a `%json` schema.
type AddSchema<'a> = &'a dyn Fn(&mut Rules, &str) -> Result<ExprId>;

pub(crate) fn read(
    source: &str,
    start: Option<&str>,
    mut rules: Rules,
    schema: AddSchema<'_>,
) -> Result<Written> {
    let ignored = rules.declare(Rules::IGNORED, None);
    let mut reader = Reader {
        cursor: Cursor::new(source),
        item_end: Cursor::new(source),
        gap: source.contains("%ignore").then(|| rules.add(Expr::Rule(ignored))),
        rules,
        schema,
        names: IndexMap::new(),
        in_terminal: false,
        ignored: Vec::new(),
        operations: FxHashMap::default(),
        regexes: FxHashMap::default(),
    };
    while reader.skip(true).peek().is_some() {
        reader.statement()?;
    }
    let skipped = std::mem::take(&mut reader.ignored).into_iter().map(|one| reader.regex(one));
    let skipped = skipped.collect::<Result<Vec<_>>>()?;
    let one = reader.rules.regexes.alt(&skipped);
    let one = reader.rules.text(one);
    let any = reader.rules.repeat(one, 0, None);
    reader.rules.define(ignored, any);

    let named = reader.names.iter().filter(|(name, _)| is_terminal(name)).map(|(_, &(_, id))| id);
    let terminals = Vec::from_iter(named).into_iter().map(|id| Ok((id, reader.regex(id)?)));
    let terminals = terminals.collect::<Result<_>>()?;
    for id in Vec::from_iter(reader.operations.keys().copied()) {
        let rx = reader.regex(id)?;
        reader.rules.replace(id, Expr::Text(rx));
    }
    // llama.cpp's callers name `root` with every grammar, Lark included.
    let start = start.and_then(|name| reader.names.get(name)).or(reader.names.get("start"));
    let start = start.ok_or_else(unsupported)?.1;
    reader.rules.start = reader.rules.seq(reader.gap.into_iter().chain([start]));
    Ok(Written { lexer: Lexer::Longest, terminals, ..reader.rules.into() })
}

fn unsupported() -> Error {
    Error::new(ErrorKind::Unsupported, "only llguidance can follow this grammar")
}

fn is_terminal(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// What can be done only to regular expressions. It waits until all terminals are defined.
#[derive(Clone, Copy)]
enum Operation {
    And(ExprId, ExprId),
    Not(ExprId),
    /// The matches that start with no shorter match.
    Lazy(ExprId),
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    /// Where the latest item ended, before any blanks and comments.
    item_end: Cursor<'a>,
    rules: Rules,
    schema: AddSchema<'a>,
    /// Each rule and terminal, with the expression that refers to it.
    names: IndexMap<&'a str, (RuleId, ExprId)>,
    in_terminal: bool,
    /// The ignored text that may follow each terminal.
    gap: Option<ExprId>,
    ignored: Vec<ExprId>,
    /// By the expressions that stand in for their results.
    operations: FxHashMap<ExprId, Operation>,
    regexes: FxHashMap<ExprId, Rx>,
}

impl<'a> Reader<'a> {
    /// Skips blanks and comments.
    fn skip(&mut self, across_lines: bool) -> &mut Cursor<'a> {
        loop {
            self.cursor.take_while(|it| it.is_whitespace() && (across_lines || it != '\n'));
            if !self.cursor.eat("#") && !self.cursor.eat("//") {
                return &mut self.cursor;
            }
            self.cursor.take_while(|it| it != '\n');
        }
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.skip(false).eat(sign)
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        if self.eat(sign) { Ok(()) } else { Err(unsupported()) }
    }

    fn name(&mut self) -> &'a str {
        let rest = self.skip(false).rest();
        let after =
            rest.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "_-".contains(it));
        let is_before_arrow = after.starts_with('>') && after.len() < rest.len();
        self.cursor.take(rest.len() - after.len() - usize::from(is_before_arrow))
    }

    fn look_up(&mut self, name: &'a str) -> (RuleId, ExprId) {
        *self.names.entry(name).or_insert_with(|| {
            let rule = self.rules.declare(name, None);
            (rule, self.rules.add(Expr::Rule(rule)))
        })
    }

    fn json(&mut self) -> Result<&'a str> {
        let (json, _) = split_json(self.cursor.rest()).ok_or_else(unsupported)?;
        Ok(self.cursor.take(json.len()))
    }

    fn statement(&mut self) -> Result<()> {
        if self.eat("%llguidance") {
            self.json().map(drop)
        } else if self.eat("%ignore") {
            self.in_terminal = true;
            self.choices(0).map(|body| self.ignored.push(body))
        } else if self.eat("%import") {
            self.import()
        } else {
            self.definition()
        }
    }

    fn import(&mut self) -> Result<()> {
        let (place, _module) = (self.cursor.place(), self.name());
        let mut names = Vec::new();
        if self.eat(".") {
            let name = self.name();
            names.push((name, if self.eat("->") { self.name() } else { name }));
        }
        while self.eat("(") || self.eat(",") {
            let name = self.name();
            names.push((name, name));
        }
        self.eat(")");
        for (name, alias) in names {
            let (rx, (rule, _)) = (standard::common(name, &mut self.rules)?, self.look_up(alias));
            let body = self.rules.text(rx);
            self.rules.define(rule, body);
            self.rules.set_place(rule, place.clone());
        }
        Ok(())
    }

    fn definition(&mut self) -> Result<()> {
        while self.eat("?") || self.eat("!") {}
        let (place, name) = (self.cursor.place(), self.name());
        if self.eat(".") {
            self.name();
        }
        let options = if self.eat("[") { self.cursor.take_while(|it| it != ']') } else { "" };
        self.eat("]");
        let has = |option| options.split([',', '=']).any(|word| word.trim() == option);
        if has("stop") || has("suffix") {
            return Err(unsupported());
        }
        self.expect(":")?;
        self.in_terminal = is_terminal(name) || has("lazy");
        let (rule, _) = self.look_up(name);
        let mut body = self.choices(0)?;
        if has("lazy") {
            let lazy = self.later(Operation::Lazy(body));
            body = self.rules.seq([lazy].into_iter().chain(self.gap));
        }
        self.rules.define(rule, body);
        self.rules.set_place(rule, place);
        if matches!(self.skip(false).peek(), None | Some('\n')) {
            Ok(())
        } else {
            Err(unsupported())
        }
    }

    fn choices(&mut self, depth: usize) -> Result<ExprId> {
        self.rules.limits.check(Limit::Nesting, depth)?;
        let mut choices = Vec::new();
        loop {
            let start = *self.skip(false);
            let mut choice = self.sequence(depth)?;
            while self.eat("&") {
                let other = self.sequence(depth)?;
                choice = self.later(Operation::And(choice, other));
            }
            choices.push((choice, start.place(), start.until(self.item_end)));
            if self.eat("->") {
                self.name();
            }
            let line_end = self.cursor;
            if !self.skip(true).eat("|") {
                self.cursor = line_end;
                return Ok(self.rules.marked_alt(choices));
            }
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<ExprId> {
        let mut items = Vec::new();
        loop {
            let start = *self.skip(false);
            let Some(item) = deeper(|| self.atom(depth))? else { return Ok(self.rules.seq(items)) };
            self.item_end = self.cursor;
            items.push(match self.bounds()? {
                Some((min, max)) => {
                    self.item_end = self.cursor;
                    self.rules.marked_repeat(
                        (item, start.place(), start.until(self.cursor)),
                        min,
                        max,
                    )
                }
                None => item,
            });
        }
    }

    fn bounds(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        for (sign, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(sign) {
                return Ok(Some(bounds));
            }
        }
        let (between, closer) = match self.skip(false).rest().split_at_checked(1) {
            Some(("{", _)) => (",", "}"),
            Some(("~", rest)) if rest.trim_start().starts_with(|it: char| it.is_ascii_digit()) => {
                ("..", "")
            }
            _ => return Ok(None),
        };
        self.cursor.bump();
        let min = self.skip(false).number()?;
        let max = if self.eat(between) { self.skip(false).number()? } else { min };
        self.expect(closer).map(|()| Some((min.unwrap_or(0), max)))
    }

    fn atom(&mut self, depth: usize) -> Result<Option<ExprId>> {
        self.rules.spend(8)?;
        let start = *self.skip(false);
        let lexeme = match start.peek() {
            Some(open @ ('(' | '[')) => {
                self.cursor.bump();
                let inner = self.choices(depth + 1)?;
                self.expect(if open == '(' { ")" } else { "]" })?;
                let whole = (inner, start.place(), start.until(self.cursor));
                return Ok(Some(if open == '(' {
                    inner
                } else {
                    self.rules.marked_repeat(whole, 0, Some(1))
                }));
            }
            Some('~') => {
                self.cursor.bump();
                let inner = deeper(|| self.atom(depth))?.ok_or_else(unsupported)?;
                self.later(Operation::Not(inner))
            }
            Some('"' | '/') => self.pattern().map(|rx| self.rules.text(rx))?,
            Some('<') => {
                let name = format!("{}>", self.cursor.take_while(|it| it != '>'));
                self.cursor.bump();
                self.rules.token(TokenName::Text(name), &start.place())
            }
            _ if self.eat("%json") => {
                let text = self.json()?;
                let body = (self.schema)(&mut self.rules, text)?;
                self.rules.named(Rules::SCHEMA, None, body)
            }
            _ => match self.name() {
                "" => return Ok(None),
                name if is_terminal(name) => self.look_up(name).1,
                name => return Ok(Some(self.look_up(name).1)),
            },
        };
        Ok(Some(self.rules.seq([lexeme].into_iter().chain(self.gap.filter(|_| !self.in_terminal)))))
    }

    /// A string, a range of characters or a regular expression.
    fn pattern(&mut self) -> Result<Rx> {
        let pattern = if self.cursor.peek() == Some('/') {
            let quoted = self.quoted();
            let flags = self.cursor.take_while(|it| "imslux".contains(it)).replace('l', "");
            let inside = quoted.get(1..quoted.len() - 1).unwrap_or_default();
            if flags.is_empty() { inside.into() } else { format!("(?{flags}){inside}") }
        } else {
            let (text, ignores_case) = (self.string()?, self.cursor.eat("i"));
            if self.cursor.rest().trim_start().starts_with("..") && self.eat("..") {
                let first = |text: &str| text.chars().next().map_or(0, u32::from);
                let range = (first(&text), first(&self.string()?));
                return Ok(self.rules.regexes.set(CharSet::new([range])));
            } else if !ignores_case {
                return Ok(self.rules.regexes.literal(&text));
            }
            format!("(?i){}", regex_syntax::escape(&text))
        };
        self.rules.regexes.parse(&pattern, &mut self.rules.fuel)
    }

    fn string(&mut self) -> Result<String> {
        self.skip(false);
        let parts = Vec::from_iter(self.quoted().split(r"\\").map(|it| it.replace(r"\x", r"\u00")));
        serde_json::from_str(&parts.join(r"\\")).map_err(|_| unsupported())
    }

    /// The text from the quote or the slash that comes next to the one that closes it.
    fn quoted(&mut self) -> &'a str {
        let (start, quote) = (self.cursor, self.cursor.bump());
        while let Some(symbol) = self.cursor.bump().filter(|&it| Some(it) != quote) {
            if symbol == '\\' {
                self.cursor.bump();
            }
        }
        start.until(self.cursor)
    }

    fn later(&mut self, operation: Operation) -> ExprId {
        let stand_in = self.rules.add(Expr::Text(Rx::NOTHING));
        self.operations.insert(stand_in, operation);
        stand_in
    }

    /// What a part of a terminal matches.
    fn regex(&mut self, id: ExprId) -> Result<Rx> {
        if let Some(&known) = self.regexes.get(&id) {
            return Ok(known);
        }
        // llguidance lets an unused terminal refer to itself.
        self.regexes.insert(id, Rx::NOTHING);
        let operation = self.operations.get(&id).copied();
        let parts = match operation {
            Some(Operation::And(first, second)) => vec![first, second],
            Some(Operation::Not(only) | Operation::Lazy(only)) => vec![only],
            None => self.rules.parts(id),
        };
        self.rules.spend(parts.len())?;
        let parts = parts.into_iter().map(|part| deeper(|| self.regex(part)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let (expr, regexes) = (self.rules.expr(id).clone(), &mut self.rules.regexes);
        let rx = match (operation, expr) {
            (Some(Operation::And(..)), _) => regexes.and(&parts),
            (Some(Operation::Not(_)), _) => {
                let anything = regexes.anything();
                regexes.minus(anything, parts[0])
            }
            (Some(Operation::Lazy(_)), _) => regexes.shortest_matches(parts[0]),
            (_, Expr::Text(rx)) => rx,
            (_, Expr::Rule(_) | Expr::Seq(_)) => regexes.seq(&parts),
            (_, Expr::Alt(_)) => regexes.alt(&parts),
            (_, Expr::Repeat { min, max, .. }) => regexes.repeat(parts[0], min, max),
            _ => return Err(unsupported()),
        };
        self.regexes.insert(id, rx);
        Ok(rx)
    }
}
