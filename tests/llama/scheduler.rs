//! Requests that come and go, and log-probabilities.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use tokenmask::llama::{Event, Finish, Generation, Request, Sampling, Scheduler};
use tokenmask::{Grammar, Limit, Limits};

use crate::{generator, greedy, run_all, tiny_generator, tiny_model, wild};

fn letters(index: usize) -> Request {
    let grammar = Grammar::regex(&format!("[a-z]{{{}}}-end-[0-9]", 8 + index % 3)).unwrap();
    Request::raw(format!("{index} goes")).sampling(Sampling::greedy()).grammar(&grammar)
}

/// Steps until `count` more requests have ended.
fn results(scheduler: &mut Scheduler, count: usize) -> BTreeMap<usize, Generation> {
    let mut results = BTreeMap::new();
    while results.len() < count {
        assert!(!scheduler.is_idle());
        for (index, event) in scheduler.step() {
            if let Event::Done(result) = event {
                assert!(results.insert(index, result.unwrap()).is_none());
            }
        }
    }
    results
}

#[test]
fn a_scheduler_writes_what_single_requests_do_on_each_kind_of_cache() {
    for name in ["full", "sliding", "hybrid", "recurrent"] {
        let model = tiny_model(name);
        let alone = run_all(&mut tiny_generator(&model).build().unwrap(), (0..12).map(letters));
        let mut scheduler = Scheduler::new(tiny_generator(&model).parallel(4).build().unwrap());
        (0..12).for_each(|index| assert_eq!(scheduler.submit(letters(index)), index));
        let together = results(&mut scheduler, 12).into_values().map(|one| one.text);
        let alone = alone.into_iter().map(|one| one.unwrap().text);
        assert_eq!(Vec::from_iter(together), Vec::from_iter(alone), "{name}");
        assert!(scheduler.is_idle() && scheduler.step().is_empty());
    }
}

/// Each forced `a` has more parses than the one before it, so the work for 20,000 would take hours.
fn costly(start: &str, count: usize) -> Request {
    let ambiguous = r#"s ::= "a" s "a" | s s "a"{30000} "b" | "a""#;
    let source = format!("root ::= {start} s \"a\"{{{count}}} [b-z]{{9}}\n{ambiguous}");
    let limits = Limits::default().with(Limit::MaskWork, u64::MAX);
    let grammar = Grammar::builder().limits(limits).gbnf(&source).unwrap();
    Request::raw("go\n").grammar(&grammar).sampling(Sampling::greedy()).steer(false)
}

#[test]
fn requests_pass_costly_ones_which_can_be_cancelled() {
    let model = tiny_model("full");
    // The first takes the only slot.
    let mut scheduler = Scheduler::new(tiny_generator(&model).build().unwrap());
    let in_a_step = scheduler.submit(costly("[xy]", 20_000));
    while !scheduler.step().iter().any(|(_, event)| matches!(event, Event::Prompt { .. })) {}
    let at_the_start = [(); 3].map(|()| scheduler.submit(costly("", 20_000)));
    let quick = [0, 1, 2].map(|index| scheduler.submit(letters(index)));
    assert_eq!(Vec::from_iter(results(&mut scheduler, 3).into_keys()), quick);

    at_the_start.into_iter().chain([in_a_step]).for_each(|index| scheduler.cancel(index));
    let cancelled = results(&mut scheduler, 4);
    assert!(cancelled.values().all(|one| one.finish == Finish::Cancelled));
    assert!(["x", "y"].contains(&&*cancelled[&in_a_step].text) && scheduler.is_idle());
}

#[test]
fn a_slow_request_gives_up_its_slot_after_a_second_and_writes_what_it_would_have() {
    for name in ["full", "recurrent"] {
        let model = tiny_model(name);
        let generator = || tiny_generator(&model).context_size(512).build().unwrap();
        let requests = || [costly("[xy]", 400).max_tokens(420), letters(1)];
        // The clock stands still. It also holds up any worker that reads it while the gate is shut.
        let (time, gate) = (Arc::new(Mutex::new(Instant::now())), Arc::new(RwLock::new(())));
        let (now, passage, main) = (Arc::clone(&time), Arc::clone(&gate), thread::current().id());
        let mut scheduler = Scheduler::new(generator()).with_clock(move || {
            drop((thread::current().id() != main).then(|| passage.read()));
            *now.lock().unwrap()
        });
        let shut = gate.write().unwrap();
        let [slow, quick] = requests().map(|request| scheduler.submit(request));
        while !scheduler.step().iter().any(|(_, event)| matches!(event, Event::Prompt { .. })) {}
        let first = if scheduler.has_slot(slow) { slow } else { quick };

        *time.lock().unwrap() += Duration::from_millis(999);
        (0..3).for_each(|_| drop(scheduler.step()));
        assert!(scheduler.has_slot(first));
        *time.lock().unwrap() += Duration::from_millis(1);
        while !scheduler.has_slot(slow + quick - first) {
            drop(scheduler.step());
        }
        assert!(!scheduler.has_slot(first));

        drop(shut);
        let together = Vec::from_iter(results(&mut scheduler, 2).into_values().map(|one| one.text));
        let alone = run_all(&mut generator(), requests()).into_iter().map(|one| one.unwrap().text);
        assert_eq!(together, Vec::from_iter(alone), "{name}");
        assert!(!together[0].ends_with('a'), "the model must have chosen after the slow step");
    }
}

#[test]
fn log_probabilities_are_the_explained_ones_within_the_mask() {
    let grammar = Grammar::regex(r"It is [A-Z][a-z]{3,8}\.").unwrap();
    let request = greedy("What is the capital of France?").grammar(&grammar).sampling(wild(3));
    let generation = generator().generate(request.explain(true).log_probabilities(2)).unwrap();
    let Generation { scores, steps, tokens, .. } = &generation;
    assert_eq!(&Vec::from_iter(scores.iter().map(|score| score.token)), tokens);
    let mut compared = 0;
    // Where the mask leaves almost nothing, `1 - removed` is mostly rounding.
    for (score, step) in scores.iter().zip(steps).filter(|(_, step)| step.removed < 0.999) {
        let expected = (step.probability / (1.0 - step.removed)).ln();
        assert!((score.log_probability - expected).abs() < 0.01, "{score:?} {step:?}");
        assert!(score.likeliest.len() <= 2 && score.likeliest[0].1 >= score.log_probability);
        compared += 1;
    }
    assert!(compared >= 3, "{generation:?}");
}
