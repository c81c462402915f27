//! The variants of terminals and of ignored text, which are regular expressions.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::Lowering;
use crate::error::{Place, Result};
use crate::grammar::front::pattern::first_match::Gap;
use crate::grammar::front::pattern::graph::Graph;
use crate::grammar::front::pattern::{Term, plain};
use crate::grammar::front::python_lark::outline::{PartId, TerminalId};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};

/// From this many states on, it is worth a search to see if the pattern as written will do.
const MANY_STATES: usize = 16;

impl Lowering<'_> {
    pub(super) fn terminal(
        &mut self,
        part: PartId,
        id: TerminalId,
        from: Gap,
        to: &[Gap],
    ) -> Result<ExprId> {
        let rx = self.texts(id, from, to)?;
        let terminal = &self.outline.terminals[id];
        Ok(match &terminal.name {
            Some(name) => self.named(part, rx, name, &terminal.place),
            None => self.add(Expr::Text(rx)),
        })
    }

    /// A run of ignored terminals, as one regular expression.
    pub(super) fn ignored(&mut self, part: PartId, from: Gap, to: &[Gap]) -> Result<ExprId> {
        // A state is a class of gaps, and whether the run may end there.
        let mut states = IndexSet::<_, FxBuildHasher>::from_iter([(from, false)]);
        let mut graph = Graph::default();
        while let Some(&(gap, accepts)) = states.get_index(graph.len()) {
            let mut edges = Vec::new();
            for &id in &self.outline.ignored {
                let mut targets = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
                for &end in self.ends.of_terminal(id, gap, &mut self.rules.fuel)?.iter() {
                    let state = (self.class(part, end)?, to.binary_search(&end).is_ok());
                    targets.entry(states.insert_full(state).0).or_default().push(end);
                }
                for (target, ends) in targets {
                    edges.push((self.texts(id, gap, &ends)?.0, target));
                }
            }
            graph.push(accepts, edges);
        }
        let rx = graph.into_regex(self.rules, |regexes, labels| {
            regexes.alt(&labels.iter().copied().map(Rx).collect::<Vec<_>>())
        })?;
        Ok(self.named(
            part,
            rx,
            Rules::IGNORED,
            &self.outline.terminals[self.outline.ignored[0]].place,
        ))
    }

    fn named(&mut self, part: PartId, rx: Rx, name: &str, place: &Place) -> ExprId {
        let text = self.add(Expr::Text(rx));
        *self
            .named
            .entry((part, rx))
            .or_insert_with(|| self.rules.named(name, Some(place.clone()), text))
    }

    /// The matches of a terminal that start at `from`, and end in one of `to`.
    fn texts(&mut self, id: TerminalId, from: Gap, to: &[Gap]) -> Result<Rx> {
        let attempt = self.ends.attempt(id, from, &mut self.rules.fuel)?;
        let key = (attempt, to.into());
        if let Some(&known) = self.texts.get(&key) {
            return Ok(known);
        }
        let terminal = &self.outline.terminals[id];
        let found = self.ends.matches.texts(attempt, to, self.rules);
        let (mut rx, states) = found.map_err(|error| error.at(terminal.place.clone()))?;
        // The pattern as written keeps a count such as `{1,500}`, which the engine runs faster.
        if states >= MANY_STATES && !terminal.term.any(&Term::is_assertion) {
            let written = plain(&mut self.rules.regexes, &terminal.term);
            let more = self.rules.regexes.minus(written, rx);
            if self.rules.is_empty(more)? {
                rx = written;
            }
        }
        self.texts.insert(key, rx);
        Ok(rx)
    }
}
