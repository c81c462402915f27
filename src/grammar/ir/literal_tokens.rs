//! Puts a token terminal beside each place where a terminal writes out that token's name.
//!
//! For the token `<b>`, the terminal `[a-z]+ "<b>!"` becomes `[a-z]+ ("<b>!" | <b> "!")`. An intersection
//! or a difference can't be taken apart so, and stays as it is.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::regex::{Node, Rx};
use super::rules::{Expr, ExprId, RuleId, Rules, TokenName, TokenTerm};
use crate::error::Result;
use crate::limits::{Limit, deeper};
use crate::vocab::TokenId;

/// The work that one level of the recursion counts as, which bounds its stack.
const WORK_PER_LEVEL: usize = 32;

/// `tokens` has each token by its name. The rules of a JSON Schema are left alone.
pub(crate) fn add_literal_tokens(
    rules: &mut Rules,
    tokens: &BTreeMap<&str, TokenId>,
) -> Result<()> {
    rules.fuel = rules.limits.fuel(Limit::CompileWork);
    let all = (0..rules.exprs().len() as u32).map(ExprId);
    let mut users = vec![Vec::new(); rules.exprs().len()];
    for id in all.clone() {
        rules.parts(id).into_iter().for_each(|part| users[part.0 as usize].push(id));
    }
    let schemas = rules.rules().iter().filter(|rule| rule.name == Rules::SCHEMA);
    let in_schemas = reach(schemas.map(|rule| rule.body).collect(), |id| rules.parts(id));

    let mut splitter = Splitter {
        rules,
        tokens,
        splits: FxHashMap::default(),
        derivatives: FxHashMap::default(),
        rests: FxHashMap::default(),
        undefined: Vec::new(),
    };
    let mut changed = Vec::new();
    for id in all.filter(|id| !in_schemas.contains(id)) {
        if let Expr::Text(rx) = *splitter.rules.expr(id)
            && splitter.split(rx)?.has_tokens()
        {
            let rule = splitter.rule_for(rx);
            splitter.rules.replace(id, Expr::Rule(rule));
            changed.push(id);
        }
    }
    while let Some((rule, rx)) = splitter.undefined.pop() {
        let split = splitter.split(rx)?;
        let body = splitter.join(split);
        splitter.rules.define(rule, body);
    }
    rules.greedy_safe &= changed.is_empty();
    // What has a token in it is no longer one regular expression.
    for id in reach(changed, |id| users[id.0 as usize].clone()) {
        rules.merged.remove(&id);
    }
    Ok(())
}

/// The `pending` expressions, and all that `next` leads to from them.
fn reach(mut pending: Vec<ExprId>, next: impl Fn(ExprId) -> Vec<ExprId>) -> FxHashSet<ExprId> {
    let mut reached = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(next(id));
        }
    }
    reached
}

/// A regular expression with tokens: the text up to the first place that can have one, and the rest.
#[derive(Clone, Copy)]
struct Split {
    lead: Rx,
    rest: ExprId,
}

impl Split {
    fn has_tokens(self) -> bool {
        self.rest != Rules::EMPTY
    }
}

struct Splitter<'a> {
    rules: &'a mut Rules,
    tokens: &'a BTreeMap<&'a str, TokenId>,
    splits: FxHashMap<Rx, Split>,
    derivatives: FxHashMap<(Rx, char), Rx>,
    /// What follows a token is a rule, since in a repetition it can lead back to that token.
    rests: FxHashMap<Rx, RuleId>,
    undefined: Vec<(RuleId, Rx)>,
}

