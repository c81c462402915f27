//! Compares the instructions that llama.cpp was compiled for with those of this CPU. It doesn't choose at run time.
#![allow(unsafe_code)]

use crate::error::{Error, ErrorKind, Result};

struct Extension {
    name: &'static str,
    is_compiled_in: bool,
    is_in_cpu: bool,
}

/// Each entry is Rust's name for an extension, and ggml's function for it.
#[allow(unused_macros)]
macro_rules! extensions {
    ($detect:ident: $($name:tt $function:ident),*) => {
        vec![$(Extension {
            name: $name,
            // SAFETY: the function takes nothing and returns a constant, so it runs on any CPU.
            is_compiled_in: unsafe { llama_cpp_sys_2::$function() } != 0,
            is_in_cpu: std::arch::$detect!($name),
        }),*]
    };
}

#[cfg(target_arch = "x86_64")]
fn extensions() -> Vec<Extension> {
    extensions!(is_x86_feature_detected:
        "avx" ggml_cpu_has_avx, "avx2" ggml_cpu_has_avx2, "bmi2" ggml_cpu_has_bmi2,
        "f16c" ggml_cpu_has_f16c, "fma" ggml_cpu_has_fma, "avxvnni" ggml_cpu_has_avx_vnni,
        "avx512f" ggml_cpu_has_avx512, "avx512vbmi" ggml_cpu_has_avx512_vbmi,
        "avx512vnni" ggml_cpu_has_avx512_vnni, "avx512bf16" ggml_cpu_has_avx512_bf16)
}

// On other systems Rust may not see an extension that the CPU has.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
fn extensions() -> Vec<Extension> {
    extensions!(is_aarch64_feature_detected:
        "dotprod" ggml_cpu_has_dotprod, "i8mm" ggml_cpu_has_matmul_int8)
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_os = "linux"))))]
fn extensions() -> Vec<Extension> {
    Vec::new()
}

/// The extensions of this CPU that llama.cpp has kernels for, but was compiled without. They have Rust's names, such
/// as `avx2` or `dotprod`. A build with `RUSTFLAGS="-C target-cpu=native"` uses them.
pub fn unused_instructions() -> Vec<&'static str> {
    extensions().iter().filter(|it| it.is_in_cpu && !it.is_compiled_in).map(|it| it.name).collect()
}

/// Refuses a CPU on which llama.cpp would end the process with an illegal instruction.
pub(super) fn check() -> Result<()> {
    check_among(&extensions())
}

fn check_among(extensions: &[Extension]) -> Result<()> {
    let missing = extensions.iter().filter(|it| it.is_compiled_in && !it.is_in_cpu);
    let missing = Vec::from_iter(missing.map(|it| it.name)).join(", ");
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!("llama.cpp was compiled for instructions that this CPU lacks: {missing}");
    Err(Error::new(ErrorKind::Model, message)
        .with_hint("build on this machine, with RUSTFLAGS=\"-C target-cpu=native\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_compiled_in_and_not_in_the_cpu_is_refused() {
        let extensions =
            [("a", true, true), ("b", true, false), ("c", false, true), ("d", false, false)].map(
                |(name, is_compiled_in, is_in_cpu)| Extension { name, is_compiled_in, is_in_cpu },
            );
        assert!(check_among(&extensions).unwrap_err().message().ends_with("lacks: b"));
        assert!(check_among(&extensions[2..]).is_ok());
    }
}
