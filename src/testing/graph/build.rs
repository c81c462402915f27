//! Makes a graph's nodes from a grammar's rules and regular expressions.

use rustc_hash::FxHashMap;

use super::{Node, NodeId, Value};
use crate::error::Result;
use crate::grammar::front::schema::rare_forms;
use crate::grammar::ir::regex::{self, CharSet, Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::grammar::written::Written;
use crate::limits::{Fuel, Limit, deeper};

pub(super) struct Builder<'a> {
    rules: &'a Rules,
    regexes: Regexes,
    fuel: Fuel,
    nodes: Vec<Node>,
    known: FxHashMap<Rx, NodeId>,
}

impl<'a> Builder<'a> {
    /// Gives the nodes, their arena, and the whitespace that Lark ignores.
    pub(super) fn run(written: &'a Written) -> Result<(Vec<Node>, Regexes, Box<str>)> {
        let rules = &written.rules;
        let (regexes, fuel) = (rules.regexes.clone(), rules.limits.fuel(Limit::CompileWork));
        let nodes = vec![Node::Choice(Vec::new()); rules.exprs().len()];
        let mut this = Self { rules, regexes, fuel, nodes, known: FxHashMap::default() };
        let ranges = FxHashMap::from_iter(rules.number_ranges.iter().copied());
        let is_schema = rules.is_from_schema() && !written.is_from_text();
        let mut replaced =
            if is_schema { rare_forms(&mut this.regexes) } else { FxHashMap::default() };
        let mut separator = String::new();
        for (id, expr) in (0..).map(ExprId).zip(rules.exprs()) {
            this.nodes[id.0 as usize] = match *expr {
                Expr::Text(rx) => {
                    let (any, range) = (this.regex(rx)?, ranges.get(&rx).copied());
                    let is_fixed =
                        rx == Rx::NOTHING || matches!(this.nodes[any.0 as usize], Node::Literal(_));
                    if range.is_some() || is_schema && !is_fixed {
                        let rest =
                            this.regexes
                                .rewrite(rx, &mut replaced, &|_| true, &mut |min, max| (min, max));
                        let usual = if this.regexes.is_empty(rest, &mut this.fuel)? {
                            any
                        } else {
                            this.regex(rest)?
                        };
                        Node::Value(Value { rx, usual, any, range }.into())
                    } else {
                        Node::Seq(vec![any])
                    }
                }
                Expr::Rule(rule) if rules.rule(rule).name == Rules::IGNORED => {
                    let mut one = rules.rule(rule).body;
                    if let Expr::Repeat { item, .. } = *rules.expr(one) {
                        one = item;
                    }
                    separator = this.whitespace_in(one)?;
                    Node::Gap(one)
                }
                _ => this.expression(expr),
            };
        }
        Ok((this.nodes, this.regexes, separator.into()))
    }

    fn whitespace_in(&mut self, ignored: ExprId) -> Result<String> {
        let Expr::Text(rx) = *self.rules.expr(ignored) else { return Ok(String::new()) };
        for blank in [" ", "\n", "\t"] {
            if self.regexes.matches(rx, blank, &mut self.fuel)? {
                return Ok(blank.into());
            }
        }
        Ok(String::new())
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        ExprId(self.nodes.len() as u32 - 1)
    }

    /// The node for one use of an expression.
    fn part(&mut self, id: ExprId) -> NodeId {
        match &self.nodes[id.0 as usize] {
            value @ Node::Value(_) => self.add(value.clone()),
            _ => id,
        }
    }

    fn expression(&mut self, expr: &Expr) -> Node {
        let rules = self.rules;
        match expr {
            &Expr::Rule(rule) => Node::Rule(rules.rule(rule).body),
            Expr::Seq(parts) => {
                let mut nodes = Vec::from_iter(parts.iter().map(|&part| self.part(part)));
                let is_fresh = |id: &ExprId| *rules.expr(*id) == Expr::Fresh;
                let starts_fresh = |id| matches!(rules.expr(id), Expr::Seq(inner) if inner.first().is_some_and(is_fresh));
                if parts.get(1).is_some_and(|second| is_fresh(second) || starts_fresh(*second)) {
                    nodes[0] = self.add(Node::Distinct(nodes[0]));
                }
                Node::Seq(nodes)
            }
            Expr::Alt(options) => {
                Node::Choice(options.iter().map(|&option| self.part(option)).collect())
            }
            &Expr::Repeat { item, min, max } => Node::Repeat { item, min, max },
            Expr::Unordered(set) => {
                let optional = set.members.iter().filter(|it| !it.required).map(|it| it.entry);
                Node::Entries(
                    set.clone(),
                    self.add(Node::Choice(optional.chain(set.other).collect())),
                )
            }
            &Expr::Guarded { container, .. } => Node::Guarded(container),
            Expr::Fresh => Node::Seq(Vec::new()),
            Expr::Text(_) | Expr::Token(_) => Node::Choice(Vec::new()),
        }
    }

    fn regexes(&mut self, parts: &[Rx]) -> Result<Vec<NodeId>> {
        parts.iter().map(|&part| deeper(|| self.regex(part))).collect()
    }

    fn regex(&mut self, rx: Rx) -> Result<NodeId> {
        if let Some(&known) = self.known.get(&rx) {
            return Ok(known);
        }
        self.fuel.spend(4)?;
        let node = match self.regexes.node(rx).clone() {
            regex::Node::Nothing => Node::Choice(Vec::new()),
            regex::Node::Empty => Node::Literal("".into()),
            regex::Node::Set(id) => {
                let set = self.regexes.char_set(id);
                set.single().map_or_else(
                    || Node::Class(set.clone()),
                    |only| Node::Literal(only.to_string().into()),
                )
            }
            regex::Node::Concat(..) => self.chain(rx)?,
            regex::Node::Alt(options) => Node::Choice(self.regexes(&options)?),
            regex::Node::Repeat { item, min, max } => {
                Node::Repeat { item: self.regexes(&[item])?[0], min, max }
            }
            other => {
                let guides = match other {
                    _ if self.regexes.facts(rx).has_index => Vec::new(),
                    regex::Node::And(parts) => self.regexes(&parts)?,
                    regex::Node::Minus(from, _) => self.regexes(&[from])?,
                    _ => Vec::new(),
                };
                match self.regexes.shortest(rx, &mut self.fuel)? {
                    Some(shortest) => Node::Automaton { rx, guides, shortest: shortest.into() },
                    None => Node::Choice(Vec::new()),
                }
            }
        };
        let id = self.add(node);
        self.known.insert(rx, id);
        Ok(id)
    }

    /// A concatenation, with each run of single characters as one literal.
    fn chain(&mut self, rx: Rx) -> Result<Node> {
        let with_symbol = |part| (part, self.regexes.as_set(part).and_then(CharSet::single));
        let chain = Vec::from_iter(self.regexes.chain(rx).into_iter().map(with_symbol));
        self.fuel.spend(chain.len())?;
        let mut parts = Vec::new();
        for run in chain.chunk_by(|a, b| a.1.is_some() && b.1.is_some()) {
            let literal = Node::Literal(run.iter().filter_map(|part| part.1).collect());
            match run {
                [(only, _)] => parts.extend(self.regexes(&[*only])?),
                _ if run.len() == chain.len() => return Ok(literal),
                _ => parts.push(self.add(literal)),
            }
        }
        Ok(Node::Seq(parts))
    }
}
