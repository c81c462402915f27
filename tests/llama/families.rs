//! The tool format of every real chat template, against the calls that Python's Jinja2 renders.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tokenmask::llama::Model;
use tokenmask::testing::TextSampler;
use tokenmask::{
    Grammar, Matcher, SchemaOptions, TokenId, ToolCall, ToolChoice, ToolEvent, ToolFormat, Tools,
    Vocabulary, Whitespace,
};

use crate::templates::jinja2;
use crate::{encode, support};

/// The tokens that end a turn in the templates' models.
const END_TOKENS: [&str; 26] = [
    "<end_of_turn>",
    "<|endoftext|>",
    "</s>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|call|>",
    "<|return|>",
    "<|calls|>",
    "<|flush|>",
    "<|end_of_text|>",
    "<|end_of_msg|>",
    "<|role_end|>",
    "<|END_OF_TURN_TOKEN|>",
    "<|assistant_end|>",
    "<｜end▁of▁sentence｜>",
    "<｜hy_eos:opensource｜>",
    "<seed:eos>",
    "<end_of_sentence>",
    "<SPECIAL_12>",
    "<turn|>",
    "<|tool_response>",
    "</assistant>",
    "<sep>",
    "[e~[",
];

/// What comes before the calls, in the templates whose turns have an empty reasoning.
const REASONING_ENDS: [&str; 3] = ["</think>", "</mm:think>", "<|open|>response<|sep|>"];

/// The templates that fail, and why.
const EXPECTED_FAILURES: [(&str, &str); 2] = [
    ("MiniMax-M3", "it writes lists and objects as nested tags, and leaves out `null`"),
    ("Reka-Edge", "it escapes all that is not ASCII, which only a free string may do"),
];

/// The real vocabulary for the templates whose names start so.
const VOCABULARIES: [(&str, &str); 9] = [
    ("meta-llama", "llama-bpe"),
    ("meetkai", "llama-bpe"),
    ("fireworks", "llama-bpe"),
    ("NousResearch", "llama-bpe"),
    ("Qwen-", "qwen2"),
    ("Qwen3", "qwen35"),
    ("MiMo", "qwen2"),
    ("google-gemma-4", "gemma-4"),
    ("CohereForAI-c4ai-command-r-plus", "command-r"),
];

fn schemas() -> Value {
    let text = json!({"type": "string", "description": "Text."});
    let object = |properties: Value, required: Value| json!({"type": "object", "properties": properties, "required": required});
    let owner = object(
        json!({"id": {"type": "integer"}, "name": text, "tags": {"type": "array", "items": text}}),
        json!(["id"]),
    );
    let note = json!({
        "count": {"type": "integer", "minimum": -5},
        "extra": {"type": "object"},
        "owners": {"type": "array", "items": owner},
        "pinned": {"type": "boolean"},
        "text": text,
        "unit": {"type": "string", "enum": ["°C", "F"]},
        "until": {"type": ["integer", "null"]},
        "weight": {"type": "number"},
    });
    json!({"save_note": object(note, json!(["text"])), "save": object(json!({}), json!([]))})
}

fn declarations(schemas: &Value) -> Value {
    let declare = |(name, schema): (&String, &Value)| json!({"type": "function", "function": {"name": name, "description": "Saves.", "parameters": schema}});
    schemas.as_object().unwrap().iter().map(declare).collect()
}

/// The calls of each turn.
fn turns() -> Vec<Vec<ToolCall>> {
    let note = |arguments| ToolCall::new("abcDEF123", "save_note", arguments);
    let empty = ToolCall::new("abcDEF456", "save", json!({}));
    let owners = json!([{"id": 1, "name": "O'Neil \"Zoë\"", "tags": ["a\\b", "", "x\ny", "👩‍🔬\u{a0}"]}, {"id": 2, "tags": []}]);
    let extra = json!({"a b": {"c": [null, true, 1.5, {}]}, "é": "]},"});
    vec![
        vec![note(json!({"text": "Paris"}))],
        vec![empty.clone()],
        vec![note(json!({"count": -3, "pinned": true, "text": "", "until": null, "weight": 2.5}))],
        vec![note(json!({"extra": extra, "owners": owners, "text": "x"}))],
        vec![note(json!({"extra": {}, "owners": [], "pinned": false, "text": "123"}))],
        vec![note(json!({"text": "naïve 日本語 🦀", "unit": "°C"}))],
        vec![note(json!({"text": " \"a\" it's f('x')\n\t<b>&amp;</b> C:\\new {\"k\": [1]}, \n"}))],
        vec![note(json!({"text": "null"}))],
        vec![note(json!({"text": "one"})), empty],
    ]
}

