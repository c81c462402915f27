//! Whole masks against llama.cpp's own grammar sampler, on random grammars.
//!
//! That sampler can abort or hang, so a child process runs it: this test binary, started again. The
//! differences that are allowed here are the ones listed in `docs/gbnf.md`.

#[path = "support/random_gbnf.rs"]
mod random_gbnf;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::llama_cpp_2::token::data::LlamaTokenData;
use tokenmask::llama::interop::llama_cpp_2::token::data_array::LlamaTokenDataArray;
use tokenmask::llama::{Model, interop};
use tokenmask::{Engine, Grammar, Matcher, TokenId};

use crate::random_gbnf::{LETTERS, random_gbnf};

const SEEDS: u64 = 6000;
const FIRST_SEED: &str = "TOKENMASK_FIRST_SEED";

/// A SentencePiece vocabulary of every byte and of short words, small enough for quick masks.
fn write_vocabulary(path: &Path) {
    let mut rng = Rng::with_seed(3);
    let mut words: Vec<String> = (0..500)
        .map(|_| (0..rng.usize(1..5)).map(|_| LETTERS[rng.usize(..LETTERS.len())]).collect())
        .collect();
    words.sort();
    words.dedup();
    let (unknown, control, byte, normal) = (2_i32, 3, 6, 1);
    let mut tokens =
        vec![("<unk>".to_string(), unknown), ("<s>".into(), control), ("</s>".into(), control)];
    tokens.extend((0..=255).map(|value| (format!("<0x{value:02X}>"), byte)));
    tokens.extend(words.iter().map(|word| (word.replace(' ', "▁"), normal)));

    let string = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let text_field = |key, text| [string(key), 8_u32.to_le_bytes().into(), string(text)].concat();
    let array_field = |key, kind: u32, items: Vec<Vec<u8>>| {
        let header =
            [&9_u32.to_le_bytes()[..], &kind.to_le_bytes(), &(items.len() as u64).to_le_bytes()];
        [string(key), header.concat(), items.concat()].concat()
    };
    let fields = [
        text_field("general.architecture", "llama"),
        text_field("tokenizer.ggml.model", "llama"),
        array_field(
            "tokenizer.ggml.tokens",
            8,
            tokens.iter().map(|(text, _)| string(text)).collect(),
        ),
        array_field(
            "tokenizer.ggml.token_type",
            5,
            tokens.iter().map(|(_, kind)| kind.to_le_bytes().into()).collect(),
        ),
    ];
    let header = [
        &b"GGUF"[..],
        &3_u32.to_le_bytes(),
        &0_u64.to_le_bytes(),
        &(fields.len() as u64).to_le_bytes(),
    ];
    std::fs::write(path, [header.concat(), fields.concat(), vec![0; 32]].concat()).unwrap();
}

/// Whether llama.cpp's verdict on a token after `text` means anything.
fn is_comparable(matcher: &Matcher, text: &[u8], token: TokenId) -> bool {
    let vocabulary = matcher.vocabulary();
    let bytes = vocabulary.token_bytes(token).unwrap();
    let is_utf8_so_far =
        !str::from_utf8(&[text, bytes].concat()).is_err_and(|error| error.error_len().is_some());
    vocabulary.end_tokens().contains(&token)
        || !vocabulary.is_special(token) && !bytes.contains(&0) && is_utf8_so_far
}

/// Runs a call of llama.cpp's, whose stacks can multiply without end, and aborts if it takes long.
fn watched<T>(call: impl FnOnce() -> T) -> T {
    static WATCHDOG: LazyLock<Sender<()>> = LazyLock::new(|| {
        let (sender, signals) = channel();
        std::thread::spawn(move || {
            while signals.recv().is_ok() {
                signals
                    .recv_timeout(Duration::from_millis(400))
                    .unwrap_or_else(|_| std::process::abort());
            }
        });
        sender
    });
    WATCHDOG.send(()).unwrap();
    let result = call();
    WATCHDOG.send(()).unwrap();
    result
}

/// `false` if llama.cpp or we refuse the grammar.
fn compare(model: &Model, seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let source = random_gbnf(&mut rng);
    let (Ok(mut theirs), Ok(grammar)) = (
        watched(|| LlamaSampler::grammar(interop::llama_model(model), &source, "root")),
        Grammar::gbnf(&source),
    ) else {
        return false;
    };
    let has_dead_ends = ["r1", "r2", "r3"]
        .iter()
        .any(|rule| Grammar::builder().start_rule(rule).gbnf(&source).is_err());
    let vocabulary = model.vocabulary();
    let engine = [Engine::Auto, Engine::Llguidance][seed as usize % 2];
    let mut ours = Matcher::builder(vocabulary, &grammar).engine(engine).build().unwrap();
    let mut text = Vec::new();
    for _ in 0..5 {
        let all =
            (0..vocabulary.len() as i32).map(|id| LlamaTokenData::new(LlamaToken(id), 0.0, 0.0));
        let mut candidates = LlamaTokenDataArray::from_iter(all, false);
        watched(|| theirs.apply(&mut candidates));
        let mask = ours.compute_mask().unwrap().clone();
        let mut choices = Vec::new();
        for token in
            (0..vocabulary.len() as TokenId).filter(|&token| is_comparable(&ours, &text, token))
        {
            let (by_us, by_them) =
                (mask.is_allowed(token), candidates.data[token as usize].logit().is_finite());
            assert!(
                by_us == by_them || has_dead_ends && by_them,
                "{source}\nafter {text:?}, token {token}: we say {by_us}"
            );
            choices.extend((by_us && !vocabulary.is_special(token)).then_some(token));
        }
        let Some(token) = rng.choice(choices) else { break };
        ours.consume(token).unwrap();
        watched(|| theirs.accept(LlamaToken(token as i32)));
        text.extend(vocabulary.token_bytes(token).unwrap());
    }
    true
}

#[test]
fn masks_equal_llama_cpps() {
    if let Ok(first) = std::env::var(FIRST_SEED) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vocabulary.gguf");
        write_vocabulary(&path);
        let model = Model::builder().vocabulary_only(true).load(&path).unwrap();
        for seed in first.parse().unwrap()..SEEDS {
            println!("\nbegun");
            println!("{}", if compare(&model, seed) { "compared" } else { "refused" });
        }
        return;
    }
    let (mut begun, mut compared, mut aborts) = (0, 0, 0);
    while begun < SEEDS {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("--nocapture").env(FIRST_SEED, begun.to_string()).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        // With no exit code it was killed by a signal, which is llama.cpp's doing.
        assert!(
            output.status.code().is_none_or(|code| code == 0),
            "{}",
            &log[log.rfind("panicked").unwrap_or(0)..]
        );
        let count = |word| {
            String::from_utf8_lossy(&output.stdout).lines().filter(|line| *line == word).count()
                as u64
        };
        (begun, compared) = (begun + count("begun"), compared + count("compared"));
        aborts += u64::from(!output.status.success());
        assert!(aborts < SEEDS / 50, "llama.cpp aborts too often for this to mean much");
    }
    println!("{compared} grammars compared; llama.cpp aborted or hung on {aborts}");
    assert!(compared >= 2000);
}
