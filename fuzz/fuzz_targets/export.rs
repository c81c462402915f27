//! A grammar that is exported and read again matches what it did.
#![no_main]

use tokenmask::{Engine, Grammar};
use tokenmask_fuzz::random_gbnf::random_gbnf;
use tokenmask_fuzz::random_schema::schema;
use tokenmask_fuzz::{
    Rng, assert_same_verdicts, builder, matcher, samples, schema_options, unless_refused,
    within_limits,
};

fn round_trip(grammar: &Grammar, source: &str) {
    let mut texts = samples(grammar);
    let original = matcher(grammar, Engine::Auto);
    if let Some(gbnf) = unless_refused(grammar.to_gbnf())
        && let Some(reread) = within_limits(builder().gbnf(&gbnf))
    {
        texts.extend(samples(&reread));
        let matchers = [original.clone(), matcher(&reread, Engine::Auto)];
        assert_same_verdicts(matchers, texts.clone(), &format!("{source}\n{gbnf}"));
    }
    if let Some(lark) = unless_refused(grammar.to_lark())
        && let Some(reread) = within_limits(builder().lark(&lark))
    {
        let matchers = [original, matcher(&reread, Engine::Llguidance)];
        assert_same_verdicts(matchers, texts, &format!("{source}\n{lark}"));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rng = Rng::new(input);
    let (grammar, source) = if rng.bool() {
        let builder = builder().schema_options(schema_options(&mut rng));
        let schema = schema(&mut rng);
        (builder.json_schema(&schema), schema.to_string())
    } else {
        let source = random_gbnf(&mut rng);
        (builder().gbnf(&source), source)
    };
    if let Some(grammar) = unless_refused(grammar) {
        round_trip(&grammar, &source);
    }
});
