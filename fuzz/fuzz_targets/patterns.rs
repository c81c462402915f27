//! Any text as a regex grammar, against the `regex` crate, and as a schema's `pattern`, against
//! `regress`, which is an ECMAScript engine.
#![no_main]

use serde_json::json;
use tokenmask::{Dialect, Engine};
use tokenmask_fuzz::{builder, matcher, samples, unless_refused, verdict, with_neighbours};

fn as_grammar(pattern: &str) -> Option<()> {
    let grammar = unless_refused(builder().dialect(Dialect::Llguidance).regex(pattern))?;
    // The line end closes a comment, and under `x` is no text.
    let anchored = format!("\\A(?:{pattern}(?x)\n)\\z");
    let judge = regex::RegexBuilder::new(&anchored).size_limit(1 << 17).build().ok()?;
    let mut matcher = matcher(&grammar, Engine::Auto)?;
    for text in samples(&grammar).into_iter().flat_map(with_neighbours) {
        assert_eq!(verdict(&mut matcher, &text)?, judge.is_match(&text), "{text:?}, {pattern:?}");
    }
    Some(())
}

fn in_schema(pattern: &str) -> Option<()> {
    let schema = json!({"type": "string", "pattern": pattern});
    let grammar = unless_refused(builder().json_schema(&schema))?;
    let texts = samples(&grammar).into_iter().map(|text| serde_json::from_str(&text).expect(&text));
    // The judge backtracks, so it gets only what it can finish. It misreads a lone surrogate.
    let repeats = pattern.matches(['*', '+', '{', '?']).count();
    let is_fit = repeats < 5 && !pattern.to_lowercase().contains(r"\ud");
    // Inline flags have the meaning of the engines that schemas borrow them from.
    let has_flags =
        pattern.split("(?").skip(1).any(|rest| rest.starts_with(['i', 'm', 'x', 's', '-']));
    let is_fit = is_fit && !has_flags;
    let judge = regress::Regex::with_flags(pattern, "u").ok().filter(|_| is_fit)?;
    let mut matcher = matcher(&grammar, Engine::Auto)?;
    for text in texts.chain([pattern.into()]).flat_map(with_neighbours) {
        if text.len() > 12 {
            continue;
        }
        let found = verdict(&mut matcher, &json!(text).to_string())?;
        let is_exact = text.is_ascii() || !pattern.to_lowercase().contains(r"\b");
        if found || is_exact {
            assert_eq!(found, judge.find(&text).is_some(), "{text:?}, {schema}");
        }
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|pattern: &str| {
    as_grammar(pattern);
    in_schema(pattern);
});
