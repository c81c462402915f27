//! Migration and eviction, seen from inside.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::json;

use super::CacheHandle;
use super::migrate::migrate;
use super::pool::{CachePool, MOST_IDLE_PICKS};
use super::store::Cache;
use crate::grammar::{Form, Grammar, KeyOrder, SchemaOptions};
use crate::matcher::Matcher;
use crate::matcher::earley::bound::BoundGrammar;
use crate::matcher::earley::parser::{Parser, StateId};
use crate::matcher::lead::Lead;
use crate::vocab::Vocabulary;

fn bind(grammar: &Grammar) -> BoundGrammar {
    let program = match &grammar.form {
        Form::Program(program) => Arc::clone(program),
        Form::Lark(lark) => lark.exact_program().unwrap(),
    };
    BoundGrammar::new(&Vocabulary::bytes(), program).unwrap()
}

fn regex(pattern: &str) -> BoundGrammar {
    bind(&Grammar::regex(pattern).unwrap())
}

fn handle(limit: usize) -> CacheHandle {
    CacheHandle::new(&Vocabulary::bytes().with_cache_limit(limit))
}

fn mask_of(parser: &mut Parser, state: StateId) -> Vec<u32> {
    let (tokens, mut words) = (parser.mask(state).unwrap(), vec![0; 9]);
    parser.sets().write(tokens, &mut words);
    words
}

/// Reads a text in one call, and gives the mask after it.
fn feed(handle: &mut CacheHandle, grammar: &BoundGrammar, text: &str) -> Vec<u32> {
    let mask = handle.run(grammar, |mut locked| {
        if locked.states.is_empty() {
            locked.states.push(locked.parser.start_after(&Lead::default())?);
        }
        let mut state = locked.states[locked.states.len() - 1];
        for byte in text.bytes() {
            state = locked.parser.step(state, byte, false)?;
            assert_ne!(state, StateId::DEAD, "{text}");
            locked.states.push(state);
        }
        Ok(mask_of(&mut locked.parser, state))
    });
    mask.unwrap()
}

