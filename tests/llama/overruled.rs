//! An output that the budget has changed says so.

use serde_json::json;
use tokenmask::llama::{Finish, Generation, Generator, Request, Sampling};
use tokenmask::{Grammar, Reasoning, ToolChoice, Tools};

use crate::{builder, generator, greedy};

fn invoice() -> Request {
    let schema = json!({
        "type": "object",
        "properties": {"customer": {"type": "string"}, "total": {"type": "number"}},
        "required": ["customer", "total"],
        "additionalProperties": false,
    });
    let line = r#"{"customer": "Ann Lee", "total": 282.75}"#;
    Request::raw(format!("{line}\n{line}\n")).grammar(&Grammar::json_schema(&schema).unwrap())
}

/// Runs a greedy request under each budget up to what it needs, and compares each output with the
/// one that had room. Gives how many were overruled.
fn check_every_budget(generator: &mut Generator, request: &Request) -> usize {
    let free = generator.generate(request.clone()).unwrap();
    assert_eq!(free.overruled_at, None);
    let mut overruled = 0;
    for budget in 0..=free.tokens.len() {
        let Ok(short) = generator.generate(request.clone().max_tokens(budget)) else { continue };
        let Generation { text, overruled_at, .. } = &short;
        assert!(crate::is_closed(&short));
        match *overruled_at {
            None => assert_eq!(*text, free.text, "in {budget} tokens"),
            Some(at) => {
                assert!(short.tokens != free.tokens, "{text}");
                assert!(free.text.starts_with(&text[..at]), "{text} at {at}");
                // The token that the budget removed is where the two outputs part.
                let same = short.tokens.iter().zip(&free.tokens).take_while(|(a, b)| a == b);
                let same = crate::spell(crate::model(), &short.tokens[..same.count()]);
                assert!(same.ends_with(&text[..at]), "{text} at {at}");
                overruled += 1;
            }
        }
    }
    overruled
}

#[test]
fn an_output_is_marked_from_where_the_budget_changed_it() {
    let mut generator = generator();
    for fast_forward in [true, false] {
        let request = invoice().sampling(Sampling::greedy()).fast_forward(fast_forward);
        assert!(check_every_budget(&mut generator, &request) >= 8);
    }
}

#[test]
fn backend_sampling_marks_it_too() {
    let mut generator = builder().backend_sampling(Sampling::greedy()).build().unwrap();
    assert!(check_every_budget(&mut generator, &invoice()) >= 8);
}

/// Each start of the number is a whole text, so the budget ends it without changing a token.
#[test]
fn a_text_that_the_budget_ends_early_is_marked_at_its_end() {
    let number = Grammar::regex(r"[0-9]+(\.[0-9]{1,2})?").unwrap();
    let request = Request::raw("Total: 282.75\nTotal: 282.75\nTotal: ").grammar(&number);
    let request = request.sampling(Sampling::greedy());
    let short = generator().generate(request.clone().max_tokens(1)).unwrap();
    assert_eq!((&*short.text, short.overruled_at), ("2", Some(1)));
    assert!(check_every_budget(&mut generator(), &request) >= 4);
}

#[test]
fn a_budget_that_is_just_enough_overrules_nothing() {
    let request = greedy("What is the capital of France?");
    let request = request.grammar(&Grammar::regex(r"[\w .]+").unwrap()).max_tokens(7);
    let generation = generator().generate(request).unwrap();
    assert_eq!(generation.text, "The capital of France is Paris.");
    assert_eq!((generation.finish, generation.overruled_at), (Finish::Stop, None));
}

#[test]
fn closing_the_reasoning_does_not_count() {
    let request = greedy("Is ice cold?").grammar(&Grammar::choice(["yes", "no"]).unwrap());
    let request = request.reasoning(Reasoning::think()).reasoning_budget(3);
    let generation = generator().generate(request).unwrap();
    assert_eq!((generation.finish, generation.overruled_at), (Finish::Stop, None));
}

#[test]
fn free_text_beside_tools_is_cut_off_and_a_call_is_closed() {
    let tools = serde_json::from_str(include_str!("../../examples/data/tools.json")).unwrap();
    let tools = Tools::from_json(&tools).unwrap();
    let mut generator = generator();
    let story = greedy("Tell a long story.").tools(&tools.clone().choice(ToolChoice::None));
    let cut = generator.generate(story.max_tokens(5)).unwrap();
    assert_eq!((cut.finish, cut.overruled_at), (Finish::Length, Some(cut.text.len())));

    let call = greedy("What is the weather in Santiago de Compostela?")
        .tools(&tools.choice(ToolChoice::Named("get_weather".into())));
    let whole = generator.generate(call.clone().max_tokens(100)).unwrap();
    let closed = generator.generate(call.max_tokens(whole.tokens.len() - 4)).unwrap();
    assert_eq!((whole.overruled_at, closed.overruled_at), (None, Some(0)));
    assert_eq!((closed.finish, closed.tool_calls.len()), (Finish::Overruled, 1));
}

#[cfg(feature = "schemars")]
#[test]
fn typed_gives_an_overruled_value_only_if_asked_to() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Person {
        name: String,
        age: u8,
    }
    let mut generator = generator();
    let request = greedy("Maria Fernanda Oliveira is 31 years old.");
    let (person, whole) = generator.typed_with_generation::<Person>(request.clone()).unwrap();
    assert_eq!((person.name.starts_with("Maria"), person.age), (true, 31));

    let short = request.max_tokens(whole.tokens.len() - 3);
    let error = generator.typed::<Person>(short.clone()).unwrap_err();
    let (_, closed) =
        generator.typed_with_generation::<Person>(short.accept_overruled(true)).unwrap();
    assert!(closed.finish == Finish::Overruled && error.message().contains(&closed.text));
    assert_eq!((error.kind(), error.output()), (tokenmask::ErrorKind::Budget, Some(&*closed.text)));
}