/// A template's variables for a turn with calls, in each of the forms that templates expect.
fn inputs(tools: &Value, calls: &[ToolCall]) -> [Value; 4] {
    [(false, false), (true, false), (false, true), (true, true)].map(|(is_null, as_string)| {
        let calls = calls.iter().map(|call| {
            let arguments = Value::from(&call.arguments);
            let arguments = if as_string { spaced(&arguments).into() } else { arguments };
            json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
        });
        let content = if is_null { Value::Null } else { "".into() };
        let turn = json!({"role": "assistant", "content": content, "tool_calls": calls.collect::<Value>()});
        variables(tools, Some(turn))
    })
}

pub fn spaced(value: &Value) -> String {
    let lines = serde_json::to_string_pretty(value).unwrap();
    let lines = lines.lines().map(str::trim_start);
    lines.map(|line| if line.ends_with(',') { format!("{line} ") } else { line.into() }).collect()
}

fn variables(tools: &Value, turn: Option<Value>) -> Value {
    let question = json!({"role": "user", "content": "QUESTION"});
    json!({
        "add_generation_prompt": turn.is_none(),
        "messages": std::iter::once(question).chain(turn).collect::<Value>(),
        "tools": tools,
        "enable_thinking": false,
        "bos_token": "<s>",
        "eos_token": "</s>",
        "functions": "",
        "datetime": "today",
    })
}

struct Template {
    name: String,
    source: String,
    /// The markers in the source, with the end tokens first.
    markers: Vec<String>,
    vocabulary: Vocabulary,
}

impl Template {
    /// `rename` is applied to every marker.
    fn new(name: &str, source: &str, rename: impl Fn(&str) -> String) -> Self {
        // A model's own `<|end|>` ends its turn only where `<|flush|>` and `<|return|>` don't.
        let is_end = source.contains("<|end|>")
            && !source.contains("<|start|>")
            && !source.contains("<|begin|>");
        let ends: Vec<_> = END_TOKENS.into_iter().chain(is_end.then_some("<|end|>")).collect();
        let found: BTreeSet<_> = markers_in(source).filter(|one| !ends.contains(one)).collect();
        // A marker that the template puts together from parts keeps its name.
        let rename =
            |marker: &str| if source.contains(marker) { rename(marker) } else { marker.into() };
        let mut renamed = source.to_owned();
        for marker in ends.iter().chain(&found) {
            renamed = renamed.replace(marker, &rename(marker));
        }
        let markers: Vec<_> = ends.iter().chain(&found).map(|marker| rename(marker)).collect();
        let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
        let tokens = bytes.chain(markers.iter().map(|marker| marker.clone().into_bytes()));
        let vocabulary = Vocabulary::builder(tokens)
            .special_tokens(256..256 + markers.len() as TokenId)
            .end_tokens(256..256 + ends.len() as TokenId);
        Self {
            name: name.into(),
            source: renamed,
            markers,
            vocabulary: vocabulary.build().unwrap(),
        }
    }

