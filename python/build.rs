//! Keeps llguidance's C functions out of the module's symbols. In a process that also has the
//! `llguidance` package or llama.cpp, they could otherwise be taken for those of another version.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--exclude-libs,ALL");
    }
}
