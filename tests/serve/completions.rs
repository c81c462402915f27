//! `/v1/completions`

use serde_json::{Value, json};

use crate::server::{self, COMPLETIONS, Server, joined};
use crate::{merged, regex, start, support};

#[test]
fn each_prompt_gets_its_choices_in_order() {
    let request = json!({"prompt": ["one", "two"], "n": 2, "echo": true, "structured_outputs": regex("[0-9]{2}")});
    let response = start(&[]).post(COMPLETIONS, &request).json();
    assert_eq!(response["choices"].as_array().unwrap().len(), 4);
    for (index, prompt) in ["one", "one", "two", "two"].into_iter().enumerate() {
        let choice = &response["choices"][index];
        let digits = choice["text"].as_str().unwrap().strip_prefix(prompt).unwrap();
        assert!(choice["index"] == index && digits.len() == 2 && digits.parse::<u8>().is_ok());
    }
}

#[test]
fn a_stream_has_the_text_and_its_log_probabilities() {
    let server = start(&[]);
    let request = json!({"prompt": "one\n", "logprobs": 1, "structured_outputs": regex("é[xy]")});
    let scores = server.post(COMPLETIONS, &request).json()["choices"][0]["logprobs"].take();
    assert_eq!([&scores["tokens"][0], &scores["tokens"][1]], [r"bytes:\xc3", r"bytes:\xa9"]);
    assert_eq!(scores["text_offset"], json!([0, 1, 1]));

    let events = server.post(COMPLETIONS, &merged(request, json!({"stream": true}))).events();
    assert!(["éx", "éy"].contains(&&*joined(&events, "/choices/0/text")));
    let offsets = events.iter().map(|event| &event["choices"][0]["logprobs"]["text_offset"]);
    assert_eq!(Vec::from_iter(offsets.flat_map(|it| it.as_array().unwrap().clone())), [0, 1, 1]);
}

fn list<'a>(logprobs: &'a Value, name: &str) -> &'a [Value] {
    logprobs[name].as_array().unwrap()
}

/// Writing a text token by token and scoring it as a prompt are two ways to the same numbers.
#[test]
fn a_prompt_has_the_log_probabilities_that_writing_it_has() {
    for kind in ["full", "sliding", "recurrent"] {
        let server = Server::start(&mut server::command(&support::tiny_model_path(kind), &[]));
        let scores =
            |request| server.post(COMPLETIONS, &request).json()["choices"][0]["logprobs"].take();
        // The bias decides what is written, and has no part in the log-probabilities.
        let request =
            json!({"prompt": [70, 71], "logprobs": 2, "max_tokens": 70, "logit_bias": {"80": 100}});
        let written = scores(request);
        let prompt = [&[70, 71][..], &[80; 70]].concat();
        let echoed =
            scores(json!({"prompt": prompt, "echo": true, "logprobs": 2, "max_tokens": 0}));

        assert_eq!(list(&echoed, "tokens")[2..], *list(&written, "tokens"));
        assert!(echoed["token_logprobs"][0].is_null() && echoed["top_logprobs"][0].is_null());
        let pairs =
            list(&echoed, "token_logprobs")[2..].iter().zip(list(&written, "token_logprobs"));
        for (echoed, written) in pairs.map(|(a, b)| (a.as_f64().unwrap(), b.as_f64().unwrap())) {
            assert!((echoed - written).abs() < 0.01, "{kind}: {echoed} and {written}");
        }
        let first = |scores: &Value| scores.as_object().unwrap().keys().next().cloned();
        assert_eq!(first(&echoed["top_logprobs"][2]), first(&written["top_logprobs"][0]));
    }
}

#[test]
fn an_echo_has_a_score_and_an_offset_for_each_token_streamed_or_not() {
    let server = start(&[]);
    let request =
        json!({"prompt": ["aé\n", "b\n"], "echo": true, "logprobs": 0, "guided_regex": "[xy]"});
    let response = server.post(COMPLETIONS, &request).json();
    let (choice, usage) = (&response["choices"][0], &response["usage"]);
    let offsets = list(&choice["logprobs"], "text_offset");
    assert!(offsets.ends_with(&[0, 1, 2, 2, 3].map(Value::from)), "{choice}");

    let events = server.post(COMPLETIONS, &merged(request, json!({"stream": true}))).events();
    let chunks =
        events.iter().map(|event| &event["choices"][0]).filter(|chunk| chunk["index"] == 0);
    let streamed = chunks.flat_map(|chunk| list(&chunk["logprobs"], "text_offset").to_vec());
    assert_eq!(Vec::from_iter(streamed), offsets);
    assert_eq!(usage["prompt_tokens_details"]["cached_tokens"], 0);
}

/// lm-evaluation-harness asks for one token, and drops the last score.
#[test]
fn an_echo_ends_in_the_score_of_the_output_even_if_that_is_the_end_token() {
    let model = tokenmask::llama::Model::load(support::tiny_model_path("full")).unwrap();
    let end = model.vocabulary().end_tokens()[0];
    let server = start(&[]);
    for wanted in [80, end] {
        let request = json!({
            "prompt": [[70, 71, 72], [70]], "echo": true, "logprobs": 1, "max_tokens": 1,
            "temperature": 0, "logit_bias": {wanted.to_string(): 100},
        });
        let choices = server.post(COMPLETIONS, &request).json()["choices"].take();
        let counts = [0, 1].map(|index| list(&choices[index]["logprobs"], "token_logprobs").len());
        assert_eq!(counts, [4, 2]);
    }
}
