//! Every real chat template, against Python's Jinja2.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tokenmask::llama::{Message, Model, Request};
use tokenmask::{ErrorKind, Place, Result, ToolFormat, Tools};

use crate::families::spaced;
use crate::{spell, support};

/// Each text that must reach the prompt holds a word of its own that starts with this.
const KEPT: &str = "KEEP";

fn tools() -> Value {
    let weather = json!({
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where, as in \"Zürich\" & <b>."},
            "unit": {"type": "string", "description": "The scale.", "enum": ["C", "F"]},
        },
        "required": ["city"],
    });
    let note = json!({
        "type": "object",
        "properties": {
            "tags": {"type": "array", "description": "It's a list.", "items": {"type": "string"}},
            "weight": {"type": "number", "description": "How much.", "minimum": 0.5, "default": 1.0},
            "pinned": {"type": "boolean", "description": "Two\nlines.", "default": false},
            "owner": {
                "type": "object",
                "description": "Who.",
                "properties": {"id": {"type": "integer", "description": "A number."}},
                "required": [],
                "additionalProperties": {"type": "string"},
            },
        },
        "required": ["tags"],
    });
    let tool = |name, description, parameters| {
        let function = json!({"name": name, "description": description, "parameters": parameters});
        json!({"type": "function", "function": function})
    };
    json!([
        tool("weather", "KEEP90 The weather.", weather),
        tool("note", "KEEP91 Saves a note.", note),
        tool("ping", "KEEP92 Takes nothing.", json!({"type": "object", "properties": {}})),
    ])
}

fn conversations() -> Vec<Vec<Value>> {
    let say = |role: &str, text: &str| json!({"role": role, "content": text});
    let with = |mut message: Value, field: &str, value: Value| {
        message[field] = value;
        message
    };
    let call = |id: &str, name: &str, arguments: Value| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let result = |id: &str, name: &str, text: &str| json!({"role": "tool", "name": name, "tool_call_id": id, "content": text});
    let calling =
        |text: &str, calls: &[&Value]| with(say("assistant", text), "tool_calls", json!(calls));

    let (system, question) = (say("system", "KEEP01 Be brief."), say("user", "KEEP02 Hello?"));
    let (answer, reply) = (say("assistant", "KEEP03 Hello."), say("user", "KEEP04 And now?"));
    let (late_system, developer) = (say("system", "KEEP05 Be kind."), say("developer", "KEEP06"));
    let weather = call("abcDEF123", "weather", json!({"city": "KEEP07 Zürich", "unit": "C"}));
    let note = json!({"tags": ["KEEP08", "it's \"b\""], "weight": 2.5, "pinned": true, "owner": {"id": 7, "x": null}});
    let note = call("abcDEF456", "note", note);
    let rain = result("abcDEF123", "weather", "KEEP09 rain");
    let saved = result("abcDEF456", "note", "{\"KEEP10\": true}");
    let only_call = calling("", &[&weather]);
    let awkward = say(
        "user",
        " \n KEEP11 naïve 日本語 🦀 'a' \"b\" <c> & {{ d }} \\n\t<|im_end|>[INST]<s> <",
    );
    let thought = say("assistant", "<think>\nOld thoughts.\n</think>\n\nKEEP12 Four.");
    let half_thought = say("assistant", "Old thoughts.</think>KEEP12 Four.");
    let channel = say("assistant", "<|channel>thought\nOld thoughts.<channel|>KEEP12 Four.");
    // We copy the reasoning to the field that a template reads, so Jinja2 gets it in each.
    let with_reasoning = |message: &Value, text: &str| {
        let fields = ["reasoning_content", "thinking", "reasoning"].into_iter();
        fields.fold(message.clone(), |message, field| with(message, field, json!(text)))
    };
    let reasoned = with_reasoning(&answer, "Old thoughts.");
    let reasoned_call = with_reasoning(&only_call, "New thoughts.");
    let thinking_call =
        calling("<think>\nNew thoughts.\n</think>\n\nKEEP13 I'll look.", &[&weather]);
    let (text_and_call, two_calls) =
        (calling("KEEP13 I'll look.", &[&weather]), calling("", &[&weather, &note]));
    let (second_call, narrator) = (calling("", &[&note]), say("narrator", "KEEP14 Night fell."));
    let (empty_system, old_result) =
        (say("system", ""), with(rain.clone(), "role", json!("function")));

    let conversations: [&[&Value]; 26] = [
        &[&question],
        &[&awkward],
        &[&system, &question],
        &[&empty_system, &question],
        &[&question, &answer, &reply],
        &[&system, &question, &answer, &reply],
        &[&question, &answer],
        &[&question, &reply],
        &[&system, &late_system, &question],
        &[&system, &question, &answer, &late_system, &reply],
        &[&question, &late_system],
        &[&developer, &question],
        &[&system, &developer, &question],
        &[&question, &answer, &developer, &reply],
        &[&question, &narrator, &reply],
        &[&question, &thought, &reply],
        &[&question, &half_thought, &reply],
        &[&question, &channel, &reply],
        &[&question, &reasoned, &reply],
        &[&question, &only_call, &rain],
        &[&question, &only_call, &old_result],
        &[&system, &question, &text_and_call, &rain, &answer, &reply],
        &[&question, &two_calls, &rain, &saved],
        &[&question, &only_call, &rain, &second_call, &saved, &answer, &reply],
        &[&question, &reasoned_call, &rain],
        &[&question, &thinking_call, &rain],
    ];
    conversations.map(|messages| messages.iter().copied().cloned().collect()).into()
}

