//! Writes out each terminal as one pattern.
//!
//! Lark does this by joining text, and the result shows it: `/a|b/ "c"` becomes `a|bc`. Doing the
//! same here is the only way to match what it matches.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::literals::Pattern;
use super::modules::{DefinitionId, Program, error_at};
use super::syntax::{Item, ItemId};
use crate::error::Result;
use crate::grammar::front::pattern::{self, Syntax, Term};
use crate::limits::{Fuel, deeper};

pub(super) struct Terminals<'a> {
    program: &'a Program,
    /// `None` while it is being written.
    written: FxHashMap<DefinitionId, Option<Pattern>>,
}

pub(super) fn parse(pattern: &Pattern, fuel: &mut Fuel) -> Result<Term> {
    pattern::parse(&pattern.to_regex(), Syntax::Python, fuel).map_err(|(error, _)| error)
}

impl<'a> Terminals<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, written: FxHashMap::default() }
    }

    pub(super) fn pattern(&mut self, id: DefinitionId, fuel: &mut Fuel) -> Result<Pattern> {
        let definition = &self.program.definitions[id];
        let name = &definition.name;
        let Some(body) = definition.body.filter(|_| definition.is_terminal) else {
            let message = format!("`{}` has no pattern, but is used in a terminal", name.text);
            return Err(error_at(name, message, "define it as a terminal"));
        };
        if let Some(known) = self.written.get(&id) {
            let message = format!("the terminal `{}` refers to itself", name.text);
            return known
                .clone()
                .ok_or_else(|| error_at(name, message, "make it a rule, in lower case"));
        }
        self.written.insert(id, None);
        let mut pattern = self.item(body, fuel).map_err(|error| error.at(name.place.clone()))?;
        if let Some(&length) = self.program.standard_lengths.get(&id) {
            pattern.padding = length as isize - pattern.text.chars().count() as isize;
        }
        self.written.insert(id, Some(pattern.clone()));
        Ok(pattern)
    }

    fn item(&mut self, id: ItemId, fuel: &mut Fuel) -> Result<Pattern> {
        let pattern = deeper(|| match &self.program.items[id] {
            Item::Literal(pattern, _) => Ok(pattern.clone()),
            Item::Terminal(inner) => self.pattern(*inner, fuel),
            Item::Seq(parts) => Ok(joined(&self.items(parts, fuel)?, "", "", "")),
            Item::Alt(choices) => {
                let choices = widest_first(self.items(choices, fuel)?, fuel)?;
                Ok(joined(&choices, "(?:", "|", ")"))
            }
            Item::Repeat { item, quantifier, .. } => {
                let inner = self.item(*item, fuel)?;
                let flags = inner.flags.clone();
                Ok(Pattern { flags, ..joined(&[inner], "(?:", "", &format!("){quantifier}")) })
            }
            Item::Name(name) | Item::Template(name, _) => Err(error_at(
                name,
                format!("`{}` is not a terminal", name.text),
                "name it in upper case",
            )),
        })?;
        fuel.spend(4 + pattern.text.len() / 4)?;
        Ok(pattern)
    }

    fn items(&mut self, ids: &[ItemId], fuel: &mut Fuel) -> Result<Vec<Pattern>> {
        ids.iter().map(|&id| self.item(id, fuel)).collect()
    }
}

fn joined(parts: &[Pattern], before: &str, between: &str, after: &str) -> Pattern {
    let texts: Vec<_> = parts.iter().map(Pattern::to_regex).collect();
    Pattern {
        padding: parts.iter().map(|part| part.padding).sum(),
        ..Pattern::regex([before, &texts.join(between), after].concat())
    }
}

/// Lark's order for the choices of a terminal: by their longest match, then their shortest, then
/// the length of their text.
fn widest_first(choices: Vec<Pattern>, fuel: &mut Fuel) -> Result<Vec<Pattern>> {
    let mut ranked = Vec::with_capacity(choices.len());
    for choice in choices {
        let (least, most) = parse(&choice, fuel)?.width();
        let length = choice.text.chars().count() as isize + choice.padding;
        ranked.push((Reverse((most, least, length)), choice));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    Ok(ranked.into_iter().map(|(_, choice)| choice).collect())
}
