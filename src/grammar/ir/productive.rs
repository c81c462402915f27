//! Which expressions match anything at all.

use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};

impl Rules {
    /// For each expression from the index `first` on, whether it matches some text. Earlier ones
    /// are taken to, and so is each [`Expr::Text`] but [`Rules::NOTHING`].
    pub(crate) fn productive_from(&self, first: usize) -> Vec<bool> {
        self.productive_with(first, |_| true)
    }

    /// The same, if only the texts that are `usable` match.
    pub(crate) fn productive_with(&self, first: usize, usable: impl Fn(Rx) -> bool) -> Vec<bool> {
        let exprs = &self.exprs()[first..];
        let mut productive = vec![false; exprs.len()];
        let holds = |productive: &[bool], id: ExprId| {
            id != Self::NOTHING
                && (id.0 as usize).checked_sub(first).is_none_or(|at| productive[at])
        };
        // Each expression waits for a number of its parts, so that a long chain takes one pass.
        let mut users = vec![Vec::new(); exprs.len()];
        let mut missing = vec![0; exprs.len()];
        let mut ready = Vec::new();
        for (index, expr) in exprs.iter().enumerate() {
            let parts = self.parts(ExprId((first + index) as u32));
            let needed = match expr {
                Expr::Text(rx) => usize::from(first + index == 0 || !usable(*rx)),
                Expr::Alt(_) => 1,
                Expr::Repeat { min: 0, .. } | Expr::Unordered(_) => 0,
                _ => parts.len(),
            };
            missing[index] = needed
                .saturating_sub(parts.iter().filter(|&&part| holds(&productive, part)).count());
            for at in parts.iter().filter_map(|part| (part.0 as usize).checked_sub(first)) {
                users[at].push(index);
            }
            if missing[index] == 0 {
                ready.push(index);
            }
        }
        while let Some(index) = ready.pop() {
            if productive[index] {
                continue;
            }
            if let Expr::Unordered(set) = &exprs[index] {
                let present =
                    set.members.iter().filter(|one| holds(&productive, one.entry)).count();
                let has_others = set.other.is_some_and(|other| holds(&productive, other));
                if set.members.iter().any(|one| one.required && !holds(&productive, one.entry))
                    || !has_others && present < set.min as usize
                {
                    continue;
                }
            }
            productive[index] = true;
            for &user in &users[index] {
                missing[user] = missing[user].saturating_sub(1);
                if missing[user] == 0 {
                    ready.push(user);
                }
            }
        }
        productive
    }
}