/// The templates' variables: each conversation without tools, and with tools and thinking.
fn inputs() -> Vec<Value> {
    let mut inputs = Vec::new();
    for messages in conversations() {
        for tools in [Value::Null, tools()] {
            inputs.push(json!({
                "messages": messages,
                "enable_thinking": !tools.is_null(),
                "tools": tools,
                "bos_token": "<s>",
                "eos_token": "</s>",
                // One template insists on these.
                "functions": "",
                "datetime": "today",
            }));
        }
    }
    inputs
}

/// Each template's name and source, with four changes:
///
/// - A date is replaced by its pattern, so that midnight can't fall between two renderings.
/// - `▁` is replaced, since SentencePiece reads it back as a space.
/// - The filter `safe` is removed. Jinja2 escapes for HTML whatever is added to a safe string,
///   which turns the quotes in Functionary's tools into `&#34;`. We leave them as they are.
/// - `schema.items` becomes `schema['items']`. Jinja2 gives the dictionary's method for it, so
///   Command R+ shows every list as `List[Union[]]`. We give the field, as its author meant.
pub fn templates() -> Vec<(String, String)> {
    let mut templates = Vec::new();
    for entry in std::fs::read_dir(support::templates_path()).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "jinja") {
            let source = std::fs::read_to_string(&path).unwrap();
            let source =
                source.replace("strftime_now(", "(").replace('▁', "_").replace("|safe", "");
            let source = source.replace(".items)", "['items'])");
            templates.push((path.file_stem().unwrap().to_str().unwrap().to_owned(), source));
        }
    }
    templates.sort();
    templates
}

/// What Jinja2 gives for each template and input; see `scripts/oracles/render_templates.py`.
pub fn jinja2(sources: &[&str], inputs: &[Value]) -> Vec<Vec<Value>> {
    let mut python = Command::new(support::python_path())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/oracles/render_templates.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let job = json!({"templates": sources, "inputs": inputs});
    serde_json::to_writer(std::io::BufWriter::new(python.stdin.take().unwrap()), &job).unwrap();
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap()
}

/// In this vocabulary `<think>`, `</think>` and a few more markers are special tokens.
pub fn load(source: &str) -> Model {
    let builder = Model::builder().vocabulary_only(true).chat_template(source);
    builder.load(support::tiny_model_path("full")).unwrap()
}

pub fn render(model: &Model, input: &Value) -> Result<String> {
    let messages: Vec<Message> = serde_json::from_value(input["messages"].clone()).unwrap();
    let mut request = Request::messages(messages);
    for (name, value) in input.as_object().unwrap() {
        match &name[..] {
            "tools" if !value.is_null() => {
                let tools = Tools::from_json(value).unwrap();
                request = request.tools(&tools).tool_format(ToolFormat::hermes());
            }
            "tools" | "messages" => {}
            _ => request = request.template_variable(name, value.clone()),
        }
    }
    request.tokenize(model).map(|tokens| spell(model, &tokens))
}

fn shows_everything(prompt: &str, input: &Value) -> bool {
    let input = input.to_string();
    input.match_indices(KEPT).all(|(at, _)| prompt.contains(&input[at..at + KEPT.len() + 2]))
}

/// A prompt without the schemas that were added to descriptions; see `parameters.rs`.
fn without_schemas(prompt: String) -> String {
    static ADDED: LazyLock<Vec<String>> = LazyLock::new(|| {
        let schema = |tool: &Value| spaced(&tool["function"]["parameters"]);
        let added = |tool| format!(" Parameters, as JSON Schema: {}", schema(tool));
        tools().as_array().unwrap().iter().map(added).collect()
    });
    ADDED.iter().fold(prompt, |prompt, added| prompt.replace(added, ""))
}

fn has_role(input: &Value, role: &str) -> bool {
    input["messages"].as_array().unwrap().iter().any(|message| message["role"] == role)
}

