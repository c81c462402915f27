//! Splits what a model writes into its reasoning, its text and its calls, as it arrives.
//!
//! The events and the final result come from the same pieces, so they always agree.

use super::cutter::Cutter;
use super::plan::Plan;
use super::values::Outline;
use super::{Event, Finish, Generation};
use crate::error::Result;
use crate::grammar::Reasoning;
use crate::grammar::front::markers::is_triggered_by_token;
use crate::tools::{ToolEvent, ToolParser};

#[derive(Clone)]
pub(super) struct Transcript {
    /// Ends the reasoning. It comes with how many bytes of the opening marker are still to come.
    reasoning_cutter: Option<(Cutter, usize)>,
    unasked: Unasked,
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
    pub(super) outline: Outline,
    /// Whether the answer is a schema's JSON, and whether it is all reasoning.
    is_json: bool,
    is_thinking: bool,
    has_confidence: bool,
}

/// How far a free answer is through reasoning that the model has begun by itself.
#[derive(Clone)]
enum Unasked {
    /// The output so far is this, which may be the start of the opening marker. The cutter is for the reasoning.
    Possible(Reasoning, Box<Cutter>, String),
    Inside,
    /// Only whitespace has followed the closing marker.
    JustClosed,
    Past,
}

fn reasoning_cutter(markers: &Reasoning, plan: &Plan) -> Cutter {
    let close = Some(markers.close().trim_end()).filter(|close| !close.is_empty());
    let mut cutter = Cutter::new(vec![close.unwrap_or(markers.close()).into()], "").trimming();
    cutter.await_token(is_triggered_by_token(plan.tokenizer.vocabulary(), markers.close()));
    cutter
}

impl Transcript {
    pub(super) fn new(plan: &Plan) -> Result<Self> {
        let Plan { prompt, parser, options, grammar, thought, .. } = plan;
        let (has_grammar, is_json) = (grammar.is_some(), plan.schema_of(None).is_some());
        let for_reasoning = prompt
            .reasoning
            .as_ref()
            .map(|markers| (reasoning_cutter(markers, plan), markers.open().len()));
        let unasked = match prompt.unasked_reasoning.clone().filter(|_| !has_grammar) {
            Some(markers) => {
                let cutter = reasoning_cutter(&markers, plan).into();
                Unasked::Possible(markers, cutter, String::new())
            }
            None => Unasked::Past,
        };
        let end = &prompt.answer_end;
        let own_stop = (!has_grammar && !end.is_empty()).then(|| end.trim().to_owned());
        let mut transcript = Self {
            reasoning_cutter: for_reasoning,
            unasked,
            parser: parser.clone(),
            outline: Outline::new(is_json, options.confidence || plan.has_quotes),
            has_confidence: options.confidence,
            is_json,
            is_thinking: plan.is_thinking(),
            cutter: Cutter::default(),
            own_stop,
            calls_begun: 0,
            raw: [&*thought.raw, &prompt.prefill.before_answer].concat(),
            reasoning: thought.reasoning.clone().or_else(|| prompt.prefill.reasoning.clone()),
            text: String::new(),
            events: prompt.prefill.reasoning.clone().map(Event::Reasoning).into_iter().collect(),
        };
        // A stop string in the caller's own text stops nothing.
        transcript.push_answer(&prompt.prefill.text)?;
        let stops = options.stops.iter().chain(&transcript.own_stop).cloned().collect();
        transcript.cutter = Cutter::new(stops, if has_grammar { end } else { "" });
        Ok(transcript)
    }

    /// Says that the next piece is a special token. Past the opening marker, that may close the reasoning.
    pub(super) fn note_special_token(&mut self) {
        if let Some((cutter, 0)) = &mut self.reasoning_cutter {
            cutter.await_token(false);
        }
    }

    /// Takes more of the reasoning, or of the markers before the answer.
    pub(super) fn push_before_answer(&mut self, piece: &str) {
        self.raw += piece;
        let Some((cutter, marker_left)) = &mut self.reasoning_cutter else { return };
        let skipped = piece.len().min(*marker_left);
        *marker_left -= skipped;
        let sure = cutter.push(&piece[skipped..]);
        self.add_reasoning(sure);
    }

    pub(super) fn push_answer(&mut self, piece: &str) -> Result<()> {
        self.raw += piece;
        let events = match &mut self.parser {
            Some(parser) => parser.push(piece)?,
            None => vec![ToolEvent::Text(self.without_unasked_reasoning(piece.into()))],
        };
        self.add(events);
        Ok(())
    }

