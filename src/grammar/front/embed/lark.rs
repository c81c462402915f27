//! Rules over characters for a grammar in llguidance's dialect of Lark.
//!
//! Such a grammar is lifted into rules whose terminals are automata over bytes, and which a greedy
//! lexer must cut the text for. Here each automaton becomes an expression over characters, and the
//! lexer is left out. So the result also matches the texts that only another way of cutting gives,
//! as `"if" NAME` does `ifx`, and whoever uses it must check a finished text against the grammar.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::front::lark::Lark;
use crate::grammar::front::pattern::graph::Graph;
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::vocab::Vocabulary;

/// A range of numbers, and the state that each of them leads to.
type Run = (u32, u32, Rx);

pub(crate) fn lifted_rules(lark: &Lark) -> Result<Rules> {
    let program = lark.approximate_program(Vocabulary::bytes().tok_env());
    let lexer = program.as_ref().and_then(|program| program.lexer.as_ref());
    let (Some(program), Some(lexer)) = (&program, lexer.filter(|lexer| lexer.skips.len() == 1))
    else {
        let message = "this Lark grammar can't be a part of another, since it is too large or has \
                       a nested grammar with its own `%ignore`, tokens, parameters, `stop=` or `max_tokens=`";
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let mut rules = program.rules.clone();
    let skip = decode_lexemes(&mut rules, lexer.skips[0])?;
    let ignored = rules.regexes.repeat(skip, 0, (!lexer.skip_repeats).then_some(1));
    for (id, lexeme) in lexemes(&rules) {
        let padded = rules.regexes.concat(lexeme, ignored);
        rules.replace(id, Expr::Text(padded));
    }
    Ok(rules)
}

/// Turns each lexeme of lifted rules into an expression over characters, and gives `skip` as one.
pub(crate) fn decode_lexemes(rules: &mut Rules, skip: Rx) -> Result<Rx> {
    let mut decoder = Decoder { rules, tails: FxHashMap::default() };
    for (id, bytes) in lexemes(decoder.rules) {
        let lexeme = decoder.characters(bytes)?;
        decoder.rules.replace(id, Expr::Text(lexeme));
    }
    decoder.characters(skip)
}

fn lexemes(rules: &Rules) -> Vec<(ExprId, Rx)> {
    let text = |(id, expr): (ExprId, &Expr)| match *expr {
        Expr::Text(rx) if ![Rules::NOTHING, Rules::EMPTY].contains(&id) => Some((id, rx)),
        _ => None,
    };
    (0..).map(ExprId).zip(rules.exprs()).filter_map(text).collect()
}

struct Decoder<'a> {
    rules: &'a mut Rules,
    /// The results of [`Decoder::tails`].
    tails: FxHashMap<(Rx, u32), Vec<Run>>,
}

impl Decoder<'_> {
    /// The texts whose UTF-8 an automaton over bytes accepts.
    fn characters(&mut self, start: Rx) -> Result<Rx> {
        let (mut states, mut graph) = (IndexSet::from([start]), Graph::default());
        while let Some(&state) = states.get_index(graph.len()) {
            let mut sets: IndexMap<Rx, Vec<(u32, u32)>> = IndexMap::new();
            for (byte, next) in self.edges(state)? {
                let (count, bits, least) = match byte {
                    0x00..=0x7F => (0, byte, 0),
                    0xC2..=0xDF => (1, byte & 0x1F, 0x80),
                    0xE0..=0xEF => (2, byte & 0x0F, 0x800),
                    0xF0..=0xF4 => (3, byte & 0x07, 0x1_0000),
                    _ => continue,
                };
                let base = bits << (6 * count);
                for (low, high, target) in self.tails(next, count)? {
                    sets.entry(target).or_default().push(((base + low).max(least), base + high));
                }
            }
            let edges = sets.into_iter().map(|(target, ranges)| {
                (self.rules.regexes.set(CharSet::new(ranges)).0, states.insert_full(target).0)
            });
            let edges = edges.collect();
            graph.push(self.rules.regexes.is_nullable(state), edges);
        }
        graph.into_regex(self.rules, |regexes, labels| {
            regexes.alt(&labels.iter().copied().map(Rx).collect::<Vec<_>>())
        })
    }

    /// Where `count` continuation bytes lead from `state`, by the number that their bits spell.
    fn tails(&mut self, state: Rx, count: u32) -> Result<Vec<Run>> {
        if count == 0 {
            return Ok(vec![(0, 0, state)]);
        } else if let Some(known) = self.tails.get(&(state, count)) {
            return Ok(known.clone());
        }
        let mut runs: Vec<Run> = Vec::new();
        for (byte, next) in self.edges(state)?.into_iter().filter(|(byte, _)| byte & 0xC0 == 0x80) {
            let base = (byte & 0x3F) << (6 * (count - 1));
            for (low, high, target) in self.tails(next, count - 1)? {
                match runs.last_mut() {
                    Some(last) if last.1 + 1 == base + low && last.2 == target => {
                        last.1 = base + high
                    }
                    _ => runs.push((base + low, base + high, target)),
                }
            }
        }
        self.rules.spend(runs.len())?;
        self.tails.insert((state, count), runs.clone());
        Ok(runs)
    }

    /// Each byte that `state` takes, in order, with the state after it.
    fn edges(&mut self, state: Rx) -> Result<Vec<(u32, Rx)>> {
        let mut edges = Vec::new();
        for (bytes, next) in self.rules.transitions(state)? {
            let bytes = bytes.ranges().iter().flat_map(|&(low, high)| low..=high.min(0xFF));
            edges.extend(bytes.map(|byte| (byte, next)));
        }
        self.rules.spend(edges.len())?;
        edges.sort_unstable();
        Ok(edges)
    }
}
