//! Copies a parser state from one cache to another, with all that it refers to and nothing else.

use rustc_hash::FxHashMap;

use super::grammars::ChartLease;
use super::store::Cache;
use crate::error::Result;
use crate::grammar::ir::program::{Program, Slot};
use crate::grammar::ir::regex::{Code, Rx};
use crate::limits::{Fuel, deeper};
use crate::matcher::earley::bound::BoundGrammar;
use crate::matcher::earley::dfa::Dfa;
use crate::matcher::earley::parser::{
    ActiveTerminal, ActiveToken, Chart, ContextId, Item, Progress, StateId,
};

/// Gives a lease on the grammar's chart in `to`, and the id of the same state there.
pub(super) fn migrate(
    grammar: &BoundGrammar,
    from: &Cache,
    (lease, state): (&ChartLease, StateId),
    to: &mut Cache,
) -> Result<(ChartLease, StateId)> {
    let (source_shared, source_grammars) = from.parts();
    let (target_shared, target_grammars) = to.parts_mut();
    let new_lease = target_grammars.lease(&grammar.program);
    let mut copier = Copier {
        program: &grammar.program,
        source: source_grammars.chart(lease),
        source_dfa: &source_shared.dfa,
        target: target_grammars.chart_and_memos(&new_lease).0,
        target_dfa: &mut target_shared.dfa,
        regexes: FxHashMap::default(),
        contexts: FxHashMap::default(),
        fuel: grammar.fuel(),
    };
    let copied = copier.state(state);
    target_grammars.measure(&new_lease);
    Ok((new_lease, copied?))
}

struct Copier<'a> {
    program: &'a Program,
    source: &'a Chart,
    source_dfa: &'a Dfa,
    target: &'a mut Chart,
    target_dfa: &'a mut Dfa,
    regexes: FxHashMap<Rx, Rx>,
    /// Each context's copy. It is `None` while the context is being copied, unless one of its own items
    /// has turned out to return to it, and an id has been reserved.
    contexts: FxHashMap<ContextId, Option<ContextId>>,
    fuel: Fuel,
}

impl Copier<'_> {
    fn state(&mut self, state: StateId) -> Result<StateId> {
        let source = self.source;
        let mut terminals = self.terminals(source.terminals(state))?;
        let mut begun = self.terminals(source.begun(state))?;
        let copy_token =
            |&token: &ActiveToken| ActiveToken { context: self.context(token.context), ..token };
        let mut tokens = source.tokens(state).iter().map(copy_token).collect();
        let copy = self.target.intern(&mut terminals, &mut tokens, source.is_accepting(state));
        Ok(self.target.with_begun(copy, &mut begun))
    }

    fn terminals(&mut self, terminals: &[ActiveTerminal]) -> Result<Vec<ActiveTerminal>> {
        let copy = |terminal: &ActiveTerminal| {
            let (source, rx) = (&self.source_dfa.regexes, self.source_dfa.rx(terminal.rest));
            let regexes = &mut self.target_dfa.regexes;
            let rx = regexes.import(source, rx, &mut self.regexes, Code::Same);
            let rest = self.target_dfa.state(rx, &mut self.fuel)?;
            Ok(ActiveTerminal { rest, context: self.context(terminal.context) })
        };
        terminals.iter().map(copy).collect()
    }

    fn context(&mut self, context: ContextId) -> ContextId {
        if context.is_constant() {
            return context;
        }
        if let Some(copy) = self.contexts.get_mut(&context) {
            return *copy.get_or_insert_with(|| self.target.contexts.reserve());
        }
        self.contexts.insert(context, None);
        let source = &self.source.contexts;
        let mut items: Vec<_> =
            source.items(context).iter().map(|&item| deeper(|| self.item(item))).collect();
        items.sort_unstable();
        let reserved = self.contexts[&context];
        let copy = self.target.contexts.intern(&items, source.is_guarded(context), reserved);
        self.contexts.insert(context, Some(copy));
        copy
    }

    fn item(&mut self, item: Item) -> Item {
        let progress = match self.program.slots.get(item.slot) {
            Some(Slot::Choose(_) | Slot::Took(..)) => {
                let words = self.source.set_progress(item.progress.set());
                Progress::in_set(self.target.intern_set_progress(words))
            }
            _ => item.progress,
        };
        Item { slot: item.slot, progress, context: self.context(item.context) }
    }
}
