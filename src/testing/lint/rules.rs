//! Lints that read a grammar's rules.

use rustc_hash::FxHashSet;

use crate::error::{Place, Warning};
use crate::grammar::back::llguidance::lexemes::cut_and_report;
use crate::grammar::ir::regex::{CharSet, Node, Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rule, RuleId, Rules};

/// Bits for the kinds of character that something can match.
const BLANK: u8 = 1;
const DIGIT: u8 = 2;
const OTHER: u8 = 4;

/// How far to search for a rule's way back to itself.
const NEARBY: usize = 200;

pub(super) fn lint(rules: &Rules) -> Vec<Warning> {
    // A schema's rules are ours; what its author can mend is found while it is read.
    if rules.is_from_schema() {
        return Vec::new();
    }
    let in_json = |rule: &Rule| !matches!(rule.place, Some(Place::Text { .. }));
    let productive = rules.productive_from(0);
    let used: FxHashSet<_> = reached(rules, rules.start, usize::MAX, |_| true).collect();
    // In Lark, names and ignored text nearly always run on, and there is no other way to write them.
    let cut = (!rules.is_from_lark).then(|| cut_and_report(rules).ok()).flatten();
    let slow = cut.map(|(_, slow)| slow).unwrap_or_default();
    let kinds = Kinds::of(rules);
    let used_rules: FxHashSet<_> = used.iter().filter_map(|&id| as_rule(rules, id)).collect();

    let mut findings = rules.findings.clone();
    if rules.rules().is_empty() {
        let endless = kinds.endless(rules, rules.start);
        findings.extend(
            endless.map(|kind| Warning::new(format!("the pattern {}", looping(kind)), None)),
        );
    }
    for (id, rule) in (0..).map(RuleId).zip(rules.rules()).filter(|(_, rule)| !in_json(rule)) {
        let mut report = |finding: &str| {
            let message = format!("the rule `{}` {finding}", rule.name.escape_debug());
            findings.push(Warning::new(message, rule.place.clone()));
        };
        if !used_rules.contains(&id) {
            report("is never used");
            continue;
        } else if !productive[rule.body.0 as usize] {
            report("can never finish, so it matches nothing");
            continue;
        }
        let recurs = reached(rules, rule.body, NEARBY, |_| true)
            .any(|part| as_rule(rules, part) == Some(id));
        let own_kind =
            Some(kinds.exprs[rule.body.0 as usize]).filter(|&kind| recurs && is_loopable(kind));
        if let Some(kind) = own_kind.or_else(|| kinds.endless(rules, rule.body)) {
            report(&looping(kind));
        }
        if recurs && takes_one_of_many(rules, rule.body) {
            report(
                "recurs once for each character, which is slow; repeat the class with `+` or `*`",
            );
        } else if slow.binary_search(&id).is_ok() {
            report(
                "repeats text that can run on into what follows it, so llguidance's engine and exported Lark match it one character at a time, which is slow",
            );
        }
    }
    // One rule of a Lark grammar may have become several.
    let mut seen = FxHashSet::default();
    findings.retain(|finding| seen.insert(finding.to_string()));
    findings
}

fn looping(kind: u8) -> String {
    let what = if kind == BLANK { "whitespace" } else { "digits" };
    format!(
        "allows {what} without end, which a model can loop on; give it a bound such as {{0,20}}"
    )
}

fn is_loopable(kind: u8) -> bool {
    kind == BLANK || kind == DIGIT
}

fn as_rule(rules: &Rules, id: ExprId) -> Option<RuleId> {
    match *rules.expr(id) {
        Expr::Rule(rule) => Some(rule),
        _ => None,
    }
}

/// Up to `most` expressions from `start` on, going into those that `enters` holds of.
pub(in crate::testing) fn reached<'r>(
    rules: &'r Rules,
    start: ExprId,
    most: usize,
    enters: impl Fn(ExprId) -> bool + 'r,
) -> impl Iterator<Item = ExprId> + 'r {
    let (mut seen, mut pending) =
        (FxHashSet::from_iter([start]), std::collections::VecDeque::from([start]));
    let next = move || {
        let id = pending.pop_front()?;
        if enters(id) {
            pending
                .extend(rules.parts(id).into_iter().take(most).filter(|&part| seen.insert(part)));
        }
        Some(id)
    };
    std::iter::from_fn(next).take(most)
}

