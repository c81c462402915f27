//! What a model's file says about sampling. The tiny models here all have the weights of `full`.

use std::sync::LazyLock;

use serde_json::json;
use tokenmask::llama::{Finish, Generation, Generator, Model, Request, Sampling};
use tokenmask::{Grammar, TokenId};

use crate::{assert_valid, tiny_generator, tiny_model, wild};

fn generator(name: &str) -> Generator {
    tiny_generator(&tiny_model(name)).build().unwrap()
}

fn in_graph(name: &str, sampling: Sampling) -> Generator {
    tiny_generator(&tiny_model(name)).backend_sampling(sampling).build().unwrap()
}

/// Many tokens, with no end token among them.
fn long_text() -> Request {
    Request::raw("xyz").grammar(&Grammar::regex("[d-z]{60}").unwrap())
}

fn sample(name: &str, sampling: Sampling) -> Vec<TokenId> {
    generator(name).generate(long_text().sampling(sampling.seed(1))).unwrap().tokens
}

#[test]
fn the_file_gives_each_setting_that_the_user_does_not() {
    let unset = Sampling::default();
    let cuts = unset.temperature(1.5).top_k(5).top_p(0.75).min_p(0.125);
    let advice = cuts.repeat_penalty(1.5).penalty_window(4);
    assert_eq!(sample("recommending", unset), sample("full", advice));

    // A value counts as set even if it is llama.cpp's default, as all of these but min-p are.
    let overrides: [fn(Sampling) -> Sampling; 6] = [
        |sampling| sampling.temperature(0.8),
        |sampling| sampling.top_k(40),
        |sampling| sampling.top_p(0.95),
        |sampling| sampling.min_p(0.7),
        |sampling| sampling.repeat_penalty(1.0),
        |sampling| sampling.penalty_window(64),
    ];
    for set in overrides {
        assert_eq!(sample("recommending", set(unset)), sample("full", set(advice)));
        assert_ne!(sample("recommending", set(unset)), sample("full", advice), "{:?}", set(unset));
    }

    // The graph has no penalties.
    let tokens = |name, sampling: Sampling| {
        in_graph(name, sampling.seed(1)).generate(long_text()).unwrap().tokens
    };
    assert_eq!(tokens("recommending", unset), tokens("full", cuts));
    assert_ne!(tokens("recommending", unset), tokens("full", unset));
}

#[test]
fn advice_that_is_out_of_range_means_off_and_other_nonsense_is_ignored() {
    let unset = Sampling::default();
    assert_eq!(sample("recommending-nonsense", unset), sample("full", unset.top_k(0).top_p(1.0)));
}

#[test]
fn the_file_may_reorder_the_samplers_and_add_its_own() {
    let (unset, greedy) = (Sampling::default(), sample("full", Sampling::greedy()));
    // After a temperature of 1,000, min-p finds nothing to cut.
    assert_eq!(sample("recommending-order", unset), sample("full", wild(1).temperature(1000.0)));
    assert_eq!(sample("recommending-order", unset.top_k(1)), greedy);
    // With no surprise allowed, Mirostat is greedy.
    assert_eq!(sample("recommending-mirostat", unset), greedy);
    assert_eq!(sample("recommending-mirostat", unset.top_k(40)), sample("full", unset));
    // XTC removes the likelier of two candidates.
    assert_ne!(sample("recommending-xtc", unset), sample("full", unset.top_k(2)));
    assert_eq!(sample("recommending-xtc", unset.top_k(2)), sample("full", unset.top_k(2)));
}

/// Those of the model `suppressing`. Two tokens spell `a`.
fn is_suppressed(token: TokenId) -> bool {
    static MODEL: LazyLock<Model> = LazyLock::new(|| tiny_model("full"));
    let text = String::from_utf8_lossy(MODEL.vocabulary().token_bytes(token).unwrap());
    ["</s>", "<|im_end|>", "a", "ab", "abc", "\"}"].contains(&&*text)
}

/// Runs a request with many seeds, on the host and in the graph.
fn run_often(name: &str, request: &Request) -> Vec<Generation> {
    let (mut on_host, mut in_graph) = (generator(name), in_graph(name, wild(0).temperature(5.0)));
    let mut generations = Vec::new();
    for seed in 0..10 {
        let sampling = wild(seed).temperature(5.0);
        generations.push(on_host.generate(request.clone().sampling(sampling)).unwrap());
        generations.push(in_graph.generate(request.clone()).unwrap());
    }
    generations
}

#[test]
fn suppressed_tokens_are_not_written() {
    let under = |pattern| Request::raw("xyz").grammar(&Grammar::regex(pattern).unwrap());
    for request in [Request::raw("xyz").max_tokens(100), under("[a-d]{20}"), under("[de]\"\\}d")] {
        let has_one = |name| {
            run_often(name, &request).iter().any(|one| one.tokens.iter().any(|&t| is_suppressed(t)))
        };
        assert!(has_one("full") && !has_one("suppressing"));
    }
    let free = run_often("suppressing", &Request::raw("xyz").max_tokens(100));
    assert!(free.iter().all(|one| one.finish == Finish::Length));
}

#[test]
fn a_suppressed_token_is_written_if_nothing_else_is_allowed() {
    // Every token for `a` is suppressed, and so are the end tokens.
    let request = Request::raw("xyz").grammar(&Grammar::regex("[de]ad").unwrap());
    for generation in run_often("suppressing", &request.fast_forward(false)) {
        assert!(crate::is_closed(&generation) && generation.text.ends_with("ad"));
        assert_eq!(generation.overruled_at, None);
    }
    let schema = json!({"properties": {"k": {"type": "string"}}, "required": ["k"], "additionalProperties": false, "type": "object"});
    let grammar = Grammar::json_schema(&schema).unwrap();
    for budget in 7..14 {
        let request = Request::raw("xyz").grammar(&grammar).max_tokens(budget);
        for generation in run_often("suppressing", &request) {
            assert!(crate::is_closed(&generation) && generation.tokens.len() <= budget);
            assert_valid(&schema, &generation.text);
        }
    }
}
