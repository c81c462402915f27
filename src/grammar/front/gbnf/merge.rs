//! Finds the parts of a grammar that are regular, so that each can run as one automaton.

use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules};

/// Past this many choices, merging a chain of rules would copy its choices at every link.
const MOST_CHOICES: usize = 256;

/// Fills [`Rules::merged`] with every expression that reaches no token and
/// no recursion. The `lazy` rules must be among those, and are cut down to their shortest matches.
pub(super) fn mark_regular(rules: &mut Rules, lazy: &[(RuleId, Place)]) -> Result<()> {
    let count = rules.exprs().len();
    let mut unmerged: FxHashMap<_, _> = lazy.iter().cloned().collect();
    let mut users = vec![Vec::new(); count];
    let mut waiting = vec![0; count];
    let mut ready = Vec::new();
    for id in (0..count as u32).map(ExprId) {
        let parts = rules.parts(id);
        waiting[id.0 as usize] = parts.len();
        parts.iter().for_each(|part| users[part.0 as usize].push(id));
        if parts.is_empty() {
            ready.push(id);
        }
    }
    // A recursive expression waits for itself, and so is never ready.
    while let Some(id) = ready.pop() {
        rules.spend(1)?;
        let Some(mut rx) = merge(rules, id) else { continue };
        if let Expr::Rule(rule) = *rules.expr(id)
            && unmerged.remove(&rule).is_some()
        {
            rx = keep_shortest(rules, rule, rx);
        }
        rules.merged.insert(id, rx);
        for &user in &users[id.0 as usize] {
            waiting[user.0 as usize] -= 1;
            if waiting[user.0 as usize] == 0 {
                ready.push(user);
            }
        }
    }
    match lazy.iter().find(|(rule, _)| unmerged.contains_key(rule)) {
        Some((_, place)) => {
            let message = "a `lazy` rule must be regular, with no recursion and no token in it";
            Err(Error::new(ErrorKind::Unsupported, message)
                .at(place.clone())
                .with_hint("repeat with `*` or `+`"))
        }
        None => Ok(()),
    }
}

/// Redefines `rule`, which matches `rx`, to match only the texts that start with no shorter match.
fn keep_shortest(rules: &mut Rules, rule: RuleId, rx: Rx) -> Rx {
    let shortest = rules.regexes.shortest_matches(rx);
    let body = rules.text(shortest);
    rules.merged.insert(body, shortest);
    rules.define(rule, body);
    shortest
}

fn merge(rules: &mut Rules, id: ExprId) -> Option<Rx> {
    let parts: Vec<Rx> = rules.parts(id).iter().map(|part| rules.merged[part]).collect();
    match *rules.expr(id) {
        Expr::Text(rx) => Some(rx),
        Expr::Rule(_) | Expr::Seq(_) => Some(rules.regexes.seq(&parts)),
        Expr::Alt(_) => {
            let is_small = |rx: &Rx| rules.regexes.choices(rx).len() <= MOST_CHOICES;
            parts.iter().all(is_small).then(|| rules.regexes.alt(&parts))
        }
        Expr::Repeat { min, max, .. } => Some(rules.regexes.repeat(parts[0], min, max)),
        Expr::Token(_) | Expr::Unordered(_) | Expr::Guarded { .. } | Expr::Fresh => None,
    }
}
