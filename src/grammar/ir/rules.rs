//! The rules IR: what every front end produces, and what the matcher and the exporters read.
//!
//! It is a context-free grammar over characters, with no lexer: a text matches if any way of
//! cutting it into [`Expr::Text`] pieces does. Expressions live in an arena, and each refers only
//! to earlier ones; recursion goes through [`Expr::Rule`].

use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::marks::{Mark, NumberRange};
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::limits::{Fuel, Limit, Limits};
use crate::memory::map_bytes;
use crate::quotes::Sources;

/// An index into [`Rules`]' expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ExprId(pub(crate) u32);

/// An index into [`Rules`]' named rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RuleId(pub(crate) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    /// Any text that the regular expression matches.
    Text(Rx),
    /// One whole token, special or not.
    Token(TokenTerm),
    Rule(RuleId),
    Seq(Vec<ExprId>),
    Alt(Vec<ExprId>),
    Repeat {
        item: ExprId,
        min: u32,
        max: Option<u32>,
    },
    Unordered(Box<Unordered>),
    /// A JSON array or object, from its opening bracket to its closing one, with [`Expr::Fresh`]
    /// after some of its items or keys. The place is the keyword that asked for it.
    ///
    /// The matcher only looks ahead to the end of the items that are open. The front end must
    /// therefore ensure that each later item that is *required* has more possible values than there
    /// can be items before it. Otherwise the text could reach a dead end.
    Guarded {
        container: ExprId,
        place: Place,
    },
    /// Matches no text. Holds if the array item or object key that ends here differs, as a JSON
    /// value, from each one before it in the same [`Expr::Guarded`] container.
    Fresh,
}

/// A token, named before the vocabulary is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TokenTerm {
    pub(crate) name: TokenName,
    /// Matches any one token but this, and but the end tokens.
    pub(crate) negated: bool,
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TokenName {
    Id(u32),
    /// Any of these, which are sorted and in the vocabulary. Only from Lark.
    Ids(Vec<std::ops::RangeInclusive<u32>>),
    /// The token's whole text, such as `<think>`.
    Text(String),
    /// Any of these, each of which is one token. Only in a negated terminal.
    Several(Vec<TokenName>),
}

/// Entries in any order, with a separator between each two. No entry may match the empty text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unordered {
    /// Each of these comes at most once.
    pub(crate) members: Vec<Member>,
    /// Among the first so many members, those that are required keep their order.
    pub(crate) ordered: usize,
    /// This may come any number of times.
    pub(crate) other: Option<ExprId>,
    pub(crate) separator: ExprId,
    /// Bounds on the number of entries, members and others together.
    pub(crate) min: u32,
    pub(crate) max: Option<u32>,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub(crate) entry: ExprId,
    pub(crate) required: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// A hint for exports and reports: any text, and not always unique.
    pub(crate) name: String,
    pub(crate) body: ExprId,
    pub(crate) place: Option<Place>,
}

/// A grammar. Rules may be left-recursive, ambiguous, unreachable or unproductive.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) regexes: Regexes,
    exprs: Vec<Expr>,
    rules: Vec<Rule>,
    /// Expressions that are best run as one automaton, with the equal regular expression. They
    /// keep their shape as well, for exports and reports.
    pub(crate) merged: FxHashMap<ExprId, Rx>,
    pub(crate) start: ExprId,
    /// The front end guarantees that a greedy lexer, given each [`Expr::Text`] as a lexeme, matches
    /// the same texts. llguidance runs such rules as they are; other rules are first cut into
    /// lexemes.
    pub(crate) greedy_safe: bool,
    /// The rules are from Python's Lark.
    pub(crate) is_from_lark: bool,
    /// Lints that only the front end can make, because the rules no longer show them.
    pub(crate) findings: Vec<Warning>,
    /// The alternatives and optional parts, if the rules are read for tests and not for matching.
    pub(crate) marks: Option<Vec<Mark>>,
    /// The terminals for a schema's numbers, each with the values that it spells.
    pub(crate) number_ranges: Vec<(Rx, NumberRange)>,
    /// The sources that came with the options, if an `x-quote` uses them.
    pub(crate) given_sources: Sources,
    /// The place of an `x-quote` that has no source yet. It takes any value, so the rules must not be run.
    pub(crate) unsourced: Option<Place>,
    /// Whether that is allowed, because a request can compile the grammar again with its messages.
    pub(crate) may_lack_sources: bool,
    pub(crate) limits: Limits,
    /// The work that compiling may still do.
    pub(crate) fuel: Fuel,
}

