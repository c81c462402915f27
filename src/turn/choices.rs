//! The probability of each of some answers, for classification.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::prompt::Prompt;
use super::request::Options;
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::sampling::LogProbabilities;
use crate::vocab::TokenId;

/// The ways to write the choices as tokens, each with its choice's position.
type Spellings = BTreeMap<Vec<TokenId>, usize>;

/// Finds the log-probability of each spelling after the prompt. Like a turn, it says which tokens it
/// wants logits after, and takes those. Spellings that start alike share logits.
pub(crate) struct Ranking {
    prompt: Vec<TokenId>,
    spellings: Spellings,
    choices: usize,
    /// The starts of spellings that still need logits, each with the tokens that may follow it. In
    /// this order, a start comes before all that continue it.
    open: BTreeMap<Vec<TokenId>, Vec<TokenId>>,
    log_probabilities: HashMap<Vec<TokenId>, f64>,
}

impl Ranking {
    pub(crate) fn new(
        options: &Options,
        tokenizer: &Tokenizer,
        context_size: usize,
        choices: &[&str],
    ) -> Result<Self> {
        let prompt = Prompt::new(tokenizer, options, context_size)?;
        check(options, &prompt, choices)?;
        let mut tokens = [prompt.tokens, tokenizer.encode_markup(&prompt.header)?].concat();
        let spellings = spell(tokenizer, options, &mut tokens, choices)?;
        let needed = tokens.len() + spellings.keys().map(Vec::len).max().unwrap_or(0);
        if needed > context_size {
            let message = format!(
                "the prompt and the longest choice are {needed} tokens, and the context holds {context_size}"
            );
            return Err(Error::new(ErrorKind::ContextFull, message));
        }
        let mut open = BTreeMap::<_, Vec<_>>::new();
        for spelling in spellings.keys() {
            for (len, &next) in spelling.iter().enumerate() {
                open.entry(spelling[..len].to_vec()).or_default().push(next);
            }
        }
        let log_probabilities = HashMap::from([(Vec::new(), 0.0)]);
        Ok(Self { prompt: tokens, spellings, choices: choices.len(), open, log_probabilities })
    }

    /// `None` once it needs no more logits.
    pub(crate) fn tokens(&self) -> Option<Vec<TokenId>> {
        Some([&self.prompt[..], self.open.keys().next()?].concat())
    }

    pub(crate) fn feed(&mut self, logits: &[f32]) -> Result<()> {
        let step = LogProbabilities::new(logits, None)?;
        let (start, next_tokens) = self.open.pop_first().unwrap_or_default();
        for token in next_tokens {
            let sum = self.log_probabilities[&start] + f64::from(step.of(token));
            self.log_probabilities.insert([&start[..], &[token]].concat(), sum);
        }
        Ok(())
    }

    pub(crate) fn probabilities(&self) -> Result<Vec<f64>> {
        let Self { spellings, log_probabilities, .. } = self;
        let highest =
            spellings.keys().map(|one| log_probabilities[one]).fold(f64::NEG_INFINITY, f64::max);
        if !highest.is_finite() {
            return Err(Error::new(
                ErrorKind::Sampling,
                "the model gives no choice any probability",
            ));
        }
        let mut shares = vec![0.0; self.choices];
        for (spelling, &index) in spellings {
            let weight = (log_probabilities[spelling] - highest).exp();
            shares[index] += weight;
            // An answer that starts with `10` starts with `1` too, but counts only for the longer.
            let mut starts = (1..spelling.len()).rev().map(|len| &spelling[..len]);
            if let Some(&shorter) = starts.find_map(|start| spellings.get(start)) {
                shares[shorter] -= weight;
            }
        }
        let total: f64 = shares.iter().map(|share| share.max(0.0)).sum();
        Ok(shares.iter().map(|share| share.max(0.0) / total).collect())
    }
}

fn check(options: &Options, prompt: &Prompt, choices: &[&str]) -> Result<()> {
    let faults = [
        (choices.is_empty(), "an empty list of choices"),
        (choices.contains(&""), "an empty choice"),
        (choices.iter().collect::<HashSet<_>>().len() < choices.len(), "a repeated choice"),
        (options.grammar.is_some(), "a grammar"),
        (options.tools.is_some(), "tools"),
        (options.prefill, "a prefill"),
        (
            prompt.reasoning.is_some() || options.thinks,
            "reasoning, which the request or the template starts",
        ),
        (!options.stops.is_empty(), "stop strings"),
        (!options.logit_bias.is_empty(), "a logit bias"),
    ];
    let Some((_, what)) = faults.into_iter().find(|(is_there, _)| *is_there) else { return Ok(()) };
    let message = format!("the probabilities of choices can't be had with {what}");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// To heal, this moves the prompt's last token into the spellings.
fn spell(
    tokenizer: &Tokenizer,
    options: &Options,
    prompt: &mut Vec<TokenId>,
    choices: &[&str],
) -> Result<Spellings> {
    let last = prompt.last().map_or(&[][..], |&token| tokenizer.vocabulary().text_bytes(token));
    let mut leads = vec![String::new()];
    if options.heals_after(last) {
        if let Some(text) =
            str::from_utf8(last).ok().filter(|it| !it.is_empty() && prompt.len() > 1)
        {
            leads[0] = text.into();
            prompt.pop();
        }
        if !last.last().is_some_and(u8::is_ascii_whitespace) {
            leads.push(format!("{} ", leads[0]));
        }
    }

    let mut spellings = Spellings::new();
    for (round, lead) in leads.iter().enumerate() {
        for (index, choice) in choices.iter().enumerate() {
            match tokenizer.spell(&format!("{lead}{choice}")) {
                Ok(tokens) => _ = spellings.entry(tokens).or_insert(index),
                Err(error) if round == 0 => return Err(error),
                Err(_) => {}
            }
        }
    }
    Ok(spellings)
}
