//! Free text in which a *trigger* starts something else: XGrammar's `TagDispatch`.

use crate::error::{Place, Result};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{ExprId, Rules, TokenName};

/// Up to this many triggers, the text before each gets an automaton of its own, which is the
/// fastest to match. More of them share one, if they can.
const FEW_TRIGGERS: usize = 4;

/// Free text that ends at the first of some triggers, and holds none of some excluded strings.
pub(crate) struct FreeText<'a> {
    triggers: &'a [&'a str],
    excludes: &'a [&'a str],
    /// The texts with no trigger and no excluded string.
    pub(crate) whole: Rx,
    /// The texts that go on after a trigger, or have an excluded string.
    overrun: Rx,
}

impl<'a> FreeText<'a> {
    /// None of the strings may be empty.
    pub(crate) fn new(
        rules: &mut Rules,
        triggers: &'a [&'a str],
        excludes: &'a [&'a str],
    ) -> Result<Self> {
        rules.spend(triggers.iter().chain(excludes).map(|text| text.len()).sum())?;
        let regexes = &mut rules.regexes;
        let [trigger, excluded] = [triggers, excludes].map(|texts| {
            let literals: Vec<_> = texts.iter().map(|text| regexes.literal(text)).collect();
            regexes.alt(&literals)
        });
        let anything = regexes.anything();
        let something = regexes.minus(anything, Rx::EMPTY);
        let passed = regexes.concat(trigger, something);
        let [holding, overrun] = [trigger, passed].map(|trigger| {
            let either = regexes.alt(&[trigger, excluded]);
            regexes.seq(&[anything, either, anything])
        });
        Ok(Self { triggers, excludes, whole: regexes.minus(anything, holding), overrun })
    }

    /// Matches free text and then `trigger`, which must be the first trigger to end. Of two that
    /// end in the same place, the longer counts.
    pub(crate) fn ending_in(&self, rules: &mut Rules, trigger: &str) -> Result<ExprId> {
        let others = || self.triggers.iter().chain(self.excludes);
        rules.spend(others().map(|other| 1 + other.len() * trigger.len() / 256).sum())?;
        if self.triggers.len() > FEW_TRIGGERS && !others().any(|other| can_end_in(other, trigger)) {
            let parts = [rules.text(self.whole), rules.literal(trigger)];
            return Ok(rules.seq(parts));
        }
        let regexes = &mut rules.regexes;
        let anything = regexes.anything();
        let mut ending_in = |text: &str| {
            let literal = regexes.literal(text);
            regexes.concat(anything, literal)
        };
        let longer = self
            .triggers
            .iter()
            .filter(|other| other.len() > trigger.len() && other.ends_with(trigger));
        let mut wrong: Vec<_> = longer.map(|other| ending_in(other)).collect();
        wrong.push(self.overrun);
        let (all, wrong) = (ending_in(trigger), regexes.alt(&wrong));
        let first = regexes.minus(all, wrong);
        Ok(rules.text(first))
    }
}

/// Whether an occurrence of `other` can end inside or at the end of one of `trigger`, without
/// being that one.
fn can_end_in(other: &str, trigger: &str) -> bool {
    let (other, trigger) = (other.as_bytes(), trigger.as_bytes());
    (1..=trigger.len()).any(|end| {
        let start = &trigger[..end];
        (other.ends_with(start) || start.ends_with(other))
            && (end < trigger.len() || other != trigger)
    })
}

/// Matches `free` alone, or `triggered`, which is free text with a trigger and what that starts. If
/// it `loops`, there may be any number of those, and free text after them.
pub(crate) fn dispatch(rules: &mut Rules, free: ExprId, triggered: ExprId, loops: bool) -> ExprId {
    if loops {
        let rounds = rules.repeat(triggered, 0, None);
        rules.seq([rounds, free])
    } else {
        rules.alt([free, triggered])
    }
}

/// The same with tokens: any but the `excluded`, where each trigger in `started` comes with what it
/// starts.
pub(crate) fn token_dispatch(
    rules: &mut Rules,
    started: Vec<(TokenName, ExprId)>,
    mut excluded: Vec<TokenName>,
    loops: bool,
    place: &Place,
) -> ExprId {
    let mut ways = Vec::new();
    for (trigger, rest) in started {
        excluded.push(trigger.clone());
        let trigger = rules.token(trigger, place);
        ways.push(rules.seq([trigger, rest]));
    }
    let other = rules.other_token(excluded, place);
    let (free, ways) = (rules.repeat(other, 0, None), rules.alt(ways));
    let triggered = rules.seq([free, ways]);
    dispatch(rules, free, triggered, loops)
}
