//! What the fuzz targets share. The random grammars are those of the tests.

mod choices;
#[path = "../../tests/support/random_gbnf.rs"]
pub mod random_gbnf;
#[path = "../../tests/support/random_lark.rs"]
pub mod random_lark;
#[path = "../../tests/support/random_schema.rs"]
pub mod random_schema;
#[path = "../../tests/support/walks.rs"]
pub mod walks;

use tokenmask::testing::{TextSampler, diagrams, find_mismatch, lint, unreached};
use tokenmask::{
    Engine, ErrorKind, Grammar, GrammarBuilder, KeyOrder, Limit, Limits, Matcher, NumberStyle,
    Result, SchemaOptions, Vocabulary, Whitespace,
};

pub use self::choices::Choices as Rng;

/// Low limits keep each run short, and make work that no limit counts show as a timeout.
pub fn builder() -> GrammarBuilder {
    let limits = Limits::default()
        .with(Limit::CompileWork, 200_000)
        .with(Limit::MaskWork, 200_000)
        .with(Limit::Repetition, 300);
    Grammar::builder().limits(limits)
}

/// `None` for a refusal. A fault of ours is a finding, even if it is reported as an error.
#[track_caller]
pub fn unless_refused<T>(result: Result<T>) -> Option<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::Internal => panic!("{error}"),
        result => result.ok(),
    }
}

/// `None` at a limit. Any other error is a finding.
#[track_caller]
pub fn within_limits<T>(result: Result<T>) -> Option<T> {
    match result {
        Err(error) if error.kind() != ErrorKind::Limit => panic!("{error}"),
        result => result.ok(),
    }
}

/// A matcher on single bytes. `None` if the grammar names a model's tokens, or is past a limit.
pub fn matcher(grammar: &Grammar, engine: Engine) -> Option<Matcher> {
    unless_refused(Matcher::builder(&Vocabulary::bytes(), grammar).engine(engine).build())
}

pub fn verdict(matcher: &mut Matcher, text: &str) -> Option<bool> {
    within_limits(find_mismatch(matcher, text)).map(|mismatch| mismatch.is_none())
}

/// A few texts of a grammar that is not llguidance's Lark, and so must have no dead end.
pub fn samples(grammar: &Grammar) -> Vec<String> {
    let Some(sampler) = unless_refused(TextSampler::new(grammar)) else { return Vec::new() };
    let mut sampler = sampler.max_len(40);
    (0..3).map_while(|seed| within_limits(sampler.sample(seed))).collect()
}

/// `text`, and its neighbours with the middle character left out and doubled.
pub fn with_neighbours(text: String) -> [String; 3] {
    let chars: Vec<_> = text.chars().collect();
    let (middle, next) = (chars.len() / 2, (chars.len() / 2 + 1).min(chars.len()));
    let join = |end, start: usize| chars[..end].iter().chain(&chars[start..]).collect();
    [join(middle, next), join(next, middle), text]
}

#[track_caller]
pub fn assert_same_verdicts(matchers: [Option<Matcher>; 2], texts: Vec<String>, source: &str) {
    let [Some(mut first), Some(mut second)] = matchers else { return };
    for text in texts.into_iter().flat_map(with_neighbours) {
        if let Some((first, second)) = verdict(&mut first, &text).zip(verdict(&mut second, &text)) {
            assert_eq!(first, second, "on {text:?} in\n{source}");
        }
    }
}

/// A covering set must match, and near misses must not.
fn check_texts(grammar: &Grammar) -> Option<()> {
    let mut sampler = unless_refused(TextSampler::new(grammar))?.max_len(40);
    let (mut matcher, cover) = (matcher(grammar, Engine::Auto)?, unless_refused(sampler.cover())?);
    unless_refused(unreached(grammar, &cover));
    for text in cover.iter().take(3) {
        assert_eq!(unless_refused(find_mismatch(&mut matcher, text))?, None, "{text:?}");
    }
    for miss in unless_refused(sampler.violations())?.iter().take(3) {
        let mismatch = unless_refused(find_mismatch(&mut matcher, &miss.text))?;
        assert!(mismatch.is_some_and(|it| !it.reason().message.is_empty()), "{miss}");
    }
    Some(())
}

/// The tools for testing and the exports must end without a fault too.
pub fn run_tools(grammar: &Grammar) {
    check_texts(grammar);
    unless_refused(diagrams(grammar, &[""; 0]));
    unless_refused(lint(grammar));
    unless_refused(grammar.to_gbnf_lossy());
    unless_refused(grammar.to_lark_lossy());
}

pub fn schema_options(rng: &mut Rng) -> SchemaOptions {
    let layouts =
        [Whitespace::Bounded, Whitespace::Spaced, Whitespace::Compact, Whitespace::Pretty];
    SchemaOptions::default()
        .key_order(if rng.bool() { KeyOrder::Any } else { KeyOrder::Schema })
        .whitespace(layouts[rng.usize(..layouts.len())])
        .strict(rng.usize(..4) == 3)
        .numbers(if rng.bool() { NumberStyle::Plain } else { NumberStyle::Any })
}
