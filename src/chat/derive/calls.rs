//! Derives a tool format from how a template writes one call and three.

use serde_json::{Value, json};

use super::arguments::{self, Candidate, KEYS, TEXT, sample};
use super::probe::{ANSWER, IDS, TOOL};
use super::turn::Turns;
use super::units::Units;
use crate::error::Warning;
use crate::tools::{ToolFormat, Tools};

/// The format in which the template writes calls. It is one that reads them back.
pub(super) fn derive(turns: Turns<'_>) -> Option<ToolFormat> {
    let candidates = arguments::candidates(turns)?.into_iter();
    let formats = candidates.filter_map(|candidate| around_arguments(turns, candidate));
    let plain = json!({KEYS[0]: TEXT, KEYS[1]: 1});
    let formats: Vec<_> = formats.filter(|format| reads_back(turns, format, &plain)).collect();

    // The keys are in alphabetical order, since some templates sort them.
    let nested = json!({"a": [1, TEXT, false], "b": true, "c": {KEYS[0]: TEXT}, "d": null});
    let hard = [json!({}), nested];
    let misses = |format| hard.iter().filter(|one| !reads_back(turns, format, one)).count();
    let (misses, format) = formats.iter().map(|one| (misses(one), one)).min_by_key(|&(n, _)| n)?;
    let mut format = with_python_quotes(format.clone());
    if misses > 0 {
        let message = "the chat template writes some arguments in a way that no tool format \
                       describes, so the model has to write lists and objects as JSON";
        format.notes.0.push(Warning::new(message, None));
    }
    Some(format)
}

/// A model that writes a call as Python does, as `f(a="b", c=1)`, puts quotes around its strings
/// and nothing else. Some templates write earlier calls with no quotes, or with quotes around
/// every value. Taken at their word, they would keep the quotes in a string, or refuse a number.
fn with_python_quotes(mut format: ToolFormat) -> ToolFormat {
    let is_python = format.calls.iter().all(|call| call.contains("{name}({arguments})"));
    let value = format.argument.as_deref().and_then(|argument| argument.strip_prefix("{name}="));
    let strings: &[&str] = match value.filter(|_| is_python && format.strings.is_empty()) {
        Some("{value}") => &["{quoted}", "{text}"],
        Some("\"{value}\"" | "'{value}'") => &["{quoted}"],
        _ => return format,
    };
    format.strings = strings.iter().map(|&form| form.into()).collect();
    format.argument = Some("{name}={value}".into());
    format.python = format.quote.is_none();
    format
}

/// Whether the format reads the template's rendering of calls with these arguments.
fn reads_back(turns: Turns<'_>, format: &ToolFormat, arguments: &Value) -> bool {
    let calls = vec![arguments; if format.separator.is_some() { 2 } else { 1 }];
    let read = || {
        let tools = json!([{"name": TOOL, "parameters": {"type": "object"}}]);
        let body = turns.body(turns.probe.calling("", &calls))?;
        Tools::from_json(&tools).ok()?.parse(format, &body).ok()
    };
    read().is_some_and(|(text, read)| {
        text.is_empty() && read.iter().map(|call| &call.arguments).eq(calls.iter().copied())
    })
}