impl Splitter<'_> {
    fn rule_for(&mut self, rx: Rx) -> RuleId {
        *self.rests.entry(rx).or_insert_with(|| {
            let rule = self.rules.declare("text", None);
            self.undefined.push((rule, rx));
            rule
        })
    }

    fn join(&mut self, Split { lead, rest }: Split) -> ExprId {
        let lead = self.rules.text(lead);
        self.rules.seq([lead, rest])
    }

    fn split(&mut self, rx: Rx) -> Result<Split> {
        if let Some(&known) = self.splits.get(&rx) {
            return Ok(known);
        }
        self.rules.spend(WORK_PER_LEVEL)?;
        let split = deeper(|| self.split_anew(rx))?;
        let split = if split.has_tokens() { split } else { Split { lead: rx, ..split } };
        self.splits.insert(rx, split);
        Ok(split)
    }

    fn split_anew(&mut self, rx: Rx) -> Result<Split> {
        let plain = Split { lead: rx, rest: Rules::EMPTY };
        let rest = match self.rules.regexes.node(rx).clone() {
            Node::Set(_) => return self.or_token_first(rx, plain),
            Node::Concat(head, tail) => return self.split_concat(rx, head, tail),
            Node::Alt(choices) => {
                let (mut texts, mut ways) = (Vec::new(), Vec::new());
                for &choice in choices.iter() {
                    match self.split(choice)? {
                        split if split.has_tokens() => ways.push(self.join(split)),
                        _ => texts.push(choice),
                    }
                }
                if ways.is_empty() {
                    return Ok(plain);
                }
                let texts = self.rules.regexes.alt(&texts);
                ways.push(self.rules.text(texts));
                self.rules.alt(ways)
            }
            Node::Repeat { item, min, max } => match self.split(item)? {
                split if split.has_tokens() => {
                    let item = self.join(split);
                    self.rules.repeat(item, min, max)
                }
                _ => return Ok(plain),
            },
            _ => return Ok(plain),
        };
        Ok(Split { lead: Rx::EMPTY, rest })
    }

    fn split_concat(&mut self, rx: Rx, head: Rx, tail: Rx) -> Result<Split> {
        // A name may start inside the head, and end in the tail.
        if let Node::Concat(first, second) = *self.rules.regexes.node(head) {
            let regrouped = self.rules.regexes.seq(&[first, second, tail]);
            return self.split(regrouped);
        }
        let (first, second) = (self.split(head)?, self.split(tail)?);
        if first.has_tokens() {
            let parts = [first.rest, self.join(second)];
            return Ok(Split { rest: self.rules.seq(parts), ..first });
        }
        let split = Split { lead: self.rules.regexes.concat(head, second.lead), ..second };
        // The tail already has the tokens that can come after an empty head.
        let begun = match *self.rules.regexes.node(head) {
            Node::Repeat { item, min: 0, max } => self.rules.regexes.repeat(item, 1, max),
            _ => head,
        };
        let begun = if begun == head { rx } else { self.rules.regexes.concat(begun, tail) };
        self.or_token_first(begun, split)
    }

    /// `split`, or else a token whose name `rx` can start with and then the rest of `rx`.
    fn or_token_first(&mut self, rx: Rx, split: Split) -> Result<Split> {
        let mut ways = Vec::new();
        self.rules.spend(self.tokens.len() / 4)?;
        for (name, &token) in self.tokens {
            let rest = name.chars().try_fold(rx, |rx, symbol| self.after_written(rx, symbol))?;
            if rest != Rx::NOTHING {
                let term = TokenTerm { name: TokenName::Id(token), negated: false, place: None };
                let parts = [Expr::Token(term), Expr::Rule(self.rule_for(rest))];
                let parts = parts.map(|part| self.rules.add(part));
                ways.push(self.rules.seq(parts));
            }
        }
        if ways.is_empty() {
            return Ok(split);
        }
        ways.push(self.join(split));
        Ok(Split { lead: Rx::EMPTY, rest: self.rules.alt(ways) })
    }

    /// The derivative of `rx` by `symbol`, if no class of several characters may match that.
    fn after_written(&mut self, rx: Rx, symbol: char) -> Result<Rx> {
        if !self.rules.regexes.facts(rx).can_start_with(symbol.into()) {
            return Ok(Rx::NOTHING);
        } else if let Some(&known) = self.derivatives.get(&(rx, symbol)) {
            return Ok(known);
        }
        self.rules.spend(WORK_PER_LEVEL)?;
        let after = |this: &mut Self, part| deeper(|| this.after_written(part, symbol));
        let ways = match self.rules.regexes.node(rx).clone() {
            Node::Set(id) if self.rules.regexes.char_set(id).single() == Some(symbol) => {
                vec![Rx::EMPTY]
            }
            Node::Concat(head, tail) => {
                let in_head = after(self, head)?;
                let skips_head = self.rules.regexes.is_nullable(head);
                let in_tail = if skips_head { after(self, tail)? } else { Rx::NOTHING };
                vec![self.rules.regexes.concat(in_head, tail), in_tail]
            }
            Node::Alt(choices) => {
                choices.iter().map(|&choice| after(self, choice)).collect::<Result<_>>()?
            }
            Node::Repeat { item, min, max } => {
                let first = after(self, item)?;
                let regexes = &mut self.rules.regexes;
                let more = regexes.repeat(item, min.saturating_sub(1), max.map(|max| max - 1));
                vec![regexes.concat(first, more)]
            }
            _ => Vec::new(),
        };
        let derivative = self.rules.regexes.alt(&ways);
        self.derivatives.insert((rx, symbol), derivative);
        Ok(derivative)
    }
}
