//! Derives the markers around a model's reasoning.

use serde_json::{Value, json};

use super::probe::{ANSWER, Probe, THOUGHT, TOOL, say};
use super::units::Units;

/// The fields of a message in which templates look for its reasoning. In `content`, it is a part.
const FIELDS: [&str; 4] = ["reasoning_content", "thinking", "reasoning", "content"];

#[derive(Clone, Debug)]
pub(crate) struct ReasoningMarkers {
    pub(crate) open: String,
    pub(crate) close: String,
    /// The field that the template reads earlier reasoning from, if it reads any.
    pub(crate) field: Option<&'static str>,
}

pub(super) fn derive(plain: Probe<'_>) -> Option<ReasoningMarkers> {
    let with_tools = Probe { has_tools: true, ..plain };
    // Some templates keep only the reasoning that leads to a call.
    let call = with_tools.calling("", &[&json!({"city": "Oslo"})]);
    let attempts = [(plain, say("assistant", ANSWER), ANSWER), (with_tools, call, TOOL)];
    let from_message = attempts.iter().find_map(|(probe, message, sentinel)| {
        FIELDS.into_iter().find_map(|field| from_message(*probe, message, sentinel, field))
    });
    from_message.or_else(|| from_prompt(plain))
}

/// Compares the model's turn with reasoning to the same turn without.
fn from_message(
    probe: Probe<'_>,
    message: &Value,
    sentinel: &str,
    field: &'static str,
) -> Option<ReasoningMarkers> {
    let (units, thinking) = (probe.units(), Probe { thinks: true, ..probe });
    let mut reasoned = message.clone();
    reasoned[field] = match field {
        "content" => {
            json!([{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": ANSWER}])
        }
        _ => THOUGHT.into(),
    };
    let rendered = thinking.render(&[reasoned], false)?;
    // A template that expects a string may print the list of parts as it is.
    if field == "content" && (sentinel != ANSWER || rendered.contains("type")) {
        return None;
    }
    let (before, after) = rendered.split_once(THOUGHT)?;
    let (between, _) = after.split_once(sentinel)?;

    // What a turn without reasoning also has in front of its text is no part of the closing marker.
    // But that turn may have an empty reasoning, and so hold all of `between`.
    let unreasoned = probe.turn(message.clone())?;
    let shared = units.common_end(between, unreasoned.split_once(sentinel)?.0);
    let close = match &between[..between.len() - shared.len()] {
        close if close.trim().is_empty() && sentinel == TOOL => before_call(probe, between)?,
        close if close.trim().is_empty() || shared.trim().is_empty() => between,
        close => close,
    };
    let open = opening(thinking, before, close)?;
    (!close.trim().is_empty()).then(|| ReasoningMarkers {
        open,
        close: close.into(),
        field: Some(field).filter(|&field| field != "content"),
    })
}

/// `between` is a closing marker and then the start of a call. The marker is the part that also
/// comes before an answer.
fn before_call<'t>(probe: Probe<'_>, between: &'t str) -> Option<&'t str> {
    let answered = probe.render(&[say("assistant", ANSWER)], false)?;
    let (lead, _) = answered.split_once(ANSWER)?;
    let mut starts = between.char_indices().rev().map(|(at, _)| &between[..at]);
    starts.find(|start| lead.ends_with(start))
}

/// `before` is all from the question to the reasoning. It starts with the header of the model's
/// turn, which the prompt and an earlier turn have too.
fn opening(probe: Probe<'_>, before: &str, close: &str) -> Option<String> {
    let (units, prompt) = (probe.units(), probe.prompt()?);
    let history = probe.render(&[say("assistant", ANSWER), say("user", "And?")], false);
    let header = units.common_start(before, &prompt);
    let header = history.map_or(header, |history| units.common_start(header, &history));
    let own = [&before[header.len()..], &prompt[header.len()..]];
    let own = own.into_iter().find(|own| !own.trim().is_empty() && !own.contains(close.trim()));
    own.or_else(|| unique_end(units, before)).map(str::to_owned)
}

/// The shortest end of `text` that starts with a marker, and doesn't occur earlier in it.
fn unique_end<'t>(units: Units<'_>, text: &'t str) -> Option<&'t str> {
    units.ends_from_markers(text).into_iter().find(|end| text.matches(end.trim()).count() == 1)
}

/// For a template that writes no earlier reasoning: a marker just before the answer whose closing
/// twin the template mentions, such as `<think>` and `</think>`.
fn from_prompt(probe: Probe<'_>) -> Option<ReasoningMarkers> {
    let (units, source) = (probe.units(), probe.renderer.template.source(false));
    let answered = probe.render(&[say("assistant", ANSWER)], false)?;
    let (before_answer, turn_end) = answered.split_once(ANSWER)?;
    let prompts =
        [Probe { thinks: true, ..probe }.prompt()?, probe.prompt()?, before_answer.into()];
    prompts.iter().find_map(|prompt| {
        units.ends_from_markers(prompt).into_iter().take(2).find_map(|end| {
            let marker = *units.of(end).first()?;
            let brackets = marker.find(char::is_alphanumeric)?;
            let twin = format!("{}/{}", &marker[..brackets], &marker[brackets..]);
            if !source.contains(&twin) || turn_end.contains(&twin) {
                return None;
            }
            // A blank line follows the twin, unless an empty reasoning shows something else.
            let empty = prompts[1..].iter().find_map(|text| text.rsplit_once(&twin));
            let after = empty.filter(|(before, after)| {
                after.trim().is_empty() && (!after.is_empty() || before.ends_with(marker))
            });
            let close = [&*twin, after.map_or("\n\n", |(_, after)| after)].concat();
            Some(ReasoningMarkers { open: marker.into(), close, field: None })
        })
    })
}
