//! Collects the rules and terminals that the start rule reaches, and applies the templates.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::literals::Pattern;
use super::modules::{DefinitionId, Program, error_at};
use super::outline::{Outline, Part, PartId, Rule, Terminal, TerminalId};
use super::syntax::{Item, ItemId, Name};
use super::terminals::{self, Terminals};
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::marks::MarkKind;
use crate::grammar::ir::rules::Rules;
use crate::limits::{Limit, deeper};

/// What a parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Argument {
    Part(PartId),
    Template(DefinitionId),
}

type Bindings<'a> = FxHashMap<&'a str, Argument>;

pub(super) fn expand(
    program: &Program,
    start_rule: Option<&str>,
    rules: &mut Rules,
    warnings: &mut Vec<Warning>,
) -> Result<Outline> {
    for &id in program.scope.values() {
        let names = program.names_in(&program.definitions[id]);
        names.into_iter().try_for_each(|name| program.look_up(&program.scope, name).map(drop))?;
    }
    let mut expander = Expander {
        program,
        rules,
        warnings,
        outline: Outline::default(),
        patterns: Terminals::new(program),
        instances: IndexSet::new(),
        named: FxHashMap::default(),
        unnamed: FxHashMap::default(),
    };
    for &id in &program.ignored {
        let terminal = expander.named_terminal(id)?;
        expander.outline.ignored.push(terminal);
    }
    let start = expander.instance(find_start(program, start_rule)?, Vec::new());
    expander.outline.start =
        Some(expander.with_ignored(|ignored| Part::Pair(ignored, start), start));
    while let Some((id, arguments)) = expander.instances.get_index(expander.outline.rules.len()) {
        expander.define(*id, arguments.clone())?;
    }
    expander.note_unused_rules();
    Ok(expander.outline)
}

fn find_start(program: &Program, start_rule: Option<&str>) -> Result<DefinitionId> {
    // llama.cpp's callers name `root` with every grammar, Lark included.
    let name = start_rule.filter(|&name| name != "root" || program.scope.contains_key(name));
    let name = name.unwrap_or("start");
    let is_rule = |&id: &DefinitionId| {
        !program.definitions[id].is_terminal && program.definitions[id].parameters.is_empty()
    };
    program.scope.get(name).copied().filter(is_rule).ok_or_else(|| {
        let message = format!("the grammar has no rule `{}` to start from", name.escape_debug());
        Error::new(ErrorKind::InvalidGrammar, message)
            .with_hint("define it, or name another start rule")
    })
}

struct Expander<'a> {
    program: &'a Program,
    rules: &'a mut Rules,
    warnings: &'a mut Vec<Warning>,
    outline: Outline,
    patterns: Terminals<'a>,
    /// Each rule that has been met, with its arguments. [`Outline::rules`] has those defined so far.
    instances: IndexSet<(DefinitionId, Vec<Argument>)>,
    named: FxHashMap<DefinitionId, TerminalId>,
    unnamed: FxHashMap<String, TerminalId>,
}

