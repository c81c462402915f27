//! Where the tests and benchmarks find the data that is not in the repository.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// Runs a script that prints a path, after fetching what belongs there if need be.
fn fetched_by(script: &str) -> PathBuf {
    // The scripts share a Python environment, which the first of them creates.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(script);
    let output = Command::new("bash").arg(&script).stderr(Stdio::inherit()).output();
    let output = output.expect("bash runs");
    assert!(output.status.success(), "{} failed", script.display());
    String::from_utf8(output.stdout).expect("a UTF-8 path").trim_end().into()
}

/// SmolLM2-135M-Instruct as GGUF. Its `tokenizer.json` lies beside it.
pub fn model_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("model"));
    &PATH
}

fn vocabularies() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("data/vocabularies"));
    &PATH
}

/// A vocabulary-only GGUF: `llama-bpe` (Llama 3), `qwen35`, `gemma-4`, `llama-spm`, …
pub fn vocabulary_path(name: &str) -> PathBuf {
    vocabularies().join(format!("ggml-vocab-{name}.gguf"))
}

/// The folder of real chat templates.
pub fn templates_path() -> PathBuf {
    vocabularies().join("templates")
}

/// A model with random weights, by its name in `scripts/data/tiny_models.py`.
pub fn tiny_model_path(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("data/tiny-models"));
    FOLDER.join(format!("{name}.gguf"))
}

/// A Python interpreter that has the packages of `scripts/requirements/requirements.txt`.
pub fn python_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("environments/python"));
    &PATH
}

/// A Python interpreter that can run `scripts/oracles/judge.py`.
pub fn judges_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("environments/judges"));
    &PATH
}

/// A folder with the `.lark` files of some Python packages, each in a folder such as `lark-1.3.1`.
pub fn lark_files_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetched_by("data/lark-files"));
    &PATH
}

/// A public case file, such as `maskbench.jsonl.gz`. A test that calls this is `#[ignore]`d, and
/// `scripts/test` runs it when the folder exists.
pub fn shared_cases(name: &str) -> PathBuf {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/cases");
    let folder = std::env::var_os("TOKENMASK_CASES").map_or_else(beside_checkout, PathBuf::from);
    let path = folder.join(name);
    assert!(path.exists(), "{} is missing; set TOKENMASK_CASES to its folder", path.display());
    path
}

/// The most memory that this process has held, in MiB. Off Linux it is NaN.
pub fn peak_memory() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    kibibytes.unwrap_or(f64::NAN) / 1024.0
}

/// Lowers [`peak_memory`] to what is held now, and gives that.
pub fn reset_peak_memory() -> f64 {
    std::fs::write("/proc/self/clear_refs", "5").map_or(f64::NAN, |()| peak_memory())
}

/// The milliseconds for one token of the test model, on one thread and with no grammar.
#[cfg(feature = "llama")]
pub fn decode_step() -> tokenmask::Result<f64> {
    use tokenmask::llama::{Draft, Generator, Model, Sampling};

    let model = Model::load(model_path())?;
    let mut generator = Generator::builder(&model).threads(1).build()?;
    let mut best = f64::INFINITY;
    for _ in 0..3 {
        let request = generator.prompt("Tell a long story.").sampling(Sampling::greedy());
        let output = request.draft(Draft::Off).max_tokens(64).generate()?;
        best = best.min(output.timings.generation.as_secs_f64() * 1e3 / output.tokens.len() as f64);
    }
    Ok(best)
}
