//! `Model` and `Generator`, one request at a time.

use std::ops::ControlFlow;

use serde_json::json;
use tokenmask::llama::{Event, Finish, Generator, Model, Request, Sampling};
use tokenmask::{ErrorKind, Grammar};

use crate::{
    assert_valid, builder, encode, generator, greedy, model, run_all, spell, support, tokenizer,
    wild,
};

/// A faulty conversion of the model writes fluent nonsense, so this checks a fact and exact ids.
#[test]
fn the_model_knows_the_capital_of_france() {
    assert_eq!(
        model().tokenize("Hello world, 2025!").unwrap(),
        [19556, 905, 28, 216, 34, 32, 34, 37, 17]
    );
    let generation = generator().generate(greedy("What is the capital of France?")).unwrap();
    assert_eq!(
        (&*generation.text, generation.finish),
        ("The capital of France is Paris.", Finish::Stop)
    );
}

#[test]
fn every_hot_sample_of_a_bounded_schema_stops_and_validates() {
    let short = json!({"type": "string", "maxLength": 8});
    let object = |properties: serde_json::Value| {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let schemas = [
        object(json!({"name": short, "age": {"type": "integer", "minimum": 0, "maximum": 120}})),
        json!({"type": "array", "items": {"enum": ["red", "grün", 3, null]}, "minItems": 1, "maxItems": 4}),
        object(
            json!({"code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"}, "ok": {"type": "boolean"}}),
        ),
        json!({"anyOf": [object(json!({"day": {"type": "string", "format": "date"}})), short]}),
        object(
            json!({"at": {"type": "array", "items": object(json!({"x": short})), "maxItems": 2}}),
        ),
    ];
    let mut generator = builder().parallel(10).build().unwrap();
    for schema in schemas {
        let request = Request::prompt("Write JSON.")
            .grammar(&Grammar::json_schema(&schema).unwrap())
            .steer(false);
        let results =
            run_all(&mut generator, (0..10).map(|seed| request.clone().sampling(wild(seed))));
        let texts: std::collections::HashSet<_> =
            results.iter().flatten().map(|one| &one.text).collect();
        assert!(texts.len() > 1, "the seeds make no difference");
        for generation in results.iter().map(|result| result.as_ref().unwrap()) {
            assert_eq!(generation.finish, Finish::Stop);
            assert_valid(&schema, &generation.text);
        }
    }
}

#[test]
fn a_seed_repeats_its_output() {
    let run = |seed| {
        generator().prompt("Say anything.").sampling(wild(seed)).max_tokens(8).generate().unwrap()
    };
    assert_eq!(run(1).tokens, run(1).tokens);
    assert_ne!(run(1).tokens, run(2).tokens);
}

#[test]
fn the_stream_gives_whole_characters() {
    let grammar = Grammar::regex("[𒀀-𒀿]{3}").unwrap();
    let mut pieces = Vec::new();
    let generation =
        generator().stream(greedy("Write.").grammar(&grammar).fast_forward(false), |piece| {
            pieces.push(piece.to_owned());
            ControlFlow::Continue(())
        });
    let generation = generation.unwrap();
    assert!(generation.tokens.len() > 3);
    assert_eq!(pieces, generation.text.chars().map(String::from).collect::<Vec<_>>());
}

#[test]
fn a_stream_can_be_cancelled() {
    let generation =
        generator().stream(greedy("Count to fifty."), |_| ControlFlow::Break(())).unwrap();
    assert_eq!((generation.finish, generation.tokens.len()), (Finish::Cancelled, 1));
}

#[test]
fn without_steering_the_output_is_cut_off() {
    let grammar = Grammar::regex("[a-z ]{200}").unwrap();
    let request = greedy("Tell a story.").grammar(&grammar).steer(false);
    for max_tokens in [0, 3] {
        let generation = generator().generate(request.clone().max_tokens(max_tokens)).unwrap();
        assert_eq!((generation.finish, generation.tokens.len()), (Finish::Length, max_tokens));
    }
}