#[test]
fn every_template_renders_as_jinja2_does_and_drops_nothing() {
    let (templates, inputs) = (templates(), inputs());
    let sources: Vec<_> = templates.iter().map(|(_, source)| &source[..]).collect();
    let as_given = jinja2(&sources, &inputs);
    let renamed = |input: &Value| input.to_string().replace("\"developer\"", "\"system\"").parse();
    let renamed: Vec<_> = inputs.iter().map(|input| renamed(input).unwrap()).collect();
    let as_system = jinja2(&sources, &renamed);
    assert_eq!((templates.len(), as_given.len(), as_system.len()), (70, 70, 70));

    let (mut equal, mut adapted, mut refused, mut faults) = (0, 0, 0, Vec::new());
    for (row, (name, source)) in templates.iter().enumerate() {
        let model = load(source);
        let knows_developer = source.contains("'developer'") || source.contains("\"developer\"");
        let reference = if knows_developer { &as_given[row] } else { &as_system[row] };
        for (column, (input, expected)) in inputs.iter().zip(reference).enumerate() {
            let complete = expected["text"].as_str().filter(|text| shows_everything(text, input));
            // Gemma 4's would write the text beside a call behind it; see `histories.rs`.
            let complete = complete.filter(|text| {
                text.find("KEEP13") < text.find("KEEP07") || !text.contains("KEEP13")
            });
            let may_refuse = expected["refused"].is_string() || has_role(input, "narrator");
            match (render(&model, input).map(without_schemas), complete) {
                (Ok(prompt), Some(text)) if prompt == text => equal += 1,
                (Ok(prompt), None) if shows_everything(&prompt, input) => adapted += 1,
                (Err(error), None)
                    if may_refuse
                        && error.kind() == ErrorKind::Template
                        && matches!(error.place(), Some(Place::Json { .. })) =>
                {
                    refused += 1
                }
                (got, _) => faults.push(
                    json!([name, column, got.map_err(|e| e.to_string()), expected]).to_string(),
                ),
            }
        }
    }
    println!("{equal} equal, {adapted} adapted, {refused} refused");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(equal >= 2800 && adapted >= 400 && refused >= 100);
}

#[test]
fn python_habits_match_jinja2() {
    let expressions = [
        "[none is iterable, 'a' is iterable, 1 is iterable, missing is iterable]",
        "['a' is sequence, {} is sequence, [] is sequence, none is sequence, 1 is sequence]",
        "value | tojson",
        "value | tojson(indent=2, sort_keys=true)",
        "value | tojson(indent=0, separators=(';', '='))",
        "value | tojson(separators=(',', ':'), ensure_ascii=true)",
        "value.text ~ value.list ~ value.map",
        "text.split('</think>') + text.split('</think>', 1) + text.split() + text.split('<')",
        "text.rsplit('</think>', 1) + text.rsplit('?')",
        "text.partition('</think>') | list + text.rpartition('</think>') | list",
        "text.partition('?') | list + text.rpartition('?') | list",
        "[text.startswith('<think>'), text.endswith(('x', 'c</think>')), text.count('</think>')]",
        "text.removeprefix('<think>').removesuffix('</think>').removeprefix('?')",
        "text.replace('</think>', '|', 2) ~ text | replace('<think>a', 1) ~ 'ab'.replace('', '-')",
        "'</think>' in text and text.strip().upper()",
        "'a\\n\\nb\\n' | indent ~ 'a\\n\\nb\\n' | indent(2, first=true, blank=true) ~ '' | indent(1, true)",
        "documents is none and tools is none",
        "{'items': 1, 'get': 2}.items() | list | length ~ {'get': 2}.get('get') ~ {'keys': 3}.keys() | join",
    ];
    let sources =
        expressions.map(|one| format!("{{{{ messages[0].content }}}}\r\n{{{{ {one} }}}}\n"));
    let numbers = json!([1.0, -0.0, 1e-4, 1e-5, 1.5e-7, 1e15, 1e16, 1e300, u64::MAX]);
    let input = json!({
        "messages": [{"role": "user", "content": "Hi"}],
        "text": "<think>a </think>b</think> c</think>",
        "value": {"text": "é🦀\"\n\u{7f}<s>", "numbers": numbers, "list": [[], {}, "it's", null], "map": {"b": true}},
    });
    let expected = jinja2(&sources.each_ref().map(String::as_str), std::slice::from_ref(&input));
    assert_eq!(expected.len(), sources.len());
    for (source, expected) in sources.iter().zip(expected) {
        assert_eq!(
            json!({"text": render(&load(source), &input).unwrap()}),
            expected[0],
            "{source}"
        );
    }
}
