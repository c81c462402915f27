//! Conversations with calls as agents send them, on every real chat template.

use serde_json::{Value, json};
use tokenmask::ErrorKind;

use crate::templates::{jinja2, load, render, templates};

fn input(messages: &[Value]) -> Value {
    let item = json!({"type": "string", "description": "What."});
    let parameters = json!({"type": "object", "properties": {"item": item}, "required": ["item"]});
    let tool = |name| json!({"type": "function", "function": {"name": name, "description": "A tool.", "parameters": parameters}});
    let question = json!({"role": "user", "content": "Stock?"});
    json!({
        "messages": ([&[question], messages].concat()),
        "tools": [tool("stock0"), tool("stock1"), tool("stock2")],
        "enable_thinking": false, "bos_token": "<s>", "eos_token": "</s>",
        "functions": "", "datetime": "today",
    })
}

fn calling(text: &str, numbers: &[usize]) -> Value {
    let calls = numbers.iter().map(|n| {
        let function =
            json!({"name": format!("stock{n}"), "arguments": {"item": format!("ITEM{n}")}});
        json!({"id": format!("abcdefgh{n}"), "type": "function", "function": function})
    });
    json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Value>()})
}

fn result(n: usize) -> Value {
    json!({"role": "tool", "name": format!("stock{n}"), "tool_call_id": format!("abcdefgh{n}"), "content": format!("COUNT{n}")})
}

fn without(field: &str, mut message: Value) -> Value {
    message.as_object_mut().unwrap().remove(field);
    message
}

fn source_of(name: &str) -> String {
    templates().into_iter().find(|(own, _)| own == name).unwrap().1
}

#[test]
fn results_reach_their_own_calls_in_whatever_order_they_come() {
    let (both, first, second) = (calling("", &[0, 1]), calling("", &[0]), calling("", &[1]));
    // Each history, and the same one as a template expects it.
    let cases = [
        (vec![both.clone(), result(1), result(0)], vec![both.clone(), result(0), result(1)]),
        (
            vec![first.clone(), second.clone(), result(1), result(0)],
            vec![first, result(0), second, result(1)],
        ),
        (
            vec![both.clone(), result(1), calling("", &[2]), result(2), result(0)],
            vec![both.clone(), result(0), result(1), calling("", &[2]), result(2)],
        ),
        (vec![both.clone(), result(1)], vec![calling("", &[1, 0]), result(1)]),
    ];
    for (name, source) in templates() {
        let model = load(&source);
        let prompt = |messages: &[Value]| {
            render(&model, &input(messages)).map_err(|it| it.message().contains("leaves"))
        };
        for (index, (given, ordered)) in cases.iter().enumerate() {
            assert_eq!(prompt(given), prompt(ordered), "{name}, case {index}");
        }
        let text = prompt(&cases[0].0).unwrap_or_else(|_| panic!("{name} refuses"));
        let at = |word| text.find(word).unwrap_or_else(|| panic!("{name} lacks {word}"));
        assert!(at("ITEM0") < at("ITEM1") && at("COUNT0") < at("COUNT1"), "{name}: {text}");
    }
}

#[test]
fn a_result_with_no_id_goes_by_its_name_and_an_unknown_id_is_refused() {
    let model = load(&source_of("Qwen-Qwen3-0.6B"));
    let prompt = |results: [Value; 2]| {
        render(&model, &input(&[&[calling("", &[0, 1])], &results[..]].concat()))
    };
    let expected = prompt([result(0), result(1)]).unwrap();
    assert_eq!(prompt([1, 0].map(|n| without("tool_call_id", result(n)))).unwrap(), expected);
    let anonymous = [0, 1].map(|n| without("name", without("tool_call_id", result(n))));
    assert_eq!(prompt(anonymous).unwrap(), expected);

    let error = prompt([result(0), result(2)]).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Template && error.message().contains("abcdefgh2"),
        "{error}"
    );
    assert_eq!(error.place().unwrap().to_string(), "/messages/3");
}

#[test]
fn parallel_calls_are_given_one_at_a_time_where_a_template_needs_that() {
    let parallel = input(&[calling("", &[0, 1]), result(1), result(0)]);
    let serial = input(&[calling("", &[0]), result(0), calling("", &[1]), result(1)]);
    let names = ["openai-gpt-oss-120b", "meta-llama-Llama-3.1-8B-Instruct", "GigaChat3-10B-A1.8B"];
    let sources = names.map(source_of);
    let expected = jinja2(&sources.each_ref().map(String::as_str), &[serial]);
    for (source, expected) in sources.iter().zip(expected) {
        assert_eq!(render(&load(source), &parallel).unwrap(), expected[0]["text"]);
    }
}

#[test]
fn the_text_beside_a_call_comes_before_it() {
    let beside = input(&[calling("Checking:", &[0]), result(0)]);
    for (name, source) in templates() {
        let text =
            render(&load(&source), &beside).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(text.find("Checking:").unwrap() < text.find("ITEM0").unwrap(), "{name}: {text}");
    }
}

#[test]
fn gemma_4_keeps_its_turn_open_after_text_and_a_call() {
    let source = source_of("google-gemma-4-31B-it");
    let silent = input(&[calling("", &[0]), result(0), calling("", &[1, 2]), result(1), result(2)]);
    let expected = jinja2(&[&source], &[silent])[0][0]["text"].as_str().unwrap().to_owned();
    let expected = expected.replace("<|tool_call>call:stock0", "Checking:<|tool_call>call:stock0");
    let expected = expected.replace("<|tool_call>call:stock1", "More:<|tool_call>call:stock1");
    let expected = expected.replace("More:", "<|channel>thought\nHm.\n<channel|>More:");
    assert!(expected.ends_with("<tool_response|>"));

    let apart = json!({"role": "assistant", "content": "More:", "reasoning_content": "Hm."});
    let messages =
        [calling("Checking:", &[0]), result(0), apart, calling("", &[1, 2]), result(1), result(2)];
    assert_eq!(render(&load(&source), &input(&messages)).unwrap(), expected);
}
