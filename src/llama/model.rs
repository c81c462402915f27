//! A loaded GGUF model, with its vocabulary and chat template.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;

use super::gguf::Metadata;
use super::template::parse_template;
use super::tokenizer::{read_tokenizer, read_vocabulary};
use super::{file_kind, instructions, interop, log, preflight};
use crate::chat::{Sources, Tokenizer};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Reasoning;
use crate::matcher::Matcher;
use crate::tools::ToolFormat;
use crate::vocab::{TokenId, Vocabulary};

/// A GGUF model. A clone is cheap, and shares the weights.
#[derive(Clone)]
pub struct Model {
    pub(super) llama: Arc<LlamaModel>,
    tokenizer: Tokenizer,
    pub(super) has_weights: bool,
}

/// Loads a [`Model`] with options.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    gpu_layers: Option<u32>,
    vocabulary_only: bool,
    chat_template: Option<String>,
    cache_limit: Option<usize>,
}

impl Model {
    /// Loads a model with the default options.
    ///
    /// # Errors
    ///
    /// As for [`ModelBuilder::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::builder().load(path)
    }

    /// Starts to load a model with options.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// The model's tokens, for [`Matcher::new`].
    pub fn vocabulary(&self) -> &Vocabulary {
        self.tokenizer.vocabulary()
    }

    /// Its tokenizer and chat template.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// See [`Tokenizer::tokenize`].
    pub fn tokenize(&self, prompt: &str) -> Result<Vec<TokenId>> {
        self.tokenizer.tokenize(prompt)
    }

    /// See [`Tokenizer::tool_format`].
    pub fn tool_format(&self) -> Result<ToolFormat> {
        self.tokenizer.tool_format()
    }

    /// See [`Tokenizer::reasoning`].
    pub fn reasoning(&self) -> Option<Reasoning> {
        self.tokenizer.reasoning()
    }

    /// [`Matcher::fast_forward`] with this model's tokenizer.
    pub fn fast_forward(&self, matcher: &mut Matcher) -> Result<Vec<TokenId>> {
        matcher.fast_forward(|text| self.tokenizer.encode_text(text).unwrap_or_default())
    }
}

impl AsRef<Tokenizer> for Model {
    fn as_ref(&self) -> &Tokenizer {
        &self.tokenizer
    }
}

impl ModelBuilder {
    /// How many layers go to the GPU, in a build that has one. Default: all.
    pub fn gpu_layers(mut self, layers: u32) -> Self {
        self.gpu_layers = Some(layers);
        self
    }

    /// Skips the weights. Such a model can tokenise and render prompts, but not generate.
    pub fn vocabulary_only(mut self, only: bool) -> Self {
        self.vocabulary_only = only;
        self
    }

    /// A chat template to use in place of the model's own: Jinja source, the text of a
    /// `tokenizer_config.json` that holds it, or the name of one of llama.cpp's built-in templates,
    /// such as `chatml`.
    pub fn chat_template(mut self, source: impl Into<String>) -> Self {
        self.chat_template = Some(source.into());
        self
    }

    /// The bound on the mask caches; see [`Vocabulary::with_cache_limit`].
    pub fn cache_limit(mut self, bytes: usize) -> Self {
        self.cache_limit = Some(bytes);
        self
    }

    /// Loads the model.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Model`] with the reason if the file is unreadable, cut short, malformed or
    /// not GGUF, or if the CPU lacks instructions that llama.cpp was compiled for,
    /// [`ErrorKind::Vocabulary`] if the model has no end token, and
    /// [`ErrorKind::Template`] if the chat template is JSON that holds no template.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        let refuse = |cause: &dyn fmt::Display| {
            Error::new(ErrorKind::Model, format!("can't load {}: {cause}", path.display()))
        };
        let template = self.chat_template.as_deref().map(Sources::read).transpose()?;
        if let Err((cause, hint)) = file_kind::check(path) {
            return Err(hint.into_iter().fold(refuse(&cause), Error::with_hint));
        }

        instructions::check()?;
        let mut params = LlamaModelParams::default().with_vocab_only(self.vocabulary_only);
        if let Some(layers) = self.gpu_layers {
            params = params.with_n_gpu_layers(layers);
        }
        log::install();
        // If the metadata can't be read, neither can the model, and llama.cpp says why below.
        if let Some(metadata) = Metadata::read(path) {
            preflight::check(&metadata, !self.vocabulary_only).map_err(|cause| refuse(&cause))?;
        }
        let llama =
            log::with_cause(|| LlamaModel::load_from_file(interop::backend(), path, &params))
                .map_err(|cause| {
                    refuse(&cause).with_hint("if a download was cut short, repeat it")
                })?;

        let llama = Arc::new(llama);
        let mut tokenizer = read_tokenizer(&llama, &read_vocabulary(&llama)?);
        if let Some(Sources { plain, for_tools }) = template {
            tokenizer.template = Some(parse_template(&llama, &plain, for_tools.as_deref()));
        }
        if let Some(bytes) = self.cache_limit {
            tokenizer.vocabulary = tokenizer.vocabulary.with_cache_limit(bytes);
        }
        Ok(Model { llama, tokenizer, has_weights: !self.vocabulary_only })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("vocabulary", self.vocabulary()).finish_non_exhaustive()
    }
}