/// Left recursion, a set in any order, a counted loop and the Lark lexer each add a kind of id.
#[test]
fn a_state_means_the_same_after_each_move() {
    let any_order =
        Grammar::builder().schema_options(SchemaOptions::default().key_order(KeyOrder::Any));
    let object = json!({"properties": {"a": {"maxItems": 2}, "b": true}, "required": ["a", "b"]});
    for (grammar, text) in [
        (
            Grammar::gbnf(
                r#"root ::= root "+" term | term
                          term ::= "(" root ")" | [0-9]+"#,
            ),
            "(1+(22+3))+4",
        ),
        (any_order.json_schema(&object), r#"{"b": {"x": 1}, "a": [1, 2]}"#),
        (Grammar::lark("start: (/[a-c]+/ | \"(\" start \")\")+\n%ignore \" \""), "ab (c a) b"),
    ] {
        let grammar = bind(&grammar.unwrap());
        let (mut staying, mut moving) = (handle(usize::MAX), handle(usize::MAX));
        feed(&mut moving, &grammar, "");
        for at in 0..text.len() {
            let old = moving.cache();
            old.lock().retire();
            let masks = [&mut staying, &mut moving].map(|it| feed(it, &grammar, &text[at..=at]));
            assert_eq!(masks[0], masks[1], "after {:?}", &text[..=at]);
            assert!(!Arc::ptr_eq(&old, &moving.cache()));
        }
    }
}

#[test]
fn a_move_copies_only_what_the_state_refers_to() {
    let (grammar, mut source, mut target) =
        (regex("[a-z]{500}"), Cache::default(), Cache::default());
    let (shared, grammars) = source.parts_mut();
    let lease = grammars.lease(&grammar.program);
    let (chart, memos) = grammars.chart_and_memos(&lease);
    let mut parser = Parser::new(&grammar, shared, chart, &mut memos.parser);
    let start = parser.start_after(&Lead::default()).unwrap();
    let state = (0..400).fold(start, |state, _| parser.step(state, b'a', false).unwrap());
    grammars.measure(&lease);

    migrate(&grammar, &source, (&lease, state), &mut target).unwrap();
    assert!(target.bytes() * 10 < source.bytes(), "{} of {}", target.bytes(), source.bytes());
}

#[test]
fn earlier_states_stay_behind_in_the_old_cache() {
    let (grammar, mut handle) = (regex("a*"), handle(usize::MAX));
    feed(&mut handle, &grammar, "aaa");
    assert!(handle.try_rewind(1));
    handle.cache().lock().retire();
    feed(&mut handle, &grammar, "a");
    assert!(!handle.try_rewind(2) && handle.try_rewind(1));
}

#[test]
fn a_matcher_that_starts_while_a_cache_is_busy_gets_another() {
    let (grammar, mut first) = (regex("a*"), handle(usize::MAX));
    let mut second = first.clone();
    feed(&mut first, &grammar, "a");
    let busy = first.cache();
    let _held = busy.lock();
    feed(&mut second, &grammar, "a");
    assert_ne!(first.cache_id(), second.cache_id());
}

/// The lock that this test holds is what a mask in progress holds. If a call waited for it, the test would hang.
#[test]
fn no_matcher_waits_for_a_mask_that_is_held_up() {
    let vocabulary = Vocabulary::bytes().with_cache_limit(usize::MAX);
    let schema = json!({"type": "array", "uniqueItems": true, "items": {"enum": ["a", "b"]}});
    let mut matcher = Matcher::new(&vocabulary, &Grammar::json_schema(&schema).unwrap()).unwrap();
    let text = br#"["a",""#;
    let pool = CachePool::of(&vocabulary);
    let caches: Vec<_> = (0..text.len() * 4).map(|_| OnceCell::new()).collect();
    let mut held = Vec::new();
    for (&byte, caches) in text.iter().zip(caches.chunks(4)) {
        // The first of these is the matcher's own. Soon they are more than the pool's usual number.
        held.extend(caches.iter().map(|cell| cell.get_or_init(|| pool.pick(None)).lock()));
        let before = matcher.engines.cache_id();
        assert!(
            caches.iter().any(|cell| cell.get().map(|it| Arc::as_ptr(it).addr()) == before)
                || byte == b'['
        );
        matcher.consume(byte.into()).unwrap();
    }
    assert!(matcher.compute_mask().unwrap().iter().eq([u32::from(b'b')]));
    matcher.rollback(3).unwrap();
    assert!(matcher.compute_mask().unwrap().iter().eq([u32::from(b'"')]));
}

#[test]
fn the_caches_of_a_burst_are_dropped_again() {
    const LIMIT: usize = 12 << 20;
    let vocabulary = Vocabulary::bytes().with_cache_limit(LIMIT);
    let (pool, grammar) = (CachePool::of(&vocabulary), regex("a*b"));
    let mut handles = vec![CacheHandle::new(&vocabulary); 6];
    let caches: Vec<_> = (0..6).map(|_| OnceCell::new()).collect();
    let mut held = Vec::new();
    for (handle, cell) in handles.iter_mut().zip(&caches) {
        feed(handle, &grammar, "a");
        held.push(cell.get_or_init(|| handle.cache()).lock());
    }
    drop(held);
    assert_eq!(pool.share(), LIMIT / 6);
    for _ in 0..=MOST_IDLE_PICKS {
        feed(&mut CacheHandle::new(&vocabulary), &grammar, "a");
    }
    assert_eq!(pool.share(), LIMIT);
    // A matcher that was left in a dropped cache goes on in another.
    assert_eq!(feed(&mut handles[0], &grammar, "b")[8], 1);
}

#[test]
fn idle_grammars_are_dropped_oldest_first_and_leased_ones_never() {
    let grammars = ["a+", "b+", "c+"].map(regex);
    let mut handles = vec![handle(usize::MAX); 3];
    for (handle, grammar) in handles.iter_mut().zip(&grammars) {
        feed(handle, grammar, "");
    }
    let cache = handles[0].cache();
    handles[1..].iter_mut().for_each(CacheHandle::release);
    let mut cache = cache.lock();
    let held = |cache: &Cache| grammars.each_ref().map(|it| cache.parts().1.holds(&it.program));

    let just_too_small = cache.bytes() - 1;
    cache.settle(just_too_small);
    assert_eq!(held(&cache), [true, false, true]);
    cache.settle(0);
    assert_eq!(held(&cache), [true, false, false]);
}

#[test]
fn a_cache_stays_within_its_limit_or_is_retired() {
    const LIMIT: usize = 200_000;
    let mut handle = handle(LIMIT);
    let mut retired = 0;
    for number in 0..600 {
        handle.release();
        feed(&mut handle, &regex(&format!("{number}[a-z]{{{number}}}")), &number.to_string());
        let cache = handle.cache();
        let cache = cache.lock();
        retired += usize::from(cache.is_retired());
        assert!(cache.is_retired() || cache.bytes() <= LIMIT, "{}", cache.bytes());
    }
    assert!((1..10).contains(&retired), "{retired} caches were retired");
}

#[test]
fn a_slow_call_may_keep_its_cache_past_the_limit() {
    let grammar = regex("[a-z]{0,50000}");
    for (text, is_retired) in [("a".repeat(10), true), ("a".repeat(20_000), false)] {
        let mut handle = handle(0);
        feed(&mut handle, &grammar, &text);
        assert_eq!(handle.cache().lock().is_retired(), is_retired);
    }
}

/// The states after each of some texts, in one cache.
fn states_after<const N: usize>(source: &str, texts: [&str; N]) -> [StateId; N] {
    let grammar = bind(&Grammar::gbnf(source).unwrap());
    let states = handle(1 << 20).run(&grammar, |mut locked| {
        let start = locked.parser.start_after(&Lead::default())?;
        let mut step = |state, byte| locked.parser.step(state, byte, false).unwrap();
        Ok(texts.map(|text| text.bytes().fold(start, &mut step)))
    });
    states.unwrap()
}

#[test]
fn recursion_comes_back_to_known_states() {
    let term = r#"term ::= "(" sum ")" | "1""#;
    let right = format!("root ::= sum\nsum ::= term \"+\" sum | term\n{term}");
    let [short, long] = states_after(&right, ["(1+1+1+", "(1+1+1+1+1+1+"]);
    assert!(short == long && long != StateId::DEAD);

    let left = format!("root ::= (sum \";\")+\nsum ::= sum \"+\" term | term\n{term}");
    let [early, late] = states_after(&left, ["1;1;(1+", "1;1;(1+1);1+1;(1+"]);
    assert!(early == late && late != StateId::DEAD);
}
