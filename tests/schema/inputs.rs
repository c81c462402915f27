//! What users pass for a schema: wrappers, look-alikes, other vendors' dialects, and text.

use serde_json::{Value, json};
use tokenmask::testing::Case;
use tokenmask::{Engine, ErrorKind, Grammar, GrammarKind, Limit, Limits, SchemaOptions};

use crate::common::{accepts, check_text, compile_text, matcher};

#[track_caller]
fn check(schema: Value, valid: &[&str], invalid: &[&str]) {
    check_text(&SchemaOptions::default(), &schema.to_string(), valid, invalid);
}

#[test]
fn every_case_of_schema_inputs_passes() {
    let lines: Vec<_> = include_str!("../cases/schema-inputs.jsonl").lines().collect();
    assert_eq!(lines.len(), 7);
    for line in lines {
        for engine in [Engine::Auto, Engine::Llguidance] {
            let report = line.parse::<Case>().unwrap().run(&Grammar::builder(), engine);
            assert!(report.ok, "{line}: {report:?}");
        }
    }
}

fn wrappers(schema: &Value) -> Vec<(Value, &'static str)> {
    let format = json!({"type": "json_schema", "json_schema": {"name": "n", "schema": schema}});
    let flat = json!({"type": "json_schema", "name": "n", "schema": schema});
    let tool = json!({"name": "n", "description": "d", "parameters": schema});
    vec![
        (json!({"response_format": format}), "/response_format/json_schema/schema"),
        (json!({"model": "m", "input": "a", "text": {"format": flat}}), "/text/format/schema"),
        (
            json!({"messages": [], "output_config": {"format": flat}}),
            "/output_config/format/schema",
        ),
        (json!({"model": "m", "messages": [], "format": schema}), "/format"),
        (json!({"prompt": "p", "json_schema": schema}), "/json_schema"),
        (
            json!({"generationConfig": {"responseSchema": schema}}),
            "/generationConfig/responseSchema",
        ),
        (json!({"type": "json_schema", "json_schema": schema}), "/json_schema"),
        (json!({"type": "json_object", "schema": schema}), "/schema"),
        (json!({"type": "function", "function": tool}), "/function/parameters"),
        (json!({"type": "function", "name": "n", "parameters": schema}), "/parameters"),
        (json!({"name": "n", "title": "t", "inputSchema": schema}), "/inputSchema"),
        (tool, "/parameters"),
    ]
}

#[test]
fn a_wrapper_is_opened_and_faults_are_placed_inside_it() {
    let schema = json!({"type": "object", "required": ["a"], "additionalProperties": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "null"}}});
    for (wrapper, _) in wrappers(&schema) {
        assert_eq!(Grammar::json_schema(&wrapper).unwrap().warnings(), [], "{wrapper}");
        check(wrapper, &[r#"{"a":null}"#], &[r#"{"a":1}"#, "{}", "1"]);
    }
    for (wrapper, pointer) in wrappers(&json!({"minLength": -1})) {
        let error = Grammar::json_schema(&wrapper).unwrap_err();
        assert_eq!(error.place().unwrap().to_string(), format!("{pointer}/minLength"));
    }
    check(json!({"response_format": {"type": "json_object"}}), &["{}"], &["[]"]);
    check(json!({"model": "m", "prompt": "p", "format": "json"}), &["{}"], &["[]"]);
}

#[test]
fn a_schema_with_a_keyword_is_never_taken_for_a_wrapper() {
    check(json!({"type": "null", "name": "n", "parameters": {"type": "string"}}), &["null"], &[]);
    check(json!({"minimum": 1, "schema": {"type": "string"}, "messages": []}), &["1"], &["0"]);
}

#[test]
fn what_holds_no_one_schema_is_named() {
    let tool = json!({"name": "n", "parameters": {}});
    for (input, what) in [
        (json!({"model": "m", "messages": []}), "a request with no schema"),
        (json!({"messages": [], "response_format": {"type": "text"}}), "free text"),
        (json!({"messages": [], "tools": [tool]}), "a list of tools"),
        (json!([tool]), "a list of tools"),
        (json!([{"role": "user", "content": "a"}]), "a list of messages"),
        (json!({"type": "function", "function": {"name": "n"}}), "a tool with no parameters"),
        (json!({"name": "n", "inputSchema": {}, "outputSchema": {}}), "two schemas"),
        (json!({"type": "json_schema", "json_schema": {"name": "n"}}), "with no schema"),
        (json!({"json_schema": {}, "response_format": {}}), "several formats"),
    ] {
        let error = Grammar::json_schema(&input).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidGrammar);
        assert!(error.message().contains(what), "{input}: {error}");
    }
}

