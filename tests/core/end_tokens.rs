//! Matchers with end tokens of their own.

use tokenmask::{Engine, ErrorKind, Grammar, Matcher, TokenId, Vocabulary};

const ENGINES: [Engine; 2] = [Engine::Auto, Engine::Llguidance];
const TOKENS: [&str; 7] = ["a", "b", ",", "a,", "ab", "</s>", "<stop>"];

fn vocabulary() -> Vocabulary {
    Vocabulary::builder(TOKENS).special_tokens([6]).end_tokens([5]).build().unwrap()
}

fn allowed(matcher: &mut Matcher) -> Vec<TokenId> {
    matcher.compute_mask().unwrap().iter().collect()
}

#[test]
fn they_replace_the_vocabulary_s_for_that_matcher_alone() {
    let (vocabulary, grammar) = (vocabulary(), Grammar::regex("b").unwrap());
    for engine in ENGINES {
        let builder = Matcher::builder(&vocabulary, &grammar).engine(engine);
        let mut own = builder.clone().end_tokens([6]).build().unwrap();
        let mut usual = builder.build().unwrap();
        assert_eq!(own.validate(&[6]).unwrap(), 0);
        own.consume(1).unwrap();
        usual.consume(1).unwrap();
        assert_eq!((allowed(&mut own), allowed(&mut usual)), (vec![6], vec![5]));
        assert_eq!(own.consume(5).unwrap_err().kind(), ErrorKind::TokenRefused);
        own.consume(6).unwrap();
        assert!(own.is_finished());
        assert_eq!(own.vocabulary().end_tokens(), [6]);
    }
}

#[test]
fn an_ordinary_token_among_them_is_no_longer_text() {
    let (vocabulary, grammar) = (vocabulary(), Grammar::regex("(a,)?b,?").unwrap());
    for engine in ENGINES {
        let builder = Matcher::builder(&vocabulary, &grammar).engine(engine);
        let mut matcher = builder.end_tokens([5, 2]).build().unwrap();
        assert_eq!(matcher.validate(&[0, 2]).unwrap(), 1);
        assert_eq!(matcher.validate(&[3, 1, 2, 0]).unwrap(), 3);
        matcher.consume(1).unwrap();
        assert_eq!(allowed(&mut matcher), [2, 5]);
        matcher.consume(2).unwrap();
        assert!(matcher.is_finished());
    }
}

#[test]
fn a_budget_finds_an_ending_without_them() {
    let (vocabulary, grammar) = (vocabulary(), Grammar::regex("ab").unwrap());
    assert_eq!(Matcher::new(&vocabulary, &grammar).unwrap().ending().unwrap(), [4]);
    let mut matcher = Matcher::builder(&vocabulary, &grammar).end_tokens([4]).build().unwrap();
    assert_eq!(matcher.ending().unwrap(), [0, 1]);
    assert_eq!(matcher.set_budget(Some(1)).unwrap_err().kind(), ErrorKind::Budget);
}

#[test]
fn none_or_an_unknown_one_is_an_error() {
    let (vocabulary, grammar) = (vocabulary(), Grammar::regex("a").unwrap());
    for tokens in [vec![], vec![5, 7]] {
        let error = Matcher::builder(&vocabulary, &grammar).end_tokens(tokens).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Vocabulary);
    }
}
