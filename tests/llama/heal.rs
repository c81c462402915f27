//! The boundary between the prompt and the output, on real tokenizers.

use serde_json::json;
use tokenmask::llama::{Request, Sampling};
use tokenmask::{Grammar, Matcher, Reasoning};

use crate::{builder, encode, generator, greedy, model, run_all, spell, tokenizer};

const CAPITALS: [(&str, &str); 16] = [
    ("France", "Paris"),
    ("Germany", "Berlin"),
    ("Italy", "Rome"),
    ("Spain", "Madrid"),
    ("Japan", "Tokyo"),
    ("Russia", "Moscow"),
    ("Egypt", "Cairo"),
    ("Greece", "Athens"),
    ("Portugal", "Lisbon"),
    ("Austria", "Vienna"),
    ("Poland", "Warsaw"),
    ("Norway", "Oslo"),
    ("Sweden", "Stockholm"),
    ("Ireland", "Dublin"),
    ("China", "Beijing"),
    ("Peru", "Lima"),
];

fn raw(prompt: &str, grammar: &Grammar) -> Request {
    Request::raw(prompt).grammar(grammar).sampling(Sampling::greedy())
}

#[test]
fn the_model_knows_every_capital_whether_or_not_the_prompt_ends_in_a_space() {
    let cities = Grammar::choice(CAPITALS.map(|(_, city)| city)).unwrap();
    let mut generator = builder().context_size(64).parallel(16).build().unwrap();
    for end in ["Capital:", "Capital: "] {
        let [healed, plain] = [true, false].map(|heal| {
            let requests = CAPITALS
                .map(|(country, _)| raw(&format!("Country: {country}\n{end}"), &cities).heal(heal));
            let answers = run_all(&mut generator, requests).into_iter().zip(CAPITALS);
            answers.filter(|(answer, (_, city))| answer.as_ref().unwrap().text == *city).count()
        });
        assert!(healed == 16 && plain < 13, "after {end:?}: {healed} healed, {plain} not");
    }
}

#[test]
fn a_prompt_token_that_the_model_puts_back_is_not_output() {
    // The model could join the space to a letter, but it writes digits as tokens of their own.
    let grammar = Grammar::regex("[0-9a-z]{1,9}").unwrap();
    let request = raw("1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, ", &grammar).max_tokens(2);
    let prompt = request.tokenize(model()).unwrap();
    let generation = generator().generate(request).unwrap();
    assert_eq!((&*generation.text, &*spell(model(), &generation.tokens)), ("12", "12"));
    assert_eq!(generation.prompt_tokens, prompt.len());
}

#[test]
fn an_answer_may_start_with_a_space_after_the_reasoning() {
    let reasoning = Reasoning::new("", "The capital of France is:");
    let cities = Grammar::choice(CAPITALS.map(|(_, city)| city)).unwrap();
    let request = greedy("Name a city.").grammar(&cities).reasoning(reasoning).reasoning_budget(0);
    let generation = generator().generate(request).unwrap();
    assert_eq!(generation.text, "Paris");
    assert!(spell(model(), &generation.tokens).ends_with(": Paris"));
}

/// The tokens that a tokenizer gives the prompt and the output together are all allowed.
#[test]
fn each_real_tokenizers_own_tokens_are_allowed() {
    let object = Grammar::json_schema(&json!({"type": "object"})).unwrap();
    let url = Grammar::regex("//[a-z.]+").unwrap();
    for name in ["llama-bpe", "qwen35", "gemma-4", "llama-spm"] {
        let model = tokenizer(name, None);
        for (prompt, space, text, grammar) in [
            ("[INST] Hi [/INST]", " ", r#"{"a": 1}"#, &object),
            ("As JSON: ", "", r#"{"a": 1}"#, &object),
            ("See https:", "", "//example.com", &url),
        ] {
            let whole = encode(&model, &format!("{prompt}{space}{text}"));
            let mut matcher = Matcher::new(model.vocabulary(), grammar).unwrap();
            let kept = matcher.heal(&encode(&model, prompt)).unwrap();
            for &token in &whole[kept..] {
                matcher.consume(token).unwrap_or_else(|error| panic!("{name}, {prompt}: {error}"));
            }
            assert!(matcher.is_accepting());
            assert_eq!(&spell(&model, matcher.tokens())[matcher.text_start()..], text);
        }
    }
}