impl Expander<'_> {
    fn instance(&mut self, id: DefinitionId, arguments: Vec<Argument>) -> PartId {
        self.outline.add(Part::Rule(self.instances.insert_full((id, arguments)).0))
    }

    fn define(&mut self, id: DefinitionId, arguments: Vec<Argument>) -> Result<()> {
        let definition = &self.program.definitions[id];
        let name = definition.name.clone();
        let allowed = self.rules.limits.check(Limit::Rules, self.instances.len());
        allowed.map_err(|error| error.at(name.place.clone()))?;
        let is_own = id.index() >= self.program.first_own && arguments.is_empty();
        let bindings = definition.parameters.iter().map(String::as_str).zip(arguments).collect();
        let body = match definition.body {
            Some(body) => {
                self.item(body, &bindings).map_err(|error| error.at(name.place.clone()))?
            }
            None => {
                let message = format!(
                    "`{}` is only declared, so it never matches, and nor does any choice that needs it",
                    name.text
                );
                self.warnings.push(Warning::new(message, Some(name.place.clone())));
                self.outline.add(Part::Alt(Vec::new()))
            }
        };
        self.outline.rules.push(Rule { name, body, is_own: is_own && definition.body.is_some() });
        Ok(())
    }

    fn item(&mut self, id: ItemId, bindings: &Bindings<'_>) -> Result<PartId> {
        match deeper(|| self.argument(id, bindings))? {
            Argument::Part(part) => Ok(part),
            Argument::Template(template) => {
                let name = &self.program.definitions[template].name.text;
                Err(Error::new(
                    ErrorKind::InvalidGrammar,
                    format!("the template `{name}` has no arguments"),
                )
                .with_hint(format!("write `{name}{{…}}`")))
            }
        }
    }

    fn items(&mut self, ids: &[ItemId], bindings: &Bindings<'_>) -> Result<Vec<PartId>> {
        ids.iter().map(|&id| self.item(id, bindings)).collect()
    }

    fn argument(&mut self, id: ItemId, bindings: &Bindings<'_>) -> Result<Argument> {
        self.rules.spend(16)?;
        Ok(Argument::Part(match &self.program.items[id] {
            Item::Name(name) => return self.look_up(name, bindings),
            Item::Template(name, arguments) => self.apply(name, arguments, bindings)?,
            &Item::Terminal(id) => self.named_terminal(id).map(|terminal| self.token(terminal))?,
            Item::Literal(pattern, place) => {
                self.unnamed_terminal(pattern, place).map(|terminal| self.token(terminal))?
            }
            Item::Seq(parts) => {
                let parts = self.items(parts, bindings)?.into_iter().rev();
                let pairs = parts.reduce(|rest, first| self.outline.add(Part::Pair(first, rest)));
                pairs.unwrap_or_else(|| self.outline.add(Part::Empty))
            }
            Item::Alt(choices) => {
                let parts = self.items(choices, bindings)?.into_iter().zip(choices);
                let parts =
                    parts.map(|(part, &item)| self.marked(part, MarkKind::Alternative, item));
                let parts = parts.collect();
                self.outline.add(Part::Alt(parts))
            }
            &Item::Repeat { item, min, max, .. } => {
                let (item, empty) = (self.item(item, bindings)?, self.outline.add(Part::Empty));
                let item = self.marked(item, MarkKind::Optional, id);
                match (min, max) {
                    (_, Some(0)) => empty,
                    (0, Some(1)) => self.outline.add(Part::Alt(vec![item, empty])),
                    (_, Some(1)) => item,
                    _ => self.outline.add(Part::Repeat { item, min, max }),
                }
            }
        }))
    }

    fn marked(&mut self, part: PartId, kind: MarkKind, item: ItemId) -> PartId {
        let is_marked = self.program.sources.contains_key(&(item, kind));
        if is_marked { self.outline.add(Part::Marked { part, kind, item }) } else { part }
    }

    fn look_up(&mut self, name: &Name, bindings: &Bindings<'_>) -> Result<Argument> {
        if let Some(&bound) = bindings.get(name.text.as_str()) {
            return Ok(bound);
        }
        let id = self.program.look_up(&self.program.scope, name)?;
        let definition = &self.program.definitions[id];
        Ok(if !definition.parameters.is_empty() {
            Argument::Template(id)
        } else if definition.is_terminal && definition.body.is_some() {
            Argument::Part(self.named_terminal(id).map(|terminal| self.token(terminal))?)
        } else {
            Argument::Part(self.instance(id, Vec::new()))
        })
    }

    fn apply(
        &mut self,
        name: &Name,
        arguments: &[ItemId],
        bindings: &Bindings<'_>,
    ) -> Result<PartId> {
        let Argument::Template(id) = self.look_up(name, bindings)? else {
            return Err(error_at(
                name,
                format!("`{}` is not a template", name.text),
                "leave out the `{…}`",
            ));
        };
        let expected = self.program.definitions[id].parameters.len();
        if arguments.len() != expected {
            let message = format!("`{}` is given {} arguments", name.text, arguments.len());
            return Err(error_at(name, message, format!("it takes {expected}")));
        }
        let arguments = arguments.iter().map(|&item| deeper(|| self.argument(item, bindings)));
        let arguments = arguments.collect::<Result<_>>()?;
        Ok(self.instance(id, arguments))
    }

    /// A terminal with the ignored text after it. Ignored text could as well go before each
    /// terminal, but then a parser would have to guess whether it is coming.
    fn token(&mut self, terminal: TerminalId) -> PartId {
        let terminal = self.outline.add(Part::Terminal(terminal));
        self.with_ignored(|ignored| Part::Pair(terminal, ignored), terminal)
    }

    fn with_ignored(&mut self, pair: impl FnOnce(PartId) -> Part, alone: PartId) -> PartId {
        if self.outline.ignored.is_empty() {
            return alone;
        }
        let ignored = self.outline.add(Part::Ignored);
        self.outline.add(pair(ignored))
    }

    fn named_terminal(&mut self, id: DefinitionId) -> Result<TerminalId> {
        if let Some(&known) = self.named.get(&id) {
            return Ok(known);
        }
        let Name { text, place } = &self.program.definitions[id].name;
        let pattern = self.patterns.pattern(id, &mut self.rules.fuel)?;
        let terminal = self.terminal(Some(text), &pattern, place)?;
        self.named.insert(id, terminal);
        Ok(terminal)
    }

    fn unnamed_terminal(&mut self, pattern: &Pattern, place: &Place) -> Result<TerminalId> {
        self.rules.spend(pattern.text.len() / 4)?;
        let regex = pattern.to_regex();
        if let Some(&known) = self.unnamed.get(&regex) {
            return Ok(known);
        }
        let terminal = self.terminal(None, pattern, place)?;
        self.unnamed.insert(regex, terminal);
        Ok(terminal)
    }

    fn terminal(
        &mut self,
        name: Option<&String>,
        pattern: &Pattern,
        place: &Place,
    ) -> Result<TerminalId> {
        let placed = |error: Error| error.at(place.clone());
        let term = terminals::parse(pattern, &mut self.rules.fuel).map_err(placed)?;
        self.rules.limits.check(Limit::Repetition, term.demanded()).map_err(placed)?;
        if term.width().0 == 0 {
            let what = name.map_or("this pattern".to_owned(), |name| format!("`{name}`"));
            let message =
                format!("{what} can match the empty text, which Lark allows of no terminal");
            let hint = "write `+` for `*`, and put `?` after the terminal where it is used";
            return Err(placed(Error::new(ErrorKind::InvalidGrammar, message).with_hint(hint)));
        }
        Ok(self.outline.terminals.push(Terminal {
            name: name.cloned(),
            place: place.clone(),
            term,
        }))
    }

    fn note_unused_rules(&mut self) {
        let used: FxHashSet<_> = self.instances.iter().map(|&(id, _)| id).collect();
        for &id in self.program.scope.values() {
            let definition = &self.program.definitions[id];
            if id.index() >= self.program.first_own
                && !definition.is_terminal
                && !used.contains(&id)
            {
                let Name { text, place } = &definition.name;
                let message = format!("the rule `{text}` is never used");
                self.rules.findings.push(Warning::new(message, Some(place.clone())));
            }
        }
    }
}
