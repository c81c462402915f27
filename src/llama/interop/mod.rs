//! The mask inside a llama-cpp-2 decode loop of your own.
//!
//! | You have | Use |
//! |---|---|
//! | a context, and are free to change the sampling call | [`Sampler`] |
//! | a chain that starts with `LlamaSampler::grammar` | [`mask_sampler`] |
//! | sampling inside llama.cpp's graph | [`BackendMask`] |
//!
//! This is the one module whose API holds llama-cpp-2's types. That crate changes them between
//! patch versions, so use the pinned version that is re-exported here.

mod backend;
mod candidates;
pub(super) mod chain;
mod custom;
mod in_chain;
pub(super) mod sampler;

use std::sync::Once;

pub use llama_cpp_2;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;

pub use self::backend::BackendMask;
pub use self::in_chain::{MaskHandle, mask_sampler};
pub use self::sampler::Sampler;
use super::Model;
use crate::error::Result;
use crate::vocab::Vocabulary;

/// The proof of initialisation that llama-cpp-2's calls take.
///
/// `LlamaBackend::init` works only once in a process. This doesn't use up that once, so a program
/// may call it too, before or after.
#[allow(unsafe_code)]
pub fn backend() -> &'static LlamaBackend {
    static BACKEND: LlamaBackend = LlamaBackend {};
    static INIT: Once = Once::new();
    // SAFETY: it takes no arguments, and each of its steps does nothing the second time.
    INIT.call_once(|| unsafe { llama_cpp_sys_2::llama_backend_init() });
    &BACKEND
}

/// The vocabulary of a model that you loaded. Make it once, since it holds the mask caches.
///
/// # Errors
///
/// [`ErrorKind::Vocabulary`](crate::ErrorKind::Vocabulary) if the model has no end token.
pub fn vocabulary(model: &LlamaModel) -> Result<Vocabulary> {
    super::tokenizer::read_vocabulary(model)
}

/// llama-cpp-2's model inside ours, to make a context from.
pub fn llama_model(model: &Model) -> &LlamaModel {
    &model.llama
}
