//! The grammars that a `Generator` compiles have plain numbers, unless the caller chooses.

use serde_json::json;
use tokenmask::llama::{Request, Sampling};
use tokenmask::{Grammar, NumberStyle, SchemaOptions, ToolChoice, ToolFormat, Tools};

use crate::{generator, model, spell};

/// The request as it is, with options that choose no style, and with `NumberStyle::Any`.
fn with_each_default(request: Request) -> [Request; 3] {
    let request = request
        .sampling(Sampling::default().temperature(0.0))
        .max_tokens(24)
        .repair(false)
        .accept_overruled(true);
    let any = Grammar::builder().schema_options(SchemaOptions::default().numbers(NumberStyle::Any));
    let unchosen = request.clone().grammar_options(Grammar::builder());
    [request.clone(), unchosen, request.grammar_options(any)]
}

#[cfg(feature = "schemars")]
#[test]
fn a_typed_number_starts_in_range() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Share(#[schemars(range(min = 0, max = 1))] f64);

    let mut generator = generator();
    let starts_with_pi = with_each_default(Request::raw("3.14159\n".repeat(6))).map(|request| {
        let (Share(share), generation) = generator.typed_with_generation(request).unwrap();
        assert!((0.0..=1.0).contains(&share));
        generation.text.starts_with("3.14")
    });
    assert_eq!(starts_with_pi, [false, false, true]);
}

#[test]
fn a_number_in_a_call_starts_in_range() {
    let share = json!({"type": "number", "minimum": 0, "maximum": 1});
    let parameters = json!({"properties": {"x": share}, "required": ["x"]});
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": parameters}])).unwrap();
    let format: ToolFormat =
        serde_json::from_value(json!({"start": "", "calls": ["call {name}({arguments})"]}))
            .unwrap();
    let request = Request::raw("call f({\"x\": 3.14159})\n".repeat(4))
        .tools(&tools.choice(ToolChoice::Required))
        .tool_format(format);
    let mut generator = generator();
    let has_pi = with_each_default(request).map(|request| {
        spell(model(), &generator.generate(request).unwrap().tokens).contains("3.14")
    });
    assert_eq!(has_pi, [false, false, true]);
}
