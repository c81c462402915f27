//! The probabilities of choices, against a softmax over llama.cpp's own logits.

use tokenmask::llama::Request;
use tokenmask::{ErrorKind, Grammar};

use crate::{context, decode, encode, generator, model};

const PROMPT: &str = "My favourite city is";

/// The probability that the model goes on with this text.
fn probability(text: &str) -> f64 {
    let (mut context, mut next) = (context(), model().tokenize(PROMPT).unwrap());
    let mut product = 1.0;
    for token in encode(model(), text) {
        decode(&mut context, &next, 1);
        let logits = context.get_logits_ith(next.len() as i32 - 1);
        let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
        product *= f64::from(logits[token as usize]).exp() / total;
        next = vec![token];
    }
    product
}

#[test]
fn each_choice_gets_its_share_and_a_longer_one_is_not_counted_twice() {
    let choices = [" New", " New York", " Paris", " San Francisco"];
    let mut expected = choices.map(probability);
    expected[0] -= expected[1];
    let total: f64 = expected.iter().sum();
    let request = Request::raw(PROMPT).heal(false);
    let shares = generator().choice_probabilities(request, &choices).unwrap();
    assert_eq!(shares.len(), choices.len());
    for (share, expected) in shares.iter().zip(expected) {
        assert!((share - expected / total).abs() < 0.01, "{shares:?}");
    }
}

#[test]
fn what_scoring_would_ignore_is_refused() {
    let (mut generator, request) = (generator(), Request::raw(PROMPT));
    let grammar = Grammar::regex("a").unwrap();
    for (request, choices) in [
        (request.clone(), &[][..]),
        (request.clone(), &["a", ""]),
        (request.clone(), &["a", "a"]),
        (request.clone().grammar(&grammar), &["a"]),
        (request.stop("."), &["a"]),
    ] {
        let error = generator.choice_probabilities(request, choices).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
}
