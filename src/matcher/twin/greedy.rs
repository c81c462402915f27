//! llguidance's lexer, for programs that come from Lark: a lexeme that can go on does, and what
//! was waiting for it to end is forgotten.

use super::chart::{ContextId, Contexts, State, StateId, Thread, contexts_of};
use super::closure::terminal;
use super::lexicon::{DEAD, Lex};
use super::runner::Runner;
use super::token_set::Gather;
use super::trie::{Group, Trie};
use crate::error::Result;
use crate::grammar::program::GreedyLexer;
use crate::grammar::regex::{Node, Role};

impl Runner<'_> {
    fn role(&self, lex: Lex) -> Role {
        match self.lexicon.regexes.node(self.lexicon.rx(lex)) {
            Node::Table(state) => state.role(),
            _ => Role { class: 0, is_lazy: false, is_skip: false },
        }
    }

    /// Unless the grammar asks for it, nothing is ignored at the start. But a byte that no lexeme
    /// takes ends those that can be empty, and may be ignored after them.
    pub(super) fn start_greedily(
        &mut self,
        lexer: &GreedyLexer,
        start: StateId,
    ) -> Result<StateId> {
        if lexer.skips_at_start {
            return self.with_skip(lexer, start, &[], 0);
        }
        let empty = self
            .chart
            .texts(start)
            .iter()
            .filter(|thread| self.lexicon.is_accepting(thread.terminal));
        let contexts = contexts_of(empty);
        let resumed = self.resume(&contexts, false)?;
        let resumed = self.with_skip(lexer, resumed, &contexts, 0)?;
        let both = self.with_texts(start, &mut self.chart.texts(resumed).to_vec());
        Ok(self
            .chart
            .intern_state(State { begun: self.chart.state(start).texts, ..self.chart.state(both) }))
    }

    pub(super) fn step_greedily(
        &mut self,
        lexer: &GreedyLexer,
        state: StateId,
        byte: u8,
    ) -> Result<StateId> {
        let State { begun, texts, .. } = self.chart.state(state);
        let mut going_on = self.survivors(begun, byte)?;
        if going_on.is_empty() {
            going_on = self.survivors(texts, byte)?;
        }
        let mut ended: Vec<_> = going_on
            .iter()
            .copied()
            .filter(|thread| self.lexicon.is_accepting(thread.terminal))
            .collect();
        if ended.iter().any(|thread| self.role(thread.terminal).is_lazy) {
            ended.retain(|thread| self.role(thread.terminal).is_lazy);
            going_on.clear();
        }
        let skipped = ended.iter().any(|thread| self.role(thread.terminal).is_skip);
        ended.retain(|thread| self.role(thread.terminal).is_skip == skipped);

        let class = ended.iter().map(|thread| self.role(thread.terminal).class).max().unwrap_or(0);
        let contexts = contexts_of(&ended);
        let mut resumed = self.resume(&contexts, false)?;
        if matches!(contexts[..], [Contexts::START | Contexts::SPACE_OR_START]) {
            // A lead is no lexeme, so the grammar starts after it just as it does without one.
            return Ok(resumed);
        }
        if !skipped || lexer.skip_repeats {
            resumed = self.with_skip(lexer, resumed, &contexts, class)?;
        }
        going_on.retain(|thread| self.lexicon.alphabet(thread.terminal).first.len() > 0);
        let begun = self.chart.intern_threads(&mut going_on);
        let next = self.with_texts(resumed, &mut going_on);
        Ok(self.chart.intern_state(State { begun, ..self.chart.state(next) }))
    }

    fn survivors(&mut self, threads: u32, byte: u8) -> Result<Vec<Thread>> {
        let mut survivors = Vec::new();
        self.lexicon.spend(8 + self.chart.threads.get(threads).len())?;
        for thread in self.chart.threads.get(threads) {
            let terminal = self.lexicon.next(thread.terminal, byte)?;
            survivors.extend((terminal != DEAD).then_some(Thread { terminal, ..*thread }));
        }
        Ok(survivors)
    }

    /// Adds the ignored lexeme to a state in which `contexts` have resumed (none: the start). It
    /// is that of the last lexeme's grammar while more of that can come, and else the outermost.
    pub(super) fn with_skip(
        &mut self,
        lexer: &GreedyLexer,
        state: StateId,
        contexts: &[ContextId],
        class: usize,
    ) -> Result<StateId> {
        let expects = |class: &usize| {
            let has_token = *class == 0 && !self.chart.tokens(state).is_empty();
            has_token
                || self
                    .chart
                    .texts(state)
                    .iter()
                    .any(|thread| self.role(thread.terminal).class == *class)
        };
        let Some(class) = [class, 0].into_iter().find(expects) else { return Ok(state) };
        let terminal = terminal(self.program, self.chart, self.lexicon, lexer.skips[class])?;
        if terminal == DEAD {
            return Ok(state);
        }
        // After it, the same items resume once more.
        let mut items: Vec<_> = contexts
            .iter()
            .flat_map(|&context| self.chart.contexts.items(context))
            .copied()
            .collect();
        if contexts.is_empty() {
            items.extend(self.chart.contexts.items(Contexts::START));
        }
        items.sort_unstable();
        items.dedup();
        let context = self.chart.contexts.finish(&items, false, None);
        Ok(self.with_texts(state, &mut vec![Thread { terminal, context }]))
    }

    /// Gathers a state's tokens. Lexemes end or go on together, so all walk the trie together.
    pub(super) fn walk_greedily<'t>(
        &mut self,
        trie: &'t Trie,
        state: StateId,
        gather: &mut Gather<'t>,
    ) -> Result<()> {
        let mut pending = vec![(Trie::ROOT, state)];
        while let Some((node, state)) = pending.pop() {
            if let Some(group) = trie.group(trie.node(node))
                && let Some(len) = self.settle_greedily(state, group)?
            {
                gather.add_group(group, len);
            } else {
                self.walk_children(node, state, gather, &mut pending)?;
            }
        }
        Ok(())
    }

    /// The length up to which a group's tokens are allowed, if length alone decides.
    fn settle_greedily(&mut self, state: StateId, group: &Group) -> Result<Option<usize>> {
        let mut involved = Vec::new();
        for list in [self.chart.state(state).begun, self.chart.state(state).texts] {
            let takes = |thread: &&Thread| {
                self.lexicon.alphabet(thread.terminal).first.overlaps(&group.first_bytes)
            };
            if involved.is_empty() {
                involved.extend(
                    self.chart.threads.get(list).iter().filter(takes).map(|thread| thread.terminal),
                );
            }
        }
        if involved.iter().any(|&lex| self.role(lex).is_lazy) {
            return Ok(None);
        }
        // A begun lexeme that refuses some first bytes leaves those to others, and never settles.
        let mut longest = Some(0);
        for lex in involved {
            match self.scans.reaches.settle(self.lexicon, self.trie, lex, group)? {
                Some(reach) if reach.sure >= group.longest() => return Ok(Some(reach.sure)),
                Some(reach) if reach.sure > 0 => longest = longest.map(|len| reach.sure.max(len)),
                _ => longest = None,
            }
        }
        Ok(longest)
    }
}