    fn format(&self) -> ToolFormat {
        ToolFormat::from_template(&self.source, &self.vocabulary)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    /// The tokens of a text in the made-up vocabulary, in which each marker is a special token.
    fn encode(&self, text: &str) -> Vec<TokenId> {
        let (mut rest, mut tokens) = (text.as_bytes(), Vec::new());
        while let Some(&byte) = rest.first() {
            let marker = self.markers.iter().position(|one| rest.starts_with(one.as_bytes()));
            tokens.push(marker.map_or(byte.into(), |index| 256 + index as TokenId));
            rest = &rest[marker.map_or(1, |index| self.markers[index].len())..];
        }
        tokens
    }

    /// What the model would write, from Jinja2's renderings of a turn in each form.
    fn written(&self, prompt: &Value, renderings: &[Value], calls: &[ToolCall]) -> Option<String> {
        let after_question =
            |one: &Value| Some(one["text"].as_str()?.split_once("QUESTION")?.1.to_owned());
        let has_calls = |text: &String| text.matches("save").count() >= calls.len();
        let whole = renderings.iter().filter_map(after_question).find(has_calls)?;
        let prompt = self.encode(&after_question(prompt)?);
        let mut tokens = self.encode(&whole);
        let mut shared = tokens.iter().zip(&prompt).take_while(|(one, other)| one == other).count();
        if self.name.contains("command-r-plus") {
            // Its prompt has a turn of instructions that its conversations lack.
            let header = |token: &TokenId| {
                let name = self.vocabulary.token_bytes(*token).unwrap();
                ["<|CHATBOT_TOKEN|>".into(), renamed("<|CHATBOT_TOKEN|>")]
                    .iter()
                    .any(|one: &String| one.as_bytes() == name)
            };
            shared = tokens.iter().position(header)? + 1;
            let opens_turn = |token: &TokenId| *token == tokens[shared - 2];
            tokens.truncate(shared + tokens[shared..].iter().position(opens_turn)?);
        }
        let mut turn = tokens.split_off(shared);
        let ends = self.vocabulary.end_tokens();
        turn.truncate(turn.iter().position(|token| ends.contains(token)).unwrap_or(turn.len()));
        let turn = self.spell(&turn);
        let ends = REASONING_ENDS.iter().flat_map(|end| [end.to_string(), renamed(end)]);
        let reasoning = ends.filter_map(|end| Some(turn.find(&end)? + end.len())).next();
        Some(reasoning.map_or(&*turn, |end| turn[end..].trim_start()).into())
    }

    fn spell(&self, tokens: &[TokenId]) -> String {
        let bytes = tokens.iter().flat_map(|&token| self.vocabulary.token_bytes(token).unwrap());
        String::from_utf8(bytes.copied().collect()).unwrap()
    }
}

/// Each `<name>` and `[NAME]` in a text. Shorter ones, such as `<b>`, are common in any text.
fn markers_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['<', '[']).filter_map(|(at, open)| {
        let (inside, _) = text[at + 1..].split_once(if open == "<" { '>' } else { ']' })?;
        let fits = |one: char| match open {
            "<" => one.is_alphanumeric() || "/|｜▁_:".contains(one),
            _ => one.is_ascii_uppercase() || "/_".contains(one),
        };
        let is_marker = inside.len() > 2 && inside.chars().all(fits) || inside == "|\"|";
        is_marker.then(|| &text[at..at + inside.len() + 2])
    })
}

/// A text with its markers spelled backwards, but for their brackets and slashes.
fn renamed(text: &str) -> String {
    let backwards = |marker: &str| {
        let mut letters = marker.chars().filter(char::is_ascii_alphabetic).rev();
        let swap =
            |one: char| if one.is_ascii_alphabetic() { letters.next().unwrap() } else { one };
        marker.chars().map(swap).collect::<String>().replace('"', "q")
    };
    let markers = markers_in(text).filter(|marker| *marker != "</s>");
    markers.fold(text.to_owned(), |all, marker| all.replace(marker, &backwards(marker)))
}

static SOURCES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let paths =
        std::fs::read_dir(support::templates_path()).unwrap().map(|one| one.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|one| one == "jinja"));
    let read = |path: std::path::PathBuf| {
        (path.file_stem().unwrap().to_str().unwrap().into(), std::fs::read_to_string(path).unwrap())
    };
    paths.map(read).collect()
});

fn templates() -> Vec<Template> {
    assert_eq!(SOURCES.len(), 70);
    SOURCES.iter().map(|(name, source)| Template::new(name, source, str::to_owned)).collect()
}

