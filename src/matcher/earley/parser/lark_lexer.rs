//! llguidance's lexer, for programs that come from Lark.
//!
//! In llguidance's Lark the lexer is greedy and never backs up. If a lexeme that has begun can take
//! the next byte, it does, and whatever could have followed its end is forgotten. The chart records
//! this with each state's [begun](super::Chart::begun) terminals, which are offered each byte first.

use rustc_hash::FxHashMap;

use super::chart::{ActiveTerminal, StateId, context_set};
use super::contexts::ContextId;
use super::{ContextListId, Parser};
use crate::error::Result;
use crate::grammar::ir::program::GreedyLexer;
use crate::grammar::ir::regex::{Node, Role};
use crate::matcher::earley::dfa::DfaStateId;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::trie::Group;
use crate::memory::map_bytes;

define_list_id! {
    struct TerminalListId;
}

/// What the lexer has worked out for one chart.
#[derive(Default)]
pub(super) struct LexerMemo {
    /// The results of [`LarkLexer::after_byte`] and of [`LarkLexer::after_lexemes`], by their arguments.
    steps: FxHashMap<TerminalListId, StateId>,
    after_lexemes: FxHashMap<(ContextListId, usize), StateId>,
    terminal_lists: Lists<TerminalListId, ActiveTerminal>,
}

impl LexerMemo {
    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.steps) + map_bytes(&self.after_lexemes) + self.terminal_lists.bytes()
    }
}

pub(super) struct LarkLexer<'p, 'a> {
    parser: &'p mut Parser<'a>,
    options: &'a GreedyLexer,
}

impl<'p, 'a> LarkLexer<'p, 'a> {
    /// `None` unless the parser's program comes from Lark.
    pub(super) fn of(parser: &'p mut Parser<'a>) -> Option<Self> {
        let options = parser.program().lexer.as_ref()?;
        Some(Self { parser, options })
    }

    fn role(&self, terminal: &ActiveTerminal) -> Role {
        let dfa = &self.parser.shared.dfa;
        match dfa.regexes.node(dfa.rx(terminal.rest)) {
            Node::Table(state) => state.role(),
            _ => Role { class: 0, is_lazy: false, is_skip: false },
        }
    }

    /// The lexer's start state, from the parser's.
    ///
    /// Unless the grammar asks for it, no `%ignore`d text may come first. But a lexeme that can be
    /// empty ends at a byte that no lexeme takes, and ignored text may follow that empty lexeme.
    pub(super) fn start(&mut self, start: StateId) -> Result<StateId> {
        if self.options.skips_at_start {
            return self.with_ignored(start, &[], 0);
        }
        let mut first = self.parser.chart.terminals(start).to_vec();
        let empty = first.iter().filter(|it| self.parser.shared.dfa.is_accepting(it.rest));
        let contexts = context_set(empty.map(|terminal| terminal.context));
        let after_empty = self.parser.resume(&contexts, false)?;
        let after_empty = self.with_ignored(after_empty, &contexts, 0)?;
        let chart = &mut *self.parser.chart;
        let both = chart.with_terminals(start, &mut chart.terminals(after_empty).to_vec());
        Ok(chart.with_begun(both, &mut first))
    }

    pub(super) fn step(&mut self, state: StateId, byte: u8) -> Result<StateId> {
        let mut going_on = self.advance(self.parser.chart.begun(state).to_vec(), byte)?;
        if going_on.is_empty() {
            going_on = self.advance(self.parser.chart.terminals(state).to_vec(), byte)?;
        }
        // Most bytes of a name have the same effect, whatever else could have come in their place.
        let key = self.parser.memo.lexer.terminal_lists.intern(&going_on);
        if let Some(&known) = self.parser.memo.lexer.steps.get(&key) {
            return Ok(known);
        }
        let next = self.after_byte(going_on)?;
        self.parser.memo.lexer.steps.insert(key, next);
        Ok(next)
    }

    /// The state after a byte that has left these terminals alive.
    fn after_byte(&mut self, mut going_on: Vec<ActiveTerminal>) -> Result<StateId> {
        let mut ended = going_on.clone();
        ended.retain(|terminal| self.parser.shared.dfa.is_accepting(terminal.rest));
        // A lazy lexeme that can end does so, and stops all others.
        if ended.iter().any(|terminal| self.role(terminal).is_lazy) {
            ended.retain(|terminal| self.role(terminal).is_lazy);
            going_on.clear();
        }
        // Ignored text wins over a lexeme with the same text.
        let is_ignored = ended.iter().any(|terminal| self.role(terminal).is_skip);
        ended.retain(|terminal| self.role(terminal).is_skip == is_ignored);

        let class = ended.iter().map(|terminal| self.role(terminal).class).max().unwrap_or(0);
        let contexts = context_set(ended.iter().map(|terminal| terminal.context));
        if matches!(contexts[..], [ContextId::START | ContextId::SPACE_OR_START]) {
            // A lead is no lexeme, so the grammar starts after it just as it does without one.
            return self.parser.resume(&contexts, false);
        }
        let resumed = match !is_ignored || self.options.skip_repeats {
            true => self.after_lexemes(&contexts, class)?,
            false => self.parser.resume(&contexts, false)?,
        };
        going_on.retain(|terminal| !self.parser.shared.dfa.first_bytes(terminal.rest).is_empty());
        let next = self.parser.chart.with_terminals(resumed, &mut going_on.clone());
        Ok(self.parser.chart.with_begun(next, &mut going_on))
    }

