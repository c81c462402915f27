//! Cuts a rendered turn down to what the model writes after its reasoning.

use super::probe::{ANSWER, Probe, TOOL, say};
use super::reasoning::ReasoningMarkers;
use serde_json::Value;

/// What a template writes around an answer in text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    /// What stands for the reasoning in a turn that has none, such as `<think></think>`.
    pub(crate) no_reasoning: String,
    pub(crate) header: String,
    /// What follows the text, up to the end token.
    pub(crate) end: String,
}

#[derive(Clone, Copy)]
pub(super) struct Turns<'a> {
    pub(super) probe: Probe<'a>,
    pub(super) reasoning: Option<&'a ReasoningMarkers>,
}

impl Turns<'_> {
    pub(super) fn frame(self) -> Option<Frame> {
        let turn = self.probe.turn(say("assistant", ANSWER))?;
        let (no_reasoning, body) = self.split_reasoning(&turn);
        let (header, trailer) = body.split_once(ANSWER)?;
        let end = self.without_turn_end(trailer);
        let prompt = self.probe.prompt()?;
        let is_header = !header.trim().is_empty() && !prompt.trim_end().ends_with(header.trim());
        let markers = self.reasoning.iter().flat_map(|markers| [&markers.open, &markers.close]);
        let is_in_prompt = markers.into_iter().any(|one| prompt.trim_end().ends_with(one.trim()));
        Some(Frame {
            no_reasoning: if is_in_prompt { String::new() } else { no_reasoning.into() },
            header: if is_header { header.into() } else { String::new() },
            end: if end.trim().is_empty() { String::new() } else { end.into() },
        })
    }

    /// The turn for a message with calls, without reasoning and without its end token.
    pub(super) fn body(self, message: Value) -> Option<String> {
        let turn = self.probe.turn(message)?;
        let (_, body) = self.split_reasoning(&turn);
        let last = body.rfind(TOOL)?;
        Some([&body[..last], self.without_turn_end(&body[last..])].concat())
    }

    /// Splits a turn after the empty reasoning that it starts with, if it does.
    fn split_reasoning(self, turn: &str) -> (&str, &str) {
        let Some(ReasoningMarkers { close, .. }) = self.reasoning else { return ("", turn) };
        let first = [ANSWER, TOOL].iter().filter_map(|sentinel| turn.find(sentinel)).min();
        let lead = &turn[..first.unwrap_or(0)];
        let found = [close.trim_start(), close.trim()]
            .into_iter()
            .find_map(|close| Some(lead.find(close)? + close.len()));
        turn.split_at(found.unwrap_or(0))
    }

    /// Cuts `text` where the model would write an end token.
    fn without_turn_end(self, text: &str) -> &str {
        let (renderer, units) = (self.probe.renderer, self.probe.units());
        let vocabulary = renderer.vocabulary;
        let token =
            |unit: &str| vocabulary.token_named(unit).filter(|&id| vocabulary.is_special(id));
        let is_end = |unit: &str| {
            unit == renderer.eos_token
                || token(unit).is_some_and(|id| vocabulary.end_tokens().contains(&id))
        };
        if let Some(cut) = units.before(text, is_end) {
            return cut;
        }
        match units.of(text.trim_end()).last() {
            // The model writes this token too, and then an end token that the template leaves out.
            Some(last) if token(last).is_some() => text,
            _ => self.without_likely_end(text).unwrap_or(text),
        }
    }

    /// The vocabulary doesn't know the template's end token, so it is taken to be the last marker
    /// of an answer.
    fn without_likely_end(self, text: &str) -> Option<&str> {
        let (probe, units) = (self.probe, self.probe.units());
        let trailer = |more: &[Value]| {
            let rendered = probe.render(more, false)?;
            Some(rendered.split_once(ANSWER)?.1.to_owned())
        };
        let answer = say("assistant", ANSWER);
        let after_answer = trailer(std::slice::from_ref(&answer))?;
        let last_marker =
            |text| units.of(str::trim_end(text)).pop().filter(|one| units.is_marker(one));
        // Some templates open the next turn whether they are asked to or not.
        let after_question = probe.render(&[], false)?;
        if (probe.prompt()? == after_question || last_marker(&after_answer).is_none())
            && !after_question.is_empty()
            && let Some(cut) = text.strip_suffix(&after_question)
        {
            return Some(cut);
        }
        let Some(end) = last_marker(&after_answer) else {
            // Others end an answer only when a message follows it.
            let in_history = trailer(&[answer, say("user", "And?")])?;
            let end = *units.of(in_history.trim_start()).first()?;
            return units.before(text, |unit| unit == end && units.is_marker(end));
        };
        // Calls may have an end token of their own.
        units
            .before(text, |unit| unit == end)
            .or_else(|| text.trim_end().strip_suffix(last_marker(text)?))
    }
}