/// For each template, what its model would write for each turn, if Jinja2 can render that.
fn render(templates: &[&Template], turns: &[Vec<ToolCall>]) -> Vec<Vec<Option<String>>> {
    // Several templates can't show every schema, and none looks at one to write a call.
    let text = json!({"type": "string", "description": "Text."});
    let tools = &declarations(
        &json!({"save": {"type": "object", "properties": {"text": text}, "required": []}}),
    );
    let inputs = turns.iter().flat_map(|calls| inputs(tools, calls));
    let inputs: Vec<_> = [variables(tools, None)].into_iter().chain(inputs).collect();
    let sources: Vec<_> = templates.iter().map(|template| &*template.source).collect();
    let written = |(template, row): (&&Template, Vec<Value>)| {
        let turns = row[1..].chunks(4).zip(turns);
        turns.map(|(forms, calls)| template.written(&row[0], forms, calls)).collect()
    };
    templates.iter().zip(jinja2(&sources, &inputs)).map(written).collect()
}

fn summary(calls: &[ToolCall]) -> Value {
    calls.iter().map(|call| json!([call.name, call.arguments])).collect()
}

/// Reads a text one character at a time, and gives the calls that the events spell.
fn stream(tools: &Tools, format: &ToolFormat, text: &str) -> tokenmask::Result<Value> {
    let (mut parser, mut events) = (tools.parser(format)?, Vec::new());
    for symbol in text.chars() {
        events.extend(parser.push(&symbol.to_string())?);
    }
    let mut calls: Vec<(String, String)> = Vec::new();
    for event in events.into_iter().chain(parser.end()?) {
        match event {
            ToolEvent::Call { name, .. } => calls.push((name, String::new())),
            ToolEvent::Arguments(json) => calls.last_mut().unwrap().1 += &json,
            other => panic!("{other:?} in {text:?}"),
        }
    }
    Ok(calls.iter().map(|(name, json)| json!([name, json.parse::<Value>().unwrap()])).collect())
}

/// The first turn that the grammar refuses or the parser misreads.
fn find_fault(
    format: &ToolFormat,
    vocabulary: &Vocabulary,
    encode: impl Fn(&str) -> Vec<TokenId>,
    written: &[Option<String>],
) -> Option<String> {
    let tools = Tools::from_json(&declarations(&schemas())).unwrap();
    for choice in [ToolChoice::Auto, ToolChoice::Required] {
        let tools = tools.clone().choice(choice);
        let grammar = Grammar::tools(&tools, format, vocabulary).unwrap();
        let mut matcher = Matcher::new(vocabulary, &grammar).unwrap();
        for (calls, text) in turns().iter().zip(written) {
            let Some(text) = text else { continue };
            matcher.reset();
            let mut tokens = encode(text).into_iter().chain([vocabulary.end_tokens()[0]]);
            let parsed = tools.parse(format, text).map(|(text, calls)| (text, summary(&calls)));
            if let Some(at) = tokens.position(|token| matcher.consume(token).is_err()) {
                return Some(format!("token {at} of {text:?} is refused by {format:?}"));
            } else if parsed.as_ref().ok() != Some(&(String::new(), summary(calls)))
                || stream(&tools, format, text).ok() != Some(summary(calls))
            {
                return Some(format!("{text:?} is read as {parsed:?} by {format:?}"));
            }
        }
    }
    None
}

/// The names of the templates that can render a call, and the faults of those that fail.
fn check(templates: &[Template]) -> (Vec<&str>, BTreeMap<&str, String>) {
    let all: Vec<_> = templates.iter().collect();
    let (mut names, mut faults) = (Vec::new(), BTreeMap::new());
    for (template, written) in all.iter().zip(render(&all, &turns())) {
        if written[0].is_none() {
            continue;
        }
        // Only the turn with several calls may be past a template.
        let format = template.format();
        assert!(written[..8].iter().all(Option::is_some), "{}", template.name);
        assert_eq!(written[8].is_some(), format.separator.is_some(), "{}", template.name);
        names.push(&*template.name);
        let fault =
            find_fault(&format, &template.vocabulary, |text| template.encode(text), &written);
        faults.extend(fault.map(|fault| (&*template.name, fault)));
    }
    (names, faults)
}

