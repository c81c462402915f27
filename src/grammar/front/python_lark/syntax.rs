//! The statements of one Lark file.

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;

use super::literals::{self, Pattern};
use super::modules::DefinitionId;
use super::tokens::{self, Kind, Token};
use crate::error::{Error, Place, Result};
use crate::grammar::front::cursor::Cursor;
use crate::grammar::ir::marks::{MarkKind, excerpt};
use crate::grammar::ir::rules::Rules;
use crate::limits::{Limit, deeper};

define_index_type! {
    pub(super) struct ItemId = u32;
}

/// A part of a definition's body.
pub(super) enum Item {
    /// A rule, a terminal or a parameter.
    Name(Name),
    /// A terminal that another is made of, once its name has been looked up.
    Terminal(DefinitionId),
    Literal(Pattern, Place),
    Template(Name, Vec<ItemId>),
    Seq(Vec<ItemId>),
    Alt(Vec<ItemId>),
    /// With the quantifier as a pattern would have it.
    Repeat {
        item: ItemId,
        min: u32,
        max: Option<u32>,
        quantifier: String,
    },
}

/// The items of all files of a grammar.
pub(super) type Items = IndexVec<ItemId, Item>;

#[derive(Clone)]
pub(super) struct Name {
    pub(super) text: String,
    pub(super) place: Place,
}

pub(super) struct Definition {
    pub(super) name: Name,
    pub(super) is_terminal: bool,
    pub(super) parameters: Vec<String>,
    /// `None` if it is only declared.
    pub(super) body: Option<ItemId>,
}

pub(super) struct Import {
    pub(super) path: Vec<String>,
    /// The path starts with a dot.
    pub(super) is_relative: bool,
    /// Each name in the module, with the name that it gets here.
    pub(super) names: Vec<(String, String)>,
    pub(super) place: Place,
}

pub(super) enum Statement {
    Define(Definition),
    Override(Definition),
    Extend(Definition),
    Ignore(Definition),
    Import(Import),
}

/// Where each alternative and optional part is written, and how it starts.
pub(super) type Sources = FxHashMap<(ItemId, MarkKind), (Place, String)>;

#[derive(Default)]
pub(super) struct File {
    pub(super) sources: Sources,
    pub(super) statements: Vec<Statement>,
    /// The [`Item::Name`]s inside terminals.
    pub(super) in_terminals: Vec<ItemId>,
}

pub(super) fn parse(source: &str, items: &mut Items, rules: &mut Rules) -> Result<File> {
    let mut cursor = Cursor::new(source);
    let token = tokens::next(&mut cursor)?;
    let file = File::default();
    let mut parser =
        Parser { cursor, token, last_end: cursor, items, rules, file, in_terminal: false };
    while parser.token.kind != Kind::End {
        if parser.token.kind != Kind::LineEnd {
            parser.statement()?;
        }
        if !matches!(parser.token.kind, Kind::LineEnd | Kind::End) {
            return Err(parser.expected_item("an item or the end of the line"));
        }
        parser.advance()?;
    }
    Ok(parser.file)
}

struct Parser<'a, 'b> {
    /// The position after `token`.
    cursor: Cursor<'a>,
    token: Token<'a>,
    /// The position after the token before that.
    last_end: Cursor<'a>,
    items: &'b mut Items,
    rules: &'b mut Rules,
    file: File,
    in_terminal: bool,
}