    /// The state in which `contexts` resume, [with ignored text](Self::with_ignored).
    fn after_lexemes(&mut self, contexts: &[ContextId], class: usize) -> Result<StateId> {
        let key = (self.parser.memo.context_lists.intern(contexts), class);
        if let Some(&known) = self.parser.memo.lexer.after_lexemes.get(&key) {
            return Ok(known);
        }
        let resumed = self.parser.resume(contexts, false)?;
        let state = self.with_ignored(resumed, contexts, class)?;
        self.parser.memo.lexer.after_lexemes.insert(key, state);
        Ok(state)
    }

    /// The terminals that can take `byte`, after it.
    fn advance(
        &mut self,
        mut terminals: Vec<ActiveTerminal>,
        byte: u8,
    ) -> Result<Vec<ActiveTerminal>> {
        let Parser { shared, fuel, .. } = self.parser;
        fuel.spend(8 + terminals.len())?;
        for terminal in &mut terminals {
            terminal.rest = shared.dfa.next(terminal.rest, byte, fuel)?;
        }
        terminals.retain(|terminal| terminal.rest != DfaStateId::DEAD);
        Ok(terminals)
    }

    /// Lets `%ignore`d text come in `state`, which resuming `contexts` gave. No contexts stand for
    /// the start of the text.
    ///
    /// Each nested grammar has its own ignored text, and `class` says which grammar the last lexeme
    /// was from. That grammar's applies while more of its lexemes can come, and else the outermost's.
    pub(super) fn with_ignored(
        &mut self,
        state: StateId,
        contexts: &[ContextId],
        class: usize,
    ) -> Result<StateId> {
        let chart = &*self.parser.chart;
        let can_continue = |&class: &usize| {
            class == 0 && !chart.tokens(state).is_empty()
                || chart.terminals(state).iter().any(|terminal| self.role(terminal).class == class)
        };
        let Some(class) = [class, 0].into_iter().find(can_continue) else { return Ok(state) };
        let (program, ignored) = (self.parser.program(), self.options.skips[class]);
        let Parser { shared, chart, memo, fuel, .. } = self.parser;
        let rest = memo.terminals.start(program, ignored, &mut shared.dfa, fuel)?;
        if rest == DfaStateId::DEAD {
            return Ok(state);
        }
        // After the ignored text, the same items resume once more.
        let contexts = if contexts.is_empty() { &[ContextId::START] } else { contexts };
        let items = contexts.iter().flat_map(|&context| chart.contexts.items(context));
        let mut items: Vec<_> = items.copied().collect();
        items.sort_unstable();
        items.dedup();
        let context = chart.contexts.intern(&items, false, None);
        Ok(chart.with_terminals(state, &mut vec![ActiveTerminal { rest, context }]))
    }

    /// The length up to which `state` allows a group's tokens, if length alone decides.
    pub(super) fn decide_group(&mut self, state: StateId, group: &Group) -> Result<Option<usize>> {
        // If a begun lexeme takes only some of the group's first bytes, the other terminals get the
        // rest. That lexeme then can't decide the group below, so they need not be looked at.
        let Parser { shared, chart, .. } = self.parser;
        let mut takes_some = |terminals: &[ActiveTerminal]| {
            let mut terminals = terminals.to_vec();
            terminals.retain(|it| shared.dfa.first_bytes(it.rest).overlaps(group.first_bytes()));
            terminals
        };
        let mut involved = takes_some(chart.begun(state));
        if involved.is_empty() {
            involved = takes_some(chart.terminals(state));
        }
        if involved.iter().any(|terminal| self.role(terminal).is_lazy) {
            return Ok(None);
        }
        let mut longest = Some(0);
        for terminal in involved {
            match self.parser.scanner().decide_group(terminal.rest, group)? {
                Some(len) if len >= group.longest() => return Ok(Some(len)),
                Some(len) if len > 0 => longest = longest.map(|longest| len.max(longest)),
                _ => longest = None,
            }
        }
        Ok(longest)
    }
}
