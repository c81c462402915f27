use serde_json::{Value, json};

use super::*;

fn score(expected: Value, is_call: bool, result: Value) -> Score {
    let (name, task, expected) = (String::new(), String::new(), expected.into());
    let label = Label { line: 1, name, task, index: 0, source: None, expected, is_call };
    Score::of(&label, &result.into())
}

/// How many pairs are right, wrong and missing.
fn tally(score: &Score) -> [usize; 3] {
    let Counts { right, wrong, missing, .. } = score.counts();
    [right, wrong, missing]
}

#[test]
fn values_are_compared_by_letters_and_digits_and_numbers_by_value() {
    let normal = |text: &str| normal::scalar(&text.parse().unwrap());
    for (one, other, are_equal) in [
        (r#""Halo: Ghosts""#, r#"" halo ghosts.""#, true),
        (r#""ÉCOLE""#, r#""école""#, true),
        ("2.0", "2", true),
        ("1e3", r#""1,000""#, true),
        ("-0.0", "0", true),
        (r#""4""#, "4", true),
        (r#""True""#, "true", true),
        ("-5", "5", false),
        ("1.5", "15", false),
        (r#""1.5""#, r#""15""#, false),
        (r#""02134""#, "2134", false),
        (r#""<""#, r#"">""#, false),
        ("100000000000000000001", "100000000000000000002", false),
    ] {
        assert_eq!(normal(one) == normal(other), are_equal, "{one} and {other}");
    }
}

#[test]
fn a_value_is_a_set_of_pairs() {
    for (expected, value, counts) in [
        (json!({"a": "x", "b": "y"}), json!({"a": "X", "b": "z", "c": "y"}), [1, 2, 1]),
        (json!({"a": "x"}), json!({"a": null, "b": " ", "c": [], "d": {}}), [0, 0, 1]),
        (json!({"a": ["x", "y"]}), json!({"a": ["y", "Y", "z", ""]}), [1, 1, 1]),
        (json!({"a": {"b": 0, "c": false}}), json!({"a": {"c": false}, "a/b": 0}), [1, 1, 1]),
        (json!([{"n": "A", "m": 1}]), json!([{"m": 1, "n": "a", "o": null}]), [1, 0, 0]),
        (json!([{"n": 1, "m": 2}, {"n": 3, "m": 4}]), json!([{"n": 1, "m": 4}]), [0, 1, 2]),
        (json!([[1, 2], [3, 4]]), json!([[3, 4], [2, 1]]), [1, 1, 1]),
    ] {
        assert_eq!(tally(&score(expected, false, json!({"value": value}))), counts, "{value}");
    }
    assert!(score(json!("Paris"), false, json!({"text": "paris.\n"})).is_exact());
}

#[test]
fn no_answer_is_wrong_even_if_no_pair_is_expected() {
    assert!(score(json!({"a": []}), false, json!({"value": {}})).is_exact());
    for result in [json!({"error": "no"}), json!({"text": "There are none."})] {
        assert_eq!(score(json!({"a": []}), false, result).counts().f1(), 0.0);
    }
}

#[test]
fn a_call_is_its_name_and_its_arguments() {
    let expected = json!({"name": "find", "arguments": {
        "city": ["NYC", "New York"],
        "limit": ["", 10],
        "where": [[{"field": ["age"], "test": [">", ""]}]],
        "plain": 2,
    }});
    let right = json!({"city": "new york", "where": [{"field": "age"}], "plain": 2.0});
    let with = |name: &str, key: &str, value: Value| {
        let mut arguments = right.clone();
        arguments[key] = value;
        json!({"name": name, "arguments": arguments})
    };
    for (calls, counts) in [
        (vec![with("find", "limit", json!(null))], [4, 0, 0]),
        (vec![with("find", "limit", json!(10))], [5, 0, 0]),
        (vec![with("find", "limit", json!(5))], [4, 1, 0]),
        (vec![with("find", "other", json!(5))], [4, 1, 0]),
        (vec![with("find", "city", json!(""))], [3, 0, 1]),
        (vec![with("find", "city", json!(["NYC"]))], [3, 1, 1]),
        (vec![with("find", "where", json!([{"field": "age", "test": "<"}]))], [3, 1, 1]),
        (vec![with("find", "where", json!([{"field": "age", "more": 1}]))], [3, 1, 1]),
        (vec![with("seek", "limit", json!(null))], [0, 4, 4]),
        (vec![with("find", "limit", json!(null)); 2], [4, 1, 0]),
        (vec![], [0, 0, 4]),
    ] {
        let score = score(expected.clone(), true, json!({"tool_calls": calls}));
        assert_eq!(tally(&score), counts, "{calls:?}");
    }
}

#[test]
fn a_pair_has_the_lowest_confidence_of_its_parts() {
    let shares = |score: Score| Vec::from_iter(score.marks.iter().map(|mark| mark.confidence));
    let result = json!({
        "value": {"a": 1, "ab": null, "c": [{"d": 1, "e": 2}, 3]},
        "confidence": {"/a": 0.9, "/ab": 0.1, "/c/0/d": 0.8, "/c/0/e": 0.4, "/c/1": 0.7},
    });
    assert_eq!(shares(score(json!({}), false, result)), [Some(0.9), Some(0.4), Some(0.7)]);
    let call = json!({"name": "f", "arguments": {"a": 1}});
    let result = json!({"tool_calls": [call], "confidence": {"/tool_calls/0/arguments/a": 0.6}});
    assert_eq!(shares(score(call, true, result)), [None, Some(0.6)]);
}

#[test]
fn the_measures_are_over_summed_counts() {
    let one = Counts { right: 3, wrong: 0, missing: 0, cases: 1, exact: 1 };
    let other = Counts { right: 0, wrong: 1, missing: 3, cases: 1, exact: 0 };
    let sum: Counts = [one, other].into_iter().sum();
    assert_eq!((sum.precision(), sum.recall()), (Some(0.75), Some(0.5)));
    assert_eq!((sum.f1(), sum.accuracy()), (0.6, 0.5));
}
