//! Reads llguidance's compiled grammar and lexer back into a program, for our own engine.

use indexmap::{IndexMap, IndexSet};
use llguidance::earley::CGrammar;
use llguidance::earley::lexerspec::{LexemeIdx, LexerSpec};
use llguidance::earley::regexvec::RegexVec;

use super::parser_limits;
use crate::grammar::ir::program::{GreedyLexer, Program};
use crate::grammar::ir::regex::{CharSet, Role, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules, TokenName, TokenTerm};
use crate::limits::Limits;

pub(super) struct Lifting {
    /// The most automaton states to write out, over all lexemes.
    pub(super) states: usize,
    /// The size of the vocabulary that the grammar was compiled for.
    pub(super) tokens: u32,
    /// An ignored lexeme may follow another.
    pub(super) skip_repeats: bool,
    pub(super) limits: Limits,
}

impl Lifting {
    /// `None` if the grammar is too large, or uses parameters, `stop=` or `max_tokens=`.
    pub(super) fn lift(mut self, grammar: &CGrammar) -> Option<Program> {
        let lexer = grammar.lexer_spec();
        if grammar.parametric() || !lexer.can_rollback() {
            return None;
        }
        let mut automata = lexer.to_regex_vec(&mut parser_limits(&self.limits)).ok()?;
        automata.set_fuel(parser_limits(&self.limits).step_lexer_fuel);
        let mut rules = Rules::new(self.limits);
        let mut terminals = Vec::new();
        for index in (0..lexer.lexemes.len()).map(LexemeIdx::new) {
            terminals.push(self.terminal(&mut rules, lexer, &mut automata, index)?);
        }

        let mut symbols = IndexMap::new();
        let declare = |rules: &mut Rules, symbol| {
            let rule = rules.declare(grammar.sym_name(symbol), None);
            (rule, rules.add(Expr::Rule(rule)))
        };
        rules.start =
            symbols.entry(grammar.start()).or_insert(declare(&mut rules, grammar.start())).1;
        let mut next = 0;
        while let Some((&symbol, &(rule, _))) = symbols.get_index(next) {
            let data = grammar.sym_data(symbol);
            let mut choices =
                Vec::from_iter(data.lexeme.map(|lexeme| terminals[lexeme.as_usize()]));
            if data.is_nullable {
                choices.push(Rules::EMPTY);
            }
            for &alternative in &data.rules {
                let parts = grammar.rule_rhs(alternative).0.iter();
                let parts: Vec<_> = parts
                    .map(|&part| symbols.entry(part).or_insert_with(|| declare(&mut rules, part)).1)
                    .collect();
                choices.push(rules.seq(parts));
            }
            let body = rules.alt(choices);
            rules.define(rule, body);
            next += 1;
        }

        let skip = |lexeme: &LexemeIdx| match *rules.expr(terminals[lexeme.as_usize()]) {
            Expr::Text(rx) => rx,
            _ => Rx::NOTHING,
        };
        let skips = lexer.skip_by_class.iter().map(skip).collect();
        let mut program = Program::new(rules).ok()?;
        program.lexer = Some(GreedyLexer {
            skips,
            skip_repeats: self.skip_repeats,
            skips_at_start: lexer.allow_initial_skip,
        });
        Some(program)
    }

    fn terminal(
        &mut self,
        rules: &mut Rules,
        lexer: &LexerSpec,
        automata: &mut RegexVec,
        index: LexemeIdx,
    ) -> Option<ExprId> {
        let spec = lexer.lexeme_spec(index);
        let mut only = lexer.alloc_lexeme_set();
        only.add(index);
        if !lexer.token_range_lexemes(&only).is_empty() {
            rules.spend(self.tokens as usize / 8).ok()?;
            let ids: Vec<_> =
                (0..self.tokens).filter(|&token| spec.contains_token(token)).collect();
            let ranges =
                ids.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..=run[run.len() - 1]).collect();
            return Some(rules.add(Expr::Token(TokenTerm {
                name: TokenName::Ids(ranges),
                negated: false,
                place: None,
            })));
        }

        let role = Role {
            class: spec.class().as_usize(),
            is_lazy: automata.lazy_regexes().contains(index),
            is_skip: lexer.skip_by_class.contains(&index),
        };
        let mut found = IndexSet::from([automata.initial_state(&only)]);
        let mut states = Vec::new();
        while let Some(&state) = found.get_index(states.len()) {
            self.states = self.states.checked_sub(1)?;
            let accepts = automata.state_desc(state).greedy_accepting.is_some();
            let mut edges: IndexMap<usize, Vec<(u32, u32)>> = IndexMap::new();
            if !(accepts && role.is_lazy && !states.is_empty()) {
                // 0xFF is no text: it marks llguidance's special tokens.
                let targets: Vec<_> = (0..0xFF)
                    .map(|byte| (u32::from(byte), automata.transition(state, byte)))
                    .collect();
                for run in targets.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1.is_dead()) {
                    edges
                        .entry(found.insert_full(run[0].1).0)
                        .or_default()
                        .push((run[0].0, run[run.len() - 1].0));
                }
            }
            states.push((
                accepts,
                edges.into_iter().map(|(target, bytes)| (CharSet::new(bytes), target)).collect(),
            ));
        }
        let rx = rules.regexes.table(role, states);
        (!automata.has_error()).then(|| rules.text(rx))
    }
}
