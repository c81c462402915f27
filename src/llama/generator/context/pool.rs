//! Threads that last from one decode to the next. Without them, ggml starts and joins its threads for each graph.
#![allow(unsafe_code)]

use std::ptr::{self, NonNull};

use llama_cpp_2::context::LlamaContext;
use llama_cpp_sys_2 as sys;

pub(super) struct ThreadPool(NonNull<sys::ggml_threadpool>);

// SAFETY: ggml ties a pool to no thread. Whichever calls a decode works as the pool's first.
unsafe impl Send for ThreadPool {}

impl ThreadPool {
    /// Gives `None` if one thread is all that is wanted.
    ///
    /// # Safety
    ///
    /// The context must not decode after the pool is dropped.
    pub(super) unsafe fn attach(context: &mut LlamaContext<'_>, threads: i32) -> Option<Self> {
        let context = raw(context).filter(|_| threads > 1)?;
        // SAFETY: the builder has kept `threads` within ggml's bound. `context` is live and borrowed mutably, and
        // the caller keeps the pool for as long as the context uses it.
        unsafe {
            let mut params = sys::ggml_threadpool_params_default(threads);
            // By default the threads spin between decodes, on the CPUs that picks and masks need then.
            params.poll = 0;
            let pool = NonNull::new(sys::ggml_threadpool_new(&raw mut params))?;
            sys::llama_attach_threadpool(context, pool.as_ptr(), pool.as_ptr());
            Some(Self(pool))
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        // SAFETY: the pool is ours alone, and by the contract of `attach` no decode uses it any more.
        unsafe { sys::ggml_threadpool_free(self.0.as_ptr()) }
    }
}

/// llama-cpp-2 has no call for a pool, and keeps this pointer private, in a struct whose layout is the compiler's
/// choice. But the pinned version's `Debug` prints the pointer, and nothing else.
fn raw(context: &mut LlamaContext<'_>) -> Option<*mut sys::llama_context> {
    let text = format!("{context:?}");
    let digits = text.strip_prefix("LlamaContext { context: 0x")?.strip_suffix(" }")?;
    usize::from_str_radix(digits, 16).ok().map(ptr::with_exposed_provenance_mut)
}
