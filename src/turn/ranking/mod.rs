//! The probabilities of a grammar's choices, or of the likeliest few among millions.
//!
//! The choices' tokens form a tree, whose root is the prompt. A *node* is a path in that tree whose probability is
//! known. The logits after it give those of its children, none of which can be likelier. So a best-first search can
//! stop as soon as no open node is likelier than the choices that it needs. Each round asks for the logits of several
//! *branches*: a node, with the tokens that must follow it. An engine may decode them together, or only the first.

mod spelling;

use std::collections::HashMap;

use self::spelling::{Speller, Spelling};
use super::plan::Plan;
use super::request::Options;
use super::{ScoredChoice, Wanted};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::sampling::LogProbabilities;
use crate::vocab::TokenId;

/// The most choices that all get a probability, and the most that a search can be asked for.
const MOST_SCORED: usize = 65_536;
const MOST_SEARCHED_FOR: usize = 1000;

/// The most branches in a round, and the most rows of logits for one of them and for all.
pub(crate) const MOST_BRANCHES: usize = 16;
const MOST_ROWS_OF_BRANCH: usize = 16;
const MOST_ROWS: usize = 64;

/// Unless all choices must be scored in full, a round leaves the nodes that are so many nats behind its best.
const ROUND_SPREAD: f64 = 5.0;

/// After so many rows, and some more for each choice that is wanted, a search only finishes the longest paths.
const SEARCH_ROWS: usize = 2048;
const SEARCH_ROWS_PER_CHOICE: usize = 16;

/// A search never gets to more than its likeliest so many nodes.
const MOST_OPEN: usize = 1 << 15;

/// For a question, the options that have not been scored in full may together have this share.
const TOLERANCE: f64 = 1e-3;

#[derive(Clone)]
pub(super) struct Ranking {
    speller: Speller,
    prompt: Vec<TokenId>,
    aim: Aim,
    most_rows: usize,
    /// The most promising is last.
    open: Vec<Node>,
    /// Those that want logits. There are none once it has finished.
    round: Vec<Branch>,
    /// The log-probability of each choice so far, by its position in the index.
    found: HashMap<u32, f64>,
    rows: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Aim {
    All,
    AllWithinTolerance,
    Likeliest(usize),
}

#[derive(Clone)]
struct Node {
    path: Vec<TokenId>,
    log_probability: f64,
    /// Those that begin with the path. `None` while too many choices do to tokenise them all.
    spellings: Option<Vec<Spelling>>,
}

#[derive(Clone)]
struct Branch {
    node: Node,
    /// The prompt, the node's path, and the tokens that must follow.
    tokens: Vec<TokenId>,
    rows: usize,
}

/// The logarithm of a sum, from those of its terms.
fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let highest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    let rest = || terms.map(|term| (term - highest).exp()).sum::<f64>().ln();
    if highest.is_finite() { highest + rest() } else { highest }
}

