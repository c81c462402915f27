//! Near misses of a schema: valid values with one edit, which the checker finds exactly one fault in.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::NearMiss;
use crate::error::Result;
use crate::grammar::Whitespace;
use crate::grammar::front::schema::{Input, Open, with_checker};
use crate::json::Json;
use crate::limits::Limit;
use crate::testing::{Reason, TextSampler};

/// Random values, beside the covering ones. They supply the items and entries that make a container too large.
const SAMPLES: u64 = 24;

/// How many values each subschema is tried on.
const VALUES_PER_SUBSCHEMA: usize = 3;

/// A value of each type, and a fraction.
const STRANGERS: &str = r#"[null, 0, 0.5, "", "x", true, [], {}]"#;

pub(super) fn violations(sampler: &mut TextSampler, input: Input<'_>) -> Result<Vec<NearMiss>> {
    let mut texts = sampler.cover()?;
    texts.sort_by_key(String::len);
    let mut small = sampler.clone().max_len(sampler.max_len.min(400));
    texts.extend((0..SAMPLES).filter_map(|seed| small.sample(seed).ok()));
    let values = Vec::from_iter(texts.iter().filter_map(|text| Json::parse_output(text).ok()));
    let limits = sampler.grammar.limits();
    let (mut found, mut fuel) = (IndexMap::new(), limits.fuel(Limit::CompileWork));
    with_checker(input, limits, |checker| {
        let mut tried = IndexMap::<_, FxHashSet<_>>::new();
        for value in &values {
            for visit in checker.check(value, Open::NONE)?.visits {
                let Some(own) = value.pointer(&visit.pointer) else { continue };
                let tried = tried.entry(std::ptr::from_ref(visit.schema)).or_default();
                if tried.len() >= VALUES_PER_SUBSCHEMA || !tried.insert(own.to_string()) {
                    continue;
                }
                let peers =
                    Vec::from_iter(values.iter().filter_map(|it| it.pointer(&visit.pointer)));
                for edit in edits(own, visit.schema, &peers, sampler.max_len) {
                    let edited = replaced(value, &visit.pointer, edit);
                    let text = written(&edited, input.options.spelling().whitespace);
                    fuel.spend(text.len() / 8)?;
                    let Ok([fault]) =
                        <[_; 1]>::try_from(checker.check(&edited, Open::NONE)?.faults)
                    else {
                        continue;
                    };
                    // One keyword such as `required` may hold several constraints.
                    let detail =
                        matches!(fault.keyword, "required" | "dependentRequired" | "dependencies");
                    let key = (fault.place.clone(), detail.then(|| fault.message.clone()));
                    if !found.contains_key(&key) && !sampler.is_match(&text)? {
                        found.insert(key, NearMiss { text, reason: Reason::from(fault) });
                    }
                }
            }
        }
        Ok(found.into_values().collect())
    })
}

