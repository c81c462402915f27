//! The mask as a tensor in llama.cpp's graph.
#![allow(unsafe_code)]

use std::array;
use std::ffi::CStr;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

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
    inputs: Option<Inputs>,
    /// The mask's bytes, each widened to the type of an index.
    rows: Vec<i32>,
}

/// For each byte of a mask, what to add to the logits of its eight tokens.
///
/// ggml has no operation on bits. But it can gather rows, so the graph looks each byte up in this table. That
/// uploads an eighth of what a float for each token would.
static TABLE: LazyLock<[[f32; 8]; 256]> = LazyLock::new(|| {
    array::from_fn(|byte| array::from_fn(|bit| [f32::NEG_INFINITY, 0.0][byte >> bit & 1]))
});

/// The current graph's inputs.
#[derive(Clone, Copy)]
struct Inputs {
    table: *mut sys::ggml_tensor,
    rows: *mut sys::ggml_tensor,
}

// SAFETY: the tensors belong to the context that owns this sampler, and are touched only during
// that context's decode, which takes `&mut`.
unsafe impl Send for Inputs {}
// SAFETY: nothing reads the pointers through a shared reference.
unsafe impl Sync for Inputs {}

impl BackendMask {
    /// Makes the sampler for the chain, and the handle that feeds it.
    pub fn new() -> (LlamaSampler, Self) {
        // Until the first `set`, no token may get out.
        let mask = Self(Arc::new(Mutex::new(Some(TokenMask::none(0)))));
        (into_sampler(InGraph { mask: mask.clone(), inputs: None, rows: Vec::new() }), mask)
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
        Self { mask: self.mask.clone(), inputs: None, rows: Vec::new() }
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
    // holding one row of f32 logits. The gathered rows have at least that many floats, and the view of
    // them has the logits' shape.
    unsafe {
        let tokens = sys::ggml_nelements((*data).logits);
        let table = sys::ggml_new_tensor_2d(context, sys::GGML_TYPE_F32, 8, 256);
        let rows = sys::ggml_new_tensor_1d(context, sys::GGML_TYPE_I32, (tokens + 7) / 8);
        sys::ggml_set_input(table);
        sys::ggml_set_input(rows);
        let bias = sys::ggml_view_1d(context, sys::ggml_get_rows(context, table, rows), tokens, 0);
        (*data).logits = sys::ggml_add(context, (*data).logits, bias);
        state::<InGraph>(sampler).inputs = Some(Inputs { table, rows });
    }
}

unsafe extern "C" fn backend_set_input(sampler: *mut sys::llama_sampler) {
    // SAFETY: called through `InGraph`'s table.
    let InGraph { mask, inputs, rows } = unsafe { state::<InGraph>(sampler) };
    let Some(inputs) = *inputs else { return };
    // SAFETY: the tensors are the current graph's, since `backend_reset` forgets each earlier one's.
    let count = unsafe { sys::ggml_nelements(inputs.rows) } as usize;
    rows.clear();
    match &*mask.lock() {
        None => rows.resize(count, 0xFF),
        // A mask for a larger vocabulary is some other model's, so it allows nothing.
        Some(mask) if mask.len() > count * 8 => {}
        Some(mask) => {
            rows.extend(mask.words().iter().flat_map(|it| it.to_le_bytes().map(i32::from)))
        }
    }
    rows.resize(count, 0);
    // SAFETY: llama.cpp allocates the graph before it sets inputs, and each source has its tensor's size.
    unsafe {
        sys::ggml_backend_tensor_set(inputs.table, TABLE.as_ptr().cast(), 0, size_of_val(&*TABLE));
        sys::ggml_backend_tensor_set(inputs.rows, rows.as_ptr().cast(), 0, size_of_val(&rows[..]));
    }
}

unsafe extern "C" fn backend_reset(sampler: *mut sys::llama_sampler) {
    // SAFETY: called through `InGraph`'s table.
    unsafe { state::<InGraph>(sampler) }.inputs = None;
}