/// The expressions written in one rule's body.
pub(super) fn written(rules: &Rules, body: ExprId) -> impl Iterator<Item = ExprId> {
    reached(rules, body, usize::MAX, |id| as_rule(rules, id).is_none())
}

/// Whether a part of `body` that can't be run as an automaton has a bare, wide class in it.
fn takes_one_of_many(rules: &Rules, body: ExprId) -> bool {
    let is_open = |id| as_rule(rules, id).is_none() && !rules.merged.contains_key(&id);
    let is_wide =
        |set: &CharSet| set.ranges().iter().map(|(low, high)| high - low + 1).sum::<u32>() >= 26;
    let mut regular =
        reached(rules, body, usize::MAX, is_open).filter_map(|id| rules.merged.get(&id));
    !rules.merged.contains_key(&body)
        && regular.any(|&rx| rules.regexes.as_set(rx).is_some_and(is_wide))
}

/// The kinds of character in each regular expression and each expression.
struct Kinds {
    regexes: Vec<u8>,
    /// The kind that a regular expression repeats without end, or 0.
    endless: Vec<u8>,
    exprs: Vec<u8>,
}

impl Kinds {
    fn of(rules: &Rules) -> Self {
        let mut kinds =
            Self { regexes: Vec::new(), endless: Vec::new(), exprs: vec![0; rules.exprs().len()] };
        (0..rules.regexes.len() as u32).for_each(|rx| kinds.add(&rules.regexes, Rx(rx)));
        let mut users = vec![Vec::new(); rules.exprs().len()];
        let mut pending = Vec::new();
        for (id, expr) in (0..).map(ExprId).zip(rules.exprs()) {
            rules.parts(id).iter().for_each(|part| users[part.0 as usize].push(id));
            match expr {
                Expr::Text(rx) => pending.push((id, kinds.regexes[rx.0 as usize])),
                Expr::Token(_) => pending.push((id, OTHER)),
                _ => {}
            }
        }
        while let Some((id, kind)) = pending.pop() {
            let known = &mut kinds.exprs[id.0 as usize];
            if *known | kind != *known {
                *known |= kind;
                pending.extend(users[id.0 as usize].iter().map(|&user| (user, kind)));
            }
        }
        kinds
    }

    fn add(&mut self, regexes: &Regexes, rx: Rx) {
        let parts = text_parts(regexes, rx);
        let mut kind = parts.iter().fold(0, |all, part| all | self.regexes[part.0 as usize]);
        for &(low, high) in regexes.as_set(rx).map_or(&[][..], CharSet::ranges) {
            for symbol in (low..=high).take(16).filter_map(char::from_u32) {
                kind |= match symbol {
                    _ if symbol.is_whitespace() => BLANK,
                    _ if symbol.is_numeric() => DIGIT,
                    _ => OTHER,
                };
            }
        }
        let repeats =
            matches!(regexes.node(rx), Node::Repeat { max: None, .. }) && is_loopable(kind);
        let inner = parts.iter().map(|part| self.endless[part.0 as usize]).max().unwrap_or(0);
        self.endless.push(if repeats { kind } else { inner });
        self.regexes.push(kind);
    }

    /// The kind of character that something written in `body` repeats without end.
    fn endless(&self, rules: &Rules, body: ExprId) -> Option<u8> {
        let repeated = |id| match *rules.expr(id) {
            Expr::Repeat { item, max: None, .. } => self.exprs[item.0 as usize],
            Expr::Text(rx) => self.endless[rx.0 as usize],
            _ => 0,
        };
        written(rules, body).map(repeated).find(|&kind| is_loopable(kind))
    }
}

/// The parts of `rx` that its matches are made of.
pub(super) fn text_parts(regexes: &Regexes, rx: Rx) -> Vec<Rx> {
    match *regexes.node(rx) {
        Node::Concat(head, rest) => vec![head, rest],
        Node::Alt(ref parts) | Node::And(ref parts) => parts.to_vec(),
        Node::Repeat { item, .. } | Node::Minus(item, _) => vec![item],
        _ => Vec::new(),
    }
}
