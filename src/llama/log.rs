//! Keeps llama.cpp's log quiet, and keeps its errors for our messages.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use llama_cpp_sys_2 as sys;

static SHOWN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The first error is the cause; later ones only pass it up.
    static FIRST_ERROR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Writes llama.cpp's log to stderr, or stops that. It is off by default.
///
/// llama.cpp has one log callback for the process, and the first [`Model::load`](super::Model::load)
/// sets it. To use another, set yours after that.
pub fn show_log(shown: bool) {
    SHOWN.store(shown, Ordering::Relaxed);
    install();
}

pub(super) fn install() {
    static INSTALL: Once = Once::new();
    // SAFETY: `receive` has the callback's signature, and reads no user data.
    INSTALL.call_once(|| unsafe { sys::llama_log_set(Some(receive), std::ptr::null_mut()) });
}

/// Runs a call that reports failure without a cause, and takes the cause from the log.
pub(super) fn with_cause<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    FIRST_ERROR.set(None);
    call().map_err(|error| FIRST_ERROR.take().unwrap_or_else(|| error.to_string()))
}

unsafe extern "C" fn receive(level: sys::ggml_log_level, text: *const c_char, _: *mut c_void) {
    if text.is_null() {
        return;
    }
    // SAFETY: llama.cpp passes a terminated string that lives until this call returns.
    let text = unsafe { CStr::from_ptr(text) };
    if SHOWN.load(Ordering::Relaxed) {
        let _ = std::io::stderr().write_all(text.to_bytes());
    }
    if level == sys::GGML_LOG_LEVEL_ERROR {
        // The slot is gone if llama.cpp logs while the thread ends.
        let _ = FIRST_ERROR.try_with(|first| {
            first
                .borrow_mut()
                .get_or_insert_with(|| without_function_name(&text.to_string_lossy()));
        });
    }
}

fn without_function_name(line: &str) -> String {
    let named = line.split_once(": ").filter(|(name, _)| !name.contains(' '));
    named.map_or(line, |(_, rest)| rest).trim().to_owned()
}