#[test]
fn a_long_prompt_is_decoded_in_batches() {
    let prompt = format!("{}The capital of France is", "Rain falls. ".repeat(25));
    let request = Request::raw(&prompt).sampling(Sampling::greedy()).max_tokens(1);
    let events: Vec<_> = builder().batch_size(32).build().unwrap().batch([request]).collect();
    let progress = events.iter().filter_map(|(_, event)| match event {
        Event::Prompt { decoded, .. } => Some(*decoded),
        _ => None,
    });
    assert_eq!(progress.collect::<Vec<_>>(), [32, 64, encode(model(), &prompt).len()]);
    assert!(events.iter().any(|(_, event)| matches!(event, Event::Text(text) if text == " Paris")));
}

#[test]
fn a_full_context_is_a_clear_error_and_the_generator_lives_on() {
    let mut generator = builder().context_size(16).build().unwrap();
    let error = generator.generate(Request::raw("word ".repeat(40))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextFull);
    assert!(error.message().contains("41 tokens, and the context holds 16"), "{error}");
    let long = Request::raw("one, two,").grammar(&Grammar::regex("[0-9]{40}").unwrap());
    assert_eq!(generator.generate(long).unwrap_err().kind(), ErrorKind::ContextFull);

    let generation =
        generator.generate(Request::raw("1, 2, 3, 4,").sampling(Sampling::greedy())).unwrap();
    assert_eq!(
        (generation.finish, generation.prompt_tokens + generation.tokens.len()),
        (Finish::Length, 16)
    );
}

#[test]
fn bad_settings_are_refused() {
    let mut generator = generator();
    for request in [
        Request::raw(""),
        Request::messages([]),
        Request::raw("a").system("b"),
        Request::raw("a").sampling(Sampling::default().temperature(f32::NAN)),
        Request::raw("a").sampling(Sampling::default().top_p(1.5)),
    ] {
        assert_eq!(generator.generate(request).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    for builder in [
        builder().threads(0),
        builder().parallel(0),
        builder().parallel(999),
        builder().context_size(usize::MAX),
    ] {
        assert_eq!(builder.build().unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    assert_eq!(Generator::new(&tokenizer("llama-spm", None)).unwrap_err().kind(), ErrorKind::Model);
}

#[test]
fn a_broken_model_file_is_refused_with_its_cause() {
    let whole = std::fs::read(support::model_path()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.gguf");
    assert!(Model::load(&path).unwrap_err().message().contains("model.gguf"));
    for (len, cause) in
        [(0, "not a GGUF"), (4, "read"), (100_000, "read"), (5_000_000, "incomplete")]
    {
        std::fs::write(&path, &whole[..len]).unwrap();
        let error = Model::load(&path).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Model && error.message().contains(cause),
            "{len}: {error}"
        );
    }
}

#[test]
fn explain_shows_where_the_grammar_overrules_the_model() {
    let grammar = Grammar::regex(r"The capital of France is Rome\.").unwrap();
    let generation = generator()
        .generate(greedy("What is the capital of France?").grammar(&grammar).explain(true))
        .unwrap();
    assert_eq!(generation.steps.len(), generation.tokens.len() + 1);
    let step = generation.steps.iter().find(|step| step.removed > 0.5).unwrap();
    assert_eq!(spell(model(), &[step.wanted]), " Paris");
    assert!(step.probability < step.wanted_probability && step.wanted_probability <= step.removed);
    assert_eq!(generation.steps[1].token, generation.steps[1].wanted);
}

#[cfg(feature = "schemars")]
#[test]
fn typed_extracts_a_value() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Person {
        name: String,
        age: u8,
    }
    let mut generator = generator();
    let request =
        generator.prompt("Maria is 31 years old.").sampling(Sampling::greedy()).max_tokens(40);
    assert_eq!(request.typed::<Person>().unwrap(), Person { name: "Maria".into(), age: 31 });
}
