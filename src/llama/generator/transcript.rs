//! Splits what a model writes into its reasoning, its text and its calls, as it arrives.
//!
//! The events and the final result come from the same pieces, so they always agree.

use super::cutter::Cutter;
use super::prompt::Prompt;
use super::{Event, Finish, Generation};
use crate::error::Result;
use crate::tools::{ToolEvent, ToolParser};

pub(super) struct Transcript {
    /// With how many bytes of its opening marker are still to come.
    thinking: Option<(Cutter, usize)>,
    parser: Option<ToolParser>,
    /// Ends the text at the caller's stop strings, and at the marker that follows an answer.
    cutter: Cutter,
    /// That marker, if no grammar puts it at the very end.
    own_stop: Option<String>,
    calls_begun: usize,
    raw: String,
    reasoning: Option<String>,
    text: String,
    events: Vec<Event>,
}

impl Transcript {
    pub(super) fn new(
        prompt: &Prompt,
        parser: Option<ToolParser>,
        stops: &[String],
        has_grammar: bool,
    ) -> Result<Self> {
        let thinking = prompt.reasoning.as_ref().map(|markers| {
            let close = Some(markers.close().trim()).filter(|close| !close.is_empty());
            let stops = vec![close.unwrap_or(markers.close()).into()];
            (Cutter::new(stops, "").trimming(), markers.open().len())
        });
        let end = &prompt.answer_end;
        let own_stop = (!has_grammar && !end.is_empty()).then(|| end.trim().to_owned());
        let mut transcript = Self {
            thinking,
            parser,
            cutter: Cutter::default(),
            own_stop,
            calls_begun: 0,
            raw: prompt.prefill.opening.clone(),
            reasoning: prompt.prefill.reasoning.clone(),
            text: String::new(),
            events: prompt.prefill.reasoning.clone().map(Event::Reasoning).into_iter().collect(),
        };
        // A stop string in the caller's own text stops nothing.
        transcript.push_answer(&prompt.prefill.text)?;
        let stops = stops.iter().chain(&transcript.own_stop).cloned().collect();
        transcript.cutter = Cutter::new(stops, if has_grammar { end } else { "" });
        Ok(transcript)
    }

    /// Takes more of the reasoning, or of the markers before the answer.
    pub(super) fn push_opening(&mut self, piece: &str) {
        self.raw += piece;
        let Some((cutter, marker_left)) = &mut self.thinking else { return };
        let skipped = piece.len().min(*marker_left);
        *marker_left -= skipped;
        let sure = cutter.push(&piece[skipped..]);
        self.add_reasoning(sure);
    }

    pub(super) fn push_answer(&mut self, piece: &str) -> Result<()> {
        self.raw += piece;
        let events = match &mut self.parser {
            Some(parser) => parser.push(piece)?,
            None => vec![ToolEvent::Text(piece.into())],
        };
        self.add(events);
        Ok(())
    }

    /// Whether a stop string or the answer's own marker has ended the output.
    pub(super) fn has_stopped(&self) -> bool {
        self.cutter.stopped_at().is_some()
    }

    /// How long the text is so far, with what is held back.
    pub(super) fn text_length(&self) -> usize {
        let in_parser = self.parser.as_ref().map_or(0, ToolParser::held_back);
        self.text.len() + self.cutter.held_back() + in_parser
    }

    /// Lets out all that is held back.
    pub(super) fn end(&mut self, finish: Finish) -> Result<()> {
        if let Some((cutter, _)) = self.thinking.as_mut().filter(|_| self.reasoning.is_some()) {
            let rest = cutter.end();
            self.add_reasoning(rest);
        }
        if !self.has_stopped()
            && let Some(parser) = &mut self.parser
        {
            match parser.end() {
                Ok(events) => self.add(events),
                Err(error) if finish == Finish::Stop => return Err(error),
                // The output was cut off inside a call.
                Err(_) => {}
            }
        }
        let rest = self.cutter.end();
        self.add_text(rest);
        Ok(())
    }

    pub(super) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub(super) fn write_into(self, result: &mut Generation) {
        let stop = self.cutter.stopped_at();
        result.stop_string = stop.filter(|_| stop != self.own_stop.as_deref()).map(str::to_owned);
        if let Some(parser) =
            self.parser.filter(|_| result.finish == Finish::Stop && stop.is_none())
        {
            result.tool_calls = parser.calls().to_vec();
        }
        result.overruled_at = result.overruled_at.map(|at| at.min(self.text.len()));
        (result.raw, result.reasoning, result.text) = (self.raw, self.reasoning, self.text);
    }

    fn add(&mut self, events: Vec<ToolEvent>) {
        for event in events {
            match event {
                _ if self.has_stopped() => return,
                ToolEvent::Text(text) => {
                    let sure = self.cutter.push(&text);
                    self.add_text(sure);
                }
                ToolEvent::Call { id, name, namespace } => {
                    let rest = self.cutter.end();
                    self.add_text(rest);
                    self.events.push(Event::ToolCall {
                        index: self.calls_begun,
                        id,
                        name,
                        namespace,
                    });
                    self.calls_begun += 1;
                }
                ToolEvent::Arguments(json) => {
                    self.events.push(Event::ToolArguments { index: self.calls_begun - 1, json });
                }
            }
        }
    }

    fn add_reasoning(&mut self, piece: String) {
        self.reasoning.get_or_insert_default().push_str(&piece);
        self.events.extend((!piece.is_empty()).then_some(Event::Reasoning(piece)));
    }

    fn add_text(&mut self, piece: String) {
        self.text += &piece;
        self.events.extend((!piece.is_empty()).then_some(Event::Text(piece)));
    }
}
