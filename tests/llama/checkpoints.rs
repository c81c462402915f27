//! Reusing prompts and going back, in the caches that need checkpoints for it.

use serde_json::json;
use tokenmask::Grammar;
use tokenmask::llama::{Event, Generation, GeneratorBuilder, Model, Question, Request, Sampling};

use crate::models::{alone, assert_same_logits, letters, request};
use crate::{run_all, tiny_generator, tiny_model};

const KINDS: [&str; 4] = ["sliding", "hybrid", "hybrid-sliding", "recurrent"];

/// The prompts here are longer than a window's cache, which has 768 cells.
fn builder(model: &Model) -> GeneratorBuilder {
    tiny_generator(model).context_size(2048)
}

fn chat(system: u64, user: u64) -> Request {
    let request = Request::prompt(letters(100 + user, 800)).system(letters(system, 200));
    request.sampling(Sampling::greedy()).explain(true).max_tokens(3)
}

#[test]
fn a_system_prompt_is_decoded_once_for_each_salt() {
    for kind in KINDS {
        let model = tiny_model(kind);
        let requests = [("a", 1), ("a", 2), ("a", 3), ("b", 3), ("b", 1), ("a", 4)];
        let expected = Vec::from_iter((1..=4).map(|user| alone(&model, chat(1, user))));
        for (parallel, last_reuses) in [(1, false), (3, true)] {
            let mut generator = builder(&model).parallel(parallel).build().unwrap();
            let reuses = requests.map(|(salt, user)| {
                let got = generator.generate(chat(1, user).cache_salt(salt)).unwrap();
                assert_same_logits(&got, &expected[user as usize - 1]);
                assert!(got.reused_tokens == 0 || (200..230).contains(&got.reused_tokens));
                got.reused_tokens > 0
            });
            assert_eq!(reuses, [false, true, true, false, true, last_reuses], "{kind} {parallel}");
        }
    }
}

#[test]
fn checkpoints_that_do_not_fit_are_not_kept() {
    for kind in KINDS {
        let model = tiny_model(kind);
        let expected = alone(&model, chat(1, 2));
        for bytes in [0, 100] {
            let mut generator = builder(&model).checkpoint_limit(bytes).build().unwrap();
            let [_, got] = [1, 2].map(|user| generator.generate(chat(1, user)).unwrap());
            assert_same_logits(&got, &expected);
            assert_eq!(got.reused_tokens, 0, "{kind}");
        }
    }
}

#[test]
fn a_full_cache_for_a_window_needs_no_checkpoint() {
    let builder = builder(&tiny_model("sliding")).swa_full(true).checkpoint_limit(0);
    let mut generator = builder.build().unwrap();
    let [_, got] = [1, 2].map(|user| generator.generate(chat(1, user)).unwrap());
    assert!(got.reused_tokens >= 200);
}

#[test]
fn a_start_with_no_marker_is_reused_once_two_prompts_have_parted_there() {
    for kind in KINDS {
        let mut generator = builder(&tiny_model(kind)).build().unwrap();
        let reused = ["d", "e", "f"].map(|next| {
            let prompt = format!("{}{next}{}", letters(1, 100), letters(2, 900));
            generator.generate(request(&prompt, 2)).unwrap().reused_tokens
        });
        assert_eq!(reused, [0, 0, 100], "{kind}");
    }
}

/// If slots shared a window's cells, nothing could overwrite those, and the cache would run out.
#[test]
fn slots_that_take_over_a_long_prompt_have_room_to_go_on() {
    for kind in KINDS {
        let model = tiny_model(kind);
        let longer = |seed| request(&(letters(1, 760) + &letters(seed, 400)), 3);
        let mut generator = builder(&model).parallel(3).build().unwrap();
        let got = run_all(&mut generator, (2..5).map(longer));
        for (got, seed) in got.into_iter().map(Result::unwrap).zip(2..) {
            assert_same_logits(&got, &alone(&model, longer(seed)));
            assert_eq!(got.reused_tokens >= 760, seed > 2, "{kind}");
        }
    }
}

#[test]
fn questions_about_one_state_decode_it_once() {
    let questions =
        ["dd", "ee", "ff"].map(|it| Question::yes_or_no(&it.repeat(20), None, None).unwrap());
    let ask = |question| Request::prompt(letters(1, 700)).decide(question);
    for kind in KINDS {
        let model = tiny_model(kind);
        for parallel in [1, 3] {
            let mut generator = builder(&model).parallel(parallel).build().unwrap();
            let results = run_all(&mut generator, questions.iter().map(ask));
            for (got, question) in results.into_iter().map(Result::unwrap).zip(&questions).skip(1) {
                assert!(got.reused_tokens >= 700, "{kind} {parallel}: {}", got.reused_tokens);
                let expected = alone(&model, ask(question));
                let gap = (got.choices[0].unscaled / expected.choices[0].unscaled).ln();
                assert!(gap.abs() < 0.05, "{kind} {parallel}: {gap}");
            }
        }
    }
}

/// Also gives the number of decodes after the prompt's. Those are small, so that decoding the prompt again shows.
fn counted(builder: GeneratorBuilder, request: Request) -> (Generation, usize) {
    let mut generator = builder.batch_size(32).build().unwrap();
    let mut decodes = 0;
    for (_, event) in generator.batch([request.stream(false)]) {
        match event {
            Event::Decoded => decodes += 1,
            Event::Done(result) => return (result.unwrap(), decodes),
            _ => {}
        }
    }
    unreachable!("every request ends")
}

#[test]
fn each_branch_of_a_ranking_takes_one_decode() {
    let grammar = Grammar::choice(('d'..='w').map(|first| format!("{first}xyz"))).unwrap();
    let ranking = Request::raw(letters(1, 300)).heal(false).grammar(&grammar).likeliest(usize::MAX);
    for kind in KINDS {
        assert_eq!(counted(builder(&tiny_model(kind)), ranking.clone()).1, 20, "{kind}");
    }
}

#[test]
fn a_repair_goes_back_without_decoding_the_prompt_again() {
    let schema = json!({"type": "object", "required": ["d"], "additionalProperties": false,
        "properties": {"d": {"type": "string"}}});
    let grammar = Grammar::json_schema(&schema).unwrap();
    for kind in ["hybrid", "hybrid-sliding", "recurrent"] {
        let model = tiny_model(kind);
        // The bias makes the string loop, so the turn goes back to close it.
        let letter = model.vocabulary().token_named("a").unwrap();
        let request = Request::raw(letters(1, 600) + "\n").grammar(&grammar).max_tokens(400);
        let request =
            request.sampling(Sampling::greedy()).logit_bias(letter, 100.0).confidence(true);
        let (got, decodes) = counted(builder(&model), request.clone());
        let (expected, without) = counted(builder(&model).checkpoint_limit(0), request);
        assert!(!got.repaired.is_empty() && got.text == expected.text, "{got:?} {expected:?}");
        assert!(decodes + 600 / 32 - 3 <= without, "{kind}: {decodes} {without}");
    }
}