/// Three calls are rendered as `first ARGUMENTS middle ARGUMENTS middle ARGUMENTS last`. The
/// `middle` starts with what closes a call, as `last` does, and ends with what opens one, as
/// `first` does. What is left of the three is the separator, the end and the start.
fn around_arguments(turns: Turns<'_>, candidate: Candidate) -> Option<ToolFormat> {
    let Candidate { mut format, sample_text } = candidate;
    let units = turns.probe.units();
    let pieces = |count: usize| {
        let body = turns.body(turns.probe.calling("", &vec![&sample(); count]))?;
        let body = IDS.iter().fold(body.replace(TOOL, "{name}"), |all, id| all.replace(id, "{id}"));
        let pieces: Vec<_> = body.split(&sample_text).map(str::to_owned).collect();
        (pieces.len() == count + 1).then_some(pieces)
    };
    let (mut open, close);
    if let Some(pieces) = pieces(3).map(|pieces| with_counters(units, pieces)) {
        let [first, middle, _, last] = &pieces[..] else { return None };
        close = units.common_start(middle, last).to_owned();
        let rest = &middle[close.len()..];
        open = units.common_end(rest, first).to_owned();
        format.start = first[..first.len() - open.len()].into();
        format.separator = Some(rest[..rest.len() - open.len()].into());
        format.end = last[close.len()..].into();
    } else {
        [open, close] = pieces(1)?.try_into().ok()?;
    }

    let frame = turns.frame().unwrap_or_default();
    if format.start.trim().is_empty() && frame.header.is_empty() {
        // Free text can come before calls only if `start` has something that ends it.
        let trigger: String = open.drain(..trigger_length(units, &open)).collect();
        format.start += &trigger;
        format.separator.iter_mut().for_each(|separator| *separator += &trigger);
    }
    (format.answer, format.answer_end) = (frame.header, frame.end);
    format.preamble = preamble(turns, &format, &open);
    let call = format!("{}{{arguments}}{close}", with_json_name(&open));
    // A template may write the end only after several calls. Each call then may or may not have it.
    let is_ended = format.end.is_empty() || pieces(1)?.last()?.ends_with(&format.end);
    let ended = (!is_ended).then(|| call.clone() + &std::mem::take(&mut format.end));
    format.calls = ended.into_iter().chain([call]).collect();
    Some(format)
}

/// Puts `{index}` for each number that differs between the second call and the third.
fn with_counters(units: Units<'_>, pieces: Vec<String>) -> Vec<String> {
    let is_number = |unit: &str| unit.bytes().all(|byte| byte.is_ascii_digit());
    let (second, third) = (units.of(&pieces[1]), units.of(&pieces[2]));
    let pairs = second.windows(3).zip(third.windows(3));
    let differing = pairs.filter(|(one, other)| one[1] != other[1] && is_number(one[1]));
    let neighbours: Vec<_> = differing.map(|(one, _)| (one[0], one[2])).collect();
    let replace = |piece: &String| {
        let mut own = units.of(piece);
        for at in 1..own.len().saturating_sub(1) {
            if is_number(own[at]) && neighbours.contains(&(own[at - 1], own[at + 1])) {
                own[at] = "{index}";
            }
        }
        own.concat()
    };
    pieces.iter().map(replace).collect()
}

/// How much of what opens a call can end free text: its first marker, or else its first line of
/// fixed text. A bare JSON object has no such part.
fn trigger_length(units: Units<'_>, open: &str) -> usize {
    let visible = open.trim_start();
    let length = match units.of(visible).first() {
        Some(first) if units.is_marker(first) => first.len(),
        _ => {
            let fixed = &visible[..visible.find(['{', '\n']).unwrap_or(visible.len())];
            if fixed.contains(char::is_alphanumeric) { fixed.len() } else { return 0 }
        }
    };
    open.len() - visible.len() + length
}

/// How text before calls is written, in a format whose answers have a header.
fn preamble(turns: Turns<'_>, format: &ToolFormat, open: &str) -> Option<String> {
    let body = turns.body(turns.probe.calling(ANSWER, &[&sample()]))?;
    let (before, after) = body.split_once(ANSWER)?;
    let fixed = open.split('{').next().filter(|fixed| !fixed.is_empty()).unwrap_or(TOOL);
    let between =
        &after[..after.split_once(TOOL).map(|(one, _)| [one, TOOL].concat())?.rfind(fixed)?];
    let is_usable = ![&*format.answer, before, between].contains(&"");
    is_usable.then(|| format!("{before}{{text}}{between}"))
}

/// A name in quotes after `:` or `{` is a JSON string, whether the template escapes it or not.
fn with_json_name(open: &str) -> String {
    match open.split_once("\"{name}\"") {
        Some((before, after)) if before.trim_end().ends_with([':', '{']) => {
            format!("{before}{{name_json}}{after}")
        }
        _ => open.into(),
    }
}
