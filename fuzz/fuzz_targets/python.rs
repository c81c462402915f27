//! Any text as Lark and as a regex in Python's dialect: it is refused, or it has no dead end and
//! both engines agree on it.
#![no_main]

use tokenmask::{Dialect, GrammarKind};
use tokenmask_fuzz::walks::ENGINES;
use tokenmask_fuzz::{assert_same_verdicts, builder, matcher, run_tools, samples, unless_refused};

libfuzzer_sys::fuzz_target!(|source: &str| {
    // With this prefix, the grammar would be llguidance's, which may have dead ends.
    if source.contains("%llguidance") {
        return;
    }
    for kind in [GrammarKind::Lark, GrammarKind::Regex] {
        if let Some(grammar) =
            unless_refused(builder().dialect(Dialect::Python).compile(kind, source))
        {
            run_tools(&grammar);
            let engines = ENGINES.map(|engine| matcher(&grammar, engine));
            assert_same_verdicts(engines, samples(&grammar), source);
        }
    }
});
