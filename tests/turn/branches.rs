//! Going back, forking and drafts. Each must give what a plain run does.

use tokenmask::turn::{Request, Turn};
use tokenmask::{Grammar, Reasoning, Sampling, ToolChoice};

use crate::endings::{CALL, person, tools};
use crate::model::{Model, encode, greedy, start, summary};

/// Requests that between them use every part of a turn's state.
pub fn requests() -> Vec<(Request, Model)> {
    let words = Grammar::regex("(Paris|Rome)( [a-zé]{2,5}){3} end").unwrap();
    let on_noise = [
        Request::prompt("Free.").max_tokens(20).stop("zz"),
        Request::raw("Capital ").grammar(&words),
        person().max_tokens(30),
        person().max_tokens(40).reasoning(Reasoning::think()).reasoning_budget(6),
        person().max_tokens(25).explain(true).log_probabilities(2),
    ];
    let call = tools(ToolChoice::Auto);
    let scripted = (call.clone(), Model::answering(&call, &format!("Sure.\n{CALL}")));
    on_noise.into_iter().map(|request| (request, Model::noise())).chain([scripted]).collect()
}

#[test]
fn a_turn_that_goes_back_to_any_token_comes_to_the_same_end() {
    for (request, mut model) in requests() {
        let mut turn = start(request.sampling(Sampling::greedy().presence_penalty(1.0)));
        let mut passed = vec![(turn.tokens().to_vec(), summary(&turn.generation().unwrap()))];
        while !turn.is_finished() {
            model.step(&mut turn);
            passed.push((turn.tokens().to_vec(), summary(&turn.generation().unwrap())));
        }
        let whole = turn.generation().unwrap();
        for kept in 0..=whole.tokens.len() {
            turn.rewind(kept).unwrap();
            let here = (turn.tokens().to_vec(), summary(&turn.generation().unwrap()));
            let first =
                passed.iter().find(|(_, it)| it["tokens"].as_array().unwrap().len() >= kept);
            assert!(first == Some(&here) && turn.events().is_empty(), "at {kept}: {here:?}");
            assert_eq!(summary(&model.finish(&mut turn)), summary(&whole));
        }
    }
}

#[test]
fn a_fork_goes_its_own_way() {
    let request = Request::prompt("Where?").grammar(&Grammar::regex("To (Paris|Rome)!").unwrap());
    let mut turn = start(greedy(request.clone()));
    Model::answering(&request, "To Paris!").step(&mut turn);
    turn.rewind(0).unwrap();
    let texts = ["To Paris!", "To Rome!"];
    assert_eq!(
        texts.map(|text| Model::answering(&request, text).finish(&mut turn.clone()).text),
        texts
    );
    assert!(!turn.is_finished());
}

#[test]
fn drafts_change_nothing_but_the_number_of_decodes() {
    for seed in 0..8 {
        for (request, mut model) in requests() {
            let sampling = Sampling::default().temperature(1.0).repeat_penalty(1.2).seed(seed);
            let begun = start(request.sampling(sampling));
            let (mut plain, mut drafted): (Turn, Turn) = (begun.clone(), begun);
            let expected = model.finish(&mut plain);
            let (plain_decodes, mut random) =
                (model.decodes, fastrand::Rng::with_seed(seed.into()));
            while !drafted.is_finished() {
                // The guess is right, but for about one token in six.
                let right = plain.tokens().iter().skip(drafted.tokens().len()).take(5);
                let guess =
                    right.map(|&token| if random.u8(..6) == 0 { random.u32(..300) } else { token });
                drafted.draft(&Vec::from_iter(guess)).unwrap();
                model.step(&mut drafted);
            }
            assert_eq!(summary(&drafted.generation().unwrap()), summary(&expected));
            assert_eq!(format!("{:?}", drafted.events()), format!("{:?}", plain.events()));
            assert!(model.decodes - plain_decodes < plain_decodes);
        }
    }
}

#[test]
fn a_draft_is_cut_at_what_the_grammar_or_the_limit_refuses() {
    let digits = Request::prompt("Count.").grammar(&Grammar::regex("[0-9]+").unwrap());
    let mut turn = start(digits.max_tokens(4));
    let prompt = turn.tokens().len();
    for (guess, kept) in [("12x4", 2), ("123456", 4), ("1<|end|>", 1), ("", 0)] {
        assert_eq!(turn.draft(&encode(guess)).unwrap(), kept);
        assert_eq!((turn.tokens().len(), turn.wanted()), (prompt + kept, 1 + kept));
    }
}
