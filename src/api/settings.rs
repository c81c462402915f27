//! The settings that all forms share.

use std::collections::BTreeMap;
use std::mem;

use super::fields::Field;
use super::{Form, Reading, Result};
use crate::json::Json;
use crate::sampling::{Picker, Sampling};
use crate::vocab::TokenId;

/// OpenAI's own bounds.
pub(super) const MAX_CHOICES: usize = 128;
const MAX_ALTERNATIVES: usize = 20;

/// Each token is searched for each stop string, on the thread that all requests share.
const MAX_STOPS: usize = 64;
const MAX_STOP_BYTES: usize = 1024;

/// These say how a vendor is to bill, route or cache the request.
pub(super) const LABELS: [&str; 5] =
    ["model", "client_metadata", "service_tier", "prompt_cache_retention", "prompt_cache_options"];

/// These say who asks. Requests that differ in any of them share no prompt and no stored response.
const USERS: [&str; 3] = ["cache_salt", "user", "safety_identifier"];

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

impl Reading<'_> {
    pub(super) fn read_settings(&mut self) -> Result<()> {
        self.read_delivery()?;
        self.read_sampling()?;
        self.read_logit_bias()?;
        self.read_schema_options()?;
        let Self { form, fields, options, reply, .. } = self;
        let choose =
            |flag: bool, own: Option<bool>| form.choose(flag.then_some(true), own) == Some(true);
        options.confidence = choose(options.confidence, fields.value("confidence")?);
        options.no_repair =
            choose(options.no_repair, fields.value::<bool>("repair")?.map(|it| !it));
        let count = |field: Field<'_>| match field.value.as_bool() {
            Some(is_wanted) => Ok(is_wanted.then_some(usize::MAX)),
            None => {
                field.parse().map(Some).map_err(|_| field.invalid("expected `true` or a count"))
            }
        };
        let likeliest = fields.take("probabilities").map(count).transpose()?;
        options.likeliest = form.choose(options.likeliest.map(Some), likeliest).flatten();
        // A completion has no message to show a schema in.
        let by_flag = options.schema_in_prompt.filter(|_| *form != Form::Completions);
        options.schema_in_prompt = form.choose(by_flag, fields.value("show_schema")?);
        options.no_stream = !reply.is_stream && *form != Form::File;
        if let Some(limit) = fields.take_any(&[
            "max_completion_tokens",
            "max_output_tokens",
            "max_tokens",
            "n_predict",
        ])? {
            options.max_tokens = form.choose(options.max_tokens, limit.count_or_none()?);
            reply.limit_pointer = limit.pointer;
        }
        let names = match form {
            Form::Messages => &["stop_sequences"][..],
            Form::Line | Form::File => &["stop", "stop_sequences"],
            _ => &["stop"],
        };
        let stops = fields.take_any(names)?.map(|stops| read_stops(&stops)).transpose()?;
        let of_flags = Some(mem::take(&mut options.stops)).filter(|stops| !stops.is_empty());
        options.stops = form.choose(of_flags, stops).unwrap_or_default();
        Ok(())
    }

    /// Asks for log-probabilities. `count` is the field that says how many alternatives to list.
    pub(super) fn want_log_probabilities(&mut self, count: Option<Field<'_>>) -> Result<()> {
        let alternatives = count.as_ref().map_or(Ok(0), Field::parse)?;
        if let Some(count) = count.filter(|_| alternatives > MAX_ALTERNATIVES) {
            return Err(count.invalid(format!("this must be from 0 to {MAX_ALTERNATIVES}")));
        }
        self.options.alternatives = Some(alternatives);
        Ok(())
    }

    pub(super) fn read_user(&mut self) {
        let metadata = self.fields.take("metadata").filter(|_| self.form == Form::Messages);
        let of_anthropic = metadata.and_then(|it| it.value.get("user_id").map(Json::to_string));
        let mut take = |name| self.fields.take(name).map(|field| field.value.to_string());
        let user = [&USERS.map(&mut take)[..], &[of_anthropic]].concat();
        // Agents change this within a conversation, so stored responses don't go by it.
        let key = take("prompt_cache_key");
        self.owner = format!("{user:?}");
        if user.iter().chain([&key]).any(Option::is_some) {
            self.options.cache_salt = format!("{:?}", (&self.options.cache_salt, user, key)).into();
        }
    }

    /// Reads what is about the reply, and not about the answer in it.
    fn read_delivery(&mut self) -> Result<()> {
        self.read_user();
        let Self { form, fields, reply, .. } = self;
        fields.skip(&LABELS);
        fields.refuse_unless("ignore_eos", &["false"], "an output ends where the model ends it")?;
        // It counts only the calls of tools that a vendor runs.
        fields.skip(&["max_tool_calls"]);
        fields.refuse_unless("cache_prompt", &["true"], "a shared prefix is always reused")?;
        if form.is_own() {
            fields.skip(&["id", "store", "stream", "stream_options"]);
        }
        if *form == Form::File {
            fields.take_where(|name, value| name == "n" && *value == 1);
        } else if *form == Form::Line {
            fields.refuse_unless("n", &["1"], "this form has one choice; use OpenAI's")?;
        } else if matches!(form, Form::Chat | Form::Completions)
            && let Some(n) = fields.take("n")
        {
            reply.choices_per_prompt = n.parse()?;
            if !(1..=MAX_CHOICES).contains(&reply.choices_per_prompt) {
                return Err(n.invalid(format!("this must be from 1 to {MAX_CHOICES}")));
            }
        }
        if *form != Form::Responses && fields.flag("store")? {
            reply.warn("/store", "this is not stored");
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

    fn read_sampling(&mut self) -> Result<()> {
        let (fields, mut own) = (&mut self.fields, Sampling::default());
        if let Some(window) = fields.take("repeat_last_n") {
            let tokens = window.count_or_none()?.and_then(|tokens| tokens.try_into().ok());
            own = own.penalty_window(tokens.unwrap_or(u16::MAX));
        }
        if let Some(top_k) = fields.take("top_k") {
            own = own.top_k(top_k.count_or_none()?.and_then(|k| k.try_into().ok()).unwrap_or(0));
        }
        for (names, setter) in FRACTIONS {
            let Some(field) = fields.take_any(names)? else { continue };
            own = setter(own, field.parse()?);
            Picker::new(&own).map_err(|error| field.invalid(error.message()))?;
        }
        // A seed has 32 bits, and the highest stands for a random one, as llama-server's -1 does.
        let fold = |seed: i128| {
            if seed == -1 { u32::MAX } else { seed.rem_euclid(u32::MAX.into()) as u32 }
        };
        own.seed = fields.value("seed")?.map(fold);
        if own != Sampling::default() {
            let [weak, strong] =
                self.form.weakest_first(self.options.sampling.unwrap_or_default(), own);
            let sampling = self.options.sampling.insert(strong.or(weak));
            // OpenAI's penalties count the whole output.
            if [own.frequency_penalty, own.presence_penalty].iter().flatten().any(|&it| it != 0.0) {
                sampling.penalty_window.get_or_insert(u16::MAX);
            }
        }
        Ok(())
    }

    fn read_logit_bias(&mut self) -> Result<()> {
        let Some(field) = self.fields.take("logit_bias") else { return Ok(()) };
        let vocabulary = self.reader.tokenizer.vocabulary();
        let entry = |(key, bias): (String, f32)| {
            let by_text = || vocabulary.token_named(&key).filter(|_| self.form.is_own());
            let token = key.parse::<TokenId>().ok().or_else(by_text);
            match token.filter(|&token| (token as usize) < vocabulary.len()) {
                Some(token) if bias.is_finite() => Ok((token, bias)),
                Some(_) => Err(field.invalid("a bias is too large")),
                None => Err(field.invalid(format!(
                    "{key:?} is not the id of one of the {} tokens",
                    vocabulary.len()
                ))),
            }
        };
        let own = field.parse::<BTreeMap<_, _>>()?.into_iter().map(entry).collect::<Result<_>>()?;
        let of_flags = mem::take(&mut self.options.logit_bias);
        self.options.logit_bias = self.form.weakest_first(of_flags, own).concat();
        Ok(())
    }
}

/// Each further choice adds 1 to the seed.
pub(super) fn for_choice(sampling: Sampling, choice: usize) -> Sampling {
    let seed = sampling.seed.filter(|&seed| seed != u32::MAX);
    let later = |seed| ((u64::from(seed) + choice as u64) % u64::from(u32::MAX)) as u32;
    Sampling { seed: seed.map(later), ..sampling }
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