#[test]
fn the_calls_that_jinja2_renders_are_accepted_and_read_exactly() {
    let templates = templates();
    let (names, faults) = check(&templates);
    println!("{} of {} templates pass", names.len() - faults.len(), names.len());
    assert!(faults.keys().copied().eq(EXPECTED_FAILURES.map(|(name, _)| name)), "{faults:#?}");
    assert_eq!(names.len(), 60);
}

#[test]
fn markers_may_have_any_names() {
    let templates: Vec<_> =
        SOURCES.iter().map(|(name, one)| Template::new(name, one, renamed)).collect();
    let (names, faults) = check(&templates);
    assert!(faults.keys().copied().eq(EXPECTED_FAILURES.map(|(name, _)| name)), "{faults:#?}");
    assert_eq!(names.len(), 60);
}

#[test]
fn real_vocabularies_spell_the_calls() {
    let templates = templates();
    let vocabulary_of = |template: &Template| {
        VOCABULARIES.iter().find(|(start, _)| template.name.starts_with(start)).map(|one| one.1)
    };
    let chosen: Vec<_> = templates.iter().filter(|one| vocabulary_of(one).is_some()).collect();
    let mut models = BTreeMap::new();
    for (template, written) in chosen.iter().zip(render(&chosen, &turns())) {
        let name = vocabulary_of(template).unwrap();
        let model: &Model = models.entry(name).or_insert_with(|| crate::tokenizer(name, None));
        let format = ToolFormat::from_template(&template.source, model.vocabulary()).unwrap();
        let fault = find_fault(&format, model.vocabulary(), |text| encode(model, text), &written);
        assert_eq!((&template.name, written[0].is_some(), fault), (&template.name, true, None));
    }
    assert_eq!(chosen.len(), 17);
}

#[test]
fn the_calls_are_found_with_no_vocabulary_too() {
    let mut differing = Vec::new();
    for template in templates() {
        let guessed = ToolFormat::from_template(&template.source, &Vocabulary::bytes()).unwrap();
        let known = template.format();
        if (&guessed.start, &guessed.calls, guessed.end.trim())
            != (&known.start, &known.calls, known.end.trim())
        {
            differing.push(template.name);
        }
    }
    // These end a turn with two tokens, and only a vocabulary says which is the end token.
    assert_eq!(differing, ["GigaChat3-10B-A1.8B", "GigaChat3.1-10B-A1.8B", "unsloth-Apriel-1.5"]);
}

#[test]
fn the_answers_that_jinja2_renders_are_accepted_and_read_exactly() {
    let templates = templates();
    let declared = declarations(&plain_schemas());
    let (tools, text) =
        (Tools::from_json(&declared).unwrap(), "It is <b>2</b> [or] 3, to save time.");
    let answer = json!({"role": "assistant", "content": text});
    let inputs = [None, Some(answer)].map(|turn| variables(&declarations(&json!({})), turn));
    let sources: Vec<_> = templates.iter().map(|template| &*template.source).collect();
    let mut checked = 0;
    for (template, row) in templates.iter().zip(jinja2(&sources, &inputs)) {
        let Some(written) = template.written(&row[0], &row[1..], &[]) else { continue };
        let format = template.format();
        let grammar = Grammar::tools(&tools, &format, &template.vocabulary).unwrap();
        let mut matcher = Matcher::new(&template.vocabulary, &grammar).unwrap();
        let is_accepted =
            template.encode(&written).into_iter().all(|one| matcher.consume(one).is_ok());
        assert!(is_accepted && matcher.is_accepting(), "{}: {written:?}", template.name);
        assert_eq!(tools.parse(&format, &written).unwrap().0.trim(), text, "{}", template.name);
        checked += 1;
    }
    assert!(checked >= 68, "{checked}");
}

/// A sample's values have many spellings in general, so these have just one.
fn plain_schemas() -> Value {
    let one =
        |schema: Value| json!({"type": "object", "properties": {"a": schema}, "required": ["a"]});
    let words = json!({"type": "string", "pattern": "^[a-z][a-z ]{0,5}[a-z]$"});
    json!({
        "save_word": one(words),
        "save_list": one(json!({"type": "array", "items": {"type": "integer", "enum": [1, 23]}, "maxItems": 3})),
        "save": {"type": "object", "properties": {}},
    })
}

