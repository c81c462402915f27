//! Drafts on real caches. `tests/turn/drafts.rs` shows that they change no result.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;
use tokenmask::Grammar;
use tokenmask::llama::{Draft, Event, Generation, Request, Sampling, Scheduler};

use crate::models::assert_same_logits;
use crate::{generator, greedy, run_all, tiny_generator, tiny_model};

fn trip() -> Request {
    let text = json!({"type": "string", "maxLength": 40});
    let fields = json!({"traveller": text, "origin": text, "destination": text});
    let schema = json!({"properties": fields, "required": ["traveller", "origin", "destination"], "type": "object"});
    let request =
        greedy("Extract: Wilhelmina Vandersloot flew from Ouagadougou to Thiruvananthapuram.");
    request.grammar(&Grammar::json_schema(&schema).unwrap())
}

#[test]
fn each_cache_takes_a_wrong_draft_back_or_gets_none() {
    // The output is longer than the sliding window, and a guess at each last letter is often wrong.
    let grammar = Grammar::regex("(defghijk[l-z]){12}").unwrap();
    let request = |seed: u32| {
        let sampling = Sampling::default().temperature(1.0).seed(seed);
        Request::raw("xyz").grammar(&grammar).sampling(sampling).explain(true)
    };
    for (kind, has_drafts) in
        [("full", true), ("sliding", true), ("hybrid", false), ("recurrent", false)]
    {
        let model = tiny_model(kind);
        let [plain, drafted] =
            [(Draft::Off, 512), (Draft::Tokens(12), 16)].map(|(draft, batch_size)| {
                let builder = tiny_generator(&model).parallel(2).batch_size(batch_size);
                run_all(
                    &mut builder.build().unwrap(),
                    (0..3).map(|seed| request(seed).draft(draft)),
                )
            });
        assert_eq!(drafted.len(), 3);
        for (plain, drafted) in plain.into_iter().zip(drafted) {
            let (plain, drafted) = (plain.unwrap(), drafted.unwrap());
            assert_same_logits(&drafted, &plain);
            assert_eq!(plain.decodes, plain.tokens.len(), "{kind}");
            assert_eq!(drafted.decodes < plain.decodes, has_drafts, "{kind}");
        }
    }
}

#[test]
fn earlier_outputs_help_only_requests_with_their_salt() {
    let mut generator = generator();
    // With no sketch in the prompt, only an earlier output can tell the layout.
    let request = trip().schema_in_prompt(false);
    let mut run =
        |draft, salt| generator.generate(request.clone().draft(draft).cache_salt(salt)).unwrap();
    let plain = run(Draft::Off, "");
    let [first, other, again] = ["ann", "bob", "ann"].map(|salt| run(Draft::Tokens(10), salt));
    assert!(first.decodes < plain.decodes, "{first:?}");
    assert_eq!((other.decodes, &other.text), (first.decodes, &first.text));
    assert!(again.decodes < first.decodes, "{again:?}");
}

#[test]
fn a_greedy_request_has_the_same_decodes_whatever_the_clock_and_the_earlier_requests() {
    let expected = generator().generate(trip()).unwrap();
    let state = Mutex::new((Instant::now(), fastrand::Rng::with_seed(1)));
    let clock = move || {
        let (now, random) = &mut *state.lock().unwrap();
        *now += Duration::from_micros(random.u64(1..3000));
        *now
    };
    let mut scheduler = Scheduler::new(generator()).with_clock(clock);
    let mut run = |request| -> Generation {
        scheduler.submit(request);
        let events = std::iter::repeat_with(|| scheduler.step()).flatten();
        let mut results = events
            .filter_map(|it| if let Event::Done(result) = it.1 { Some(result) } else { None });
        results.next().unwrap().unwrap()
    };
    run(trip().draft(Draft::Tokens(6)));
    // Another prompt takes the first one's place in the cache.
    run(Request::raw("Hello").max_tokens(1));
    let found = run(trip());
    assert_eq!((found.decodes, &found.text), (expected.decodes, &expected.text));
    assert!(found.decodes < found.tokens.len() - found.forced_tokens);
}
