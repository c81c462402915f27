//! Any JSON, given to all that reads it: as a schema, tools, a tool format, a case and a tokenizer.
#![no_main]

use serde_json::{Value, json};
use tokenmask::testing::Case;
use tokenmask::{GrammarKind, Json, ToolChoice, ToolFormat, Tools, Vocabulary};
use tokenmask_fuzz::{builder, run_tools, samples, unless_refused, with_neighbours};

fn as_schema(schema: &Value) -> Option<()> {
    let grammar = unless_refused(builder().json_schema(schema))?;
    run_tools(&grammar);
    // A structural tag may stand where a schema does, and its texts need not be JSON.
    let is_tag = schema.to_string().contains("structural_tag");
    for text in samples(&grammar) {
        let is_json = serde_json::from_str::<Value>(&text).is_ok();
        assert!(is_json || is_tag, "{text} is no JSON, under {schema}");
    }
    Some(())
}

/// Whatever the grammar matches must be read back as calls.
fn as_tools(json: &Value) -> Option<()> {
    let tools = unless_refused(Tools::from_json(json))?.choice(ToolChoice::Required);
    let format = json["format"].as_str().and_then(ToolFormat::named);
    let is_built_in = format.is_some();
    let format = format.or_else(|| serde_json::from_value(json["format"].clone()).ok())?;
    let grammar = unless_refused(builder().tools(&tools, &format, &Vocabulary::bytes()))?;
    for [shorter, longer, text] in samples(&grammar).into_iter().map(with_neighbours) {
        unless_refused(tools.parse(&format, &shorter));
        unless_refused(tools.parse(&format, &longer));
        let has_calls = tools.parse(&format, &text).is_ok_and(|(_, calls)| !calls.is_empty());
        assert!(has_calls || !is_built_in, "{text:?} has no call, under {json}");
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Some(grammar) = unless_refused(builder().compile(GrammarKind::JsonSchema, source)) {
        run_tools(&grammar);
    }
    unless_refused(source.parse::<Tools>());
    unless_refused(source.parse::<Case>());
    let Some(exact) = unless_refused(source.parse::<Json>()) else { return };
    assert_eq!(exact.to_string().parse::<Json>().ok().as_ref(), Some(&exact));
    // A `Value` is copied and dropped by recursion.
    if exact.depth() > 127 {
        return;
    }
    let json = Value::from(exact);
    as_schema(&json);
    as_tools(&json);
    let format = ToolFormat::NAMES[source.len() % ToolFormat::NAMES.len()];
    as_tools(&json!({"tools": [{"name": "f", "parameters": json}], "format": format}));
    unless_refused(Vocabulary::from_tokenizer_json(source, &["</s>"]));
    unless_refused(Case::from_json(json));
});
