//! `/v1/completions`

use serde_json::{Value, json};
use tokenmask::llama::{Generation, Request};

use super::constraint::Constraint;
use super::fields::Fields;
use super::options::{MAX_CHOICES, Options};
use super::{Reply, Result, Setup, scores};

pub(super) fn read(
    mut fields: Fields<'_>,
    options: &mut Options,
    reply: &mut Reply,
    setup: &Setup,
) -> Result<Vec<Request>> {
    let prompt = fields.required("prompt")?;
    let texts =
        prompt.strings().map_err(|_| prompt.invalid("expected a string, or a list of them"))?;
    if !(1..=MAX_CHOICES).contains(&(texts.len() * reply.choices_per_prompt)) {
        return Err(prompt.invalid(format!("the prompts times `n` must be 1 to {MAX_CHOICES}")));
    }
    if let Some(count) = fields.take("logprobs") {
        options.score(Some(count), reply)?;
    }
    if let Some(echo) = fields.take("echo")
        && echo.parse()?
    {
        if reply.has_scores {
            return Err(echo.unsupported("a prompt's own log-probabilities are not computed"));
        }
        reply.echoes.clone_from(&texts);
    }
    fields.refuse_unless("suffix", &["\"\""], "text can't be inserted before a suffix")?;
    let n = reply.choices_per_prompt.to_string();
    fields.refuse_unless("best_of", &["1", &n], "choices are not ranked; use `n`")?;

    let format = fields.take("response_format");
    let constraint = Constraint::find(&mut fields, format, setup)?;
    fields.finish()?;
    options.grammar = constraint.map(|one| one.compile(reply, setup)).transpose()?;
    Ok(texts.into_iter().map(Request::raw).collect())
}

/// The fields of a choice that only completions have.
pub(super) fn choice(index: usize, generation: &Generation, reply: &Reply) -> Value {
    let logprobs = scores::for_completions(&generation.scores, &mut 0, reply);
    json!({"text": ([reply.echo(index), &generation.text].concat()), "logprobs": logprobs})
}
