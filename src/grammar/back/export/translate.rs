//! From the rules to terms: what the target lacks is rebuilt, loosened or refused.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Target;
use super::orders::Orders;
use super::terms::{Term, TermId, Terms};
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::regex::{Node, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules, TokenName, Unordered};
use crate::limits::{Limit, deeper};

/// The most states that one intersection or difference may be written out as.
const MAX_STATES: usize = 40_000;

pub(super) fn translate(
    rules: &mut Rules,
    target: Target,
    losses: Option<&mut Vec<Warning>>,
) -> Result<Terms> {
    let mut translator = Translator {
        terms: Terms::new(rules.limits.fuel(Limit::CompileWork)),
        productive: rules.productive_from(0),
        exprs: vec![None; rules.exprs().len()],
        rules,
        target,
        losses,
        within: None,
        named: FxHashMap::default(),
        twins: FxHashMap::default(),
        texts: FxHashMap::default(),
        states: FxHashMap::default(),
        divides: FxHashMap::default(),
        reported: FxHashSet::default(),
    };
    translator.terms.start = translator.expr(translator.rules.start)?;
    Ok(translator.terms)
}

/// A rule or a state, which may be met again while it is being translated.
#[derive(Clone, Copy)]
enum Progress {
    Begun,
    /// It turned out to be recursive. References to it use this rule until it is finished.
    Recurs(usize, TermId),
    Done(TermId),
}

struct Translator<'a> {
    rules: &'a mut Rules,
    target: Target,
    losses: Option<&'a mut Vec<Warning>>,
    terms: Terms,
    productive: Vec<bool>,
    /// The innermost rule that has a place.
    within: Option<RuleId>,
    exprs: Vec<Option<TermId>>,
    named: FxHashMap<RuleId, Progress>,
    /// Rules by name and body, since each schema in a tool list brings its own `ws` and `string`.
    twins: FxHashMap<(String, TermId), TermId>,
    texts: FxHashMap<Rx, TermId>,
    states: FxHashMap<Rx, Progress>,
    divides: FxHashMap<Rx, bool>,
    reported: FxHashSet<(String, Option<Place>)>,
}