#[test]
fn a_schema_that_allows_anything_by_mistake_gets_a_warning() {
    let warnings = |schema: &Value| {
        Vec::from_iter(
            Grammar::json_schema(schema).unwrap().warnings().iter().map(ToString::to_string),
        )
    };
    for (schema, words) in [
        (json!({"name": "string"}), "an example"),
        (json!({"city": "Oslo", "rooms": 3}), "an example"),
        (json!({"title": "string", "description": "string"}), "an example"),
        (json!({"age": {"type": "integer"}}), "`age` looks like a schema"),
        (json!({"items": {"age": {"type": "integer"}}}), "at /items: the schema has no keyword"),
        (json!({"type": "object", "age": {"type": "integer"}}), "at /age: `age` is no keyword"),
        (json!({"name": "string", "type": "string"}), "at /name: `name` is no keyword"),
        (json!({"$defs": {"a": {"type": "null"}}}), "name that in a `$ref`"),
        (json!({"items": {"age": "integer"}}), "at /items: the schema has no keyword"),
        (json!({"tools": [{}], "response_format": {"type": "json_object"}}), "not its tools"),
    ] {
        let found = warnings(&schema);
        assert!(found.len() == 1 && found[0].contains(words), "{schema}: {found:?}");
    }
    for meant in [json!({}), json!({"title": "Any"}), json!({"items": {"deprecated": true}})] {
        assert_eq!(warnings(&meant), [""; 0]);
    }
}

#[test]
fn other_vendors_names_of_types_are_read_unless_a_draft_is_stated() {
    let list =
        json!({"type": "ARRAY", "maxItems": "1", "items": {"type": "STRING", "nullable": true}});
    check(list, &["[null]", r#"["a"]"#], &["[1]", "[null,null]"]);
    check(json!({"type": "tuple", "items": {"type": "float"}}), &["[1.5]"], &["[true]"]);
    check(json!({"type": "any", "minimum": 1}), &["1", "{}"], &["0"]);
    let stated = json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "dict"});
    assert_eq!(Grammar::json_schema(&stated).unwrap_err().kind(), ErrorKind::InvalidGrammar);
}

#[test]
fn every_kind_compiles_from_text() {
    let sources = [
        ("json_schema", "{\"const\": 7}"),
        ("gbnf", "root ::= \"7\""),
        ("lark", "start: \"7\""),
        ("regex", "7"),
    ];
    for (kind, source) in sources {
        let mut matcher = matcher(&Grammar::compile(kind.parse().unwrap(), source).unwrap());
        assert!(accepts(&mut matcher, "7") && !accepts(&mut matcher, "8"), "{kind}");
    }
    assert_eq!("yaml".parse::<GrammarKind>().unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn faulty_or_deep_text_is_a_typed_error() {
    let options = SchemaOptions::default();
    let error = compile_text("{\n  \"type\": nul}", &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidGrammar);
    assert!(error.place().unwrap().to_string().starts_with("line 2,"), "{error}");
    for broken in ["", "\"\\", "[1e30", "-", "{\"a\": 01e30}", "\"\\é"] {
        assert_eq!(compile_text(broken, &options).unwrap_err().kind(), ErrorKind::InvalidGrammar);
    }
    let error = compile_text("{}", &options.clone().document_text("a.json", "{")).unwrap_err();
    assert!(error.message().contains("a.json"), "{error}");

    let deep =
        |levels| format!("{{\"default\": {}1e30{}}}", "[".repeat(levels), "]".repeat(levels));
    assert!(compile_text(&deep(10_000), &options).is_ok());
    assert_eq!(compile_text(&deep(11_000), &options).unwrap_err().kind(), ErrorKind::Limit);
    let unlimited = Grammar::builder().limits(Limits::default().with(Limit::Nesting, u64::MAX));
    assert!(unlimited.compile(GrammarKind::JsonSchema, &deep(49_000)).is_ok());
    assert!(unlimited.compile(GrammarKind::JsonSchema, &deep(1_000_000)).is_err());
}

#[test]
fn lark_starts_from_the_rule_that_is_named() {
    let source = "start: item \"start\" // start\n?item: \"(\" start \")\" | /start|x/ | NUMBER\n\
                  NUMBER: /[0-9]/\nlist: %lark {\nstart: \"y\"\n}";
    let verdicts = |rule| {
        let mut matcher = matcher(&Grammar::builder().start_rule(rule).lark(source).unwrap());
        ["xstart", "(startstart)", "7", "y"].map(|text| accepts(&mut matcher, text))
    };
    assert_eq!(verdicts("start"), [true, false, false, false]);
    assert_eq!(verdicts("root"), [true, false, false, false]);
    assert_eq!(verdicts("item"), [false, true, true, false]);
    assert_eq!(verdicts("NUMBER"), [false, false, true, false]);
    assert_eq!(verdicts("list"), [false, false, false, true]);
    let from = |rule, source| Grammar::builder().start_rule(rule).lark(source);
    assert!(from("only", "only: \"a\"").is_ok());
    assert!(from("other", source).unwrap_err().message().contains("no rule `other`"));
}
