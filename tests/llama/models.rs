//! Each kind of model and file, on the tiny random models of `scripts/data/tiny_models.py`.

use tokenmask::llama::{CacheType, Generation, Generator, Model, Request, Sampling};
use tokenmask::{ErrorKind, Grammar};

use crate::{run_all, support, tiny_generator, tiny_model};

/// A text with as many tokens as letters, in the tiny models' vocabulary.
pub fn letters(seed: u64, len: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.char('d'..='z')).collect()
}

pub fn request(prompt: &str, tokens: usize) -> Request {
    Request::raw(prompt).sampling(Sampling::greedy()).explain(true).max_tokens(tokens)
}

/// Prompts that share starts of many lengths, most of them far longer than the sliding window.
fn overlapping_requests() -> Vec<Request> {
    let mut random = fastrand::Rng::with_seed(1);
    let documents = [letters(1, 150), letters(2, 150)];
    let requests = (0..40).map(|index| {
        let start = &documents[random.usize(..2)][..[20, 60, 100, 150][random.usize(..4)]];
        let prompt = format!("{start}{}", letters(10 + index, random.usize(1..70)));
        request(&prompt, random.usize(2..30))
    });
    requests.collect()
}

/// Sums depend slightly on the shape of a batch, so two runs may part where tokens tie. Up to and
/// at that token, they must give the same probabilities.
#[track_caller]
pub fn assert_same_logits(got: &Generation, expected: &Generation) {
    assert!(!got.steps.is_empty() && !expected.steps.is_empty());
    for (got, expected) in got.steps.iter().zip(&expected.steps) {
        let (probability, wanted) = (got.probability, expected.probability);
        assert!((probability - wanted).abs() < 0.01, "{got:?} is not {expected:?}");
        if got.token != expected.token {
            break;
        }
    }
}

/// The result with nothing to reuse, no checkpoint, and no window that is overwritten.
pub fn alone(model: &Model, request: Request) -> Generation {
    let builder = tiny_generator(model).context_size(2048).checkpoint_limit(0).swa_full(true);
    builder.build().unwrap().generate(request).unwrap()
}

/// Gives how many requests reused a start, with several decoding together.
fn batches_equal_single_requests(kind: &str) -> usize {
    let model = tiny_model(kind);
    let expected = Vec::from_iter(overlapping_requests().into_iter().map(|it| alone(&model, it)));
    let mut reusing = 0;
    for (parallel, batch_size) in [(1, 512), (2, 16), (4, 512)] {
        let builder = tiny_generator(&model).parallel(parallel).batch_size(batch_size);
        let results = run_all(&mut builder.build().unwrap(), overlapping_requests());
        assert_eq!(results.len(), expected.len());
        reusing = 0;
        for (got, expected) in results.into_iter().zip(&expected) {
            let got = got.unwrap();
            assert_same_logits(&got, expected);
            reusing += usize::from(got.reused_tokens >= 20);
        }
    }
    reusing
}

#[test]
fn a_full_cache_gives_the_same_in_batches() {
    assert!(batches_equal_single_requests("full") >= 30);
}

#[test]
fn a_sliding_window_gives_the_same_in_batches() {
    assert!(batches_equal_single_requests("sliding") >= 30);
}

#[test]
fn hybrid_and_recurrent_caches_give_the_same_in_batches() {
    for kind in ["hybrid", "hybrid-sliding", "recurrent"] {
        assert!(batches_equal_single_requests(kind) >= 30, "{kind}");
    }
}

#[test]
fn every_cache_reuses_a_prompt_that_a_later_one_continues() {
    for kind in ["full", "sliding", "hybrid", "hybrid-sliding", "recurrent"] {
        let model = tiny_model(kind);
        let mut generator = tiny_generator(&model).parallel(4).build().unwrap();
        let starts = [letters(1, 100), letters(2, 100), letters(3, 100)];
        run_all(&mut generator, starts.iter().map(|start| request(start, 1)));
        for start in &starts {
            let longer = request(&format!("{start}{}", letters(4, 10)), 4);
            let got = generator.generate(longer.clone()).unwrap();
            assert_same_logits(&got, &alone(&model, longer));
            assert_eq!(got.reused_tokens, 100, "{kind}");
        }
    }
}

