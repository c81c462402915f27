//! What the rules of two grammars show about their texts.

use super::graph::{Graph, NodeId};
use super::simulation::Simulation;
use super::{lexemes, probes, within_limits};
use crate::error::{ErrorKind, Result};
use crate::grammar::front::embed::embed;
use crate::grammar::front::lark::Lark;
use crate::grammar::ir::regex::Shortest;
use crate::grammar::ir::rules::{Expr, Rules};
use crate::grammar::{Form, Grammar};
use crate::limits::Limits;

/// Comparing two regular grammars may take this share of the work limit. The rest is for a simulation.
const REGULAR_SHARE: u64 = 2;

const TOO_HARD: &str = "a proof would take more work than the limits allow";
const NO_SIMULATION: &str = "the rules could not be matched up part by part";
const GREEDY_LEXER: &str =
    "the rules prove nothing, since llguidance's greedy lexer may cut a text in another way";
const NOT_CONTEXT_FREE: &str =
    "the rules prove nothing, since items must be distinct or keys may come in any order";

/// Two grammars in one graph. Side 0 is the old grammar, and side 1 the new one.
pub(super) struct Comparison {
    graph: Graph,
    sides: [Side; 2],
}

#[derive(Default)]
struct Side {
    bounds: Bounds,
    is_lark: bool,
    /// Whether its lexemes have shown that it accepts nothing beyond the other side.
    is_within_by_lexemes: bool,
    is_too_hard: bool,
    shortest_example: Option<String>,
}

/// A grammar in the graph. A lexer or a guard can refuse texts that its rules derive.
#[derive(Clone, Copy, Default)]
struct Bounds {
    /// It matches about what the grammar does.
    rough: Option<NodeId>,
    /// It matches all that the grammar does.
    upper: Option<NodeId>,
    /// It matches only what the grammar does.
    lower: Option<NodeId>,
}

impl Comparison {
    pub(super) fn new(grammars: [&Grammar; 2], limits: Limits) -> Result<Self> {
        let (mut graph, mut sides) = (Graph::new(limits), <[Side; 2]>::default());
        for (side, grammar) in sides.iter_mut().zip(grammars) {
            graph.refuel();
            side.is_lark = matches!(grammar.form, Form::Lark(_));
            let Some(bounds) = within_limits(bounds(&mut graph, grammar))? else {
                // The graph is half built, so it proves nothing.
                let sides = [(); 2].map(|()| Side { is_too_hard: true, ..Side::default() });
                return Ok(Self { graph, sides });
            };
            side.bounds = bounds;
        }
        if let [Form::Lark(old), Form::Lark(new)] = grammars.map(|grammar| &grammar.form) {
            let is_within = within_limits(lexemes::compare([old, new], limits))?;
            for (index, side) in sides.iter_mut().enumerate() {
                side.is_within_by_lexemes = is_within.is_some_and(|both| both[index]);
                side.is_too_hard = is_within.is_none();
            }
        }
        Ok(Self { graph, sides })
    }

    /// Whether it is proven that this side accepts nothing beyond the other.
    pub(super) fn proves(&mut self, side: usize) -> Result<bool> {
        if self.sides[side].is_within_by_lexemes {
            return Ok(true);
        }
        self.graph.refuel();
        let proof = within_limits(self.find_proof(side))?;
        self.sides[side].is_too_hard |= proof.is_none();
        Ok(proof == Some(true))
    }

    fn find_proof(&mut self, side: usize) -> Result<bool> {
        let provable = self.provable(side);
        if let Some(pair) = self.rough(side)
            && let Some(own) = self.graph.regex(pair.0)?
            && let Some(other) = self.graph.regex(pair.1)?
        {
            match self.graph.excess(own, other, REGULAR_SHARE)? {
                Shortest::Found(text) => {
                    self.sides[side].shortest_example = Some(text);
                    return Ok(false);
                }
                Shortest::Nothing if provable == Some(pair) => return Ok(true),
                Shortest::Nothing => {}
                Shortest::TooHard => self.sides[side].is_too_hard = true,
            }
        }
        provable.map_or(Ok(false), |(own, other)| Simulation::proves(&mut self.graph, own, other))
    }

