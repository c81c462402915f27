//! The settings that all endpoints share.

use std::collections::BTreeMap;

use tokenmask::llama::{Request, Sampling};
use tokenmask::{Engine, Grammar, Picker, TokenId};

use super::fields::{Field, Fields};
use super::{Endpoint, Reply, Result, Setup};
use crate::runtime::set;

/// OpenAI's own bounds.
pub(super) const MAX_CHOICES: usize = 128;
const MAX_ALTERNATIVES: usize = 20;

/// Each token is searched for each stop string, on the thread that all requests share.
const MAX_STOPS: usize = 64;
const MAX_STOP_BYTES: usize = 1024;

/// These say who asks, or how a vendor is to bill, route or cache the request.
const LABELS: [&str; 8] = [
    "model",
    "user",
    "metadata",
    "safety_identifier",
    "service_tier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
];

type Setter<T> = fn(Sampling, T) -> Sampling;

/// Each setting that is a fraction, under its names.
const FRACTIONS: [(&[&str], Setter<f32>); 6] = [
    (&["temperature"], Sampling::temperature),
    (&["top_p"], Sampling::top_p),
    (&["min_p"], Sampling::min_p),
    (&["frequency_penalty"], Sampling::frequency_penalty),
    (&["presence_penalty"], Sampling::presence_penalty),
    (&["repeat_penalty", "repetition_penalty"], Sampling::repeat_penalty),
];

pub(super) struct Options {
    pub(super) grammar: Option<Grammar>,
    /// With log-probabilities, how many other tokens to list beside each.
    alternatives: Option<usize>,
    sampling: Sampling,
    seed: Option<i128>,
    logit_bias: Vec<(TokenId, f32)>,
    stops: Vec<String>,
    max_tokens: Option<usize>,
    engine: Engine,
}

impl Options {
    pub(super) fn read(fields: &mut Fields<'_>, reply: &mut Reply, setup: &Setup) -> Result<Self> {
        if reply.endpoint == Endpoint::Responses {
            reply.repeat_settings(fields);
        } else if let Some(n) = fields.take("n") {
            reply.choices_per_prompt = n.parse()?;
            if !(1..=MAX_CHOICES).contains(&reply.choices_per_prompt) {
                return Err(n.invalid(format!("this must be from 1 to {MAX_CHOICES}")));
            }
        }
        read_delivery(fields, reply)?;
        let limit =
            fields.take_any(&["max_completion_tokens", "max_output_tokens", "max_tokens"])?;
        reply.limit_pointer = limit.as_ref().map(|limit| limit.pointer.clone()).unwrap_or_default();
        let max_tokens = limit.map(|limit| count_or_none(&limit)).transpose()?.flatten();
        Ok(Self {
            grammar: None,
            alternatives: None,
            sampling: read_sampling(fields, setup.sampling)?,
            // llama-server's clients send -1 for a random seed.
            seed: fields.value("seed")?.or(setup.seed.map(i128::from)).filter(|&seed| seed != -1),
            logit_bias: read_logit_bias(fields, setup)?,
            stops: fields.take("stop").map_or(Ok(Vec::new()), |stop| read_stops(&stop))?,
            max_tokens: max_tokens.or(setup.max_tokens),
            engine: setup.engine,
        })
    }

    /// Asks for log-probabilities. `count` is the field that says how many alternatives to list.
    pub(super) fn score(&mut self, count: Option<Field<'_>>, reply: &mut Reply) -> Result<()> {
        let alternatives = count.as_ref().map_or(Ok(0), Field::parse)?;
        if let Some(count) = count.filter(|_| alternatives > MAX_ALTERNATIVES) {
            return Err(count.invalid(format!("this must be from 0 to {MAX_ALTERNATIVES}")));
        }
        (self.alternatives, reply.has_scores) = (Some(alternatives), true);
        Ok(())
    }

