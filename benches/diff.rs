//! How many changes of one keyword in MaskBench's schemas `diff` decides, and whether it is ever wrong.
//!
//! The `jsonschema` crate judges each example. A proof that there is no example is put to the test with values that
//! `diff` had no part in: see [`challenges`]. An argument N takes only every Nth schema.

#[path = "../tests/support/changed_schema.rs"]
mod changed_schema;
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use tokenmask::testing::{Verdict, diff_schemas};
use tokenmask::{Grammar, Json};

use crate::changed_schema::{Change, change_one_keyword};

/// The most values that one pair of schemas is challenged with.
const MOST_CHALLENGES: usize = 3_000;

#[derive(Deserialize)]
struct Case {
    name: String,
    grammar: Value,
    #[serde(default)]
    accept: Vec<String>,
    #[serde(default)]
    reject: Vec<String>,
}

#[derive(Default)]
struct Tally {
    /// By verdict, or by the reason why there is none.
    outcomes: BTreeMap<String, usize>,
    pairs: usize,
    decided: usize,
    examples: usize,
    confirmed: usize,
    /// The examples in whose direction a challenge shows a difference too. That says how strong the test of proofs is.
    also_found: usize,
    proofs: usize,
    refuted: usize,
}

/// Values that lie on either side of a keyword's value.
fn values_near(keyword: &Value) -> Vec<Value> {
    let mut values = vec![keyword.clone()];
    values.extend(keyword.as_array().into_iter().flatten().take(50).cloned());
    if let Some(number) = keyword.as_f64().filter(|number| number.abs() < 1e15) {
        values.extend([json!(number - 0.5), json!(number + 0.5)]);
        for whole in [-1, 0, 1].map(|step| number as i64 + step) {
            values.push(whole.into());
            if let Ok(count @ ..5_000) = usize::try_from(whole) {
                values.extend([json!("a".repeat(count)), Value::from_iter(0..count)]);
            }
        }
    }
    values
}

fn find_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        find_pointers(item, format!("{pointer}/{index}"), pointers);
    }
    for (key, part) in value.as_object().into_iter().flatten() {
        let key = key.replace('~', "~0").replace('/', "~1");
        find_pointers(part, format!("{pointer}/{key}"), pointers);
    }
    pointers.push(pointer);
}

/// What a part of a value is replaced by, beside the values that suit the changed keyword.
fn variants(part: &Value) -> Vec<Value> {
    match part {
        Value::String(text) => vec![json!(format!("!{text}")), json!(format!("{text}!"))],
        Value::Array(items) => {
            let shorter = items[..items.len().saturating_sub(1)].to_vec();
            vec![
                shorter.into(),
                [&items[..], items].concat().into(),
                [&items[..], &[Value::Null]].concat().into(),
            ]
        }
        Value::Object(fields) => {
            let without =
                |key| fields.clone().into_iter().filter(|(other, _)| other != key).collect();
            let more = fields.clone().into_iter().chain([("added".into(), json!([]))]).collect();
            fields.keys().take(20).map(without).chain([more]).collect()
        }
        _ => Vec::new(),
    }
}

/// The case's own texts, and those with one part replaced.
fn challenges(case: &Case, change: &Change, rng: &mut Rng) -> impl Iterator<Item = Value> + use<> {
    let mut grafts = Vec::from_iter(
        json!([null, true, 0, -1, 0.5, "", "a", "2024-02-29", [], {}])
            .as_array()
            .into_iter()
            .flatten()
            .cloned(),
    );
    for schema in [&case.grammar, &change.schema] {
        let keyword = schema.pointer(&format!("{}/{}", change.pointer, change.keyword));
        grafts.extend(keyword.into_iter().flat_map(values_near));
    }
    let parse = |texts: &[String]| {
        Vec::<Value>::from_iter(texts.iter().filter_map(|text| serde_json::from_str(text).ok()))
    };
    let (valid, mut places) = (parse(&case.accept), Vec::new());
    for (index, value) in valid.iter().enumerate() {
        let mut pointers = Vec::new();
        find_pointers(value, String::new(), &mut pointers);
        places.extend(pointers.into_iter().map(|pointer| (index, pointer)));
    }
    // In a large value, the places that have the changed subschema's name go first.
    rng.shuffle(&mut places);
    let name = change.pointer.rsplit('/').next().unwrap_or_default();
    places.sort_by_key(|(_, pointer)| !pointer.contains(name));

    let whole = [valid.clone(), parse(&case.reject), grafts.clone()].concat();
    let edited = places.into_iter().flat_map(move |(index, pointer)| {
        let value = valid[index].clone();
        let parts = [variants(value.pointer(&pointer).expect("a part")), grafts.clone()].concat();
        parts.into_iter().map(move |part| {
            let mut value = value.clone();
            *value.pointer_mut(&pointer).expect("a part") = part;
            value
        })
    });
    whole.into_iter().chain(edited).take(MOST_CHALLENGES)
}

