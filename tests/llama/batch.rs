//! Many requests on one context.

use tokenmask::llama::{Event, Finish, Request, Sampling};
use tokenmask::{ErrorKind, Grammar};

use crate::{builder, generator, greedy, run_all, tiny_generator, tiny_model};

const SYSTEM: &str = "You are a geography teacher. You answer each question in one short sentence.";

fn capital_of(country: &str) -> Request {
    let grammar = Grammar::regex(&format!(r"The capital of {country} is [A-Z][a-z]+\.")).unwrap();
    greedy(&format!("What is the capital of {country}?")).system(SYSTEM).grammar(&grammar)
}

#[test]
fn a_later_prompt_decodes_only_what_is_new() {
    let mut generator = generator();
    let first = generator.generate(capital_of("France")).unwrap();
    let second = generator.generate(capital_of("Italy")).unwrap();
    let again = generator.generate(capital_of("Italy")).unwrap();
    assert_eq!((first.reused_tokens, &*first.text), (0, "The capital of France is Paris."));
    assert!((25..second.prompt_tokens - 5).contains(&second.reused_tokens));
    assert_eq!(second.text, "The capital of Italy is Rome.");
    assert_eq!((again.reused_tokens, again.text), (again.prompt_tokens, second.text));
}

#[test]
fn requests_decode_together_and_share_their_prefix() {
    let countries = [
        ("France", "Paris"),
        ("Italy", "Rome"),
        ("Japan", "Tokyo"),
        ("Spain", "Madrid"),
        ("Germany", "Berlin"),
    ];
    let mut generator = builder().parallel(3).build().unwrap();
    let requests = || countries.map(|(country, _)| capital_of(country).fast_forward(false));
    for (index, (result, (country, capital))) in
        run_all(&mut generator, requests()).into_iter().zip(countries).enumerate()
    {
        let generation = result.unwrap();
        assert_eq!(generation.text, format!("The capital of {country} is {capital}."));
        assert_eq!(generation.reused_tokens > 25, index > 0);
    }
    let events: Vec<_> = generator.batch(requests()).collect();
    let first_end = events.iter().position(|(_, event)| matches!(event, Event::Done(_))).unwrap();
    assert!(
        events[..first_end]
            .iter()
            .any(|(index, event)| *index == 2 && matches!(event, Event::Text(_)))
    );
}

#[test]
fn a_failure_or_a_cancellation_leaves_the_others_whole() {
    // The model has no token for this control character, so the request fails on its way.
    let unspellable = Grammar::regex("[A-Z][a-z]{2}\u{4}").unwrap();
    let mut generator = builder().parallel(4).build().unwrap();
    let mut batch = generator.batch([
        greedy("Count to fifty.").system(SYSTEM).grammar(&Grammar::regex("(?s).{999,}").unwrap()),
        capital_of("France").fast_forward(false),
        greedy("Write.").system(SYSTEM).grammar(&unspellable).steer(false),
        capital_of("Italy").max_tokens(1),
        capital_of("Spain"),
    ]);
    batch.cancel(4);
    let mut results = std::collections::BTreeMap::new();
    while let Some((index, event)) = batch.next() {
        match event {
            Event::Text(_) if index == 1 => batch.cancel(0),
            Event::Done(result) => {
                assert!(results.insert(index, result).is_none());
                if index == 0 {
                    assert_eq!(batch.push(capital_of("Japan")), 5);
                }
            }
            _ => {}
        }
    }
    let outcomes = results
        .values()
        .map(|result| result.as_ref().map(|one| one.finish).map_err(|error| error.kind()));
    let (cancelled, stop) = (Ok(Finish::Cancelled), Ok(Finish::Stop));
    assert_eq!(
        outcomes.collect::<Vec<_>>(),
        [cancelled, stop, Err(ErrorKind::DeadEnd), Err(ErrorKind::Budget), cancelled, stop]
    );
    let text = |index| &results[&index].as_ref().unwrap().text;
    assert!(!text(0).is_empty());
    assert_eq!(
        [text(1), text(5)],
        ["The capital of France is Paris.", "The capital of Japan is Tokyo."]
    );
}

#[test]
fn short_prompts_start_in_the_same_step_and_threads_change_no_output() {
    let model = tiny_model("full");
    let outputs = [false, true].map(|overlap| {
        let mut generator = tiny_generator(&model).parallel(6).overlap(overlap).build().unwrap();
        let request = |index: usize| {
            let grammar = Grammar::regex(&format!("[a-z]{{{}}}", 8 + index % 3)).unwrap();
            Request::raw(format!("{index} goes")).sampling(Sampling::greedy()).grammar(&grammar)
        };
        let batch = generator.batch((0..20).map(request));
        let (mut first, mut texts) = (Vec::new(), vec![String::new(); 20]);
        for (index, event) in batch {
            match event {
                Event::Text(_) if first.len() < 6 => first.push(index),
                Event::Done(result) => texts[index] = result.unwrap().text,
                _ => {}
            }
        }
        assert!(overlap || first == [0, 1, 2, 3, 4, 5], "{first:?}");
        texts
    });
    assert_eq!(outputs[0], outputs[1]);
}