    /// Makes the request for one of a prompt's choices.
    pub(super) fn apply(&self, prompt: Request, choice: usize) -> Request {
        // A seed has 32 bits, and the highest stands for a random one.
        let fold =
            |seed: i128| seed.wrapping_add(choice as i128).rem_euclid(u32::MAX.into()) as u32;
        let sampling = set(self.sampling, self.seed.map(fold), Sampling::seed);
        let mut request = prompt.sampling(sampling).engine(self.engine);
        request = self.stops.iter().fold(request, Request::stop);
        for &(token, bias) in &self.logit_bias {
            request = request.logit_bias(token, bias);
        }
        request = set(request, self.grammar.as_ref(), Request::grammar);
        request = set(request, self.alternatives, Request::log_probabilities);
        set(request, self.max_tokens, Request::max_tokens)
    }
}

/// Reads what is about the response and not about the answer in it.
fn read_delivery(fields: &mut Fields<'_>, reply: &mut Reply) -> Result<()> {
    fields.skip(&LABELS);
    fields.refuse_unless("cache_prompt", &["true"], "a shared prefix is always reused")?;
    if fields.flag("store")? {
        reply.warn("/store", "nothing is stored");
    }
    reply.is_stream = fields.flag("stream")?;
    let Some(options) = fields.take("stream_options") else { return Ok(()) };
    let mut options = options.fields()?;
    reply.streams_usage = options.flag("include_usage")?;
    if options.flag("include_obfuscation")? {
        reply.warn("/stream_options/include_obfuscation", "chunks are not padded");
    }
    options.finish()
}

/// llama-server's and vLLM's clients send -1 for no limit.
pub(super) fn count_or_none(field: &Field<'_>) -> Result<Option<usize>> {
    match field.parse::<i64>()? {
        -1 => Ok(None),
        count => usize::try_from(count).map(Some).map_err(|_| field.invalid("this is negative")),
    }
}

fn read_sampling(fields: &mut Fields<'_>, mut sampling: Sampling) -> Result<Sampling> {
    let has =
        |name: &str| fields.peek(name).is_some_and(|it| it.parse::<f32>().is_ok_and(|x| x != 0.0));
    // OpenAI's penalties count the whole output.
    if has("frequency_penalty") || has("presence_penalty") {
        sampling = sampling.penalty_window(u16::MAX);
    }
    if let Some(window) = fields.take("repeat_last_n") {
        let tokens = count_or_none(&window)?.and_then(|tokens| tokens.try_into().ok());
        sampling = sampling.penalty_window(tokens.unwrap_or(u16::MAX));
    }
    if let Some(top_k) = fields.take("top_k") {
        let count = count_or_none(&top_k)?.and_then(|count| count.try_into().ok());
        sampling = sampling.top_k(count.unwrap_or(0));
    }
    for (names, setter) in FRACTIONS {
        let Some(field) = fields.take_any(names)? else { continue };
        let value = field.parse()?;
        Picker::new(&setter(Sampling::default(), value))
            .map_err(|error| field.invalid(error.message()))?;
        sampling = setter(sampling, value);
    }
    Ok(sampling)
}

fn read_logit_bias(fields: &mut Fields<'_>, setup: &Setup) -> Result<Vec<(TokenId, f32)>> {
    let Some(field) = fields.take("logit_bias") else { return Ok(Vec::new()) };
    let tokens = setup.model.vocabulary().len();
    let entry = |(key, bias): (String, f32)| match key.parse::<TokenId>() {
        Ok(token) if (token as usize) < tokens && bias.is_finite() => Ok((token, bias)),
        Ok(token) if (token as usize) < tokens => Err(field.invalid("a bias is too large")),
        _ => Err(field.invalid(format!("{key:?} is not the id of one of the {tokens} tokens"))),
    };
    field.parse::<BTreeMap<_, _>>()?.into_iter().map(entry).collect()
}

fn read_stops(field: &Field<'_>) -> Result<Vec<String>> {
    let stops = field.strings()?;
    let fits = |stop: &String| (1..=MAX_STOP_BYTES).contains(&stop.len());
    if stops.len() > MAX_STOPS || !stops.iter().all(fits) {
        return Err(field.invalid(format!(
            "there may be {MAX_STOPS} stop strings, each of 1 to {MAX_STOP_BYTES} bytes"
        )));
    }
    Ok(stops)
}
