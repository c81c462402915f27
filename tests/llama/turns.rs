//! A turn's parts on the real model: its events, its raw text, prefill, stop strings and saving it.

use serde_json::{Value, json};
use tokenmask::llama::{Event, Finish, Generation, Generator, Message, Model, Request, Sampling};
use tokenmask::{ErrorKind, Grammar, Reasoning, ToolCall, ToolChoice, ToolFormat, Tools};

use crate::{assert_valid, generator, greedy, spell, support, tokenizer};

fn tools() -> Tools {
    include_str!("../cases/requests/gemini-json-schema.json").parse().unwrap()
}

/// The real model behind another model's template, whose markers are then text to it.
fn with_template(name: &str) -> (Model, Generator) {
    let source = std::fs::read_to_string(support::templates_path().join(format!("{name}.jinja")));
    let model =
        Model::builder().chat_template(source.unwrap()).load(support::model_path()).unwrap();
    let generator = Generator::builder(&model).threads(1).context_size(512).build().unwrap();
    (model, generator)
}

/// Runs a request, and checks that its events spell its result.
fn run(generator: &mut Generator, request: Request) -> Generation {
    let (mut reasoning, mut text, mut calls) = (String::new(), String::new(), Vec::new());
    for (_, event) in generator.batch([request]) {
        match event {
            Event::Reasoning(piece) => reasoning += &piece,
            Event::Text(piece) => text += &piece,
            Event::ToolCall { id, name, .. } => calls.push((id, name, String::new())),
            Event::ToolArguments { index, json, .. } => calls[index].2 += &json,
            Event::Done(result) => {
                let generation = result.unwrap();
                let calls = calls
                    .iter()
                    .map(|(id, name, json)| ToolCall::new(id, name, json.parse().unwrap()));
                assert_eq!(calls.collect::<Vec<_>>(), generation.tool_calls);
                assert_eq!(reasoning, generation.reasoning.clone().unwrap_or_default());
                assert_eq!(text, generation.text);
                return generation;
            }
            _ => {}
        }
    }
    unreachable!()
}

#[test]
fn events_have_no_markup_and_raw_has_it_all() {
    let mut generator = generator();
    let tools = tools().choice(ToolChoice::Named("tide".into()));
    for name in ["mistral", "gemma4", "glm", "lfm2"] {
        let format = ToolFormat::named(name).unwrap();
        let request = greedy("The tide at Oslo?").tools(&tools).tool_format(format.clone());
        let turn = run(&mut generator, request.reasoning(Reasoning::think()).reasoning_budget(3));
        assert_eq!(turn.raw, spell(crate::model(), &turn.tokens));
        assert!(turn.raw.starts_with("<think>") && turn.raw.contains(&format.start));
        assert!(turn.text.is_empty() && turn.tool_calls[0].arguments["port"].is_string());
    }
}

