//! `/v1/systemone`, `/v1/decisions`, and the probabilities of choices.

use serde_json::{Value, json};

use crate::server::CHAT;
use crate::{ask, merged, start};

const SYSTEM_ONE: &str = "/v1/systemone";

fn questions() -> Value {
    json!({
        "route": {"type": "choice", "instructions": "Team?", "criteria": {"shipping": null, "billing": "Money"}},
        "angry": {"type": "noul", "instructions": {"ask": "Angry?"}, "criteria": {"true": "Shouts"}},
        "urgency": {"type": "score", "instructions": "Urgent?", "criteria": ["a", "b", "c"]},
    })
}

fn shares(object: &Value) -> Vec<f64> {
    object.as_object().unwrap().values().map(|share| share.as_f64().unwrap()).collect()
}

#[test]
fn each_kind_of_question_has_its_answer_whatever_the_others_are() {
    let (server, state) = (start(&[]), json!({"text": "charged twice ".repeat(30)}));
    let all = server.post(SYSTEM_ONE, &json!({"state": state, "questions": questions()})).json();
    let (answers, usage) = (&all["answers"], &all["usage"]);
    let [shipping, billing] = shares(&answers["route"]["probabilities"])[..] else { panic!() };
    assert!((shipping + billing - 1.0).abs() < 1e-9);
    assert_eq!(answers["route"]["choice"], if shipping > billing { "shipping" } else { "billing" });
    let levels = shares(&answers["urgency"]["probabilities"]);
    assert!(
        (answers["urgency"]["score"].as_f64().unwrap() - levels[1] - 2.0 * levels[2]).abs() < 1e-9
    );
    assert_eq!(answers["urgency"]["legend"], json!({"0": "a", "1": "b", "2": "c"}));
    assert!(answers["angry"]["noul"].as_f64().is_some_and(|it| (0.0..=1.0).contains(&it)));
    // The state is decoded once.
    let cached = usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap();
    assert!(
        usage["output_tokens"] == 0 && 2 * cached > usage["input_tokens"].as_u64().unwrap(),
        "{usage}"
    );

    let alone = json!({"state": state, "questions": {"urgency": questions()["urgency"]}});
    let alone =
        shares(&server.post(SYSTEM_ONE, &alone).json()["answers"]["urgency"]["probabilities"]);
    assert!(alone.iter().zip(&levels).all(|(a, b)| (a - b).abs() < 0.01), "{alone:?} {levels:?}");

    let levels = ["a", "b", "c"].map(|label| json!({"label": label}));
    let question = json!({"type": "score", "instructions": "Urgent?", "levels": levels});
    let input = json!([{"role": "user", "content": [{"type": "input_json", "data": state}]}]);
    let body = json!({"model": "any", "input": input, "questions": [question]});
    let answer = server.post("/v1/decisions", &body).json()["answers"][0].take();
    assert!(answer["name"].is_null() && answer["probabilities"][2]["label"] == "c");
    assert!((answer["probabilities"][2]["probability"].as_f64().unwrap() - alone[2]).abs() < 0.01);
}

#[test]
fn a_faulty_question_is_refused_at_its_place() {
    let server = start(&[]);
    let with =
        |question| json!({"questions": {"q": merged(json!({"instructions": "?"}), question)}});
    for (more, status, place) in [
        (json!({"questions": {}}), 400, "questions"),
        (with(json!({"type": "rank"})), 400, "questions.q.type"),
        (with(json!({"type": "choice", "criteria": ["a"]})), 400, "questions.q.criteria"),
        (with(json!({"type": "score", "criteria": ["a"]})), 400, "questions.q"),
        (
            with(json!({"type": "noul", "criteria": {"maybe": "?"}})),
            400,
            "questions.q.criteria.maybe",
        ),
        (json!({"temperature": 0}), 400, "temperature"),
        (json!({"state": "long ".repeat(3000)}), 400, "state"),
        (json!({"images": ["data:image/png;base64,"]}), 501, "images"),
    ] {
        let body = merged(json!({"state": "Hi.", "questions": questions()}), more);
        assert_eq!(server.post(SYSTEM_ONE, &body).error(status)["param"], place);
    }
}

#[test]
fn a_chat_request_can_ask_for_the_likeliest_choices() {
    let (server, choices) = (start(&[]), Vec::from_iter((0..400).map(|at| at.to_string())));
    let run = |count: Value| {
        let body = ask(json!({"choices": choices, "probabilities": count}));
        server.post(CHAT, &body).json()["choices"][0].take()
    };
    let (all, few) = (run(json!(true)), run(json!(3)));
    let [all, few] = [&all, &few].map(|it| shares(&it["unscaled_probabilities"]));
    assert_eq!((all.len(), few.len()), (400, 3));
    assert!(
        all.iter().zip(&few).all(|(a, b)| (a / b - 1.0).abs() < 0.05),
        "{few:?} {:?}",
        &all[..3]
    );
}
