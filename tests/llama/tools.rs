//! Tool calls, against real templates and on the real model.

use serde_json::{Value, json};
use tokenmask::llama::{Message, Model, Request};
use tokenmask::{ErrorKind, Grammar, Matcher, ToolCall, ToolChoice, ToolFormat, Tools, Vocabulary};

use crate::{assert_valid, builder, encode, greedy, model, run_all, spell, tokenizer, wild};

fn declarations() -> Value {
    json!([
        {"type": "function", "function": {"name": "get_weather", "description": "The weather in a city.", "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "unit": {"type": "string", "enum": ["C", "F"]}},
            "required": ["city"],
        }}},
        {"name": "save_note", "description": "Saves a note.", "inputSchema": {
            "type": "object",
            "properties": {
                "text": {"type": "string"},
                "pinned": {"type": "boolean"},
                "rank": {"type": "integer", "minimum": 1},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["text", "pinned"],
        }},
    ])
}

fn tools() -> Tools {
    Tools::from_json(&declarations()).unwrap()
}

/// The model's turn as its template renders it, without the end token.
fn rendered_turn(model: &Model, turn: Message) -> String {
    let render = |request: Request| spell(model, &request.tools(&tools()).tokenize(model).unwrap());
    let question = Message::user("Help me.");
    let prompt = render(Request::messages([question.clone()]));
    let whole = render(
        Request::messages([question, turn]).template_variable("add_generation_prompt", false),
    );
    let turn = whole.strip_prefix(&prompt).unwrap();
    let end = ["<|im_end|>", "<|eot_id|>", "</s>", "<|call|>", "<|return|>"]
        .iter()
        .find_map(|end| turn.find(end));
    turn[..end.unwrap()].into()
}

/// Special tokens in the models of Qwen, Mistral and gpt-oss, which the test data lacks.
const MARKERS: [&str; 8] = [
    "<tool_call>",
    "</tool_call>",
    "[TOOL_CALLS]",
    "[CALL_ID]",
    "[ARGS]",
    "<|channel|>",
    "<|message|>",
    "<|constrain|>",
];

/// Single bytes and [`MARKERS`], with a text's tokens.
fn stand_in(mut text: &[u8]) -> (Vocabulary, Vec<u32>) {
    let named = MARKERS.iter().chain(&["</s>"]).map(|name| name.as_bytes().to_vec());
    let pieces: Vec<_> = (0..=255).map(|byte| vec![byte]).chain(named).collect();
    let mut tokens = Vec::new();
    while let Some(token) = pieces.iter().rposition(|piece| text.starts_with(piece)) {
        text = &text[pieces[token].len()..];
        tokens.push(token as u32);
    }
    (
        Vocabulary::builder(&pieces).special_tokens(256..264).end_tokens([264]).build().unwrap(),
        tokens,
    )
}

fn passes(format: &ToolFormat, vocabulary: &Vocabulary, tokens: Vec<u32>) -> bool {
    let mut matcher =
        Matcher::new(vocabulary, &Grammar::tools(&tools(), format, vocabulary).unwrap()).unwrap();
    let mut take =
        |token| matcher.compute_mask().unwrap().is_allowed(token) && matcher.consume(token).is_ok();
    tokens.into_iter().all(&mut take) && take(vocabulary.end_tokens()[0])
}

/// What is parsed from the template's own turn, if that passes the grammar.
fn replay(
    model: &Model,
    format: &ToolFormat,
    turn: Message,
) -> Option<(String, Vec<(String, Value)>)> {
    let text = rendered_turn(model, turn);
    // After a line break, SentencePiece adds no space.
    let tokens = encode(model, &format!("\n{text}")).split_off(encode(model, "\n").len());
    let passed = passes(format, model.vocabulary(), tokens);
    let (vocabulary, tokens) = stand_in(text.as_bytes());
    assert_eq!(passes(format, &vocabulary, tokens), passed, "{text}");
    let (text, calls) = passed.then(|| tools().parse(format, &text).unwrap())?;
    Some((text, calls.into_iter().map(|call| (call.name, call.arguments.into())).collect()))
}