#[test]
fn a_grammar_starts_after_the_templates_header() {
    let (model, mut generator) = with_template("openai-gpt-oss-120b");
    let (header, choice) = ("<|channel|>final<|message|>", Grammar::choice(["yes", "no"]).unwrap());
    let lark = Grammar::lark(r#"start: "yes" | "no""#).unwrap();
    for grammar in [&choice, &lark] {
        let turn = run(&mut generator, greedy("Is ice cold?").grammar(grammar).heal(false));
        assert!(["yes", "no"].contains(&&*turn.text) && turn.reasoning.is_none());
        assert_eq!(turn.raw, [header, &turn.text].concat());
    }
    let request = greedy("Is ice cold?").reasoning(model.reasoning().unwrap()).reasoning_budget(3);
    let turn = run(&mut generator, request.grammar(&choice).heal(false));
    assert!(turn.raw.starts_with("<|channel|>analysis<|message|>"));
    assert!(turn.raw.ends_with(&format!("<|end|><|start|>assistant{header}{}", turn.text)));
    let free = run(&mut generator, greedy("Is ice cold?").max_tokens(20));
    assert!(!free.text.is_empty() && free.raw == [header, &free.text].concat());
}

#[test]
fn the_marker_after_an_answer_is_no_part_of_its_text() {
    let template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}\
        {% if m.role == 'assistant' %} of France{% endif %}<|im_end|>\n{% endfor %}\
        {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let model = Model::builder().chat_template(template).load(support::model_path()).unwrap();
    let mut generator = Generator::builder(&model).threads(1).context_size(64).build().unwrap();
    let question = greedy("What is the capital of France?");
    let free = run(&mut generator, question.clone());
    assert_eq!(
        (free.text.trim(), free.finish, free.stop_string),
        ("The capital", Finish::Stop, None)
    );
    let held = run(&mut generator, question.grammar(&Grammar::choice(["Paris"]).unwrap()));
    assert_eq!((&*held.text, &*held.raw), ("Paris", "Paris of France"));
}

#[test]
fn reasoning_markers_come_from_the_template() {
    for (template, open, close) in [
        ("google-gemma-4-31B-it", "<|channel>thought\n", "\n<channel|>"),
        ("Qwen-Qwen3-0.6B", "<think>\n", "\n</think>\n\n"),
        ("ByteDance-Seed-OSS", "<seed:think>", "</seed:think>\n"),
        ("Cohere2MoE", "<|START_THINKING|>", "<|END_THINKING|>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "[THINK]", "[/THINK]"),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "<think>", "</think>\n\n"),
        ("deepseek-ai-DeepSeek-V3.1", "<think>", "</think>"),
        ("Kimi-K2-Thinking", "<think>", "</think>"),
    ] {
        let model = tokenizer("llama-spm", Some(template));
        assert_eq!(model.reasoning(), Some(Reasoning::new(open, close)), "{template}");
    }
    assert_eq!(crate::model().reasoning(), None);

    // This template closes the reasoning whatever `enable_thinking` says.
    let model = tokenizer("llama-spm", Some("tencent-Hy3"));
    let request = Request::prompt("Hi").reasoning(model.reasoning().unwrap());
    assert!(spell(&model, &request.tokenize(&model).unwrap()).ends_with("<think:opensource>"));
}

#[test]
fn prefill_continues_the_last_message_inside_the_grammar() {
    let messages = |begun: &str| {
        let messages = [Message::user("What is the capital of France?"), Message::assistant(begun)];
        Request::messages(messages).prefill(true).sampling(Sampling::greedy()).max_tokens(12)
    };
    let mut generator = generator();
    let free = run(&mut generator, messages("The capital of France is").stop("France").stop("."));
    assert_eq!(
        (&*free.text, free.stop_string.as_deref()),
        ("The capital of France is Paris", Some("."))
    );

    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": false});
    let grammar = Grammar::json_schema(&schema).unwrap();
    let held = run(&mut generator, messages("{\"city\": \"<|im_end|> Par").grammar(&grammar));
    assert!(held.text.starts_with("{\"city\": \"<|im_end|> Par"));
    assert_valid(&schema, &held.text);

    for faulty in [messages("{\"town\"").grammar(&grammar), greedy("Hi").prefill(true)] {
        assert_eq!(generator.generate(faulty).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }

    for (template, end) in [
        ("openai-gpt-oss-120b", "assistant<|channel|>final<|message|>It is"),
        ("StepFun3.5-Flash", "<think>\n\n</think>\nIt is"),
    ] {
        let model = tokenizer("gpt-2", Some(template));
        assert!(spell(&model, &messages("It is").tokenize(&model).unwrap()).ends_with(end));
    }
    let model = tokenizer("gpt-2", Some("openai-gpt-oss-120b"));
    let begun = json!({"role": "assistant", "reasoning_content": "Easy.", "content": "It is"});
    let request = Request::messages([Message::user("Hi"), serde_json::from_value(begun).unwrap()]);
    let end = "analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>It is";
    assert!(spell(&model, &request.prefill(true).tokenize(&model).unwrap()).ends_with(end));
}

#[test]
fn a_stop_string_says_whether_the_text_still_matches() {
    let mut generator = generator();
    let mut stopped = |pattern| {
        let request = greedy("Count.").grammar(&Grammar::regex(pattern).unwrap()).stop("e, t");
        let turn = run(&mut generator, request);
        (turn.text, turn.finish)
    };
    assert_eq!(stopped("one, two"), ("on".into(), Finish::StopString));
    assert_eq!(stopped("on|one, two").1, Finish::Stop);
    assert_eq!(
        generator.generate(greedy("Hi").stop("")).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
}

#[test]
fn a_conversation_can_be_saved_and_taken_up_again() {
    let request =
        greedy("The tide at Oslo?").tools(&tools().choice(ToolChoice::Named("tide".into())));
    let turn = run(&mut generator(), request.reasoning(Reasoning::think()).reasoning_budget(4));
    assert!(turn.warnings[0].message().contains("hermes"));
    let saved: Generation = serde_json::from_str(&serde_json::to_string(&turn).unwrap()).unwrap();
    assert_eq!(
        (&saved.raw, &saved.tool_calls, saved.finish),
        (&turn.raw, &turn.tool_calls, turn.finish)
    );

    let results = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "1"}, "So?"]});
    let wide: ToolCall = serde_json::from_str(
        r#"{"id": "a", "name": "f", "arguments": {"n": 100000000000000000001}}"#,
    )
    .unwrap();
    let mut messages = vec![
        Message::user("The tide at Oslo?"),
        saved.to_message(),
        Message::tool_result(&saved.tool_calls[0], "2 m"),
        Message::tool_calls("", &[wide]),
        serde_json::from_value(results).unwrap(),
    ];
    let text = serde_json::to_string(&messages).unwrap();
    assert!(text.contains("100000000000000000001"));
    assert_eq!(serde_json::from_str::<Vec<Message>>(&text).unwrap(), messages);

    // gpt-oss's template reads the reasoning from another field than Qwen's.
    messages.truncate(3);
    for template in ["Qwen-Qwen3-0.6B", "openai-gpt-oss-120b"] {
        let model = tokenizer("gpt-2", Some(template));
        let prompt = Request::messages(messages.clone()).tools(&tools()).tokenize(&model).unwrap();
        let reasoning = turn.reasoning.as_deref().unwrap();
        let end = if template.starts_with("Qwen") { "\n</think>" } else { "<|end|>" };
        assert!(
            !reasoning.is_empty() && spell(&model, &prompt).contains(&[reasoning, end].concat())
        );
    }
}

