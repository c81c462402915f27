//! Output that always finishes.

use serde_json::{Value, json};
use tokenmask::llama::{Finish, Request, Sampling};
use tokenmask::{ErrorKind, Grammar, Matcher, Vocabulary, testing};

use crate::{assert_valid, builder, generator, greedy, is_closed, model, run_all, wild};

fn shortest(grammar: &Grammar) -> usize {
    Matcher::new(model().vocabulary(), grammar).unwrap().ending().unwrap().len()
}

#[test]
fn every_output_validates_under_every_budget() {
    let schemas: Vec<Value> = serde_json::from_str(include_str!("budget_schemas.json")).unwrap();
    assert_eq!(schemas.len(), 20);
    let mut runs = Vec::new();
    for (schema, index) in schemas.iter().zip(0..) {
        let grammar = Grammar::json_schema(schema).unwrap();
        let least = shortest(&grammar.for_generating().unwrap());
        for budget in [least, least + 1, least + 6, least + 20, 200 - 8 * index as usize] {
            let request = Request::prompt("Write JSON.").grammar(&grammar).max_tokens(budget);
            runs.push((schema, budget, request.sampling(wild(index + budget as u32))));
        }
    }
    let mut generator = builder().context_size(256).parallel(16).build().unwrap();
    let results = run_all(&mut generator, runs.iter().map(|(.., request)| request.clone()));
    let mut overruled = 0;
    for ((schema, budget, _), result) in runs.iter().zip(results) {
        let generation = result.unwrap_or_else(|error| panic!("{schema} in {budget}: {error}"));
        assert!(is_closed(&generation) && generation.tokens.len() <= *budget);
        assert_valid(schema, &generation.text);
        overruled += usize::from(generation.finish == Finish::Overruled);
    }
    assert!(overruled > runs.len() / 2, "only {overruled} runs met their budget");
}

#[test]
fn gbnf_regex_and_lark_finish_too() {
    let mut overruled = 0;
    for grammar in [
        Grammar::gbnf(r#"root ::= "(" [a-z ]{12,} root? ") done""#),
        Grammar::regex(r"[A-Za-z ,]+#THE END"),
        Grammar::lark("start: WORDS \"#\" \"END\"\nWORDS: /[A-Za-z ,]+/"),
    ] {
        let grammar = grammar.unwrap();
        let request = Request::prompt("Tell a long story.")
            .grammar(&grammar)
            .sampling(Sampling::greedy())
            .max_tokens(9);
        let generation = generator().generate(request).unwrap();
        let mut matcher = Matcher::new(&Vocabulary::bytes(), &grammar).unwrap();
        assert_eq!(testing::find_mismatch(&mut matcher, &generation.text).unwrap(), None);
        assert!(is_closed(&generation) && generation.tokens.len() <= 9);
        overruled += usize::from(generation.finish == Finish::Overruled);
    }
    assert_eq!(overruled, 3);
}

#[test]
fn a_grammar_that_names_the_end_token_stops_on_its_last_token() {
    let grammar = Grammar::gbnf("root ::= [a-z]+ <|im_end|>").unwrap();
    let generation = generator().generate(greedy("Hi").grammar(&grammar).max_tokens(1)).unwrap();
    assert_eq!(generation.finish, Finish::Stop);
}

#[test]
fn a_budget_that_is_too_small_names_one_that_works() {
    let grammar = Grammar::json_schema(&json!({"type": "array", "minItems": 9})).unwrap();
    let (request, least) = (greedy("Write JSON.").grammar(&grammar), shortest(&grammar));
    let mut generator = generator();
    assert_eq!(
        generator.batch([request.clone().max_tokens(least - 1)]).count(),
        1,
        "nothing is decoded"
    );
    let error = generator.generate(request.clone().max_tokens(least - 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Budget);
    assert!(error.hint().unwrap().contains(&least.to_string()), "{error}");
    assert!(is_closed(&generator.generate(request.max_tokens(least)).unwrap()));
}

#[test]
fn a_budget_that_does_not_bind_changes_nothing() {
    let request =
        greedy("What is the capital of France?").grammar(&Grammar::regex(r"[\w ]+\.").unwrap());
    let (with, without) =
        (generator().generate(request.clone()), generator().generate(request.steer(false)));
    let with = with.unwrap();
    assert_eq!((with.finish, with.tokens), (Finish::Stop, without.unwrap().tokens));
}

#[test]
fn the_room_in_the_context_is_a_budget() {
    let schema = json!({"type": "array", "items": {"type": "integer"}});
    let request = Request::raw("[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n").sampling(Sampling::greedy());
    let request = request.grammar(&Grammar::json_schema(&schema).unwrap());
    let generation = builder().context_size(40).build().unwrap().generate(request).unwrap();
    assert!(
        generation.finish == Finish::Overruled
            && generation.prompt_tokens + generation.tokens.len() <= 40
    );
    assert_valid(&schema, &generation.text);
}
