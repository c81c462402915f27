//! `/v1/completions`

use serde_json::json;

use crate::server::{COMPLETIONS, joined};
use crate::{merged, regex, start};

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
