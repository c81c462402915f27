//! The probability of each of some answers, for classification.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::prompt::Prompt;
use super::request::Settings;
use super::{Generator, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;
use crate::llama::interop::sampler::logits_at;
use crate::sampling::LogProbabilities;
use crate::vocab::TokenId;

/// The ways to write the choices as tokens, each with its choice's position.
type Spellings = BTreeMap<Vec<TokenId>, usize>;

impl Generator {
    /// For each choice, the probability that the model's answer starts with it, and with no longer
    /// choice. The probabilities are scaled so that they add up to 1.
    ///
    /// Nothing is sampled, so the request's sampling settings and token limit play no part. With
    /// [healing](Request::heal), a choice after a space counts as that choice.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if there is no choice, or one that is empty or repeated; if the
    /// request has a grammar, tools, reasoning, a prefill, stop strings or a logit bias; and with
    /// backend sampling. Otherwise as for [`Generator::generate`].
    pub fn choice_probabilities(
        &mut self,
        request: Request,
        choices: &[impl AsRef<str>],
    ) -> Result<Vec<f64>> {
        let choices: Vec<_> = choices.iter().map(AsRef::as_ref).collect();
        let prompt = Prompt::new(&self.model, &request.settings, None)?;
        self.check_can_score(&request.settings, &prompt, &choices)?;
        let mut tokens = prompt.tokens;
        tokens.extend(self.model.encode_inner(&prompt.header, true));
        let spellings = spell(&self.model, &request.settings, &mut tokens, &choices)?;

        let needed = tokens.len() + spellings.keys().map(Vec::len).max().unwrap_or(0);
        if needed > self.context_size {
            let message = format!(
                "the prompt and the longest choice are {needed} tokens, and the context holds {}",
                self.context_size
            );
            return Err(Error::new(ErrorKind::ContextFull, message));
        }
        let scores = self.score(&tokens, &spellings)?;
        shares(&spellings, &scores, choices.len())
    }

    fn check_can_score(&self, request: &Settings, prompt: &Prompt, choices: &[&str]) -> Result<()> {
        let faults = [
            (choices.is_empty(), "an empty list of choices"),
            (choices.contains(&""), "an empty choice"),
            (choices.iter().collect::<HashSet<_>>().len() < choices.len(), "a repeated choice"),
            (request.grammar.is_some(), "a grammar"),
            (request.tools.is_some(), "tools"),
            (request.prefill, "a prefill"),
            (prompt.reasoning.is_some(), "reasoning, which the request or the template starts"),
            (!request.stops.is_empty(), "stop strings"),
            (!request.logit_bias.is_empty(), "a logit bias"),
            (!self.backend_masks.is_empty(), "backend sampling"),
        ];
        match faults.into_iter().find(|(is_there, _)| *is_there) {
            Some((_, what)) => {
                let message = format!("the probabilities of choices can't be had with {what}");
                Err(Error::new(ErrorKind::InvalidArgument, message))
            }
            None => Ok(()),
        }
    }

    /// The log-probability of each spelling after the prompt. Spellings that start alike share decodes.
    fn score<'a>(
        &mut self,
        prompt: &[TokenId],
        spellings: &'a Spellings,
    ) -> Result<HashMap<&'a [TokenId], f64>> {
        let mut next_tokens = BTreeMap::<&[TokenId], Vec<&[TokenId]>>::new();
        for spelling in spellings.keys() {
            for len in 0..spelling.len() {
                next_tokens.entry(&spelling[..len]).or_default().push(&spelling[..=len]);
            }
        }
        // In this order a start comes before all that continue it.
        let mut scores = HashMap::from([(&[][..], 0.0)]);
        for (start, longer) in next_tokens {
            let tokens = [prompt, start].concat();
            self.context.reuse(0, &tokens);
            let output = loop {
                let output = self.context.add(0, &tokens);
                self.context.decode()?;
                if let Some(output) = output {
                    break output;
                }
            };
            let step = LogProbabilities::new(logits_at(self.context.llama(), output)?, None)?;
            for one in longer {
                scores.insert(one, scores[start] + f64::from(step.of(one[start.len()])));
            }
        }
        Ok(scores)
    }
}

/// To heal, this moves the prompt's last token into the spellings.
fn spell(
    model: &Model,
    settings: &Settings,
    prompt: &mut Vec<TokenId>,
    choices: &[&str],
) -> Result<Spellings> {
    let bytes = |&token: &TokenId| model.vocabulary().text_bytes(token);
    let last = prompt.last().map_or(&[][..], bytes);
    let mut leads = vec![String::new()];
    if settings.heals_after(last) {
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
            let text = format!("{lead}{choice}");
            let tokens = model.encode_inner(&text, false);
            if tokens.iter().flat_map(bytes).eq(text.as_bytes()) {
                spellings.entry(tokens).or_insert(index);
            } else if round == 0 {
                let message = format!("the model's tokenizer can't spell the choice {choice:?}");
                return Err(Error::new(ErrorKind::Vocabulary, message));
            }
        }
    }
    Ok(spellings)
}

fn shares(
    spellings: &Spellings,
    scores: &HashMap<&[TokenId], f64>,
    choices: usize,
) -> Result<Vec<f64>> {
    let highest = spellings.keys().map(|one| scores[&one[..]]).fold(f64::NEG_INFINITY, f64::max);
    if !highest.is_finite() {
        return Err(Error::new(ErrorKind::Sampling, "the model gives no choice any probability"));
    }
    let mut shares = vec![0.0; choices];
    for (spelling, &index) in spellings {
        let weight = (scores[&spelling[..]] - highest).exp();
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
