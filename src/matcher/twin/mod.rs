//! The default engine: the masks of llguidance's matcher, each worked out once.
//!
//! `docs/architecture.md` walks through the parts. In short: [`lexicon`] and [`scan`] know single
//! terminals, and serve all grammars; [`chart`] and [`closure`] know one grammar's states;
//! [`masks`] joins the two; [`guard`] and [`budget`] take tokens away; [`lanes`] owns the memory.

mod budget;
mod byte_set;
mod chart;
mod charts;
mod class;
mod closure;
mod costs;
mod ending;
mod exits;
mod greedy;
mod guard;
mod lanes;
mod lexicon;
mod masks;
mod narrow;
mod plan;
mod prepare;
mod progress;
mod reach;
mod runner;
mod scan;
mod slices;
mod token_set;
mod tracker;
mod transfer;
mod trie;
mod visitor;

use std::sync::Arc;

use self::budget::Fit;
use self::chart::StateId;
use self::plan::Plan;
use self::runner::{Position, Runner};
use self::tracker::Cursor;
use self::visitor::Visitor;
use super::lead::Lead;
use super::terminals::TokenTerminal;
use crate::error::{ErrorKind, Result};
use crate::grammar::program::Program;
use crate::limits::{Limit, Limits};
use crate::vocab::{TokenId, Vocabulary};

#[derive(Clone)]
pub(super) struct Twin {
    visitor: Visitor,
    pub(super) is_accepting: bool,
    accepts_empty: bool,
    /// The states before the latest tokens, as far back as they are in the present cache.
    states: Vec<StateId>,
    /// With guards: the cursor before each token.
    cursors: Vec<Cursor>,
    /// Endings that fit in the budget, each with the number of tokens after which it starts. The
    /// first is the one that the budget was set with.
    plans: Vec<(usize, Plan)>,
    /// The endings behind the last mask. Another cache may break a tie between two endings the
    /// other way, and `consume` must still take what the mask allowed.
    reasons: Vec<Plan>,
    tokens: usize,
}