impl<'a> Parser<'a, '_> {
    fn advance(&mut self) -> Result<Token<'a>> {
        self.rules.spend(16).map_err(|error| error.at(self.token.start.place()))?;
        self.last_end = self.cursor;
        Ok(std::mem::replace(&mut self.token, tokens::next(&mut self.cursor)?))
    }

    fn eat(&mut self, sign: &str) -> Result<bool> {
        let found = self.token.text == sign;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, sign: &str, hint: &str) -> Result<()> {
        if self.eat(sign)? { Ok(()) } else { Err(self.expected(&format!("`{sign}`"), hint)) }
    }

    fn expected(&self, what: &str, hint: &str) -> Error {
        self.token.start.expected(what, hint)
    }

    fn expected_item(&self, what: &str) -> Error {
        let hint = match self.token.text {
            "'" => "text goes in double quotes",
            "{" => "write a count as `item~2..5`",
            ":" => "each definition starts on its own line",
            "<" | "&" | "%json" | "%lark" | "%regex" => "only llguidance's dialect has this",
            _ => "to go on in the next line, start it with `|`, or end this one with `\\`",
        };
        self.expected(what, hint)
    }

    fn name(&mut self, hint: &str) -> Result<Name> {
        if !matches!(self.token.kind, Kind::RuleName | Kind::TerminalName) {
            return Err(self.expected("a name", hint));
        }
        let token = self.advance()?;
        Ok(Name { text: token.text.to_owned(), place: token.start.place() })
    }

    /// Some things with commas between them, up to `closer`.
    fn list<T>(
        &mut self,
        closer: &str,
        mut one: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.eat(",")? {
            all.push(one(self)?);
        }
        self.expect(closer, "put commas between the entries")?;
        Ok(all)
    }

    fn statement(&mut self) -> Result<()> {
        let directive = (self.token.kind == Kind::Directive).then(|| self.advance()).transpose()?;
        let statement = match directive.map(|token| (token.text, token.start)) {
            None => Statement::Define(self.definition()?),
            Some(("%override", _)) => Statement::Override(self.definition()?),
            Some(("%extend", _)) => Statement::Extend(self.definition()?),
            Some(("%import", start)) => Statement::Import(self.import(start.place())?),
            Some(("%ignore", start)) => {
                self.in_terminal = true;
                let name = Name { text: "%ignore".to_owned(), place: start.place() };
                let body = Some(self.choices(0)?);
                Statement::Ignore(Definition {
                    name,
                    is_terminal: true,
                    parameters: Vec::new(),
                    body,
                })
            }
            Some(("%declare", _)) => return self.declarations(),
            Some((other, start)) => {
                let hint = "Python's dialect has %import, %ignore, %declare, %extend and %override";
                return Err(start.error(format!("`{other}` is not a directive"), hint));
            }
        };
        self.file.statements.push(statement);
        Ok(())
    }

    fn declarations(&mut self) -> Result<()> {
        while !matches!(self.token.kind, Kind::LineEnd | Kind::End) {
            let is_terminal = self.token.kind == Kind::TerminalName;
            let name = self.name("write `%declare ONE TWO`")?;
            let definition = Definition { name, is_terminal, parameters: Vec::new(), body: None };
            self.file.statements.push(Statement::Define(definition));
        }
        Ok(())
    }

    fn import(&mut self, place: Place) -> Result<Import> {
        const HINT: &str = "write `%import common.INT` or `%import .file (a, B)`";
        let is_relative = self.eat(".")?;
        let mut path = vec![self.name(HINT)?.text];
        while self.eat(".")? {
            path.push(self.name(HINT)?.text);
        }
        let names = if self.eat("(")? {
            self.list(")", |this| this.name(HINT).map(|name| (name.text.clone(), name.text)))?
        } else {
            let name = path.pop().filter(|_| !path.is_empty());
            let name = name.ok_or_else(|| self.expected("`.` or `(`", HINT))?;
            let alias = if self.eat("->")? { self.name(HINT)?.text } else { name.clone() };
            vec![(name, alias)]
        };
        Ok(Import { path, is_relative, names, place })
    }

    /// The marks `?` and `!`, priorities and aliases only shape or choose a parse tree, so they are
    /// read and passed over.
    fn definition(&mut self) -> Result<Definition> {
        const HINT: &str =
            "a definition is `name: …`, and a line that continues one starts with `|`";
        while self.eat("?")? || self.eat("!")? {}
        self.in_terminal = self.token.kind == Kind::TerminalName;
        let name = self.name(HINT)?;
        let mut parameters = Vec::new();
        if !self.in_terminal && self.eat("{")? {
            parameters = self.list("}", |this| Ok(this.name("write `name{a, b}: …`")?.text))?;
        }
        if self.eat(".")? {
            if self.token.kind != Kind::Number {
                return Err(self.expected("a number", "write a priority as `name.2: …`"));
            }
            self.advance()?;
        }
        let has_options = self.token.text == "[";
        self.expect(
            ":",
            if has_options { "only llguidance's dialect has options in `[ ]`" } else { HINT },
        )?;
        Ok(Definition {
            name,
            is_terminal: self.in_terminal,
            parameters,
            body: Some(self.choices(0)?),
        })
    }

    /// Notes the source of an item that has just been read.
    fn note(&mut self, item: ItemId, kind: MarkKind, start: Cursor<'a>) -> ItemId {
        if self.rules.marks.is_some() {
            self.file
                .sources
                .insert((item, kind), (start.place(), excerpt(start.until(self.last_end))));
        }
        item
    }

    fn choices(&mut self, depth: usize) -> Result<ItemId> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.eat("|")? {
            let (start, choice) = (self.token.start, self.sequence(depth)?);
            choices.push(self.note(choice, MarkKind::Alternative, start));
        }
        Ok(if let [only] = choices[..] { only } else { self.items.push(Item::Alt(choices)) })
    }

    fn sequence(&mut self, depth: usize) -> Result<ItemId> {
        let (mut parts, mut start) = (Vec::new(), self.token.start);
        while let Some(atom) = self.atom(depth)? {
            let part = self.repeated(atom)?;
            if matches!(self.items[part], Item::Repeat { min: 0, .. }) {
                self.note(part, MarkKind::Optional, start);
            }
            parts.push(part);
            start = self.token.start;
        }
        if self.eat("->")? {
            self.name("write an alias as `-> name`")?;
        }
        Ok(if let [only] = parts[..] { only } else { self.items.push(Item::Seq(parts)) })
    }

    fn repeated(&mut self, item: ItemId) -> Result<ItemId> {
        if !["?", "*", "+", "~"].contains(&self.token.text) {
            return Ok(item);
        }
        let sign = self.advance()?;
        let (min, max, quantifier) = match sign.text {
            "?" => (0, Some(1), sign.text.to_owned()),
            "~" => match (self.count()?, self.eat("..")?) {
                (count, false) => (count, Some(count), format!("{{{count}}}")),
                (min, true) => {
                    let max = self.count()?;
                    (min, Some(max), format!("{{{min},{max}}}"))
                }
            },
            _ => (u32::from(sign.text == "+"), None, sign.text.to_owned()),
        };
        if max.is_some_and(|max| max < min) {
            return Err(sign.start.error("the upper bound is below the lower", "swap them"));
        }
        let allowed = self.rules.limits.check(Limit::Repetition, min as usize);
        allowed.map_err(|error| error.at(sign.start.place()))?;
        Ok(self.items.push(Item::Repeat { item, min, max, quantifier }))
    }

    fn count(&mut self) -> Result<u32> {
        let hint = "write `item~3` or `item~2..5`";
        let count = self.token.text.parse().map_err(|_| self.expected("a count", hint))?;
        self.advance()?;
        Ok(count)
    }

    fn atom(&mut self, depth: usize) -> Result<Option<ItemId>> {
        let open = self.token;
        let closer = match open.text {
            "(" => ")",
            "[" => "]",
            _ => return self.value(depth),
        };
        self.check_depth(depth + 1)?;
        self.advance()?;
        let item = deeper(|| self.choices(depth + 1))?;
        if !self.eat(closer)? {
            return Err(self.expected_item(&format!("an item or `{closer}`")));
        } else if closer == ")" {
            return Ok(Some(item));
        }
        let quantifier = "?".to_owned();
        Ok(Some(self.items.push(Item::Repeat { item, min: 0, max: Some(1), quantifier })))
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        let allowed = self.rules.limits.check(Limit::Nesting, depth);
        allowed.map_err(|error| error.at(self.token.start.place()))
    }

    fn value(&mut self, depth: usize) -> Result<Option<ItemId>> {
        let first = self.token;
        let item = match first.kind {
            Kind::String | Kind::Regex => {
                self.advance()?;
                let pattern = match self.eat("..")? {
                    true => literals::range(first, self.advance()?)?,
                    false => literals::literal(first)?,
                };
                Item::Literal(pattern, first.start.place())
            }
            Kind::RuleName if self.in_terminal => {
                let message = format!("the rule `{}` is used in a terminal", first.text);
                return Err(first
                    .start
                    .error(message, "name both in upper case, or both in lower"));
            }
            Kind::RuleName | Kind::TerminalName => {
                let name = self.name("")?;
                if first.kind == Kind::RuleName && self.eat("{")? {
                    self.check_depth(depth + 1)?;
                    Item::Template(
                        name,
                        deeper(|| self.list("}", |this| this.argument(depth + 1)))?,
                    )
                } else {
                    self.file.in_terminals.extend(self.in_terminal.then(|| self.items.next_idx()));
                    Item::Name(name)
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(self.items.push(item)))
    }

    fn argument(&mut self, depth: usize) -> Result<ItemId> {
        let hint = "a template takes names, strings and patterns; write a count as `item~2..5`";
        self.value(depth)?.ok_or_else(|| self.expected("an argument", hint))
    }
}