    /// A second and costlier try, for rules that have been regrouped.
    pub(super) fn proves_by_unfolding(&mut self, side: usize) -> Result<bool> {
        let Some((own, other)) = self.provable(side) else { return Ok(false) };
        self.graph.refuel();
        let proof = Simulation::proves_by_unfolding(&mut self.graph, own, other);
        Ok(within_limits(proof)? == Some(true))
    }

    /// If both grammars are regular, [`Self::proves`] has found a text that only this side's rules derive.
    pub(super) fn shortest_example(&mut self, side: usize) -> Option<String> {
        self.sides[side].shortest_example.take()
    }

    /// Texts of this side's rules that the other side may lack.
    pub(super) fn probes(&mut self, side: usize) -> Result<Vec<String>> {
        let Some((own, other)) = self.rough(side) else { return Ok(Vec::new()) };
        self.graph.refuel();
        probes::probes(&mut self.graph, own, other)
    }

    /// Why there is no proof for this side.
    pub(super) fn obstacle(&self, side: usize) -> &'static str {
        let (own, other) = (&self.sides[side], &self.sides[1 - side]);
        match (own.bounds.upper, other.bounds.lower) {
            _ if own.is_too_hard => TOO_HARD,
            (Some(_), Some(_)) if !own.is_lark || own.bounds.lower.is_some() => NO_SIMULATION,
            (Some(_), None) if !other.is_lark => NOT_CONTEXT_FREE,
            _ => GREEDY_LEXER,
        }
    }

    fn rough(&self, side: usize) -> Option<(NodeId, NodeId)> {
        self.sides[side].bounds.rough.zip(self.sides[1 - side].bounds.rough)
    }

    /// If the second of these nodes covers the first, the other side accepts all that this one does.
    fn provable(&self, side: usize) -> Option<(NodeId, NodeId)> {
        self.sides[side].bounds.upper.zip(self.sides[1 - side].bounds.lower)
    }
}

fn bounds(graph: &mut Graph, grammar: &Grammar) -> Result<Bounds> {
    let rules = match &grammar.form {
        Form::Program(program) => &program.rules,
        Form::Lark(lark) => return lark_bounds(graph, grammar, lark),
    };
    let start = Some(graph.import(rules)?);
    let is_loosened = |expr: &Expr| matches!(expr, Expr::Fresh | Expr::Unordered(_));
    let lower = start.filter(|_| !rules.exprs().iter().any(is_loosened));
    Ok(Bounds { rough: start, upper: start, lower })
}

fn lark_bounds(graph: &mut Graph, grammar: &Grammar, lark: &Lark) -> Result<Bounds> {
    let lower = if_supported(grammar.to_rules())?.map(|rules| graph.import(&rules)).transpose()?;
    let program = lark.exact_program();
    let lexer =
        program.as_ref().and_then(|program| Some((program.lexer.as_ref()?, &program.rules)));
    let ignores_nothing =
        lexer.is_some_and(|(lexer, rules)| rules.regexes.facts(lexer.skips[0]).max_len == 0);
    if lower.is_some() && ignores_nothing {
        return Ok(Bounds { rough: lower, upper: lower, lower });
    } else if lark.names_tokens {
        return Ok(Bounds::default());
    }
    // These rules cut a text in every way, and have ignored text after each lexeme.
    let mut rules = Rules::new(graph.arena.limits);
    let Some(start) = if_supported(embed(&mut rules, grammar, |_, rx| rx))? else {
        return Ok(Bounds::default());
    };
    rules.start = start;
    let rough = Some(graph.import(&rules)?);
    let is_upper = ignores_nothing || lexer.is_some_and(|(lexer, _)| !lexer.skips_at_start);
    Ok(Bounds { rough, upper: rough.filter(|_| is_upper), lower })
}

fn if_supported<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) => Ok(None),
        other => other.map(Some),
    }
}
