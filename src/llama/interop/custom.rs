//! Turns a Rust value into a `LlamaSampler`. All of the sampler interface's raw pointers are here.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_sys_2 as sys;

/// A sampler's behaviour. These run under C frames, so they must catch their own panics.
///
/// `LlamaSampler` is `Send + Sync`, and clones through a shared reference.
pub(super) trait Custom: Clone + Send + Sync + 'static {
    const NAME: &'static CStr;
    /// The table that llama.cpp calls through: [`host_interface`], with any backend entries.
    const INTERFACE: &'static sys::llama_sampler_i;

    /// Changes logits, and may change ids.
    fn apply(&mut self, candidates: &mut [LlamaTokenData]);
    fn accept(&mut self, _token: i32) {}
    fn reset(&mut self) {}
}

pub(super) const fn host_interface<T: Custom>() -> sys::llama_sampler_i {
    sys::llama_sampler_i {
        name: Some(name::<T>),
        accept: Some(accept::<T>),
        apply: Some(apply::<T>),
        reset: Some(reset::<T>),
        clone: Some(clone::<T>),
        free: Some(free::<T>),
        backend_init: None,
        backend_accept: None,
        backend_apply: None,
        backend_set_input: None,
        backend_reset: None,
        copy_state: None,
    }
}

pub(super) fn into_sampler<T: Custom>(value: T) -> LlamaSampler {
    // SAFETY: llama-cpp-2 keeps `from_raw` private. In the pinned version `LlamaSampler` has one
    // field, an owning non-null pointer; `transmute` checks that the struct is no larger, which
    // leaves that field no place but offset 0. `into_raw` gives a new, unshared sampler.
    unsafe { std::mem::transmute::<*mut sys::llama_sampler, LlamaSampler>(into_raw(value)) }
}

fn into_raw<T: Custom>(value: T) -> *mut sys::llama_sampler {
    let interface = std::ptr::from_ref(T::INTERFACE).cast_mut();
    // SAFETY: the table is static, and llama.cpp only reads it. `free::<T>` takes the box back.
    unsafe { sys::llama_sampler_init(interface, Box::into_raw(Box::new(value)).cast()) }
}

/// # Safety
///
/// `sampler` came from `into_raw::<T>`, and is in no other call. llama.cpp passes a table's entries
/// only the samplers made with that table, and llama-cpp-2 takes `&mut` for each changing call.
pub(super) unsafe fn state<'a, T: Custom>(sampler: *mut sys::llama_sampler) -> &'a mut T {
    // SAFETY: by this function's contract, `ctx` is a live `Box<T>` that nothing else borrows.
    unsafe { &mut *(*sampler).ctx.cast::<T>() }
}

unsafe extern "C" fn name<T: Custom>(_: *const sys::llama_sampler) -> *const c_char {
    T::NAME.as_ptr()
}

unsafe extern "C" fn accept<T: Custom>(sampler: *mut sys::llama_sampler, token: sys::llama_token) {
    // SAFETY: called through `T`'s table.
    unsafe { state::<T>(sampler) }.accept(token);
}

unsafe extern "C" fn apply<T: Custom>(
    sampler: *mut sys::llama_sampler,
    array: *mut sys::llama_token_data_array,
) {
    // SAFETY: called through `T`'s table, with an array that is ours for the call.
    let (state, array) = unsafe { (state::<T>(sampler), &mut *array) };
    if array.size == 0 {
        return state.apply(&mut []);
    }
    // SAFETY: `data` points at `size` entries, and `LlamaTokenData` is a transparent wrapper.
    state.apply(unsafe { std::slice::from_raw_parts_mut(array.data.cast(), array.size) });
    // Later samplers would take the first entry of a sorted array for the best.
    array.sorted = false;
}

unsafe extern "C" fn reset<T: Custom>(sampler: *mut sys::llama_sampler) {
    // SAFETY: called through `T`'s table.
    unsafe { state::<T>(sampler) }.reset();
}

unsafe extern "C" fn clone<T: Custom>(
    sampler: *const sys::llama_sampler,
) -> *mut sys::llama_sampler {
    // SAFETY: called through `T`'s table, so `ctx` is a live `Box<T>`, which is only read.
    into_raw(unsafe { &*(*sampler).ctx.cast::<T>() }.clone())
}

unsafe extern "C" fn free<T: Custom>(sampler: *mut sys::llama_sampler) {
    // SAFETY: called once, through `T`'s table, as the last use of the box from `into_raw`.
    drop(unsafe { Box::from_raw((*sampler).ctx.cast::<T>()) });
}