#[test]
fn branches_that_are_decoded_together_score_as_single_ones_do() {
    let tail = |at: u64| letters(at % 5, 2) + &letters(at % 17, 2) + &letters(at, at as usize % 40);
    let grammar = Grammar::choice((0..60).map(tail)).unwrap();
    let ranking = |seed| Request::raw(letters(seed, 90)).grammar(&grammar).likeliest(usize::MAX);
    for kind in ["full", "sliding", "hybrid", "hybrid-sliding", "recurrent"] {
        let model = tiny_model(kind);
        // A batch of one token has room for no further branch, and for only one row.
        let mut single = tiny_generator(&model)
            .batch_size(if kind == "full" { 1 } else { 512 })
            .checkpoint_limit(0)
            .build()
            .unwrap();
        let expected =
            Vec::from_iter((0..3).map(|seed| single.generate(ranking(seed)).unwrap().choices));
        for (parallel, batch_size) in [(1, 512), (2, 24), (3, 512)] {
            // The other requests fill their slots, so a branch has only its own room in the cache.
            let builder =
                tiny_generator(&model).context_size(160).parallel(parallel).batch_size(batch_size);
            let requests =
                (0..3).flat_map(|seed| [ranking(seed), request(&letters(9 + seed, 140), 20)]);
            let results = run_all(&mut builder.build().unwrap(), requests);
            let results = Vec::from_iter(results.into_iter().map(Result::unwrap));
            for (got, expected) in results.iter().step_by(2).zip(&expected) {
                assert_eq!(got.choices.len(), expected.len());
                for choice in expected {
                    let own = got.choices.iter().find(|it| it.text == choice.text).unwrap();
                    let gap = (own.unscaled / choice.unscaled).ln().abs();
                    assert!(gap < 0.2, "{kind} {parallel}: {own:?} is not {choice:?}");
                }
            }
        }
    }
}

#[test]
fn each_type_of_cache_changes_the_logits_only_a_little() {
    for kind in ["full", "hybrid-sliding"] {
        let model = tiny_model(kind);
        let probability = |keys: &str, values: &str| {
            let builder = tiny_generator(&model).cache_type_k(keys.parse().unwrap());
            let mut generator = builder.cache_type_v(values.parse().unwrap()).build().unwrap();
            // The second run starts from a checkpoint, if the model takes any.
            let [_, again] =
                [(); 2].map(|()| generator.generate(request(&letters(1, 60), 3)).unwrap());
            again.steps[0].probability
        };
        let exact = probability("f16", "f16");
        for name in ["f32", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"] {
            assert_eq!(name.parse::<CacheType>().unwrap().to_string(), name);
            for got in [probability(name, "f16"), probability("f16", name)] {
                // The attention rounds `f32` to `f16` before it uses it.
                assert!(got != exact || name == "f32", "{kind} {name}");
                assert!((got / exact).ln().abs() < 0.5, "{kind} {name}: {got} {exact}");
            }
        }
    }
    let error = "q3".parse::<CacheType>().unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidArgument && error.message().contains("q8_0"));
}

/// A new thread has the name of the one that starts it.
#[cfg(target_os = "linux")]
#[test]
fn a_generator_keeps_its_threads_until_it_is_dropped() {
    const NAME: &str = "owns-a-pool";
    let count = || {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let names = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("comm")).ok());
        names.filter(|name| name.trim() == NAME).count()
    };
    let test = move || {
        let model = tiny_model("full");
        let mut generator = tiny_generator(&model).threads(2).overlap(false).build().unwrap();
        let got = generator.generate(request("go", 3)).unwrap();
        assert_same_logits(&got, &alone(&model, request("go", 3)));
        // The list may still have a thread for a moment after it has been joined.
        let comes_to = |threads| (0..100_000).any(|_| count() == threads);
        assert!(comes_to(2));
        drop(generator);
        assert!(comes_to(1));
    };
    std::thread::Builder::new().name(NAME.into()).spawn(test).unwrap().join().unwrap();
}

#[test]
fn models_that_write_no_text_are_refused() {
    for (name, kind) in [
        ("embedding", "an embedding model"),
        ("pooled", "an embedding model"),
        ("bidirectional", "an embedding model"),
        ("diffusion", "a diffusion model"),
    ] {
        let error = Generator::new(&tiny_model(name)).unwrap_err();
        assert!(error.kind() == ErrorKind::Model && error.message().contains(kind), "{error}");
    }
}

#[test]
fn files_on_which_llama_cpp_would_abort_are_refused() {
    for (name, cause) in [
        ("duplicate-token", r#"tokens 278 and 279 are both "\"}""#),
        ("no-blocks", "`llama.block_count` is 0"),
        ("many-blocks", "`llama.block_count` is 9999"),
        ("long-context", "`llama.context_length` is 2147483648"),
        ("many-experts", "`llama.expert_count` is 5000"),
        ("unused-experts", "`llama.expert_used_count` is 0"),
        ("odd-heads", "`llama.attention.head_count_kv` is 3"),
        ("unknown-rope", "`llama.rope.scaling.type` is \"spiral\""),
    ] {
        let error = Model::load(support::tiny_model_path(name)).unwrap_err();
        assert!(error.kind() == ErrorKind::Model && error.message().contains(cause), "{error}");
    }
    let tokenizer = Model::builder().vocabulary_only(true);
    assert!(tokenizer.load(support::tiny_model_path("no-blocks")).is_ok());
    assert!(tokenizer.load(support::tiny_model_path("duplicate-token")).is_err());
}

#[test]
fn a_character_that_sentencepiece_cannot_spell_is_an_error() {
    let model = tiny_model("no-bytes");
    assert_eq!(model.tokenize("abc a").unwrap().len(), 3);
    let error = model.tokenize("abd").unwrap_err();
    assert!(error.kind() == ErrorKind::Vocabulary && error.message().contains("'d'"), "{error}");
}
