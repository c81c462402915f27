//! A grammar's rules with the shape that they have in its source, and with no lexer built in.

use std::path::Path;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::outline::{Part, PartId, Terminal, TerminalId};
use super::{expand, modules};
use crate::error::Result;
use crate::grammar::front::pattern::first_match::FirstMatch;
use crate::grammar::front::pattern::nfa::Nfa;
use crate::grammar::front::pattern::{Term, plain};
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::grammar::written::{Lexer, Written};

pub(crate) fn read(
    source: &str,
    start_rule: Option<&str>,
    folder: Option<&Path>,
    mut rules: Rules,
) -> Result<Written> {
    let program = modules::load(source, folder, &mut rules)?;
    let outline = expand::expand(&program, start_rule, &mut rules, &mut Vec::new())?;
    let matches = outline.terminals.iter().map(|terminal| matches_of(terminal, &mut rules));
    let matches = matches.collect::<Result<IndexVec<TerminalId, _>>>()?;
    let declared =
        outline.rules.iter().map(|it| rules.declare(&it.name.text, Some(it.name.place.clone())));
    let declared = Vec::from_iter(declared);

    // A part comes after those that it is made of.
    let (mut exprs, mut terminals) = (IndexVec::<PartId, ExprId>::new(), FxHashMap::default());
    for part in &outline.parts {
        let expr = match *part {
            Part::Empty => Rules::EMPTY,
            Part::Terminal(id) => {
                let (Terminal { name, place, .. }, mut expr) =
                    (&outline.terminals[id], rules.text(matches[id]));
                if let Some(name) = name {
                    expr = rules.named(name, Some(place.clone()), expr);
                    terminals.insert(expr, matches[id]);
                }
                expr
            }
            Part::Ignored => {
                let one = rules
                    .regexes
                    .alt(&Vec::from_iter(outline.ignored.iter().map(|&id| matches[id])));
                let one = rules.text(one);
                let any = rules.repeat(one, 0, None);
                rules.named(Rules::IGNORED, None, any)
            }
            Part::Rule(index) => rules.add(Expr::Rule(declared[index])),
            Part::Pair(first, second) => rules.seq([exprs[first], exprs[second]]),
            Part::Alt(ref choices) => match choices[..] {
                [item, empty] if exprs[empty] == Rules::EMPTY => rules.optional(exprs[item]),
                _ => rules.alt(choices.iter().map(|&choice| exprs[choice])),
            },
            Part::Repeat { item, min, max } => rules.repeat(exprs[item], min, max),
            Part::Marked { part, kind, item } => {
                let (place, source) = &program.sources[&(item, kind)];
                rules.mark(exprs[part], kind, place.clone(), source)
            }
        };
        exprs.push(expr);
    }
    declared
        .into_iter()
        .zip(&outline.rules)
        .for_each(|(id, rule)| rules.define(id, exprs[rule.body]));
    rules.start = outline.start.map_or(Rules::NOTHING, |start| exprs[start]);
    Ok(Written { lexer: Lexer::EachLongest, terminals, ..rules.into() })
}

/// What a terminal can match at the start of a text. With a lazy quantifier or an assertion, that is far
/// less than the pattern's shape suggests.
fn matches_of(terminal: &Terminal, rules: &mut Rules) -> Result<Rx> {
    let is_subtle =
        |term: &Term| term.is_assertion() || matches!(term, Term::Repeat { lazy: true, .. });
    if !terminal.term.any(&is_subtle) {
        return Ok(plain(&mut rules.regexes, &terminal.term));
    }
    let mut nfa = Nfa::new(CharSet::default());
    let pattern = nfa.add(&terminal.term, &mut rules.fuel)?;
    let mut first_match = FirstMatch::new(nfa, &mut rules.fuel)?;
    let attempt = first_match.attempt(pattern, FirstMatch::START, &mut rules.fuel)?;
    let ends = first_match.ends(attempt, &mut rules.fuel)?;
    Ok(first_match.texts(attempt, &ends, rules)?.0)
}