/// Changes to a valid value that may break one of a subschema's keywords. `peers` are valid values for the same place.
fn edits(value: &Json, schema: &Json, peers: &[&Json], max_len: usize) -> Vec<Json> {
    let count = |name| schema[name].as_f64().map(|it| it as usize).filter(|&it| it < max_len);
    let sizes = |min, max| {
        [count(min).and_then(|it| it.checked_sub(1)), count(max).map(|it| it + 1)]
            .into_iter()
            .flatten()
    };
    let mut edits = Vec::new();
    match value {
        Json::Number(_) => {
            let step = schema["multipleOf"].as_f64().unwrap_or(1.0);
            edits.extend(
                ["exclusiveMinimum", "exclusiveMaximum"]
                    .iter()
                    .map(|it| schema[*it].clone())
                    .filter(Json::is_number),
            );
            for base in [&schema["minimum"], &schema["maximum"], value]
                .into_iter()
                .filter(|it| it.is_number())
            {
                edits.push(base.clone());
                edits.extend(
                    [step, -step, 1.0, -1.0, step / 2.0]
                        .into_iter()
                        .filter_map(|it| plus(base, it)),
                );
            }
        }
        Json::String(text) => {
            let filler = text.chars().last().unwrap_or('a');
            let resized =
                |len| String::from_iter(text.chars().chain(std::iter::repeat(filler)).take(len));
            edits.extend(sizes("minLength", "maxLength").map(|len| resized(len).into()));
            let start = resized(text.chars().count().saturating_sub(1));
            let rest = String::from_iter(text.chars().skip(1));
            let changed = [
                format!("{start}x"),
                format!("{start} "),
                format!(" {rest}"),
                start,
                format!("{text}x"),
            ];
            edits.extend(
                changed
                    .into_iter()
                    .chain([" ".repeat(text.chars().count().max(1))])
                    .map(Json::from),
            );
        }
        Json::Array(items) => {
            let others = Vec::from_iter(peers.iter().flat_map(|it| it.children()));
            let mut seen = FxHashSet::default();
            let distinct = Vec::from_iter(
                items.iter().chain(others.iter().copied()).filter(|it| seen.insert(it.to_string())),
            );
            for len in sizes("minItems", "maxItems").chain([items.len() + 1]) {
                edits.push(distinct.iter().copied().cycle().take(len).cloned().collect());
                edits.push(
                    items
                        .iter()
                        .chain(items.last().into_iter().cycle())
                        .take(len)
                        .cloned()
                        .collect(),
                );
            }
            if let [first, rest @ ..] = &items[..] {
                edits
                    .push([first, first].into_iter().chain(rest.iter().skip(1)).cloned().collect());
            }
            edits.push(items.iter().cloned().chain([Json::Null]).collect());
        }
        Json::Object(fields) => {
            let entries = || fields.iter().map(|(key, value)| (key.clone(), value.clone()));
            edits.extend(
                fields.keys().map(|key| Json::from_iter(entries().filter(|it| it.0 != *key))),
            );
            let filler = fields.values().last().cloned().unwrap_or_default();
            edits.extend(
                ["extra", " "]
                    .map(|key| Json::from_iter(entries().chain([(key.into(), filler.clone())]))),
            );
            for len in sizes("minProperties", "maxProperties") {
                let others = peers.iter().filter_map(|it| it.as_object()).flatten();
                let others = others.map(|(key, value)| (key.clone(), value.clone()));
                let made_up = (0..len).map(|index| (format!("extra{index}"), filler.clone()));
                let all = IndexMap::<_, _>::from_iter(entries().chain(others).chain(made_up));
                edits.push(Json::from_iter(all.into_iter().take(len)));
            }
        }
        &Json::Bool(truth) => edits.push((!truth).into()),
        Json::Null => {}
    }
    edits.extend(
        schema["not"]["enum"].children().take(1).chain(schema["not"].get("const")).cloned(),
    );
    edits.extend(Json::parse_output(STRANGERS).iter().flat_map(Json::children).cloned());
    edits
}

fn plus(number: &Json, change: f64) -> Option<Json> {
    match number.to_string().parse::<i128>() {
        Ok(whole) if change.fract() == 0.0 => {
            whole.checked_add(change as i128)?.to_string().parse().ok()
        }
        // Twelve digits drop the noise of adding floats.
        _ => format!("{:.11e}", number.as_f64()? + change)
            .parse::<f64>()
            .ok()?
            .to_string()
            .parse()
            .ok(),
    }
}

fn replaced(value: &Json, pointer: &str, new: Json) -> Json {
    let mut copy = value.clone();
    let part = pointer.split('/').skip(1).try_fold(&mut copy, |outer, step| match outer {
        Json::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => outer.get_mut(crate::json::unescape_key(step)),
    });
    part.into_iter().zip([new]).for_each(|(part, new)| *part = new);
    copy
}

/// A value in the layout that the grammar asks for.
fn written(value: &Json, layout: Whitespace) -> String {
    match layout {
        Whitespace::Pretty => format!("{value:#}"),
        // Only the layout has line breaks, since strings escape theirs.
        Whitespace::Spaced => format!("{value:#}").split('\n').map(str::trim_start).fold(
            String::new(),
            |text, line| {
                let blank = if text.ends_with(',') { " " } else { "" };
                text + blank + line
            },
        ),
        Whitespace::Bounded | Whitespace::Compact => value.to_string(),
    }
}