impl Rules {
    /// Matches nothing.
    pub(crate) const NOTHING: ExprId = ExprId(0);
    /// Matches the empty text.
    pub(crate) const EMPTY: ExprId = ExprId(1);

    /// The name of the rules for the text that a Lark grammar ignores.
    pub(crate) const IGNORED: &str = "%ignore";

    /// The name of the rule for a JSON Schema inside a Lark grammar.
    pub(crate) const SCHEMA: &str = "%json";

    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            regexes: Regexes::new(),
            exprs: vec![Expr::Text(Rx::NOTHING), Expr::Text(Rx::EMPTY)],
            rules: Vec::new(),
            merged: FxHashMap::default(),
            start: Self::NOTHING,
            greedy_safe: false,
            is_from_lark: false,
            findings: Vec::new(),
            marks: None,
            number_ranges: Vec::new(),
            given_sources: Sources::default(),
            unsourced: None,
            may_lack_sources: false,
            limits,
            fuel: limits.fuel(Limit::CompileWork),
        }
    }

    /// Rules for a grammar that has a recipe, and so can get its sources later.
    pub(crate) fn with_recipe(limits: Limits) -> Self {
        Self { may_lack_sources: true, ..Self::new(limits) }
    }

    pub(crate) fn expr(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize]
    }

    /// Every expression, each after its parts.
    pub(crate) fn exprs(&self) -> &[Expr] {
        &self.exprs
    }

    pub(crate) fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id.0 as usize]
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Whether we wrote these rules for a JSON Schema, and no user wrote them as text.
    pub(crate) fn is_from_schema(&self) -> bool {
        let in_text = |rule: &Rule| matches!(rule.place, Some(Place::Text { .. }));
        !self.rules.is_empty() && !self.rules.iter().any(in_text)
    }

    /// Counts compile work, and checks the limits on size.
    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.limits.check(Limit::Rules, self.rules.len())?;
        self.limits.check(Limit::RegexSize, self.regexes.len())?;
        self.regexes.spend(&mut self.fuel, steps)
    }

    /// [`Regexes::is_empty`], counted as compile work.
    pub(crate) fn is_empty(&mut self, rx: Rx) -> Result<bool> {
        self.regexes.is_empty(rx, &mut self.fuel)
    }

    /// [`Regexes::transitions`], counted as compile work.
    pub(crate) fn transitions(&mut self, rx: Rx) -> Result<Vec<(CharSet, Rx)>> {
        self.regexes.transitions(rx, &mut self.fuel)
    }

    /// [`Regexes::matches`], counted as compile work.
    pub(crate) fn matches(&mut self, rx: Rx, text: &str) -> Result<bool> {
        self.regexes.matches(rx, text, &mut self.fuel)
    }

    /// About how much memory it holds. The lists and names inside expressions and rules are taken to be
    /// as large as those are themselves.
    pub(crate) fn bytes(&self) -> usize {
        let own = size_of_val(&self.exprs[..])
            + size_of_val(&self.rules[..])
            + size_of_val(&self.number_ranges[..]);
        self.regexes.bytes() + 2 * (own + self.given_sources.bytes()) + map_bytes(&self.merged)
    }

    /// A new rule, which matches nothing until it is defined.
    pub(crate) fn declare(&mut self, name: impl Into<String>, place: Option<Place>) -> RuleId {
        self.rules.push(Rule { name: name.into(), body: Self::NOTHING, place });
        RuleId(self.rules.len() as u32 - 1)
    }

    pub(crate) fn define(&mut self, rule: RuleId, body: ExprId) {
        self.rules[rule.0 as usize].body = body;
    }

    pub(crate) fn set_place(&mut self, rule: RuleId, place: Place) {
        self.rules[rule.0 as usize].place = Some(place);
    }

    /// Changes an expression for all its users. The new one must have no parts.
    pub(crate) fn replace(&mut self, id: ExprId, expr: Expr) {
        self.exprs[id.0 as usize] = expr;
    }

    /// Declares and defines a rule, and refers to it.
    pub(crate) fn named(
        &mut self,
        name: impl Into<String>,
        place: Option<Place>,
        body: ExprId,
    ) -> ExprId {
        let rule = self.declare(name, place);
        self.define(rule, body);
        self.add(Expr::Rule(rule))
    }

    /// Adds an expression as it is. The constructors below simplify first.
    pub(crate) fn add(&mut self, expr: Expr) -> ExprId {
        self.fuel.charge(1);
        self.exprs.push(expr);
        ExprId(self.exprs.len() as u32 - 1)
    }

    pub(crate) fn text(&mut self, rx: Rx) -> ExprId {
        match rx {
            Rx::NOTHING => Self::NOTHING,
            Rx::EMPTY => Self::EMPTY,
            _ => self.add(Expr::Text(rx)),
        }
    }

    pub(crate) fn literal(&mut self, text: &str) -> ExprId {
        let rx = self.regexes.literal(text);
        self.text(rx)
    }

    /// Any one of some texts, counted as compile work.
    pub(crate) fn literals<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> Result<Rx> {
        let literals =
            texts.map(|text| self.spend(text.len()).map(|()| self.regexes.literal(text)));
        let literals = literals.collect::<Result<Vec<_>>>()?;
        Ok(self.regexes.alt(&literals))
    }

    pub(crate) fn token(&mut self, name: TokenName, place: &Place) -> ExprId {
        self.add(Expr::Token(TokenTerm { name, negated: false, place: Some(place.clone()) }))
    }

    /// Any one token but these, and but the end tokens.
    pub(crate) fn other_token(&mut self, mut names: Vec<TokenName>, place: &Place) -> ExprId {
        self.fuel.charge(names.len());
        let name = if names.len() == 1 { names.remove(0) } else { TokenName::Several(names) };
        self.add(Expr::Token(TokenTerm { name, negated: true, place: Some(place.clone()) }))
    }

    pub(crate) fn seq(&mut self, parts: impl IntoIterator<Item = ExprId>) -> ExprId {
        let parts: Vec<_> = parts.into_iter().filter(|&part| part != Self::EMPTY).collect();
        match parts[..] {
            [] => Self::EMPTY,
            [only] => only,
            _ if parts.contains(&Self::NOTHING) => Self::NOTHING,
            _ => self.add(Expr::Seq(parts)),
        }
    }

    pub(crate) fn alt(&mut self, choices: impl IntoIterator<Item = ExprId>) -> ExprId {
        let choices: Vec<_> = choices.into_iter().filter(|&one| one != Self::NOTHING).collect();
        match choices[..] {
            [] => Self::NOTHING,
            [only] => only,
            _ => self.add(Expr::Alt(choices)),
        }
    }

    pub(crate) fn repeat(&mut self, item: ExprId, min: u32, max: Option<u32>) -> ExprId {
        match (item, min, max) {
            _ if max.is_some_and(|max| max < min) => Self::NOTHING,
            (Self::EMPTY, ..) | (_, _, Some(0)) | (Self::NOTHING, 0, _) => Self::EMPTY,
            (Self::NOTHING, ..) | (_, 1, Some(1)) => item,
            _ => self.add(Expr::Repeat { item, min, max }),
        }
    }

    pub(crate) fn optional(&mut self, item: ExprId) -> ExprId {
        self.repeat(item, 0, Some(1))
    }

    /// The expressions that `id` is made of; for a reference, the rule's body.
    pub(crate) fn parts(&self, id: ExprId) -> Vec<ExprId> {
        match self.expr(id) {
            Expr::Text(_) | Expr::Token(_) | Expr::Fresh => Vec::new(),
            Expr::Rule(rule) => vec![self.rule(*rule).body],
            Expr::Seq(parts) | Expr::Alt(parts) => parts.clone(),
            Expr::Repeat { item, .. } | Expr::Guarded { container: item, .. } => vec![*item],
            Expr::Unordered(set) => {
                let entries = set.members.iter().map(|member| member.entry);
                entries.chain(set.other).chain([set.separator]).collect()
            }
        }
    }
}

/// The error for an `x-quote` that has no source.
pub(crate) fn no_source(place: Place) -> Error {
    Error::new(ErrorKind::InvalidArgument, "`x-quote` has no source to quote from")
        .at(place)
        .with_hint("put the text in `x-source` at the schema's root, or pass it as a source")
}

impl Expr {
    /// The same expression with each part replaced. A reference has no parts here.
    pub(crate) fn map_parts(mut self, mut replace: impl FnMut(ExprId) -> ExprId) -> Self {
        let replace = |part: &mut ExprId| *part = replace(*part);
        match &mut self {
            Self::Text(_) | Self::Token(_) | Self::Rule(_) | Self::Fresh => {}
            Self::Seq(parts) | Self::Alt(parts) => parts.iter_mut().for_each(replace),
            Self::Repeat { item, .. } | Self::Guarded { container: item, .. } => {
                std::iter::once(item).for_each(replace);
            }
            Self::Unordered(set) => {
                let entries = set.members.iter_mut().map(|member| &mut member.entry);
                entries.chain(&mut set.other).chain([&mut set.separator]).for_each(replace);
            }
        }
        self
    }
}