impl Tally {
    fn note(&mut self, outcome: impl ToString) {
        *self.outcomes.entry(outcome.to_string()).or_default() += 1;
    }

    fn add(&mut self, case: &Case, rng: &mut Rng) {
        let Some(change) = change_one_keyword(&case.grammar, rng) else {
            return self.note("left out: it has no keyword");
        };
        let schemas = [&case.grammar, &change.schema];
        let [Ok(old_judge), Ok(new_judge)] =
            schemas.map(|schema| jsonschema::options().should_validate_formats(true).build(schema))
        else {
            return self.note("left out: `jsonschema` refuses one of the two");
        };
        let judge = |value: &Value| [old_judge.is_valid(value), new_judge.is_valid(value)];
        let name = format!("{} at {}/{}", case.name, change.pointer, change.keyword);

        self.pairs += 1;
        let [old, new] = schemas.map(|schema| schema.to_string().parse::<Json>().expect("JSON"));
        let builder = Grammar::builder();
        let found = match diff_schemas((&old, &builder), (&new, &builder)) {
            Ok(found) => found,
            Err(error) => {
                println!("error: {name}: {error}");
                return self.note("error");
            }
        };
        self.note(found.verdict);
        self.decided += usize::from(found.verdict != Verdict::Unknown);
        if let Some(why) = &found.why_unknown {
            println!("unknown: {name}: {why:.200}");
        }

        let mut challengers = BTreeMap::new();
        for value in challenges(case, &change, rng) {
            challengers.entry(judge(&value)).or_insert(value);
        }
        for (verdicts, example, is_proven) in [
            ([true, false], &found.only_old, found.loses_nothing),
            ([false, true], &found.only_new, found.gains_nothing),
        ] {
            let challenger = challengers.get(&verdicts);
            if let Some(text) = example {
                let is_confirmed =
                    serde_json::from_str(text).is_ok_and(|it| judge(&it) == verdicts);
                self.examples += 1;
                self.confirmed += usize::from(is_confirmed);
                self.also_found += usize::from(challenger.is_some());
                if !is_confirmed {
                    println!("not confirmed: {name}: {text:.300}");
                }
            }
            self.proofs += usize::from(is_proven);
            if let Some(value) = challenger.filter(|_| is_proven) {
                self.refuted += 1;
                println!("refuted: {name}: {:.300}", value.to_string());
            }
        }
    }
}

fn main() {
    let every = std::env::args().skip(1).find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let file = std::fs::File::open(support::shared_cases("maskbench.jsonl.gz")).expect("it opens");
    let lines = BufReader::new(flate2::read::GzDecoder::new(file)).lines();
    let mut tally = Tally::default();
    for (seed, line) in (0..).zip(lines).step_by(every) {
        let case = serde_json::from_str(&line.expect("a line")).expect("a case");
        tally.add(&case, &mut Rng::with_seed(seed));
    }

    let Tally { outcomes, pairs, decided, examples, confirmed, also_found, proofs, refuted } =
        tally;
    outcomes.iter().for_each(|(outcome, count)| println!("{count:6} {outcome}"));
    println!("{decided} of {pairs} decided ({:.2}%)", 100.0 * decided as f64 / pairs as f64);
    println!("{confirmed} of {examples} examples confirmed");
    println!(
        "{refuted} of {proofs} proofs refuted, by challenges that find {also_found} of those differences"
    );
    assert!(100 * decided >= 99 * pairs && confirmed == examples && refuted == 0);
}
