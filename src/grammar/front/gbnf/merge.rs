//! Finds the parts of a grammar that are regular, so that each can run as one automaton.

use crate::error::Result;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};

/// Past this many choices, merging a chain of rules would copy its choices at every link.
const MOST_CHOICES: usize = 256;

/// Fills [`Rules::merged`] with every expression that reaches no token and no recursion.
pub(super) fn mark_regular(rules: &mut Rules) -> Result<()> {
    let count = rules.exprs().len();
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
        let Some(rx) = merge(rules, id) else { continue };
        rules.merged.insert(id, rx);
        for &user in &users[id.0 as usize] {
            waiting[user.0 as usize] -= 1;
            if waiting[user.0 as usize] == 0 {
                ready.push(user);
            }
        }
    }
    Ok(())
}

fn merge(rules: &mut Rules, id: ExprId) -> Option<Rx> {
    let parts: Vec<Rx> = rules.parts(id).iter().map(|part| rules.merged[part]).collect();
    match *rules.expr(id) {
        Expr::Text(rx) => Some(rx),
        Expr::Rule(_) | Expr::Seq(_) => Some(rules.regexes.seq(&parts)),
        Expr::Alt(_) => {
            let is_small = |&rx: &Rx| rules.regexes.choice_count(rx) <= MOST_CHOICES;
            parts.iter().all(is_small).then(|| rules.regexes.alt(&parts))
        }
        Expr::Repeat { min, max, .. } => Some(rules.regexes.repeat(parts[0], min, max)),
        Expr::Token(_) | Expr::Unordered(_) | Expr::Guarded { .. } | Expr::Fresh => None,
    }
}
