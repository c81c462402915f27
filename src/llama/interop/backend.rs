//! The mask as a tensor in llama.cpp's graph.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_sys_2 as sys;

use super::candidates::refuse_candidates;
use super::chain::check_sampled;
use super::custom::{Custom, host_interface, into_sampler, state};
use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;

/// Feeds masks to a sampler that runs inside llama.cpp's graph, so that logits stay on the device.
///
/// Put the sampler first in a chain for `LlamaModel::new_context_with_samplers`, one for each
/// sequence. At each step, call [`set`](Self::set) before the decode and
/// [`sampled`](Self::sampled) after it, then give the token to your matcher.
#[derive(Clone, Debug)]
pub struct BackendMask(Arc<Mutex<Option<TokenMask>>>);

struct InGraph {
    mask: BackendMask,
    /// The current graph's input, which is added to the logits.
    tensor: Option<Tensor>,
    bias: Vec<f32>,
}

struct Tensor(*mut sys::ggml_tensor);

// SAFETY: the tensor belongs to the context that owns this sampler, and is touched only during
// that context's decode, which takes `&mut`.
unsafe impl Send for Tensor {}
// SAFETY: nothing reads the pointer through a shared reference.
unsafe impl Sync for Tensor {}

impl BackendMask {
    /// Makes the sampler for the chain, and the handle that feeds it.
    pub fn new() -> (LlamaSampler, Self) {
        // Until the first `set`, no token may get out.
        let mask = Self(Arc::new(Mutex::new(Some(TokenMask::none(0)))));
        (into_sampler(InGraph { mask: mask.clone(), tensor: None, bias: Vec::new() }), mask)
    }

    /// Sets the mask for the next decode.
    pub fn set(&self, mask: &TokenMask) {
        self.replace(Some(mask));
    }

    /// With `None`, every token is allowed.
    pub(crate) fn replace(&self, mask: Option<&TokenMask>) {
        *self.lock() = mask.cloned();
    }

    /// The token that the graph sampled for the token at `index` in the last batch.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Sampling`] if the mask refuses it. On a rare draw, llama.cpp's
    /// in-graph `dist` falls past its rounded sum onto the last token; decoding the same token
    /// again draws anew. [`ErrorKind::Unsupported`] if the graph sampled nothing.
    pub fn sampled(&self, context: &LlamaContext<'_>, index: i32) -> Result<LlamaToken> {
        let token = context.sampled_token_ith(index).ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                format!("the graph sampled no token at index {index}"),
            )
            .with_hint(
                "this backend may lack an operation that a sampler needs; sample on the host",
            )
        })?;
        check_sampled(token.0, self.lock().as_ref()).map(|_| token)
    }

    fn lock(&self) -> MutexGuard<'_, Option<TokenMask>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for InGraph {
    fn clone(&self) -> Self {
        Self { mask: self.mask.clone(), tensor: None, bias: Vec::new() }
    }
}

impl Custom for InGraph {
    const NAME: &'static CStr = c"tokenmask-backend";
    const INTERFACE: &'static sys::llama_sampler_i = &sys::llama_sampler_i {
        backend_init: Some(backend_init),
        backend_apply: Some(backend_apply),
        backend_set_input: Some(backend_set_input),
        backend_reset: Some(backend_reset),
        ..host_interface::<Self>()
    };

    /// Runs when the chain is used on the host after all.
    fn apply(&mut self, candidates: &mut [LlamaTokenData]) {
        if let Some(mask) = &*self.mask.lock() {
            refuse_candidates(mask, candidates);
        }
    }
}

/// A second output's mask would depend on the token sampled for the first.
unsafe extern "C" fn backend_init(
    _: *mut sys::llama_sampler,
    _: sys::ggml_backend_buffer_type_t,
    outputs_per_sequence: u32,
) -> bool {
    outputs_per_sequence == 1
}

unsafe extern "C" fn backend_apply(
    sampler: *mut sys::llama_sampler,
    context: *mut sys::ggml_context,
    _: *mut sys::ggml_cgraph,
    data: *mut sys::llama_sampler_data,
) {
    // SAFETY: called through `InGraph`'s table while the graph is built in `context`, with `data`
    // holding one row of f32 logits; the new tensor has that row's shape.
    unsafe {
        let bias = sys::ggml_dup_tensor(context, (*data).logits);
        sys::ggml_set_input(bias);
        (*data).logits = sys::ggml_add(context, (*data).logits, bias);
        state::<InGraph>(sampler).tensor = Some(Tensor(bias));
    }
}

unsafe extern "C" fn backend_set_input(sampler: *mut sys::llama_sampler) {
    // SAFETY: called through `InGraph`'s table.
    let InGraph { mask, tensor, bias } = unsafe { state::<InGraph>(sampler) };
    let Some(Tensor(tensor)) = *tensor else { return };
    bias.clear();
    // SAFETY: the tensor is the current graph's, since `backend_reset` forgets each earlier one.
    bias.resize(unsafe { sys::ggml_nelements(tensor) } as usize, 0.0);
    if mask.lock().as_ref().is_some_and(|mask| mask.apply(bias).is_err()) {
        bias.fill(f32::NEG_INFINITY);
    }
    // SAFETY: llama.cpp allocates the graph before it sets inputs, and `bias` is the tensor's size.
    unsafe { sys::ggml_backend_tensor_set(tensor, bias.as_ptr().cast(), 0, size_of_val(&bias[..])) }
}

unsafe extern "C" fn backend_reset(sampler: *mut sys::llama_sampler) {
    // SAFETY: called through `InGraph`'s table.
    unsafe { state::<InGraph>(sampler) }.tensor = None;
}