impl Twin {
    pub(super) fn new(vocabulary: &Vocabulary, program: Arc<Program>) -> Result<Self> {
        let token_terminals = TokenTerminal::all_of(&program, vocabulary)?;
        let visitor = Visitor::new(vocabulary, program, token_terminals);
        let mut twin = Self {
            visitor,
            is_accepting: false,
            accepts_empty: false,
            states: Vec::new(),
            cursors: Vec::new(),
            plans: Vec::new(),
            reasons: Vec::new(),
            tokens: 0,
        };
        twin.accepts_empty = twin.run(|runner, at| Ok(runner.is_accepting(at.state)))?;
        twin.restart(Lead::default());
        Ok(twin)
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Runner, &mut Position) -> Result<T>) -> Result<T> {
        self.visitor.run(&mut self.states, |runner, position, _| work(runner, position))
    }

    pub(super) fn cache_id(&self) -> Option<usize> {
        self.visitor.cache_id()
    }

    /// The plan that starts here.
    fn planned(&self) -> Option<Plan> {
        let (start, plan) = self.plans.last()?;
        (*start == self.tokens).then(|| plan.clone())
    }

    /// Writes the mask. `left` is the budget; the result says whether it removed a token.
    pub(super) fn fill(&mut self, mask: &mut [u32], left: Option<usize>) -> Result<bool> {
        let plan = self.planned();
        self.reasons.clear();
        self.visitor.run(&mut self.states, |runner, &mut position, _| {
            let tokens = runner.mask(position.state)?;
            runner.scans.sets.write(tokens, mask);
            if runner.program.has_guards {
                runner.apply_guards(position, mask)?;
            }
            left.map_or(Ok(false), |left| {
                runner.apply_budget(position, left, plan, &mut self.reasons, mask)
            })
        })
    }

    /// Takes a token that isn't an end token, or changes nothing and gives `false`.
    pub(super) fn consume(&mut self, token: TokenId, left: Option<usize>) -> Result<bool> {
        let plan = self.planned();
        let taken = self.visitor.run(&mut self.states, |runner, position, states| {
            let fit =
                left.map(|left| runner.fit_after(*position, token, left, plan, &self.reasons));
            let plan = match fit.transpose()? {
                Some(Fit::No) => return Ok(None),
                Some(Fit::With(plan)) => Some(plan),
                Some(Fit::Easily) | None => None,
            };
            // Last, since the search for an ending overwrites the tracker's logs.
            let Some(next) = runner.advance(*position, token)? else { return Ok(None) };
            states.push(position.state);
            self.cursors.extend(runner.program.has_guards.then_some(position.cursor));
            *position = next;
            Ok(Some((plan, runner.is_accepting(next.state))))
        })?;
        let Some((plan, is_accepting)) = taken else { return Ok(false) };
        self.is_accepting = is_accepting;
        self.tokens += 1;
        self.plans.extend(plan.map(|plan| (self.tokens, plan)));
        Ok(true)
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        self.run(|runner, position| runner.may_end_with(position.state, token))
    }

    /// Goes back to just after the first `kept` of `tokens`, which it has taken.
    pub(super) fn rewind(&mut self, tokens: &[TokenId], kept: usize) -> Result<()> {
        // From before the place where the budget was set, the way back there is sure to fit.
        if let Some((start, plan)) = self.plans.first_mut().filter(|(start, _)| *start > kept) {
            *plan = plan.clone().preceded_by(&tokens[kept..*start]);
            *start = kept;
            self.plans.truncate(1);
        }
        self.plans.truncate(self.plans.partition_point(|(start, _)| *start <= kept));
        let kept = &tokens[..kept];
        let undone = self.tokens - kept.len();
        if undone == 0 {
            return Ok(());
        }
        if let Some(index) = self.states.len().checked_sub(undone).filter(|_| !kept.is_empty()) {
            let cursor = self.cursors.get(kept.len()).copied().unwrap_or_default();
            self.visitor.go_back(Position { state: self.states[index], cursor });
            self.states.truncate(index);
            self.cursors.truncate(kept.len());
            self.tokens = kept.len();
        } else {
            let plans = std::mem::take(&mut self.plans);
            self.restart(self.visitor.lead().clone());
            for &token in kept {
                self.consume(token, None)?;
            }
            self.plans = plans;
        }
        self.is_accepting = self.run(|runner, position| Ok(runner.is_accepting(position.state)))?;
        Ok(())
    }

    pub(super) fn restart(&mut self, lead: Lead) {
        self.is_accepting = self.accepts_empty && lead.repeated.is_empty();
        self.visitor.restart(lead);
        self.states.clear();
        self.cursors.clear();
        self.plans.clear();
        self.tokens = 0;
    }

    pub(super) fn ending(&mut self) -> Result<Option<Vec<TokenId>>> {
        let found = self.run(|runner, position| runner.ending(*position))?;
        Ok(found.into_iter().chain(self.planned()).min_by_key(Plan::len).map(Vec::from_iter))
    }

    /// Keeps `ending` as the plan from here, for a new budget.
    pub(super) fn set_plan(&mut self, ending: &[TokenId]) {
        self.plans = vec![(self.tokens, ending.into())];
    }

    pub(super) fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        self.run(|runner, position| runner.forced_bytes(*position))
    }

    pub(super) fn prepare(&mut self, work: u64) -> Result<()> {
        let room = self.visitor.make_room();
        self.run(|runner, position| {
            runner.lexicon.regexes.fuel =
                Limits::default().with(Limit::MaskWork, work).fuel(Limit::MaskWork);
            match runner.prepare(position.state, room) {
                Err(error) if error.kind() == ErrorKind::Limit => Ok(()),
                result => result,
            }
        })
    }
}