/// Refuses what a ranking would ignore.
pub(super) fn check(options: &Options, count: usize) -> Result<()> {
    let choices = options.grammar.as_ref().and_then(|grammar| grammar.choices.as_ref());
    let is_search = count < choices.map_or(0, |choices| choices.len() as usize);
    let faults = [
        (choices.is_none(), "anything but a list of choices for a grammar"),
        (choices.is_some_and(|choices| choices.choice(0).is_empty()), "an empty choice"),
        (
            count == 0 || is_search && count > MOST_SEARCHED_FOR,
            "a count that isn't from 1 to 1,000",
        ),
        (
            !is_search && choices.is_some_and(|choices| choices.len() as usize > MOST_SCORED),
            "over 65,536 choices, unless only the likeliest are asked for",
        ),
        (options.tools.is_some(), "tools"),
        (options.prefill, "a prefill"),
        (options.reasoning.is_some() || options.thinks, "reasoning"),
        (!options.stops.is_empty(), "stop strings"),
        (!options.logit_bias.is_empty(), "a logit bias"),
        (options.needs_logits() || options.confidence, "scores or explanations of tokens"),
    ];
    let Some((_, what)) = faults.into_iter().find(|(is_there, _)| *is_there) else { return Ok(()) };
    let message = format!("the probabilities of choices can't be had with {what}");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

impl Ranking {
    /// `None` if the request is to generate.
    pub(super) fn new(plan: &Plan) -> Result<Option<Box<Self>>> {
        let Plan { options, prompt, context_size, .. } = plan;
        let choices = options.grammar.as_ref().and_then(|grammar| grammar.choices.as_ref());
        let Some((count, choices)) = options.likeliest.zip(choices) else { return Ok(None) };
        let mut tokens = prompt.tokens.clone();
        let speller = Speller::new(plan, choices, &mut tokens, *context_size);
        let aim = match options.question {
            Some(_) => Aim::AllWithinTolerance,
            None if count < choices.len() as usize => Aim::Likeliest(count),
            None => Aim::All,
        };
        let spellings = (!matches!(aim, Aim::Likeliest(_))).then(|| speller.spell(&[]));
        let root =
            Node { path: Vec::new(), log_probability: 0.0, spellings: spellings.transpose()? };
        let mut ranking = Box::new(Self {
            speller,
            prompt: tokens,
            aim,
            most_rows: options.rows_up_to(MOST_ROWS_OF_BRANCH),
            open: vec![root],
            round: Vec::new(),
            found: HashMap::new(),
            rows: 0,
        });
        ranking.begin_round().map(|()| Some(ranking))
    }

    pub(super) fn branches(&self) -> impl Iterator<Item = Wanted<'_>> {
        self.round.iter().map(|branch| (&branch.tokens[..], branch.rows))
    }

    /// How many tokens all branches share.
    #[cfg(feature = "llama")]
    pub(super) fn trunk(&self) -> usize {
        self.prompt.len()
    }

    /// Takes the rows of the first branches.
    pub(super) fn feed(&mut self, mut rows: &[impl AsRef<[f32]>]) -> Result<()> {
        self.rows += rows.len();
        for Branch { mut node, tokens, rows: count } in std::mem::take(&mut self.round) {
            let own = rows.split_off(..count).unwrap_or_default();
            for (logits, next) in own.iter().zip(tokens.len() + 1 - count..) {
                let mut children = self.children(&node, logits.as_ref())?;
                // Within a branch, a node has only the one child.
                match tokens.get(next).and_then(|_| children.pop()) {
                    Some(child) => node = child,
                    None => self.open.append(&mut children),
                }
            }
            self.open.extend(own.is_empty().then_some(node));
        }
        self.begin_round()
    }

    /// Also counts the choices that end at the node.
    fn children(&mut self, node: &Node, logits: &[f32]) -> Result<Vec<Node>> {
        let all = LogProbabilities::new(logits, None)?;
        let of = |token| f64::from(all.of(token));
        let (ended, next) = self.speller.split(&node.path, node.spellings.as_deref())?;
        // An answer that starts with `10` starts with `1` too, but counts only for the longer choice.
        let going_on = log_sum(next.iter().map(|(token, _)| of(*token))).exp().min(1.0);
        for choice in ended {
            self.count(choice, node.log_probability + (-going_on).ln_1p());
        }
        let given = match node.path.is_empty() {
            true => self.speller.healed_tokens().map_or(0.0, |it| log_sum(it.into_iter().map(of))),
            false => 0.0,
        };
        let child = |(token, spellings)| Node {
            path: [&node.path[..], &[token]].concat(),
            log_probability: (node.log_probability + of(token) - given).max(f64::NEG_INFINITY),
            spellings,
        };
        Ok(next.into_iter().map(child).collect())
    }

    fn count(&mut self, choice: u32, log_probability: f64) {
        let known = self.found.entry(choice).or_insert(f64::NEG_INFINITY);
        *known = log_sum([*known, log_probability].into_iter());
    }

    /// A node must be likelier than this to matter.
    fn floor(&self) -> f64 {
        match self.aim {
            Aim::All => f64::NEG_INFINITY,
            Aim::AllWithinTolerance => {
                log_sum(self.found.values().copied()) + (TOLERANCE / self.open.len() as f64).ln()
            }
            Aim::Likeliest(count) => {
                let mut found = Vec::from_iter(self.found.values().copied());
                found.sort_by(|a, b| b.total_cmp(a));
                found.get(count - 1).map_or(f64::NEG_INFINITY, |last| last - self.speller.margin())
            }
        }
    }

    fn begin_round(&mut self) -> Result<()> {
        let (is_late, is_over) = match self.aim {
            Aim::Likeliest(count) => {
                let enough = SEARCH_ROWS + SEARCH_ROWS_PER_CHOICE * count;
                let is_late = self.rows >= enough;
                (is_late, is_late && self.found.len() >= count || self.rows >= 2 * enough)
            }
            _ => (false, false),
        };
        let depth = |node: &Node| if is_late { node.path.len() } else { 0 };
        let by_promise = |a: &Node, b: &Node| {
            depth(a).cmp(&depth(b)).then(a.log_probability.total_cmp(&b.log_probability))
        };
        self.open.sort_by(by_promise);
        if let Aim::Likeliest(_) = self.aim {
            self.open.drain(..self.open.len().saturating_sub(MOST_OPEN));
        }
        let (mut floor, mut rows) = (self.floor(), 0);
        while !is_over
            && self.round.len() < MOST_BRANCHES
            && rows < MOST_ROWS
            && let Some(mut node) = self.open.pop_if(|node| is_late || node.log_probability > floor)
        {
            if node.spellings.is_none() {
                node.spellings = self.speller.spell_if_few(&node.path)?;
            }
            match node.spellings.as_deref() {
                Some(all) if all.iter().all(|it| it.tokens.len() == node.path.len()) => {
                    all.iter().for_each(|it| self.count(it.choice, node.log_probability));
                }
                _ => {
                    if self.aim != Aim::All {
                        floor = floor.max(node.log_probability - ROUND_SPREAD);
                    }
                    self.round.push(self.branch(node));
                    rows += self.round[self.round.len() - 1].rows;
                }
            }
        }
        Ok(())
    }

    fn branch(&self, node: Node) -> Branch {
        let (mut tokens, mut rows) = ([&self.prompt[..], &node.path].concat(), 1);
        let all = node.spellings.as_deref().unwrap_or_default();
        for at in (node.path.len()..).take(self.most_rows - 1) {
            let mut next = all.iter().filter_map(|it| it.tokens.get(at));
            let only = next.next().filter(|&first| next.all(|other| other == first));
            // Nothing is asked of what follows a choice, unless a longer one may.
            let Some(only) = only.filter(|_| all.iter().any(|it| it.tokens.len() > at + 1)) else {
                break;
            };
            tokens.push(*only);
            rows += 1;
        }
        Branch { node, tokens, rows }
    }

    /// Once no branch is left: the choices, the likeliest first, and a warning if the search was cut short.
    pub(super) fn finish(mut self) -> Result<(Vec<ScoredChoice>, Option<Warning>)> {
        let (floor, open) = (self.floor(), std::mem::take(&mut self.open));
        let best_open = open.iter().map(|it| it.log_probability).fold(f64::NEG_INFINITY, f64::max);
        let warning = (matches!(self.aim, Aim::Likeliest(_)) && best_open > floor).then(|| {
            let most = best_open.exp();
            let message = format!(
                "the search of the choices was cut short, and may have missed one with up to {most:.1e}"
            );
            Warning::new(message, None)
        });
        let count = if let Aim::Likeliest(count) = self.aim { count } else { usize::MAX };
        for node in open.into_iter().filter(|_| count == usize::MAX) {
            let all = node.spellings.unwrap_or_default();
            let each = node.log_probability - (all.len() as f64).ln();
            all.iter().for_each(|spelling| self.count(spelling.choice, each));
        }
        let mut found = Vec::from_iter(self.found);
        found.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        found.truncate(count);
        let total = log_sum(found.iter().map(|it| it.1));
        if !total.is_finite() {
            return Err(Error::new(
                ErrorKind::Sampling,
                "the model gives no choice any probability",
            ));
        }
        let scored = |(choice, own): (u32, f64)| ScoredChoice {
            text: self.speller.choices.choice(choice).into(),
            probability: (own - total).exp(),
            unscaled: own.exp().min(1.0),
        };
        Ok((found.into_iter().map(scored).collect(), warning))
    }
}
