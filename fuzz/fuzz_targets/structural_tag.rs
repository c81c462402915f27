//! Any text as a structural tag: it is refused, or it has no dead end.
#![no_main]

use tokenmask::GrammarKind;
use tokenmask_fuzz::{builder, run_tools, samples, unless_refused};

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Some(grammar) = unless_refused(builder().compile(GrammarKind::StructuralTag, source)) {
        run_tools(&grammar);
        // Single tokens may be bytes that are no text, or the names of tokens that are not there.
        if !source.to_lowercase().contains("token") {
            samples(&grammar);
        }
    }
});
