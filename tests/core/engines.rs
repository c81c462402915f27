//! The two engines give the same bits.

use fastrand::Rng;
use tokenmask::{ErrorKind, Grammar, Vocabulary};

use crate::random_gbnf::{LETTERS, random_gbnf};
use crate::walks::*;

/// Walks both engines side by side, then checks the ending that ours finds on llguidance's.
/// Gives `false` if llguidance met a limit before all of that was done.
#[must_use]
pub fn compare(
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    steps: usize,
    rng: &mut Rng,
    name: &str,
) -> bool {
    let [mut ours, mut theirs] = ENGINES.map(|engine| matcher(vocabulary, grammar, engine));
    for _ in 0..steps {
        let expected = match theirs.compute_mask() {
            // llguidance is cubic on an ambiguous grammar.
            Err(error) if error.kind() == ErrorKind::Limit => return false,
            mask => mask.unwrap_or_else(|error| panic!("{name}\n{error}")),
        };
        assert!(ours.compute_mask().unwrap() == expected, "{name}\nafter {:?}", text_of(&ours));
        assert_eq!(ours.is_accepting(), theirs.is_accepting());
        let token = pick(&mut ours, rng);
        ours.consume(token).unwrap();
        theirs.consume(token).unwrap();
    }
    ours.ending().unwrap().into_iter().for_each(|token| theirs.consume(token).unwrap());
    assert!(theirs.is_accepting(), "{name}\nafter {:?}", text_of(&theirs));
    true
}

#[test]
fn on_random_grammars_with_and_without_eviction() {
    let roomy = vocabulary_of(&LETTERS, 600);
    let cramped = roomy.with_cache_limit(0);
    let mut compared = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let source = random_gbnf(&mut rng);
        match Grammar::gbnf(&source) {
            Ok(grammar) => {
                let vocabulary = [&roomy, &cramped][seed as usize % 2];
                compared += usize::from(compare(vocabulary, &grammar, 6, &mut rng, &source));
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Unsatisfiable, "{source}"),
        }
    }
    assert!(compared > 700, "{compared}");
}

#[test]
fn a_regex_means_what_it_does_to_llguidance() {
    let vocabulary = json_vocabulary();
    let patterns = [
        r"^\w+ \d{2}$",
        r"(?i)ab|\p{Han}+",
        r"(a|ab)(c|bc)*?x?",
        r"(?s).{2,5}\n",
        r"[^a-c\s]+|^$",
        r"(\[a*\]){0,3}",
    ];
    for (seed, pattern) in (0..60).zip(patterns.iter().cycle()) {
        let as_lark = Grammar::lark(&format!("%llguidance {{}}\nstart: /{pattern}/")).unwrap();
        let mut theirs = matcher(&vocabulary, &as_lark, tokenmask::Engine::Llguidance);
        let mut ours =
            matcher(&vocabulary, &Grammar::regex(pattern).unwrap(), tokenmask::Engine::Auto);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..6 {
            assert_eq!(
                allowed(&mut ours),
                allowed(&mut theirs),
                "{pattern} after {:?}",
                text_of(&ours)
            );
            let token = pick(&mut ours, &mut rng);
            ours.consume(token).unwrap();
            theirs.consume(token).unwrap();
        }
    }
}
