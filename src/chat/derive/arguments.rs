//! Derives how a template writes a call's arguments.

use serde_json::{Value, json};

use super::probe::TOOL;
use super::turn::Turns;
use crate::json::{Json, split_json};
use crate::tools::ToolFormat;

pub(super) const KEYS: [&str; 2] = ["zqkeya", "zqkeyb"];
pub(super) const TEXT: &str = "zqtext";
const AWKWARD: &str = "zq<&\n\\zq";
const NUMBERS: [u32; 2] = [7305, 8164];

/// One reading of how the arguments are written.
pub(super) struct Candidate {
    /// Only its fields about arguments are set.
    pub(super) format: ToolFormat,
    /// What it takes for the text of [`sample`].
    pub(super) sample_text: String,
}

/// The simplest arguments: one number, which no template puts in quotes.
pub(super) fn sample() -> Value {
    json!({KEYS[0]: NUMBERS[0]})
}

/// The readings that fit, the likeliest first.
pub(super) fn candidates(turns: Turns<'_>) -> Option<Vec<Candidate>> {
    let render = |value: Value| turns.body(turns.probe.calling("", &[&json!({KEYS[0]: value})]));
    let one = render(NUMBERS[0].into())?;
    let key_at = one.find(KEYS[0])?;
    let mut format = ToolFormat::new("", "");
    let from_brace = one[..key_at].rfind('{').map_or("", |brace| &one[brace..]);
    let is_sample = |text: &&str| text.parse().is_ok_and(|read: Json| read == sample());
    if let Some(object) = split_json(from_brace).map(|(object, _)| object).filter(is_sample) {
        return Some(vec![Candidate { format, sample_text: object.into() }]);
    }

    let (list, object) = (render(json!([TEXT]))?, render(json!({KEYS[1]: TEXT}))?);
    format.python =
        list.contains(&format!("['{TEXT}']")) || object.contains(&format!("'{TEXT}'}}"));
    let quote = list.split_once(TEXT).and_then(|(before, after)| {
        let (_, quote) = before.rsplit_once('[')?;
        after.starts_with(&format!("{quote}]")).then_some(quote)
    });
    let bare = [format!("{{{}:{}}}", KEYS[0], NUMBERS[0]), python_object()];
    if let Some(sample_text) = bare.into_iter().find(|text| from_brace.starts_with(text)) {
        format.quote = quote.filter(|_| !format.python).map(str::to_owned);
        return Some(vec![Candidate { format, sample_text }]);
    }
    tagged(turns, &one, format, &render)
}

fn python_object() -> String {
    format!("{{'{}': {}}}", KEYS[0], NUMBERS[0])
}

/// Arguments that come one by one. Two of them are rendered as
/// `head KEY between 7305 middle KEY between 8164 tail`. The `middle` starts with what closes an
/// argument, as `tail` does, and ends with what opens one, as `head` does.
fn tagged(
    turns: Turns<'_>,
    one: &str,
    mut format: ToolFormat,
    render: &dyn Fn(Value) -> Option<String>,
) -> Option<Vec<Candidate>> {
    let units = turns.probe.units();
    let numbers = NUMBERS.map(|number| number.to_string());
    let arguments = json!({KEYS[0]: NUMBERS[0], KEYS[1]: NUMBERS[1]});
    let two = turns.body(turns.probe.calling("", &[&arguments]))?;
    let (head, rest) = one.split_once(KEYS[0])?;
    let (between, tail) = rest.split_once(&numbers[0])?;
    let (middle, _) = two.split_once(&numbers[0])?.1.split_once(KEYS[1])?;

    // All that comes between the key and `tail`, for a value.
    let written = |value: Value| {
        let rendered = render(value)?;
        Some(rendered.split_once(KEYS[0])?.1.strip_suffix(tail)?.to_owned())
    };
    let string = written(TEXT.into())?;
    let (before_string, close) = string.split_once(TEXT)?;
    let mut between_pattern = between.to_owned();
    if let Some(open) = before_string.strip_prefix(between) {
        let awkward = written(AWKWARD.into());
        let awkward = awkward.as_ref().and_then(|text| text.strip_prefix(between));
        format.strings = string_forms(open, close, awkward.unwrap_or_default());
    } else {
        let start = units.common_start(between, before_string);
        let end = units.common_end(&between[start.len()..], &before_string[start.len()..]);
        between_pattern = format!("{start}{{type}}{end}");
        let samples = [json!(TEXT), json!(1), json!(true), json!(null), json!([1]), sample()];
        let names = ["string", "number", "boolean", "null", "array", "object"];
        for (name, value) in names.into_iter().zip(samples) {
            let Some(text) = written(value) else { continue };
            let (word, _) = text.strip_prefix(start)?.split_once(end)?;
            if word != name {
                format.types.insert(name.into(), word.into());
            }
        }
    }

    let (middle, tail) = (middle.replace(KEYS[0], "{name}"), tail.replace(KEYS[0], "{name}"));
    let longest_after = units.common_start(&middle, &tail);
    let head = head.rsplit(TOOL).next()?;
    // Whitespace between two arguments may close the first, or only separate them.
    let mut afters = vec![longest_after, longest_after.trim_end()];
    afters.dedup();
    let candidates = afters.into_iter().flat_map(|after| {
        let rest = &middle[after.len()..];
        let longest_before = units.common_end(rest, head);
        let mut befores = vec![longest_before, longest_before.trim_start()];
        befores.dedup();
        befores.into_iter().map(move |before| (before, &rest[..rest.len() - before.len()], after))
    });
    let candidates = candidates.map(|(before, separator, after)| {
        let mut format = format.clone();
        format.argument = Some(format!("{before}{{name}}{between_pattern}{{value}}{after}"));
        format.argument_separator = separator.into();
        let after = after.replace("{name}", KEYS[0]);
        Candidate { format, sample_text: [before, KEYS[0], between, &numbers[0], &after].concat() }
    });
    Some(candidates.collect())
}

/// `open` and `close` are around a plain string, and `awkward` is how [`AWKWARD`] is written.
fn string_forms(open: &str, close: &str, awkward: &str) -> Vec<String> {
    let (plain, quoted) = (format!("{open}{{text}}{close}"), "{quoted}".to_owned());
    let is_raw = awkward.contains(AWKWARD);
    let awkward = awkward.replace(AWKWARD, "{text}");
    match open {
        // Quotes with no escapes can't hold every string, so JSON's are allowed too.
        "'" if is_raw => vec![plain, quoted],
        "'" | "\"" => vec![quoted],
        // A template may wrap only the strings that need it.
        _ if is_raw && awkward != plain => vec![plain, awkward],
        "" => Vec::new(),
        _ => vec![plain],
    }
}
