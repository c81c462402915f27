//! A GGUF file's metadata, as ggml's reader gives it before the model is loaded.
//!
//! ggml aborts when a value is read as another type than it has, so each call here checks the type
//! first. llama-cpp-2's own wrapper can't read arrays.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::path::Path;
use std::ptr::NonNull;

use llama_cpp_sys_2 as sys;

pub(super) struct Metadata(NonNull<sys::gguf_context>);

/// A key that the file has.
#[derive(Clone, Copy)]
struct Entry {
    id: i64,
    is_array: bool,
    /// The type of the value, or of the array's items.
    kind: sys::gguf_type,
}

impl Metadata {
    /// Gives `None` if the file can't be read. The cause is then in llama.cpp's log.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let path = CString::new(path.to_str()?).ok()?;
        let params = sys::gguf_init_params { no_alloc: true, ctx: std::ptr::null_mut() };
        // SAFETY: the path is a terminated string, and with these parameters no tensor is read.
        NonNull::new(unsafe { sys::gguf_init_from_file(path.as_ptr(), params) }).map(Self)
    }

    fn find(&self, key: &str) -> Option<Entry> {
        let (context, key) = (self.0.as_ptr(), CString::new(key).ok()?);
        // SAFETY: the context is live. The id is used only if it is that of a key, and the type of
        // the items is asked only of an array.
        unsafe {
            let id = sys::gguf_find_key(context, key.as_ptr());
            if id < 0 {
                return None;
            }
            let kind = sys::gguf_get_kv_type(context, id);
            let is_array = kind == sys::GGUF_TYPE_ARRAY;
            let kind = if is_array { sys::gguf_get_arr_type(context, id) } else { kind };
            Some(Entry { id, is_array, kind })
        }
    }

    /// The strings of an array, or the one string. It is empty if the key is missing or has
    /// another type. A string ends at its first zero byte, as it does for llama.cpp.
    pub(super) fn strings(&self, key: &str) -> Vec<&[u8]> {
        let Some(Entry { id, is_array, kind: sys::GGUF_TYPE_STRING }) = self.find(key) else {
            return Vec::new();
        };
        let context = self.0.as_ptr();
        // SAFETY: the entry holds strings, and each index is below their number. They are
        // terminated, and live as long as the context, which the result borrows.
        unsafe {
            if !is_array {
                return vec![CStr::from_ptr(sys::gguf_get_val_str(context, id)).to_bytes()];
            }
            (0..sys::gguf_get_arr_n(context, id))
                .map(|index| CStr::from_ptr(sys::gguf_get_arr_str(context, id, index)).to_bytes())
                .collect()
        }
    }

    /// The 32-bit integers of an array, or the one integer, without sign as llama.cpp reads them.
    /// It is empty if the key is missing or has another type.
    pub(super) fn integers(&self, key: &str) -> Vec<u32> {
        let Some(Entry { id, is_array, kind: sys::GGUF_TYPE_UINT32 | sys::GGUF_TYPE_INT32 }) =
            self.find(key)
        else {
            return Vec::new();
        };
        let context = self.0.as_ptr();
        // SAFETY: the entry holds `len` values of four bytes each, at `data`.
        unsafe {
            let (data, len) = if is_array {
                (sys::gguf_get_arr_data(context, id), sys::gguf_get_arr_n(context, id))
            } else {
                (sys::gguf_get_val_data(context, id), 1)
            };
            (0..len).map(|index| data.cast::<u32>().add(index).read_unaligned()).collect()
        }
    }
}

impl Drop for Metadata {
    fn drop(&mut self) {
        // SAFETY: the context came from `gguf_init_from_file`, and nothing else owns it.
        unsafe { sys::gguf_free(self.0.as_ptr()) }
    }
}
