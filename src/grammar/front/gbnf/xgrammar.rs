//! What XGrammar's EBNF has beyond GBNF: options on a rule, lookaheads and macros.

use super::Parser;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::front::cursor::Cursor;
use crate::grammar::front::dispatch::{FreeText, dispatch, token_dispatch};
use crate::grammar::front::pattern::{self, Syntax};
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{ExprId, RuleId, TokenName};

pub(crate) const MACROS: [&str; 6] =
    ["TagDispatch", "TokenTagDispatch", "Token", "ExcludeToken", "Regex", "Substring"];

/// An argument of a macro, or a part of one.
enum Value<'a> {
    Text(String),
    Number(u32),
    Name(&'a str, Cursor<'a>),
    Tuple(Vec<Value<'a>>),
}

/// The arguments of a macro. Those that have been understood are taken out.
struct Call<'a> {
    start: Cursor<'a>,
    /// How the macro is written.
    usage: &'static str,
    values: Vec<Value<'a>>,
    options: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Call<'a> {
    fn misuse(&self) -> Error {
        self.start.error(
            "this macro has an argument that it doesn't take",
            format!("write `{}`", self.usage),
        )
    }

    fn option(&mut self, name: &str) -> Option<Value<'a>> {
        let index = self.options.iter().position(|&(known, _)| known == name)?;
        Some(self.options.remove(index).1)
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        match self.option(name) {
            None => Ok(default),
            Some(Value::Name(word @ ("true" | "false"), _)) => Ok(word == "true"),
            Some(_) => Err(self.misuse()),
        }
    }

    fn excludes(&mut self) -> Result<Vec<Value<'a>>> {
        match self.option("excludes") {
            None => Ok(Vec::new()),
            Some(Value::Tuple(values)) => Ok(values),
            Some(_) => Err(self.misuse()),
        }
    }

    fn texts<'v>(&self, values: impl IntoIterator<Item = &'v Value<'v>>) -> Result<Vec<&'v str>> {
        let text = |value: &'v Value<'v>| match value {
            Value::Text(text) => Ok(text.as_str()),
            _ => Err(self.misuse()),
        };
        values.into_iter().map(text).collect()
    }

    fn tokens<'v>(
        &self,
        values: impl IntoIterator<Item = &'v Value<'v>>,
    ) -> Result<Vec<TokenName>> {
        let token = |value: &Value<'_>| match *value {
            Value::Number(id) => Ok(TokenName::Id(id)),
            _ => Err(self.misuse()),
        };
        values.into_iter().map(token).collect()
    }
}

