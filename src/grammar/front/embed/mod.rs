//! Copies one grammar's rules into another's.

mod lark;

use rustc_hash::FxHashMap;

pub(crate) use self::lark::{decode_lexemes, lifted_rules};
use crate::error::Result;
use crate::grammar::ir::regex::{Code, Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::grammar::{Form, Grammar};

/// Adds `grammar` to `rules`, with each of its terminals replaced by what `change` gives for it.
///
/// For llguidance's dialect of Lark, the result may match a few more texts; see [`lark`].
pub(crate) fn embed(
    rules: &mut Rules,
    grammar: &Grammar,
    mut change: impl FnMut(&mut Regexes, Rx) -> Rx,
) -> Result<ExprId> {
    let lifted;
    let source = match &grammar.form {
        Form::Program(program) => &program.rules,
        Form::Lark(lark) => {
            lifted = lifted_rules(lark)?;
            &lifted
        }
    };
    rules.unsourced = rules.unsourced.take().or(source.unsourced.clone());
    let mut imported = FxHashMap::default();
    let mut terminal = |rules: &mut Rules, rx| {
        let rx = rules.regexes.import(&source.regexes, rx, &mut imported, Code::Same);
        change(&mut rules.regexes, rx)
    };
    let declared: Vec<_> =
        source.rules().iter().map(|rule| rules.declare(&*rule.name, rule.place.clone())).collect();
    let mut copies: Vec<ExprId> = Vec::with_capacity(source.exprs().len());
    for (id, expr) in (0..).map(ExprId).zip(source.exprs()) {
        rules.spend(1)?;
        let copy = match *expr {
            Expr::Text(rx) => {
                let rx = terminal(rules, rx);
                rules.text(rx)
            }
            Expr::Rule(rule) => rules.add(Expr::Rule(declared[rule.0 as usize])),
            _ => rules.add(expr.clone().map_parts(|part| copies[part.0 as usize])),
        };
        if let Some(&rx) = source.merged.get(&id)
            && ![Rules::NOTHING, Rules::EMPTY].contains(&copy)
        {
            let rx = terminal(rules, rx);
            rules.merged.insert(copy, rx);
        }
        copies.push(copy);
    }
    for &(rx, range) in &source.number_ranges {
        let rx = terminal(rules, rx);
        rules.number_ranges.push((rx, range));
    }
    for (&rule, old) in declared.iter().zip(source.rules()) {
        rules.define(rule, copies[old.body.0 as usize]);
    }
    Ok(copies[source.start.0 as usize])
}
