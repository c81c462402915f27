//! The log, the metrics and the list of models.

use serde_json::json;

use crate::server::{CHAT, COMPLETIONS, wait_until};
use crate::{ask, start};

#[test]
fn the_log_has_a_line_for_each_request_and_none_of_its_text() {
    let server = start(&[]);
    let request = json!({"prompt": "SECRET", "model": "SECRET", "guided_regex": "SECRET[.!]"});
    assert_eq!(server.post(COMPLETIONS, &request).status, 200);
    assert!(server.post(CHAT, &ask(json!({"grammar": "root ::= SECRET"}))).text.contains("SECRET"));
    server.get("/SECRET?SECRET").error(404);
    wait_until("all is logged", || server.log().lines().count() == 3);
    let log = server.log();
    assert!(log.contains("/v1/completions 200 prompt=") && log.contains("400 invalid_grammar"));
    assert!(!log.contains("SECRET"), "{log}");
}

#[test]
fn a_line_starts_with_the_time_and_the_id_that_the_client_got() {
    let server = start(&[]);
    let stream = ask(json!({"max_tokens": 1, "stream": true}));
    let answers = [server.post(CHAT, &stream), server.post(CHAT, "{}"), server.get("/nowhere")];
    wait_until("all is logged", || server.log().lines().count() == 3);
    for answer in answers {
        let (id, log) = (answer.header("x-request-id").unwrap(), server.log());
        let [line] = Vec::from_iter(log.lines().filter(|line| line.contains(id)))[..] else {
            panic!("{id} is not in one line of {log}")
        };
        let words = Vec::from_iter(line.split(' '));
        assert!(words[0].parse::<jiff::Timestamp>().is_ok(), "{line}");
        assert_eq!([words[1], words[3]], [id, &answer.status.to_string()]);
    }
}

#[test]
fn metrics_count_requests_and_their_tokens() {
    let server = start(&[]);
    let request = json!({"prompt": [70, 71, 72], "max_tokens": 2, "logit_bias": {"80": 100}});
    for _ in 0..2 {
        server.post(COMPLETIONS, &request).json();
    }
    server.post(CHAT, &ask(json!({"grammar": "root ::= SECRET"}))).error(400);
    server.get("/SECRET").error(404);
    wait_until("all is logged", || server.log().lines().count() == 4);
    let text = server.get("/metrics").text;
    for line in [
        r#"tokenmask_requests_total{path="/v1/completions",status="200",code=""} 2"#,
        r#"tokenmask_requests_total{path="/v1/chat/completions",status="400",code="invalid_grammar"} 1"#,
        r#"tokenmask_tokens_total{kind="prompt"} 6"#,
        r#"tokenmask_tokens_total{kind="reused"} 2"#,
        r#"tokenmask_tokens_total{kind="output"} 4"#,
        "tokenmask_request_seconds_count 2",
        "tokenmask_load 0",
    ] {
        assert!(text.lines().any(|own| own == line), "no {line} in {text}");
    }
    assert!(!text.contains("SECRET"), "{text}");
}

#[test]
fn the_model_has_its_context_size() {
    let list = start(&[]).get("/v1/models").json();
    for name in ["context_length", "max_model_len", "max_input_tokens"] {
        assert_eq!(list["data"][0][name], 2048);
    }
}