fn check_format(name: &str, vocabulary: &str, template: &str) {
    let model = tokenizer(vocabulary, Some(template));
    let format = model.tool_format().unwrap();
    assert_eq!(Some(&format), ToolFormat::named(name).as_ref());

    let note = json!({"tags": ["a", "b c"], "rank": 2, "text": "Line \"one\"\n<b>naïve</b> \\ {}", "pinned": true});
    let mut calls = vec![ToolCall::new("abcDEF123", "save_note", note)];
    if format.separator.is_some() {
        calls.push(ToolCall::new("abcDEF456", "get_weather", json!({"unit": "C", "city": "123"})));
    }
    let expected =
        calls.iter().map(|call| (call.name.clone(), Value::from(&call.arguments))).collect();
    assert_eq!(
        replay(&model, &format, Message::tool_calls("", &calls)),
        Some((String::new(), expected))
    );
    assert_eq!(
        replay(&model, &format, Message::assistant("It is [not] {so}.")),
        Some(("It is [not] {so}.".into(), vec![]))
    );

    for (name, arguments) in [
        ("get_weather", json!({"unit": "C"})),
        ("get_weather", json!({"city": "Oslo", "unit": "K"})),
        ("get_weather", json!({"city": "Oslo", "invented": 1})),
        ("save_note", json!({"text": "", "pinned": false, "rank": 0})),
        ("get_wealth", json!({"city": "Oslo"})),
    ] {
        let call = ToolCall::new("abcDEF123", name, arguments);
        assert_eq!(replay(&model, &format, Message::tool_calls("", &[call])), None);
    }

    let history = [
        Message::user("Go."),
        Message::tool_calls("", &calls[..1]),
        Message::tool_result(&calls[0], "SAVED"),
    ];
    assert!(
        spell(&model, &Request::messages(history).tools(&tools()).tokenize(&model).unwrap())
            .contains("SAVED")
    );
}

#[test]
fn hermes() {
    check_format("hermes", "qwen35", "Qwen-Qwen3-0.6B");
    check_format("hermes", "qwen2", "Qwen-Qwen2.5-7B-Instruct");
}

#[test]
fn qwen_3_5() {
    check_format("qwen3.5", "qwen35", "Qwen3.5-4B");
}

#[test]
fn llama_3() {
    check_format("llama3", "llama-bpe", "meta-llama-Llama-3.1-8B-Instruct");
}

#[test]
fn mistral() {
    check_format("mistral", "llama-spm", "mistralai-Mistral-Nemo-Instruct-2407");
    check_format("mistral-v11", "llama-spm", "Mistral-Small-3.2-24B-Instruct-2506");
    check_format("mistral-v13", "llama-spm", "mistralai-Ministral-3-14B-Reasoning-2512");
}

#[test]
fn gpt_oss() {
    check_format("gpt-oss", "gpt-2", "openai-gpt-oss-120b");
}

#[test]
fn gemma_4() {
    let model = tokenizer("gemma-4", Some("google-gemma-4-31B-it"));
    assert_eq!(model.tool_format().ok(), ToolFormat::named("gemma4"));
}

#[test]
fn an_unknown_format_is_refused() {
    let template = "{{ tools }}{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}\
        {{ c.function.name }}{{ c.function.arguments.values() | join }}{% endfor %}{% endfor %}";
    let error = ToolFormat::from_template(template, &Vocabulary::bytes()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Template);
}

#[test]
fn a_faulty_or_endless_template_has_no_format() {
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}\
        {% endfor %}{% endfor %}{% endfor %}";
    for template in [endless, "{% for", "{{ raise_exception('No.') }}"] {
        let error = ToolFormat::from_template(template, &Vocabulary::bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Template);
    }
}

#[test]
fn a_template_without_tools_still_shows_tools_calls_and_results() {
    let call = ToolCall::new("1", "get_weather", json!({"city": "Oslo"}));
    let history = [
        Message::user("Go."),
        Message::tool_calls("", std::slice::from_ref(&call)),
        Message::tool_result(&call, "rain"),
    ];
    let prompt =
        spell(model(), &Request::messages(history).tools(&tools()).tokenize(model()).unwrap());
    for part in [
        "Saves a note.",
        r#"{"name": "get_weather", "arguments": {"city": "Oslo"}}"#,
        "<tool_response>\nrain",
    ] {
        assert!(prompt.contains(part), "{prompt}");
    }
}

#[test]
fn the_real_model_makes_valid_calls() {
    let mut generator = builder().parallel(4).build().unwrap();
    let question = "What is the weather in Paris?";
    let named = tools().choice(ToolChoice::Named("get_weather".into()));
    let generation = generator.generate(greedy(question).tools(&named).max_tokens(60)).unwrap();
    assert_eq!(generation.tool_calls.len(), 1);
    assert_eq!(generation.tool_calls[0].arguments["city"], "Paris");

    let required =
        Request::prompt(question).tools(&tools().choice(ToolChoice::Required)).max_tokens(70);
    let formats = ToolFormat::NAMES.iter().map(|name| ToolFormat::named(name).unwrap());
    let requests = formats
        .zip(0..)
        .map(|(format, seed)| required.clone().tool_format(format).sampling(wild(seed)));
    for result in run_all(&mut generator, requests) {
        let generation = result.unwrap();
        assert!(crate::is_closed(&generation) && !generation.tool_calls.is_empty());
        assert!(generation.reused_tokens * 2 > generation.prompt_tokens);
        for call in generation.tool_calls {
            let at = if call.name == "get_weather" {
                "/0/function/parameters"
            } else {
                "/1/inputSchema"
            };
            assert_valid(declarations().pointer(at).unwrap(), &call.arguments.to_string());
        }
    }

    let generation = generator
        .generate(greedy(question).tools(&tools().choice(ToolChoice::None)).max_tokens(10))
        .unwrap();
    assert!(generation.tool_calls.is_empty() && !generation.text.is_empty());
}
