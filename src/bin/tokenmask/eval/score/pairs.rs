//! Marks an answer that is a value.

use indexmap::IndexMap;
use tokenmask::Json;
use tokenmask::json::pointer_to;

use super::{Mark, Verdict, normal};

/// By field and normal form: the pointer to the first such value, and that value.
type Pairs<'a> = IndexMap<(String, String), (String, &'a Json)>;

pub fn mark(expected: &Json, answer: &Json, confidence: &Json) -> Vec<Mark> {
    let (expected, given) = (pairs(expected), pairs(answer));
    let marks = given.iter().map(|(pair, (pointer, value))| {
        Mark::given(&pair.0, value, expected.contains_key(pair), pointer, confidence)
    });
    let missing = expected.iter().filter(|(pair, _)| !given.contains_key(*pair));
    marks
        .chain(missing.map(|((field, _), (_, it))| Mark::new(field, it, Verdict::Missing)))
        .collect()
}

fn pairs(value: &Json) -> Pairs<'_> {
    let (mut pairs, mut pending) = (Pairs::new(), vec![(String::new(), value)]);
    while let Some((field, value)) = pending.pop() {
        let mut add = |pointer, value| {
            if !normal::is_empty(value) {
                pairs.entry((field.clone(), whole(value))).or_insert((pointer, value));
            }
        };
        match value {
            Json::Object(fields) => {
                pending.extend(
                    fields.iter().rev().map(|(key, value)| (pointer_to(&field, key), value)),
                );
            }
            Json::Array(items) => {
                (0..).zip(items).for_each(|(at, item)| add(format!("{field}/{at}"), item));
            }
            _ => add(field.clone(), value),
        }
    }
    pairs
}

/// The normal form of a value that counts as one. An object in a list is right only if all of its pairs are, or
/// else two people could swap their ages unnoticed. A list in a list keeps its order, as a point or a row must.
fn whole(value: &Json) -> String {
    // Each part has its length before it. Quoting would double in size at each depth.
    let part = |text: String| format!("{}:{text}", text.len());
    match value {
        Json::Object(_) => {
            let pairs = pairs(value).into_keys().map(|(field, value)| part(field) + &part(value));
            let mut pairs = Vec::from_iter(pairs);
            pairs.sort();
            format!("{{{}}}", pairs.concat())
        }
        Json::Array(items) => format!("[{}]", String::from_iter(items.iter().map(whole).map(part))),
        _ => normal::scalar(value),
    }
}
