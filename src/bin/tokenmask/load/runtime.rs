//! The flags of the commands that run a model, and the loading of one.

use std::path::{Path, PathBuf};

use tokenmask::llama::{CacheType, Generator, GeneratorBuilder, Model};

use super::set;
use crate::input::Source;
use crate::report::Problem;

#[derive(clap::Args)]
#[command(next_help_heading = "The model")]
pub struct RuntimeArgs {
    /// The model's GGUF file, or hf:OWNER/REPO[:QUANT] to download one
    #[arg(short, long, value_name = "FILE")]
    pub model: PathBuf,
    /// CPU threads [default: half of the logical CPUs]
    #[arg(short, long, value_name = "N")]
    threads: Option<usize>,
    /// Tokens for each request's prompt and output [default: 4096]
    #[arg(short, long, value_name = "N")]
    ctx_size: Option<usize>,
    /// How the cache stores keys: f32, f16, bf16, q8_0, q5_1, q5_0, q4_1, q4_0 or iq4_nl [default: f16]
    #[arg(long, value_name = "TYPE")]
    cache_type_k: Option<CacheType>,
    /// How the cache stores values, in the same types [default: f16]
    #[arg(long, value_name = "TYPE")]
    cache_type_v: Option<CacheType>,
    /// Give layers with a sliding window a cache for the whole context
    #[arg(long)]
    swa_full: bool,
    /// Memory for the checkpoints that let recurrent, hybrid and sliding-window models reuse prompts [default: 1024]
    #[arg(long, value_name = "MIB")]
    checkpoint_ram: Option<usize>,
    /// Layers on the GPU, in a build that has one [default: all]
    #[arg(long, value_name = "N")]
    gpu_layers: Option<u32>,
    /// A Jinja file, a tokenizer_config.json, or a name of llama.cpp's such as chatml, in place of the model's template
    #[arg(long, value_name = "FILE")]
    chat_template: Option<PathBuf>,
    /// Show llama.cpp's log, and the timings
    #[arg(short, long)]
    pub verbose: bool,
}

impl RuntimeArgs {
    /// What replies call the model.
    pub fn model_name(&self) -> String {
        let file = self.model.file_name().unwrap_or_default().to_string_lossy();
        file.strip_suffix(".gguf").unwrap_or(&file).into()
    }

    pub fn load_model(&self, vocabulary_only: bool) -> Result<Model, Problem> {
        tokenmask::llama::show_log(self.verbose);
        let template = self.chat_template.as_deref().map(read_template).transpose()?;
        let builder =
            set(Model::builder().vocabulary_only(vocabulary_only), self.gpu_layers, |b, n| {
                b.gpu_layers(n)
            });
        let builder = set(builder, template, |b, source| b.chat_template(source));
        Ok(builder.load(model_file(&self.model)?)?)
    }

    pub fn generator_builder(&self, model: &Model) -> GeneratorBuilder {
        self.report_unused_instructions();
        let builder = set(Generator::builder(model), self.threads, |b, n| b.threads(n));
        let builder = set(builder, self.cache_type_k, |b, kind| b.cache_type_k(kind));
        let builder = set(builder, self.cache_type_v, |b, kind| b.cache_type_v(kind));
        let bytes = self.checkpoint_ram.map(|mib| mib.saturating_mul(1 << 20));
        let builder = set(builder, bytes, |b, n| b.checkpoint_limit(n)).swa_full(self.swa_full);
        set(builder, self.ctx_size, |b, n| b.context_size(n))
    }

    /// Only a build without AVX2 is slow enough for a warning that wasn't asked for.
    fn report_unused_instructions(&self) {
        let unused = tokenmask::llama::unused_instructions();
        if unused.contains(&"avx2") || self.verbose && !unused.is_empty() {
            Problem::new(format!(
                "llama.cpp was compiled without this CPU's {}",
                unused.join(", ")
            ))
            .with_hint("to use them, build with RUSTFLAGS=\"-C target-cpu=native\"")
            .show_warning();
        }
    }
}

/// The file that `--model` stands for, after downloading it if need be.
pub fn model_file(model: &Path) -> Result<PathBuf, Problem> {
    match model.to_str().and_then(|model| model.strip_prefix("hf:")) {
        #[cfg(feature = "hub")]
        Some(name) if !model.exists() => crate::hub::fetch(name),
        #[cfg(not(feature = "hub"))]
        Some(_) if !model.exists() => {
            Err(Problem::new("downloading a model needs a build with the `hub` feature"))
        }
        _ => Ok(model.into()),
    }
}

/// A word that names no file is passed on as the name of a template.
fn read_template(path: &Path) -> Result<String, Problem> {
    let word = path.to_string_lossy();
    // A dot in a name starts a version's digits, as in `granite-4.0`, and not an extension.
    let is_name = word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && word.split('.').skip(1).all(|part| part.parse::<u8>().is_ok());
    if is_name && !path.exists() {
        return Ok(word.into_owned());
    }
    Ok(Source::read(path)?.text)
}