    /// Gives what is text of a piece of a free answer.
    fn without_unasked_reasoning(&mut self, mut piece: String) -> String {
        if let Unasked::Possible(markers, cutter, start) = &mut self.unasked {
            *start += &piece;
            let open = markers.open().trim();
            if let Some(inside) = start.trim_start().strip_prefix(open) {
                self.reasoning_cutter = Some((std::mem::take(&mut **cutter), 0));
                (piece, self.unasked) = (inside.into(), Unasked::Inside);
            } else if open.starts_with(start.trim_start()) {
                return String::new();
            } else {
                (piece, self.unasked) = (std::mem::take(start), Unasked::Past);
            }
        }
        if let (Unasked::Inside, Some((cutter, _))) = (&self.unasked, &mut self.reasoning_cutter) {
            let sure = cutter.push(&piece);
            piece = cutter.take_rest();
            if cutter.stopped_at().is_some() {
                self.unasked = Unasked::JustClosed;
            }
            self.add_reasoning(sure);
        }
        if matches!(self.unasked, Unasked::JustClosed) {
            piece = piece.trim_start().into();
            if !piece.is_empty() {
                self.unasked = Unasked::Past;
            }
        }
        piece
    }

    /// The output as the model wrote it.
    pub(super) fn raw(&self) -> &str {
        &self.raw
    }

    /// Whether reasoning comes before the answer, or has come.
    pub(super) fn has_reasoning(&self) -> bool {
        self.reasoning_cutter.is_some()
    }

    /// Whether a free answer is inside reasoning that the model has begun by itself.
    pub(super) fn is_in_unasked_reasoning(&self) -> bool {
        matches!(self.unasked, Unasked::Inside)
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
        if let Unasked::Possible(.., start) = std::mem::replace(&mut self.unasked, Unasked::Past) {
            self.add(vec![ToolEvent::Text(start)]);
        }
        if let Some((cutter, _)) =
            self.reasoning_cutter.as_mut().filter(|_| self.reasoning.is_some())
        {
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
        if finish == Finish::Stop {
            self.outline.end();
        }
        Ok(())
    }

    pub(super) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Fills in what has been written so far. Calls count only if the output `is_complete`.
    pub(super) fn write_into(&self, result: &mut Generation, is_complete: bool) {
        let stop = self.cutter.stopped_at();
        result.stop_string = stop.filter(|_| stop != self.own_stop.as_deref()).map(str::to_owned);
        if let Some(parser) = self.parser.as_ref().filter(|_| is_complete && stop.is_none()) {
            result.tool_calls = parser.calls().to_vec();
        }
        result.overruled_at = result.overruled_at.map(|at| at.min(self.text.len()));
        (result.raw, result.text) = (self.raw.clone(), self.text.clone());
        result.reasoning.clone_from(&self.reasoning);
        let leaves = self.outline.leaves().iter().filter(|_| self.has_confidence);
        result.confidence = leaves.map(|leaf| (leaf.pointer.clone(), leaf.probability)).collect();
    }

    fn add(&mut self, events: Vec<ToolEvent>) {
        for event in events {
            match event {
                _ if self.has_stopped() => return,
                ToolEvent::Text(text) => {
                    if self.is_json {
                        self.outline.push(&text);
                    }
                    let sure = self.cutter.push(&text);
                    self.add_text(sure);
                }
                ToolEvent::Call { id, name, namespace } => {
                    let rest = self.cutter.end();
                    self.add_text(rest);
                    self.outline.begin_call(namespace.as_deref(), &name);
                    self.events.push(Event::ToolCall {
                        index: self.calls_begun,
                        id,
                        name,
                        namespace,
                    });
                    self.calls_begun += 1;
                }
                ToolEvent::Arguments(json) => {
                    self.outline.push(&json);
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
        if self.is_thinking {
            return self.add_reasoning(piece);
        }
        self.text += &piece;
        self.events.extend((!piece.is_empty()).then_some(Event::Text(piece)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Vocabulary;
    use crate::chat::Tokenizer;
    use crate::turn::Request;

    #[test]
    fn reasoning_that_the_model_begins_by_itself_is_not_text() {
        let bytes = |text: &str| Ok(text.bytes().map(u32::from).collect());
        let tokenizer = Tokenizer::new(&Vocabulary::bytes(), bytes);
        let mut plan = Plan::new(Request::raw("Well?").options, &tokenizer, 99).unwrap();
        plan.prompt.unasked_reasoning = Some(Reasoning::think());
        for (output, reasoning, text) in [
            ("\n<think>\nA <b>.\n</think>\n\nYes. </think>", Some("A <b>."), "Yes. </think>"),
            ("<think>Cut </th", Some("Cut </th"), ""),
            (" <thing> <think>", None, " <thing> <think>"),
            ("<thi", None, "<thi"),
        ] {
            for size in [1, 3, 99] {
                let mut transcript = Transcript::new(&plan).unwrap();
                for piece in output.as_bytes().chunks(size) {
                    transcript.push_answer(str::from_utf8(piece).unwrap()).unwrap();
                }
                transcript.end(Finish::Length).unwrap();
                let mut result = Generation::default();
                transcript.write_into(&mut result, false);
                assert_eq!((result.reasoning.as_deref(), &*result.text), (reasoning, text));
                assert_eq!(result.raw, output);
            }
        }
    }
}
