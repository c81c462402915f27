//! Any text as llguidance's Lark: it is refused, or our engine gives llguidance's masks.
#![no_main]

use tokenmask::{Dialect, ErrorKind, Matcher};
use tokenmask_fuzz::walks::{ENGINES, pick, text_of};
use tokenmask_fuzz::{builder, matcher, run_tools, unless_refused, within_limits};

fn walk(mut ours: Matcher, mut theirs: Matcher, source: &str) -> Option<()> {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..24 {
        let masks = [&mut ours, &mut theirs]
            .map(|matcher| matcher.compute_mask().cloned().map_err(|error| error.kind()));
        if masks.contains(&Err(ErrorKind::Limit)) {
            return None;
        }
        assert!(masks[0] == masks[1], "{masks:?} after {:?} in\n{source}", text_of(&ours));
        unless_refused(ours.compute_mask())?;
        let token = pick(&mut ours, &mut rng);
        within_limits(ours.consume(token).and_then(|()| theirs.consume(token)))?;
    }
    for token in unless_refused(ours.ending())? {
        unless_refused(theirs.consume(token))?;
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Some(grammar) = unless_refused(builder().dialect(Dialect::Llguidance).lark(source)) {
        run_tools(&grammar);
        if let [Some(ours), Some(theirs)] = ENGINES.map(|engine| matcher(&grammar, engine)) {
            walk(ours, theirs, source);
        }
    }
});
