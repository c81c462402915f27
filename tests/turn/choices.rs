//! The probabilities of choices, and typed questions, against a product of each token's softmax.

use std::collections::BTreeSet;

use tokenmask::turn::{Finish, Generation, Question, Request, Turn};
use tokenmask::{ErrorKind, Grammar, TokenId};

use crate::model::{CONTEXT_SIZE, Model, encode, greedy, start, tokenizer};

fn softmax(model: &Model, tokens: &[TokenId]) -> Vec<f64> {
    let weights = Vec::from_iter(model.logits(tokens).into_iter().map(|it| f64::from(it).exp()));
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Each choice with its probability, by the definition, the likeliest first.
fn by_definition(
    model: &Model,
    prompt: &[TokenId],
    choices: &BTreeSet<String>,
) -> Vec<(String, f64)> {
    let spellings = Vec::from_iter(choices.iter().map(|choice| encode(choice)));
    let score = |(choice, own): (&String, &Vec<TokenId>)| {
        let after = |len| softmax(model, &[prompt, &own[..len]].concat());
        let start: f64 = (0..own.len()).map(|len| after(len)[own[len] as usize]).product();
        let next = BTreeSet::from_iter(
            spellings.iter().filter_map(|it| it.strip_prefix(&own[..])?.first()),
        );
        let going_on: f64 = next.into_iter().map(|&token| after(own.len())[token as usize]).sum();
        (choice.clone(), start * (1.0 - going_on))
    };
    let mut all = Vec::from_iter(choices.iter().zip(&spellings).map(score));
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    all
}

fn assert_close(generation: &Generation, expected: &[(String, f64)]) {
    let total: f64 = expected.iter().map(|it| it.1).sum();
    assert_eq!(generation.choices.len(), expected.len());
    for (found, (text, unscaled)) in generation.choices.iter().zip(expected) {
        assert_eq!(&found.text, text);
        let ratios = [found.unscaled / unscaled, found.probability * total / unscaled];
        assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-3), "{found:?} {unscaled}");
    }
    assert_eq!((&generation.text, generation.finish), (&expected[0].0, Finish::Stop));
    assert!(generation.warnings.is_empty());
}

#[test]
fn a_search_finds_the_likeliest_with_far_fewer_rows_than_scoring_all() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["a", "b", "t", "the", "Paris", " Rome", "é", "7"];
    let mut choice =
        |_| String::from_iter((0..random.usize(2..7)).map(|_| random.choice(pieces).unwrap()));
    let choices = BTreeSet::from_iter((0..700).map(&mut choice));
    let request = Request::prompt("Which?").grammar(&Grammar::choice(&choices).unwrap());
    let expected =
        by_definition(&Model::noise(), &request.tokenize(tokenizer()).unwrap(), &choices);
    let decodes = [usize::MAX, 1, 5].map(|count| {
        let mut model = Model::noise();
        let generation = model.finish(&mut start(request.clone().likeliest(count)));
        assert_close(&generation, &expected[..count.min(expected.len())]);
        model.decodes
    });
    assert!(decodes[2] * 10 < decodes[0], "{decodes:?}");
}

#[test]
fn the_likeliest_first_token_need_not_win() {
    let catalogue =
        (0..5000).map(|at| format!("https://the.shop/{}/{at}", ["name", "city"][at % 2]));
    let request = Request::prompt("Which?").grammar(&Grammar::choice(catalogue).unwrap());
    let wishes = [("name/10", 0.2), ("name/22", 0.2), ("name/34", 0.2), ("city/4321", 0.4)];
    let wishes = wishes.map(|(path, share)| (format!("https://the.shop/{path}"), share));
    let mut model =
        Model::weighing(&request, &wishes.each_ref().map(|(text, share)| (&**text, *share)));
    assert!(model.finish(&mut start(greedy(request.clone()))).text.contains("name"));
    model.decodes = 0;
    let generation = model.finish(&mut start(request.likeliest(1)));
    assert_eq!(generation.text, wishes[3].0);
    assert!(
        (generation.choices[0].unscaled - 0.4).abs() < 0.01 && model.decodes < 60,
        "{generation:?}"
    );
}

#[test]
fn the_probability_before_scaling_shows_that_no_choice_fits() {
    // The prompt's last token is healed, and counts for nothing.
    let request =
        Request::raw("It is the").grammar(&Grammar::choice(["tractor", "banana"]).unwrap());
    for (wanted, total) in [(" sky", 0.0), (" banana", 1.0)] {
        let generation =
            Model::answering(&request, wanted).finish(&mut start(request.clone().likeliest(2)));
        let sum: f64 = generation.choices.iter().map(|choice| choice.unscaled).sum();
        assert!((sum - total).abs() < 0.01, "{:?}", generation.choices);
    }
}

#[test]
fn a_question_gives_each_option_its_share() {
    let levels = [("can wait", None), ("today", Some("before five")), ("today, and now", None)];
    for (question, confidence) in
        [(Question::choice as fn(_, _) -> _, 0.4), (Question::score, 0.25)]
    {
        let question = question("How urgent?", levels).unwrap();
        let request = Request::prompt("Help!").decide(&question);
        let prompt = tokenizer().decode(&request.tokenize(tokenizer()).unwrap());
        assert!(
            prompt.contains("Help!\n\nHow urgent?") && prompt.contains("today: before five"),
            "{prompt}"
        );
        let answers =
            [("can wait\"", 0.05), ("today\"", 0.15), ("today, and now\"", 0.3), ("never", 0.5)];
        let generation = Model::weighing(&request, &answers).finish(&mut start(request));
        let decision = question.decision(&generation).unwrap();
        let found = [
            &decision.probabilities[..],
            &[decision.score, decision.confidence, decision.unscaled_total],
        ];
        for (found, expected) in
            found.concat().into_iter().zip([0.1, 0.3, 0.6, 1.5, confidence, 0.5])
        {
            assert!((found - expected).abs() < 0.002, "{decision:?}");
        }
        assert_eq!((decision.index, &*decision.label), (2, "today, and now"));
    }
}

#[test]
fn options_that_have_no_room_in_the_prompt_are_scored_unseen() {
    let labels = Vec::from_iter((0..3000).map(|at| format!("label {at}")));
    let question = Question::choice("Which?", labels.iter().map(|label| (&**label, None))).unwrap();
    let mut turn = start(Request::prompt("Help!").decide(&question));
    let prompt = tokenizer().decode(turn.tokens());
    let opening = &prompt[..prompt.rfind("label").unwrap_or(prompt.len())];
    let mut model = Model::answering(&Request::raw(opening), "label 2718\"");
    let generation = model.finish(&mut turn);
    let decision = question.decision(&generation).unwrap();
    assert!(decision.probabilities[2718] > 0.99 && model.decodes < 20, "{}", model.decodes);
    assert!(generation.warnings[0].message().contains("doesn't see them"));
}

#[test]
fn what_scoring_would_ignore_is_refused() {
    let choices = Request::prompt("Which?").grammar(&Grammar::choice(["a", "b"]).unwrap());
    for request in [
        Request::prompt("Which?").likeliest(1),
        Request::prompt("Which?").grammar(&Grammar::regex("a|b").unwrap()).likeliest(1),
        choices.clone().likeliest(0),
        choices.clone().likeliest(1).think(true),
        choices.clone().likeliest(1).explain(true),
    ] {
        let error = Turn::new(request, tokenizer(), CONTEXT_SIZE).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
    assert!(start(choices.likeliest(1)).accept(u32::from(b'a')).is_err());
    assert!(Question::choice("Which?", [("a", None), ("a", Some("again"))]).is_err());
}