impl Translator<'_> {
    fn expr(&mut self, id: ExprId) -> Result<TermId> {
        if let Some(known) = self.exprs[id.0 as usize] {
            return Ok(known);
        } else if !self.productive[id.0 as usize] {
            return Ok(TermId::NOTHING);
        }
        self.terms.fuel.spend(1)?;
        let term = deeper(|| self.build(id))?;
        self.exprs[id.0 as usize] = Some(term);
        Ok(term)
    }

    fn each(&mut self, ids: impl IntoIterator<Item = ExprId>) -> Result<Vec<TermId>> {
        ids.into_iter().map(|id| self.expr(id)).collect()
    }

    fn build(&mut self, id: ExprId) -> Result<TermId> {
        Ok(match self.rules.expr(id).clone() {
            Expr::Text(rx) => match self.text(rx)? {
                term if self.target == Target::Gbnf || term <= TermId::EMPTY => term,
                term => self.terms.add(Term::Lexeme(term)),
            },
            Expr::Token(token) => {
                let not = if token.negated { "!" } else { "" };
                let can_say = !token.negated || self.target == Target::Gbnf;
                self.terms.add(Term::Token(match token.name {
                    TokenName::Id(id) if can_say => format!("{not}<[{id}]>"),
                    TokenName::Text(text) if can_say => format!("{not}{text}"),
                    _ => {
                        let message = match self.target {
                            Target::Gbnf => "GBNF can't exclude several tokens at once",
                            Target::Lark => "Lark can't express `!<…>`",
                        };
                        let error = Error::new(ErrorKind::Unsupported, message);
                        return Err(token.place.into_iter().fold(error, Error::at));
                    }
                }))
            }
            Expr::Rule(rule) => self.rule(rule)?,
            Expr::Seq(parts) => {
                let parts = self.each(parts)?;
                self.terms.seq(parts)
            }
            Expr::Alt(choices) => {
                let choices = self.each(choices)?;
                self.terms.alt(choices)
            }
            Expr::Repeat { item, min, max } => {
                let item = self.expr(item)?;
                self.terms.repeat(item, min, max)
            }
            Expr::Unordered(set) => self.unordered(&set)?,
            Expr::Guarded { container, place } => {
                let (constraint, loss) = match place.to_string().rsplit('/').next() {
                    Some("uniqueItems") => ("`uniqueItems`", "items may repeat"),
                    Some("minProperties") => {
                        ("`minProperties`", "a key may repeat, and count twice")
                    }
                    _ => (
                        "the distinct keys that this `not`, `oneOf` or `if` needs",
                        "a key may repeat",
                    ),
                };
                self.lose(constraint, loss, Some(place))?;
                self.expr(container)?
            }
            Expr::Fresh => TermId::EMPTY,
        })
    }

    fn rule(&mut self, id: RuleId) -> Result<TermId> {
        let name = self.rules.rule(id).name.clone();
        match self.named.get(&id) {
            Some(&(Progress::Done(term) | Progress::Recurs(_, term))) => return Ok(term),
            Some(Progress::Begun) => {
                let (index, term) = self.terms.rule(&name, TermId::NOTHING);
                self.named.insert(id, Progress::Recurs(index, term));
                return Ok(term);
            }
            None => _ = self.named.insert(id, Progress::Begun),
        }
        let outer = self.within;
        self.within = self.rules.rule(id).place.as_ref().map_or(outer, |_| Some(id));
        let body = self.expr(self.rules.rule(id).body)?;
        self.within = outer;
        let term = match self.named[&id] {
            Progress::Recurs(index, term) => {
                self.terms.rules[index].body = body;
                term
            }
            _ => *self
                .twins
                .entry((name, body))
                .or_insert_with_key(|(name, _)| self.terms.rule(name, body).1),
        };
        self.named.insert(id, Progress::Done(term));
        Ok(term)
    }

    fn unordered(&mut self, set: &Unordered) -> Result<TermId> {
        if Orders::are_few(set) {
            let entries = self.each(set.members.iter().map(|member| member.entry))?;
            let other = self.expr(set.other.unwrap_or(Rules::NOTHING))?;
            let separator = self.expr(set.separator)?;
            return Ok(Orders::new(&mut self.terms, set, entries, other, separator).all());
        }
        let loss = "a key may repeat, and a `required` one may be missing";
        self.lose("keys in any order (`key-order`)", loss, Some(set.place.clone()))?;
        let entries = self.each(set.members.iter().map(|member| member.entry).chain(set.other))?;
        let (entry, separator) = (self.terms.alt(entries), self.expr(set.separator)?);
        let least = set.min.max(set.members.iter().filter(|member| member.required).count() as u32);
        let most = set.max.or(set.other.is_none().then_some(set.members.len() as u32));
        if most == Some(0) {
            return Ok(TermId::EMPTY);
        }
        let another = self.terms.seq([separator, entry]);
        let others = self.terms.repeat(another, least.saturating_sub(1), most.map(|most| most - 1));
        let some = self.terms.seq([entry, others]);
        Ok(self.terms.repeat(some, least.min(1), Some(1)))
    }

    /// Refuses `constraint`, or if loss is allowed, notes it.
    fn lose(&mut self, constraint: &str, loss: &str, place: Option<Place>) -> Result<()> {
        let target = if self.target == Target::Gbnf { "GBNF" } else { "Lark" };
        let message = format!("{target} can't express {constraint}");
        let Some(losses) = &mut self.losses else {
            let error = Error::new(ErrorKind::Unsupported, message)
                .with_hint(format!("in a lossy export, {loss}"));
            return Err(place.into_iter().fold(error, Error::at));
        };
        if self.reported.insert((message.clone(), place.clone())) {
            losses.push(Warning::new(format!("{message}, so {loss}"), place));
        }
        Ok(())
    }

    fn text(&mut self, rx: Rx) -> Result<TermId> {
        if let Some(&known) = self.texts.get(&rx) {
            return Ok(known);
        }
        self.terms.fuel.spend(1)?;
        let term = deeper(|| self.build_text(rx))?;
        self.texts.insert(rx, term);
        Ok(term)
    }

    fn texts(&mut self, parts: &[Rx]) -> Result<Vec<TermId>> {
        parts.iter().map(|&part| self.text(part)).collect()
    }

    fn build_text(&mut self, rx: Rx) -> Result<TermId> {
        Ok(match self.rules.regexes.node(rx).clone() {
            _ if self.rules.is_empty(rx)? => TermId::NOTHING,
            Node::Empty => TermId::EMPTY,
            Node::Set(id) => self.terms.set(self.rules.regexes.char_set(id).clone()),
            Node::Concat(..) => self.chain(rx)?,
            Node::Alt(choices) => {
                let choices = self.texts(&choices)?;
                self.terms.alt(choices)
            }
            Node::Repeat { item, min, max } => {
                let item = self.text(item)?;
                self.terms.repeat(item, min, max)
            }
            Node::Indexed(indexed) if indexed.prefix.choices().is_some() => {
                let choices =
                    self.rules.literals(indexed.prefix.choices().into_iter().flatten())?;
                let spelled = indexed.codes.spell_all(&mut self.rules.regexes, choices);
                self.text(spelled)?
            }
            _ if self.target == Target::Gbnf || self.divides(rx) => self.automaton(rx)?,
            Node::And(parts) => {
                let parts = self.texts(&parts)?;
                self.terms.add(Term::And(parts))
            }
            Node::Minus(from, what) => match (self.text(from)?, self.text(what)?) {
                (from, TermId::NOTHING) => from,
                (from, what) => {
                    let not = self.terms.add(Term::Not(what));
                    self.terms.add(Term::And(vec![from, not]))
                }
            },
            _ => self.automaton(rx)?,
        })
    }

    /// A concatenation, with its runs of single characters joined.
    fn chain(&mut self, mut rx: Rx) -> Result<TermId> {
        let (mut parts, mut run) = (Vec::new(), String::new());
        while rx != Rx::EMPTY {
            let (head, rest) = self.rules.regexes.head_and_rest(rx);
            self.terms.fuel.spend(1)?;
            let head = self.text(head)?;
            match &self.terms[head] {
                Term::Literal(text) => run += text,
                _ => parts.extend([self.terms.add(Term::Literal(std::mem::take(&mut run))), head]),
            }
            rx = rest;
        }
        parts.push(self.terms.add(Term::Literal(run)));
        Ok(self.terms.seq(parts))
    }

    /// Whether it has a `multipleOf` or an `x-quote` in it, for which Lark has no operator.
    fn divides(&mut self, rx: Rx) -> bool {
        if self.rules.regexes.facts(rx).plain {
            return false;
        } else if let Some(&known) = self.divides.get(&rx) {
            return known;
        }
        let divides = deeper(|| match self.rules.regexes.node(rx).clone() {
            Node::Concat(a, b) | Node::Minus(a, b) => self.divides(a) || self.divides(b),
            Node::Alt(parts) | Node::And(parts) => parts.iter().any(|&part| self.divides(part)),
            Node::Repeat { item, .. } => self.divides(item),
            _ => true,
        });
        self.divides.insert(rx, divides);
        divides
    }

    /// An intersection or difference, written out state by state.
    fn automaton(&mut self, rx: Rx) -> Result<TermId> {
        if self.is_small(rx)? {
            return self.state(rx);
        }
        let constraint = match self.divides(rx) {
            _ if self.rules.regexes.facts(rx).has_index => "this `x-quote`",
            true => "this `multipleOf`",
            false => "this `pattern` or `format` with its `maxLength` or other constraints",
        };
        let place = self.within.and_then(|rule| self.rules.rule(rule).place.clone());
        let constraint = format!("{constraint} in under {MAX_STATES} states");
        self.lose(&constraint, "only part of that is enforced", place)?;
        let regexes = &mut self.rules.regexes;
        if let Node::Indexed(indexed) = regexes.node(rx).clone() {
            let anything = regexes.anything();
            let spelled = indexed.codes.spell_all(regexes, anything);
            return self.text(spelled);
        }
        let rank = |&part: &Rx| match regexes.node(part) {
            Node::Multiple(_) | Node::Indexed(_) => 0,
            // A bare repetition only bounds the length, so it is the least useful part to keep.
            Node::Repeat { .. } => 1,
            _ => 2,
        };
        let kept = match regexes.node(rx) {
            Node::And(parts) => parts.iter().copied().max_by_key(rank),
            &Node::Minus(from, _) => Some(from),
            _ => None,
        };
        self.text(
            kept.ok_or_else(|| {
                Error::new(ErrorKind::Internal, "an automaton with no looser form")
            })?,
        )
    }

    fn is_small(&mut self, start: Rx) -> Result<bool> {
        let (mut seen, mut pending) = (FxHashSet::from_iter([start]), vec![start]);
        while seen.len() <= MAX_STATES
            && let Some(state) = pending.pop()
        {
            for (_, next) in self.rules.transitions(state)? {
                let is_new =
                    !self.rules.regexes.facts(next).plain && !self.states.contains_key(&next);
                if is_new && seen.insert(next) {
                    pending.push(next);
                }
            }
        }
        Ok(seen.len() <= MAX_STATES)
    }

    /// A number's automaton has no cycle but loops on one state, so it needs no rule, and can
    /// stand inside one of Lark's terminals.
    fn state(&mut self, state: Rx) -> Result<TermId> {
        match self.states.get(&state) {
            _ if self.rules.regexes.facts(state).plain => return self.text(state),
            Some(&(Progress::Done(term) | Progress::Recurs(_, term))) => return Ok(term),
            Some(Progress::Begun) => {
                let (index, term) = self.terms.rule("", TermId::NOTHING);
                self.states.insert(state, Progress::Recurs(index, term));
                return Ok(term);
            }
            None => _ = self.states.insert(state, Progress::Begun),
        }
        let (mut stay, mut ways) = (TermId::NOTHING, Vec::new());
        for (set, next) in self.rules.transitions(state)? {
            let set = self.terms.set(set);
            if next == state {
                stay = set;
            } else {
                let rest = deeper(|| self.state(next))?;
                ways.push(self.terms.seq([set, rest]));
            }
        }
        if self.rules.regexes.is_nullable(state) {
            ways.push(TermId::EMPTY);
        }
        let parts = [self.terms.repeat(stay, 0, None), self.terms.alt(ways)];
        let mut term = self.terms.seq(parts);
        if let Progress::Recurs(index, rule) = self.states[&state] {
            self.terms.rules[index].body = std::mem::replace(&mut term, rule);
        }
        self.states.insert(state, Progress::Done(term));
        Ok(term)
    }
}
