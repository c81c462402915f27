//! What kind of model a file holds: whether it writes text, and what its cache remembers.
#![allow(unsafe_code)]

use llama_cpp_2::model::LlamaModel;
use llama_cpp_sys_2 as sys;

use crate::error::{Error, ErrorKind, Result};

/// The architectures that llama.cpp runs with no cache or no logits. It has no call that says so.
const ENCODERS: [&str; 12] = [
    "bert",
    "clef",
    "eurobert",
    "gemma-embedding",
    "jina-bert-v2",
    "jina-bert-v3",
    "llama-embed",
    "modern-bert",
    "neo-bert",
    "nomic-bert",
    "nomic-bert-moe",
    "wavtokenizer-dec",
];

/// Refuses a model that doesn't write text one token after another. llama.cpp would run most of
/// them all the same, and give logits that mean nothing.
pub(super) fn check_writes_text(model: &LlamaModel) -> Result<()> {
    let name = name(model);
    let setting = |key: &str| model.meta_val_str(&format!("{name}.{key}")).ok();
    // SAFETY: the pointer is that of a live model, which these calls only read.
    let (is_diffusion, has_encoder) = unsafe {
        (sys::llama_model_is_diffusion(raw(model)), sys::llama_model_has_encoder(raw(model)))
    };
    // Embedding models and rerankers that are built on a decoder differ from it only in these.
    let is_pooled = setting("pooling_type").is_some_and(|pooling| pooling != "0");
    let sees_ahead = setting("attention.causal").is_some_and(|causal| causal == "false");

    let kind = if is_diffusion {
        "a diffusion model"
    } else if model.decode_start_token().0 >= 0 {
        "an encoder-decoder model"
    } else if is_pooled || sees_ahead || has_encoder || ENCODERS.contains(&&name[..]) {
        "an embedding model or another encoder"
    } else {
        return Ok(());
    };
    let message = format!("the model ({}) is {kind}, which is not supported", name.escape_debug());
    Err(Error::new(ErrorKind::Model, message)
        .with_hint("use a decoder that writes text from left to right, such as a chat model"))
}

/// What a model's cache keeps of a sequence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Memory {
    /// An entry for every token.
    Full,
    /// Some layers see only this many tokens, and llama.cpp may overwrite their older entries.
    SlidingWindow(usize),
    /// Some layers keep one state for the whole sequence, so no part of it can be removed.
    Recurrent { can_copy: bool },
}

impl Memory {
    pub(super) fn of(model: &LlamaModel) -> Self {
        // SAFETY: the pointer is that of a live model, which the call only reads.
        let window = unsafe { sys::llama_model_n_swa(raw(model)) };
        match usize::try_from(window) {
            _ if model.is_recurrent() || model.is_hybrid() => {
                // DeepSeek 4's cache aborts if it is asked to copy a part of a sequence.
                Self::Recurrent { can_copy: name(model) != "deepseek4" }
            }
            Ok(window @ 1..) => Self::SlidingWindow(window),
            _ => Self::Full,
        }
    }

    /// Whether one sequence can take over the start of another.
    pub(super) fn can_copy(self) -> bool {
        self != Self::Recurrent { can_copy: false }
    }
}

fn name(model: &LlamaModel) -> String {
    model.meta_val_str("general.architecture").unwrap_or_default()
}

/// llama-cpp-2 keeps this pointer private, and doesn't wrap the calls above.
fn raw(model: &LlamaModel) -> *const sys::llama_model {
    const { assert!(size_of::<LlamaModel>() == size_of::<*const sys::llama_model>()) };
    // SAFETY: in the pinned version, `LlamaModel` is `repr(transparent)` over a type that is
    // `repr(transparent)` over `NonNull<llama_model>`.
    unsafe { *std::ptr::from_ref(model).cast() }
}