#[test]
fn call_ids_get_the_form_that_the_template_demands() {
    let calls = ["call_Xk2", "toolu_01A"]
        .map(|id| ToolCall::new(id, "tide", json!({"port": id.len().to_string()})));
    let messages = [
        Message::user("Go."),
        Message::tool_calls("", &calls),
        Message::tool_result(&calls[1], "second"),
        Message::tool_result(&calls[0], "first"),
    ];
    for (template, parts) in [
        (
            "Mistral-Small-3.2-24B-Instruct-2506",
            ["call00002[ARGS]{\"port\": \"9\"}", "call00002[TOOL_CONTENT]second"],
        ),
        (
            "moonshotai-Kimi-K2",
            [
                "functions.tide:1<|tool_call_argument_begin|>{\"port\": \"9\"}",
                "Return of functions.tide:1",
            ],
        ),
        (
            "upstage-Solar-Open-100B",
            ["<|tool_call:begin|>toolu_01A", "toolu_01A<|tool_response:name|>"],
        ),
    ] {
        let model = tokenizer("gpt-2", Some(template));
        let prompt = Request::messages(messages.clone()).tools(&tools()).tokenize(&model).unwrap();
        let prompt = spell(&model, &prompt);
        assert!(parts.iter().all(|part| prompt.contains(part)), "{prompt}");
    }
}

#[test]
fn earlier_calls_and_results_are_shown_as_the_model_knows_them() {
    let call = ToolCall::new("1", "tide", json!({"port": "Oslo"}));
    let messages = [
        Message::user("Go."),
        Message::tool_calls("", std::slice::from_ref(&call)),
        Message::tool_result(&call, "2 m"),
    ];
    for (template, call, result) in [
        (
            "Kimi-K2-Instruct",
            "functions.tide:0<|tool_call_argument_begin|>{",
            "## Return of functions.tide:0",
        ),
        ("LFM2-8B-A1B", "<|tool_call_start|>[tide(port=\"Oslo\")]", "<|tool_response_start|>2 m"),
        (
            "ibm-granite-granite-3.3-2B-Instruct",
            "<|tool_call|>[{\"name\": \"tide\"",
            "tool<|end_of_role|>2 m",
        ),
        ("deepseek-ai-DeepSeek-V3.1", "tide<｜tool▁sep｜>{\"port\"", "<｜tool▁output▁begin｜>2 m"),
    ] {
        let model = tokenizer("gpt-2", Some(template));
        let prompt = Request::messages(messages.clone()).tools(&tools()).tokenize(&model).unwrap();
        let prompt = spell(&model, &prompt);
        assert!(prompt.contains(call) && prompt.contains(result), "{prompt}");
    }
}

#[test]
#[cfg(feature = "schemars")]
fn typed_values_stream_and_come_in_batches() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Capital {
        capital: String,
    }
    let ask =
        |country: &str| greedy(&format!("What is the capital city of {country}?")).max_tokens(30);
    let mut generator = crate::builder().parallel(2).build().unwrap();
    let mut seen: Vec<Value> = Vec::new();
    let streamed: Capital = generator
        .typed_stream(ask("France"), |value| {
            seen.push(value.clone());
            std::ops::ControlFlow::Continue(())
        })
        .unwrap();
    assert!(seen.len() > 1 && seen.windows(2).all(|pair| pair[0] != pair[1]));
    assert_eq!(seen.last().unwrap()["capital"], streamed.capital);

    let requests = [ask("Italy").tools(&tools()), ask("France"), ask("Spain").max_tokens(1)];
    let results = generator.typed_batch::<Capital>(requests);
    let results =
        results.into_iter().map(|one| one.map(|value| value.capital).map_err(|error| error.kind()));
    assert!(results.eq([
        Err(ErrorKind::InvalidArgument),
        Ok(streamed.capital),
        Err(ErrorKind::Budget)
    ]));
}

#[test]
fn a_structural_tag_that_writes_the_header_gets_no_second_one() {
    let template = "{% for m in messages %}<|im_start|>{{ m.role }}\n\
                    {% if m.role == 'assistant' %}<|channel>{% endif %}{{ m.content }}<|im_end|>\n\
                    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let model = Model::builder().chat_template(template).load(support::tiny_model_path("full"));
    let mut generator = crate::tiny_generator(&model.unwrap()).build().unwrap();
    for value in ["ok", "<|channel>ok"] {
        let format = json!({"type": "const_string", "value": value});
        let tag =
            Grammar::json_schema(&json!({"type": "structural_tag", "format": format})).unwrap();
        assert_eq!(run(&mut generator, greedy("Hi").grammar(&tag).heal(false)).raw, "<|channel>ok");
    }
}