impl<'a> Parser<'a, '_> {
    /// Whether the next thing is the start of a rule's definition, which ends the rule before.
    pub(super) fn is_at_definition(&self) -> bool {
        let mut ahead = self.cursor;
        if ahead.name(true).is_empty() {
            return false;
        } else if ahead.eat("[") {
            ahead.take_while(|c| !matches!(c, ']' | '\n'));
            ahead.bump();
        }
        ahead.skip_space(true);
        ahead.eat("::=")
    }

    /// Reads `[lazy, capture]` after a rule's name, if it is there.
    pub(super) fn rule_options(&mut self, rule: RuleId) -> Result<()> {
        let mut goes_on = self.cursor.eat("[");
        while goes_on {
            self.cursor.skip_space(false);
            let start = self.cursor;
            match self.cursor.name(true) {
                "lazy" => self.lazy.push((rule, start.place())),
                "capture" => self.warn_once("a `capture` is not recorded", start),
                name => {
                    let message = format!("the option `{name}` of a rule can't be enforced");
                    let hint = "only `lazy` is; bound a length with `{0,N}`";
                    return Err(Error::new(ErrorKind::Unsupported, message)
                        .at(start.place())
                        .with_hint(hint));
                }
            }
            self.cursor.skip_space(false);
            if self.cursor.eat("=") {
                self.value(0)?;
            }
            goes_on = self.cursor.eat(",");
            if !goes_on && !self.cursor.eat("]") {
                return Err(self.cursor.expected("`]`", "write `name[lazy] ::= …`"));
            }
        }
        Ok(())
    }

    /// Reads `(= …)` after a rule's body, if it is there. It promises what follows the rule, to speed
    /// up XGrammar's masks. Which texts match there doesn't depend on it.
    pub(super) fn lookahead(&mut self) -> Result<()> {
        let start = self.cursor;
        if self.cursor.eat("(=") {
            self.rest_of_group(start, 1)?;
            self.cursor.skip_space(true);
            self.warn_once("`(=…)` is only a hint to XGrammar, and is not enforced", start);
        }
        Ok(())
    }

    fn warn_once(&mut self, message: &'static str, at: Cursor<'_>) {
        if !self.warned.contains(&message) {
            self.warned.push(message);
            self.warnings.push(Warning::new(message, Some(at.place())));
        }
    }

    /// Reads the arguments of one of the [`MACROS`], which starts at `start`.
    pub(super) fn call(&mut self, name: &str, start: Cursor<'a>) -> Result<ExprId> {
        type Lower<'a, 'r> = fn(&mut Parser<'a, 'r>, &mut Call<'a>) -> Result<ExprId>;
        let (usage, lower): (_, Lower<'a, '_>) = match name {
            "TagDispatch" => (
                r#"TagDispatch(("<tag>", rule), loop_after_dispatch=true, excludes=("text",))"#,
                Self::tag_dispatch,
            ),
            "TokenTagDispatch" => (
                "TokenTagDispatch((12, rule), loop_after_dispatch=true, excludes=(13,))",
                Self::token_dispatch,
            ),
            "Token" => ("Token(12, 13)", |this, call| this.one_token(call, false)),
            "ExcludeToken" => ("ExcludeToken(12, 13)", |this, call| this.one_token(call, true)),
            "Regex" => (r#"Regex("[a-z]+", flags="is", json_string=false)"#, Self::regex),
            _ => (r#"Substring("one ", "two")"#, Self::substring),
        };
        let mut call = Call { start, usage, values: Vec::new(), options: Vec::new() };
        self.cursor.skip_space(true);
        self.tuple(|this| {
            match this.value(0)? {
                Value::Name(name, _) if this.cursor.eat("=") => {
                    call.options.push((name, this.value(0)?))
                }
                value => call.values.push(value),
            }
            Ok(())
        })?;
        let expr = lower(self, &mut call).map_err(|error| error.at(start.place()))?;
        if call.options.is_empty() { Ok(expr) } else { Err(call.misuse()) }
    }

    fn tuple(&mut self, mut entry: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        const HINT: &str = "a macro's arguments are in parentheses, with commas between them";
        if !self.cursor.eat("(") {
            return Err(self.cursor.expected("`(`", HINT));
        }
        loop {
            self.cursor.skip_space(true);
            if self.cursor.eat(")") {
                return Ok(());
            }
            entry(self)?;
            if !self.cursor.eat(",") && self.cursor.peek() != Some(')') {
                return Err(self.cursor.expected("`,` or `)`", HINT));
            }
        }
    }

    /// No macro has a tuple inside a tuple, so `depth` is at most 1.
    fn value(&mut self, depth: usize) -> Result<Value<'a>> {
        self.rules.spend(8)?;
        self.cursor.skip_space(true);
        let start = self.cursor;
        let value = match start.peek() {
            Some('"') => {
                let text =
                    self.literal_symbols()?.into_iter().map(char::from_u32).collect::<Option<_>>();
                Value::Text(text.ok_or_else(|| {
                    start.error("this has an escape that is no character", "leave it out")
                })?)
            }
            Some('(') if depth == 0 => {
                let mut values = Vec::new();
                self.tuple(|this| this.value(1).map(|value| values.push(value)))?;
                Value::Tuple(values)
            }
            _ => match self.cursor.number()? {
                Some(number) => Value::Number(number),
                None => match self.cursor.name(true) {
                    "" => return Err(start.expected("an argument", "text goes in double quotes")),
                    name => Value::Name(name, start),
                },
            },
        };
        self.cursor.skip_space(true);
        Ok(value)
    }

    /// The triggers of a dispatch, and the rules that they start.
    fn pairs<'c>(&mut self, call: &'c Call<'a>) -> Result<(Vec<&'c Value<'a>>, Vec<ExprId>)> {
        let pair = |value: &'c Value<'a>| match value {
            Value::Tuple(pair) => match pair[..] {
                [ref trigger, Value::Name(name, at)] => {
                    Ok((trigger, self.look_up(name, at).reference))
                }
                _ => Err(call.misuse()),
            },
            _ => Err(call.misuse()),
        };
        call.values.iter().map(pair).collect()
    }

    fn tag_dispatch(&mut self, call: &mut Call<'a>) -> Result<ExprId> {
        let (loops, excludes) = (call.flag("loop_after_dispatch", true)?, call.excludes()?);
        let (triggers, started) = self.pairs(call)?;
        let (triggers, excludes) = (call.texts(triggers)?, call.texts(&excludes)?);
        if triggers.contains(&"") || excludes.contains(&"") {
            return Err(call.start.error("a tag or an excluded string is empty", "leave it out"));
        }
        let free = FreeText::new(self.rules, &triggers, &excludes)?;
        let mut ways = Vec::new();
        for (trigger, rule) in triggers.iter().zip(started) {
            let lead = free.ending_in(self.rules, trigger)?;
            ways.push(self.rules.seq([lead, rule]));
        }
        let (free, triggered) = (self.rules.text(free.whole), self.rules.alt(ways));
        Ok(dispatch(self.rules, free, triggered, loops))
    }

    fn token_dispatch(&mut self, call: &mut Call<'a>) -> Result<ExprId> {
        let (loops, excludes) = (call.flag("loop_after_dispatch", true)?, call.excludes()?);
        let (triggers, started) = self.pairs(call)?;
        let (triggers, place) = (call.tokens(triggers)?, call.start.place());
        let excluded = call.tokens(&excludes)?;
        Ok(token_dispatch(
            self.rules,
            triggers.into_iter().zip(started).collect(),
            excluded,
            loops,
            &place,
        ))
    }

    fn one_token(&mut self, call: &mut Call<'a>, negated: bool) -> Result<ExprId> {
        let (tokens, place) = (call.tokens(&call.values)?, call.start.place());
        if negated {
            return Ok(self.rules.other_token(tokens, &place));
        }
        let tokens: Vec<_> =
            tokens.into_iter().map(|token| self.rules.token(token, &place)).collect();
        Ok(self.rules.alt(tokens))
    }

    fn regex(&mut self, call: &mut Call<'a>) -> Result<ExprId> {
        let (in_json, flags) = (call.flag("json_string", false)?, call.option("flags"));
        let [pattern] = call.texts(&call.values)?[..] else { return Err(call.misuse()) };
        // A dot matches a line feed too, unless there are flags and `s` is not among them.
        let prefix = match call.texts(&flags)?[..] {
            [flags] if flags.chars().all(|flag| "isu".contains(flag)) => {
                format!("(?-s)(?{})", flags.replace('u', ""))
            }
            [] => String::new(),
            _ => return Err(call.misuse()),
        };
        let rx = pattern::full_match(self.rules, &(prefix + pattern), Syntax::XGrammar);
        let mut rx = rx.map_err(|error| error.clone().restated(error.message().to_owned()))?;
        if in_json {
            let regexes = &mut self.rules.regexes;
            let unescaped =
                regexes.set(CharSet::new([(0, 0x1F), (0x22, 0x22), (0x5C, 0x5C)]).complement());
            let inside_string = regexes.repeat(unescaped, 0, None);
            rx = regexes.and(&[rx, inside_string]);
        }
        Ok(self.rules.text(rx))
    }

    /// Any run of the given pieces, even an empty one.
    fn substring(&mut self, call: &mut Call<'a>) -> Result<ExprId> {
        let regexes = &mut self.rules.regexes;
        let (mut runs, mut rest) = (vec![Rx::EMPTY], Rx::EMPTY);
        for piece in call.texts(&call.values)?.into_iter().rev() {
            let piece = regexes.literal(piece);
            let run = regexes.concat(piece, rest);
            runs.push(run);
            rest = regexes.optional(run);
        }
        let rx = regexes.alt(&runs);
        Ok(self.rules.text(rx))
    }
}
