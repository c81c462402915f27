//! The answers to typed questions.

use serde_json::{Map, Value, json};

use super::Reply;
use crate::api::Form;
use crate::api::questions::{Asked, Kind};
use crate::turn::{Decision, Generation};

pub(super) fn body(generations: &[Generation], reply: &Reply) -> Value {
    let answers = reply.asked.iter().zip(generations).filter_map(|(asked, generation)| {
        let decision = asked.question.decision(generation).ok()?;
        let write = if reply.form == Form::Decisions { for_openai } else { for_system_one };
        let mut answer = write(asked, &decision);
        if asked.kind != Kind::YesOrNo {
            answer["confidence"] = decision.confidence.into();
        }
        answer["unscaled_total"] = decision.unscaled_total.into();
        Some((asked.name.clone().unwrap_or_default(), answer))
    });
    let answers = match reply.form {
        Form::Decisions => answers.map(|(_, answer)| answer).collect(),
        _ => Value::Object(answers.collect()),
    };
    let mut body =
        json!({"model": reply.model, "answers": answers, "usage": reply.usage(generations)});
    reply.add_warnings_to(&mut body);
    body
}

fn for_system_one(Asked { kind, values, .. }: &Asked, decision: &Decision) -> Value {
    let Decision { probabilities, label, score, .. } = decision;
    let by_position =
        |values: Vec<Value>| Map::from_iter((0..).map(|at: u32| at.to_string()).zip(values));
    match kind {
        Kind::YesOrNo => json!({"type": "noul", "noul": probabilities[0]}),
        Kind::Choice => {
            let labels = values.iter().filter_map(|label| label.as_str().map(String::from));
            let probabilities =
                Map::from_iter(labels.zip(probabilities.iter().map(|&it| it.into())));
            json!({"type": "choice", "choice": label, "probabilities": probabilities})
        }
        Kind::Score => json!({
            "type": "score",
            "score": score,
            "legend": by_position(values.iter().map(|level| level.clone().into()).collect()),
            "probabilities": by_position(probabilities.iter().map(|&it| it.into()).collect()),
        }),
    }
}

fn for_openai(Asked { kind, name, values, .. }: &Asked, decision: &Decision) -> Value {
    let Decision { probabilities, index, score, .. } = decision;
    let values = Vec::from_iter(values.iter().map(|value| Value::from(value.clone())));
    let each =
        values.iter().zip(probabilities).enumerate().map(|(at, (value, probability))| match kind {
            Kind::Score => json!({"label": value, "value": at, "probability": probability}),
            _ => json!({"value": value, "probability": probability}),
        });
    let all = Vec::from_iter(each);
    match kind {
        Kind::YesOrNo => {
            json!({"type": "predicate", "name": name, "probability": probabilities[0]})
        }
        Kind::Choice => {
            json!({"type": "choice", "name": name, "choice": values[*index], "probabilities": all})
        }
        Kind::Score => json!({"type": "score", "name": name, "score": score, "probabilities": all}),
    }
}
