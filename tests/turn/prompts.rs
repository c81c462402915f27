//! What a turn adds to a conversation: the schema, and a second question after the model has thought.

use serde_json::{Value, json};
use tokenmask::chat::Message;
use tokenmask::turn::{Event, Finish, Request, Turn};
use tokenmask::{ErrorKind, Grammar};

use crate::model::{Model, greedy, start, tokenizer};

fn asking(text: &str, schema: &Value) -> Request {
    Request::prompt(text).grammar(&Grammar::json_schema(schema).unwrap())
}

fn prompt(request: &Request) -> String {
    tokenizer().decode(&request.tokenize(tokenizer()).unwrap())
}

#[test]
fn the_schema_is_shown_as_a_sketch_of_the_answer() {
    let schema = json!({
        "title": "Person", "type": "object", "required": ["born"],
        "properties": {
            "born": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}], "description": "The\nday."},
            "roles": {"type": "array", "items": {"$ref": "#/$defs/Role"}},
            "home": {"$ref": "#/$defs/Place"},
            "work": {"$ref": "#/$defs/Place"},
        },
        "$defs": {
            "Role": {"enum": ["admin", 2]},
            "Place": {"properties": {"in": {"$ref": "#/$defs/Place"}}},
        },
    });
    let sketch = r#"{
  "born": <The day, "YYYY-MM-DD" | null>,
  "roles": ["admin" | 2, ...],
  "home": Place,
  "work": Place
}
where Place is {
  "in": Place
}"#;
    assert!(
        prompt(&asking("Who?", &schema)).contains(sketch),
        "{}",
        prompt(&asking("Who?", &schema))
    );
}

#[test]
fn a_long_enum_is_listed_before_the_form() {
    let members = Value::from_iter(
        "abcdefghijkl".chars().map(|it| json!(it)).chain([json!("x, y"), json!(null)]),
    );
    let shown = prompt(&asking("Which?", &json!({"properties": {"k": {"enum": members}}})));
    assert!(
        shown.contains("values of \"k\": a, b, c, d, e, f, g, h, i, j, k, l, \"x, y\"\n"),
        "{shown}"
    );
    assert!(shown.contains("\"k\": string | null\n"), "{shown}");
}

#[test]
fn it_is_not_shown_where_it_would_say_nothing_new() {
    let schema = json!({"properties": {"city": {"type": "string"}}});
    let is_shown = |request: Request| prompt(&request).contains("Answer with JSON");
    let grammar = Grammar::json_schema(&schema).unwrap();
    assert!(is_shown(asking("Where?", &schema)));
    assert!(is_shown(asking(&format!("Follow {schema}"), &schema).schema_in_prompt(true)));
    assert!(!is_shown(asking(&format!("Follow {schema}"), &schema)));
    assert!(!is_shown(asking("Where?", &schema).schema_in_prompt(false)));
    assert!(!is_shown(asking("Where?", &json!({"type": "object"}))));
    assert!(!is_shown(Request::raw("Where?").grammar(&grammar)));
}

#[test]
fn a_schema_with_no_room_is_cut_down_with_a_warning() {
    let schema =
        json!({"properties": {"city": {"type": "string", "description": "word ".repeat(60)}}});
    let seen = [2048, 300, 60].map(|context_size| {
        let turn = Turn::new(asking("Where?", &schema), tokenizer(), context_size).unwrap();
        let text = tokenizer().decode(turn.tokens());
        (text.contains("word"), text.contains("city"), turn.generation().unwrap().warnings.len())
    });
    assert_eq!(seen, [(true, true, 0), (false, true, 1), (false, false, 1)]);
}

#[test]
fn a_model_with_no_markers_thinks_by_answering_freely_first() {
    let schema = json!({"properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let request = greedy(asking("6 times 7?", &schema).think(true));
    assert_eq!(prompt(&request), prompt(&Request::prompt("6 times 7?")));

    let (mut turn, mut first) = (start(request.clone()), Model::answering(&request, "It is 42."));
    while !tokenizer().decode(turn.tokens()).contains("as JSON") {
        first.step(&mut turn);
    }
    let asked = tokenizer().decode(turn.tokens());
    assert!(
        asked.starts_with(&format!("{}It is 42.<|end|>", prompt(&request)))
            && asked.contains("\"n\": integer")
    );
    let mut second = Model::answering(&Request::tokens(turn.tokens()), r#"{"n": 42}"#);
    let generation = second.finish(&mut turn);
    assert_eq!((&*generation.text, generation.finish), (r#"{"n": 42}"#, Finish::Stop));
    assert_eq!(
        (generation.reasoning.as_deref(), generation.reasoning_tokens),
        (Some("It is 42."), 9)
    );
    let reasoning = turn
        .events()
        .into_iter()
        .map(|it| if let Event::Reasoning(it) = it { it } else { "".into() });
    assert_eq!(reasoning.collect::<String>(), "It is 42.");

    turn.rewind(2).unwrap();
    assert_eq!(tokenizer().decode(turn.tokens()), format!("{}It", prompt(&request)));
}

#[test]
fn thinking_first_leaves_room_for_the_answer() {
    let grammar = Grammar::regex("yes|no").unwrap();
    let request = Request::messages([Message::user("Well?")]).grammar(&grammar).think(true);
    for (limit, budget, most) in
        [(20, None, 9), (20, Some(100), 18), (20, Some(3), 3), (2, None, 0)]
    {
        let request = budget
            .into_iter()
            .fold(greedy(request.clone().max_tokens(limit)), Request::reasoning_budget);
        let generation = Model::answering(&request, &"Hm. ".repeat(50)).finish(&mut start(request));
        assert!(["yes", "no"].contains(&&*generation.text) && generation.tokens.len() <= limit);
        assert_eq!(generation.reasoning_tokens, most);
    }
    let refused = Turn::new(request.max_tokens(1), tokenizer(), 2048).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Budget);
}