#[test]
fn samples_are_valid_and_render_back_to_the_same_text() {
    let schemas = plain_schemas();
    let tools = Tools::from_json(&declarations(&schemas)).unwrap().choice(ToolChoice::Required);
    let builder =
        Grammar::builder().schema_options(SchemaOptions::default().whitespace(Whitespace::Spaced));
    // Templates with the same format have the same samples.
    let templates = templates();
    let mut families: BTreeMap<String, Vec<&Template>> = BTreeMap::new();
    for template in &templates {
        families.entry(json!(template.format()).to_string()).or_default().push(template);
    }
    let (mut same, mut differing) = (0, BTreeMap::new());
    for family in families.values() {
        let mut format = family[0].format();
        format.calls.truncate(1);
        format.strings.truncate(1);
        let grammar = builder.tools(&tools, &format, &Vocabulary::bytes()).unwrap();
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(600);
        let samples: Vec<_> = (0..6).map(|seed| sampler.sample(seed).unwrap()).collect();
        let turns: Vec<_> =
            samples.iter().map(|one| tools.parse(&format, one).unwrap().1).collect();
        for call in turns.iter().flatten() {
            assert!(
                jsonschema::is_valid(&schemas[&call.name], &Value::from(&call.arguments)),
                "{call:?}"
            );
        }
        // A counter depends on the conversation, so the grammar takes any number for it.
        let comparable = |text: &str| match format.calls[0].contains("{index}") {
            true => text.trim_start().replace(|one: char| one.is_ascii_digit(), ""),
            false => text.trim_start().into(),
        };
        for (template, written) in family.iter().zip(render(family, &turns)) {
            let Some(written) = written.into_iter().collect::<Option<Vec<_>>>() else { continue };
            match samples
                .iter()
                .zip(written)
                .find(|(one, other)| comparable(one) != comparable(other))
            {
                None => same += 1,
                Some((one, other)) => _ = differing.insert(&*template.name, (one.clone(), other)),
            }
        }
    }
    let expected = [
        // It indents its JSON by the depth in the call, which no layout of ours does.
        "CohereForAI-c4ai-command-r-plus-tool_use",
        "MiniMax-M3",
        // It closes the list of calls only if there are several.
        "deepseek-ai-DeepSeek-R1-Distill-Llama-8B",
    ];
    assert!(differing.keys().copied().eq(expected), "{differing:#?}");
    assert_eq!(same, 57);
}

fn cell(text: &str) -> String {
    format!("`` {} ``", text.trim().replace('\n', "⏎").replace('|', "\\|"))
}

/// The table in the manual: each way to write a call, with the templates that use it.
fn table() -> String {
    let mut rows: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for template in templates() {
        let format = template.format();
        let mut arguments = format.argument.clone().unwrap_or_else(|| "{…}".into());
        if let Some(quote) = &format.quote {
            arguments = format!("{{KEY:{quote}VALUE{quote}}}");
        }
        let arguments = arguments.replace("{name}", "KEY").replace("{value}", "VALUE");
        let call = [&*format.start, &format.calls[0], &format.end].concat();
        let call = call.replace("{name_json}", "\"NAME\"").replace("{arguments}", &arguments);
        let call = ["name", "id", "index", "type"]
            .iter()
            .fold(call, |call, word| call.replace(&format!("{{{word}}}"), &word.to_uppercase()));
        let note = match format.warnings() {
            [] => "",
            _ if format == ToolFormat::hermes() => " (the fallback, with a warning)",
            _ => " (lists and objects as JSON, with a warning)",
        };
        rows.entry(cell(&call) + note).or_default().push(template.name);
    }
    let mut rows: Vec<_> =
        rows.iter().map(|(call, names)| format!("| {} | {call} |\n", names.join(", "))).collect();
    rows.sort_by_key(|row| row.to_lowercase());
    format!("| Templates | A call |\n|---|---|\n{}", rows.concat())
}

#[test]
fn the_manual_has_the_table_of_families() {
    let table = table();
    assert!(include_str!("../../docs/tool-formats.md").contains(&table), "it should be:\n{table}");
}
