//! Stopping a compile or a mask.

use serde_json::json;
use tokenmask::{Cancel, ErrorKind, Grammar, Limit, Limits, Matcher};

use crate::walks::*;

#[test]
fn a_cancelled_mask_leaves_the_matcher_as_it_was() {
    let (vocabulary, cancel) = (json_vocabulary(), Cancel::new());
    let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("(ab|c)+ [ab]+").unwrap()).unwrap();
    assert!(cancel.run(|| matcher.consume(b'c'.into())).is_ok());
    cancel.cancel();
    assert_eq!(
        cancel.run(|| matcher.compute_mask().map(drop)).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(text_of(&matcher), "c");
    assert_mask_is_exact(&mut matcher, "after a cancelled mask");
}

/// With no limit on its work, this compile would not end in any useful time.
#[test]
fn another_thread_can_cancel_a_compile() {
    let limits = Limit::ALL.iter().fold(Limits::default(), |limits, &it| limits.with(it, u64::MAX));
    let schema =
        json!({"type": "string", "pattern": "a[ab]{40}$", "not": {"pattern": "a[a-c]{40}$"}});
    let cancel = Cancel::new();
    let result = std::thread::scope(|scope| {
        let compile =
            scope.spawn(|| cancel.run(|| Grammar::builder().limits(limits).json_schema(&schema)));
        std::thread::sleep(std::time::Duration::from_millis(50));
        cancel.cancel();
        compile.join().unwrap()
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}
