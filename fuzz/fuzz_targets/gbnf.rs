//! Any text as GBNF: it is refused, or it has no dead end and both engines agree on it.
#![no_main]

use tokenmask_fuzz::walks::ENGINES;
use tokenmask_fuzz::{assert_same_verdicts, builder, matcher, run_tools, samples, unless_refused};

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Some(grammar) = unless_refused(builder().gbnf(source)) {
        run_tools(&grammar);
        // On single bytes each token is text too, and llguidance reads it in only one of the ways.
        if !source.contains("<[") && !source.contains("Token") {
            let engines = ENGINES.map(|engine| matcher(&grammar, engine));
            assert_same_verdicts(engines, samples(&grammar), source);
        }
    }
});
