//! Reads the text and the calls out of an output of the grammar, as it arrives.
//!
//! The parser is a state machine. A step that can't yet tell what comes next *stalls*: it changes
//! nothing that it would have to take back, and runs again when more text has arrived. So the
//! result is the same however the output is cut into pieces. This file follows a whole turn;
//! [`call`] reads one call, and [`tagged`] and [`value`] turn its arguments into JSON.

mod call;
mod doubts;
mod input;
mod tagged;
mod value;

use self::call::{KindsCache, OpenCall};
use self::input::{Input, Stall, Step};
use super::layout::{Layout, first_marker, visible};
use super::{ID_LENGTH, INPUT, ToolCall, ToolChoice, ToolFormat, Tools};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::Grammar;
use crate::matcher::Matcher;
use crate::vocab::Vocabulary;

/// Reads an output of [`Grammar::tools`] piece by piece; see [`Tools::parser`].
#[derive(Clone, Debug)]
pub struct ToolParser {
    tools: Tools,
    format: ToolFormat,
    layout: Layout,
    input: Input,
    state: State,
    kinds: KindsCache,
    events: Vec<ToolEvent>,
    text: String,
    calls: Vec<ToolCall>,
    /// Makes up ids. A clone makes up the same ones.
    random: fastrand::Rng,
}

/// A piece of a model's turn, with none of its format's markers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolEvent {
    /// More of the text.
    Text(String),
    /// A call begins.
    #[non_exhaustive]
    Call {
        /// The id that the finished call will have.
        id: String,
        /// The tool's name.
        name: String,
        /// The namespace that the tool is in, if any.
        namespace: Option<String>,
    },
    /// More of the latest call's arguments. Together, its pieces are one JSON object.
    Arguments(String),
}

#[derive(Clone, Debug)]
enum State {
    Opening,
    /// The output begins as calls do, but so far it also matches the answer's grammar.
    CallsOrAnswer(Box<Matcher>),
    /// In text, which this marker ends if calls follow.
    Text {
        until: Option<String>,
    },
    BeforeCall,
    /// With the id that its event has given it.
    InCall(Box<OpenCall>, String),
    AfterCall,
    Done,
}

impl Tools {
    /// Splits a finished output of [`Grammar::tools`] into its text and its calls. Special tokens
    /// must appear in it by name, and the end token not at all.
    ///
    /// It relies on the grammar, and doesn't check the arguments against their schemas again.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if a call is cut off or in another format.
    pub fn parse(&self, format: &ToolFormat, output: &str) -> Result<(String, Vec<ToolCall>)> {
        let mut parser = self.parser(format)?;
        parser.input.text = output.into();
        parser.end()?;
        Ok((parser.text, parser.calls))
    }

    /// [`Tools::parse`] for an output that is still being written.
    ///
    /// ```
    /// use tokenmask::{ToolEvent, ToolFormat, Tools};
    ///
    /// let tools: Tools = r#"[{"name": "say", "parameters": {"type": "object"}}]"#.parse()?;
    /// let mut parser = tools.parser(&ToolFormat::named("glm").unwrap())?;
    /// assert_eq!(parser.push("Sure. <tool")?, [ToolEvent::Text("Sure.".into())]);
    /// let events = parser.push("_call>say<arg_key>word</arg_key><arg_value>Hel")?;
    /// assert_eq!(events[1], ToolEvent::Arguments(r#"{"word":"Hel"#.into()));
    /// parser.push("lo</arg_value></tool_call>")?;
    /// parser.end()?;
    /// assert_eq!(parser.calls()[0].arguments["word"], "Hello");
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for a faulty format, and if a format that writes arguments one by one
    /// lacks the [sources](Tools::source) of their quotes.
    pub fn parser(&self, format: &ToolFormat) -> Result<ToolParser> {
        let layout = Layout::of(format)?;
        if layout.style.tags.is_some() && self.needs_source() {
            let message = "in this format, the type of a quoted argument depends on its source";
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .with_hint("give the tools their sources, or put them in `x-source`"));
        }
        Ok(ToolParser {
            tools: self.clone(),
            format: format.clone(),
            layout,
            input: Input::default(),
            state: State::Opening,
            kinds: KindsCache::new(),
            events: Vec::new(),
            text: String::new(),
            calls: Vec::new(),
            random: fastrand::Rng::new(),
        })
    }
}

impl ToolParser {
    /// Reads more of the output. Text that may be the start of a marker is held back.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if a call is in another format, or the output has ended.
    pub fn push(&mut self, piece: &str) -> Result<Vec<ToolEvent>> {
        if self.input.is_final {
            return Err(Error::new(ErrorKind::InvalidArgument, "the output has already ended"));
        }
        self.input.text.push_str(piece);
        self.run()
    }

    /// Ends the output, and gives what was held back.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if a call is cut off.
    pub fn end(&mut self) -> Result<Vec<ToolEvent>> {
        self.input.is_final = true;
        let events = self.run()?;
        // The tools' grammar has such an answer's rules, but not its greedy lexer.
        if let Some(lark) = self.tools.answer.as_ref().filter(|answer| answer.rules().is_none())
            && self.calls.is_empty()
            && !super::matches(lark, &self.text)
        {
            return Err(lexed_otherwise("the answer"));
        }
        Ok(events)
    }

    /// The text so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The calls that are complete.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// How many bytes have arrived that may yet turn out to be text.
    #[cfg(feature = "chat")]
    pub(crate) fn held_back(&self) -> usize {
        match self.state {
            State::Opening if !self.format.answer.is_empty() => 0,
            State::Opening | State::CallsOrAnswer(_) | State::Text { .. } => {
                self.input.cursor().rest.len()
            }
            _ => 0,
        }
    }

    fn run(&mut self) -> Result<Vec<ToolEvent>> {
        while !matches!(self.state, State::Done) {
            match self.step() {
                Ok(next) => self.state = next,
                Err(Stall::NeedsMore) => break,
                Err(Stall::InputMismatch) => return Err(lexed_otherwise("a custom tool's input")),
                Err(Stall::Malformed) => {
                    let message = "the output has no readable tool call here";
                    let place = Place::in_text(&self.input.text, self.input.at);
                    return Err(Error::new(ErrorKind::InvalidArgument, message).at(place));
                }
            }
        }
        Ok(std::mem::take(&mut self.events))
    }

    fn step(&mut self) -> Step<State> {
        match &mut self.state {
            State::Opening => self.read_opening(),
            State::CallsOrAnswer(answer) => {
                let unread = &self.input.text.as_bytes()[answer.tokens().len()..];
                if unread.iter().all(|&byte| answer.consume(byte.into()).is_ok()) {
                    if !self.input.is_final {
                        return Err(Stall::NeedsMore);
                    } else if answer.is_accepting() && !self.is_valid_as_calls() {
                        return Ok(State::Text { until: None });
                    }
                }
                self.input.at += self.calls_opening()?.unwrap_or_default();
                Ok(State::BeforeCall)
            }
            State::Text { until } => {
                let until = until.clone();
                self.read_text(until.as_deref())
            }
            State::BeforeCall => self.begin_call(),
            State::InCall(call, id) => {
                let known = call.json.len();
                let step = call.read(&mut self.input, &self.layout);
                if call.json.len() > known {
                    self.events.push(ToolEvent::Arguments(call.json[known..].into()));
                }
                step?;
                self.calls.push(finish_call(call, id, &mut self.events)?);
                Ok(State::AfterCall)
            }
            State::AfterCall => {
                let (rest, end) = (self.input.cursor().rest, &self.format.end);
                if self.input.is_final && rest == end {
                    return Ok(State::Done);
                } else if !self.input.is_final && end.starts_with(rest) {
                    return Err(Stall::NeedsMore);
                }
                self.input.expect(self.format.separator.as_deref().ok_or(Stall::Malformed)?)?;
                Ok(State::BeforeCall)
            }
            State::Done => Ok(State::Done),
        }
    }

    fn read_opening(&mut self) -> Step<State> {
        let answer = self.format.answer.as_str();
        let preamble = self.layout.preamble.as_ref().filter(|_| self.tools.answer.is_none());
        let headers = [answer].into_iter().chain(preamble.map(|(open, _)| open.as_str()));
        let header = self.input.cursor().longest(headers)?;
        let until = preamble.filter(|(open, _)| Some(open.as_str()) == header);
        if until.is_some() || header.is_some_and(|header| !header.is_empty()) {
            self.input.at += header.map_or(0, str::len);
            return Ok(State::Text { until: until.map(|(_, close)| visible(close).into()) });
        }
        let may_call = self.tools.answer.is_none() || self.tools.callable().next().is_some();
        let Some(length) = self.calls_opening()?.filter(|_| may_call) else {
            return Ok(State::Text { until: None });
        };
        if let Some(grammar) = &self.tools.answer
            && answer.is_empty()
            && self.tools.choice == ToolChoice::Auto
            && let Ok(matcher) = self.answer_matcher(grammar)
        {
            return Ok(State::CallsOrAnswer(matcher.into()));
        }
        self.input.at += length;
        Ok(State::BeforeCall)
    }

    /// If the output begins as calls do, the length of what comes before the first.
    fn calls_opening(&self) -> Step<Option<usize>> {
        let (cursor, start) = (self.input.cursor(), self.format.start.as_str());
        if !start.is_empty() {
            return Ok(cursor.longest([start, visible(start)])?.map(str::len));
        }
        let markers = self.layout.calls.iter().map(|way| first_marker(&way.head).unwrap_or(""));
        Ok(cursor.longest(markers)?.map(|_| 0))
    }

    /// A matcher on bytes for a turn that is an answer.
    fn answer_matcher(&self, grammar: &Grammar) -> Result<Matcher> {
        let bytes = Vocabulary::bytes();
        if self.format.answer_end.is_empty() && grammar.rules().is_some() {
            return Matcher::new(&bytes, grammar);
        }
        let answer = self.tools.clone().choice(ToolChoice::None);
        Matcher::new(&bytes, &Grammar::tools(&answer, &self.format, &bytes)?)
    }

    fn is_valid_as_calls(&self) -> bool {
        let calls = self.tools.clone().choice(ToolChoice::Required);
        let grammar = Grammar::tools(&calls, &self.format, &Vocabulary::bytes());
        grammar.is_ok_and(|grammar| super::matches(&grammar, &self.input.text))
    }

    fn read_text(&mut self, until: Option<&str>) -> Step<State> {
        let cursor = self.input.cursor();
        let (text, has_calls) = cursor.until(until.as_slice());
        let answer_end = self.format.answer_end.as_str();
        // The marker before calls may also be the start of the one after an answer.
        let rest = &cursor.rest[text.len()..];
        let may_end =
            if self.input.is_final { rest == answer_end } else { answer_end.starts_with(rest) };
        let (text, next) = if has_calls && may_end {
            match self.input.is_final {
                true => (text, Some((cursor.rest.len(), State::Done))),
                false => (text.trim_end(), None),
            }
        } else if has_calls {
            let length = text.len() + until.map_or(0, str::len);
            (text.trim_end(), Some((length, State::BeforeCall)))
        } else if self.input.is_final {
            (text.strip_suffix(answer_end).unwrap_or(text), Some((text.len(), State::Done)))
        } else {
            let mut starts = text.char_indices().map(|(at, _)| at);
            let sure = starts.find(|&at| answer_end.starts_with(&cursor.rest[at..]));
            let sure = &text[..sure.unwrap_or(text.len())];
            // Whitespace is dropped if calls follow it.
            (if until.is_some() { sure.trim_end() } else { sure }, None)
        };
        if !text.is_empty() {
            self.text.push_str(text);
            self.events.push(ToolEvent::Text(text.into()));
        }
        self.input.at += next.as_ref().map_or(text.len(), |(length, _)| *length);
        next.map(|(_, state)| state).ok_or(Stall::NeedsMore)
    }

    fn begin_call(&mut self) -> Step<State> {
        let call = OpenCall::begin(&mut self.input, &self.tools, &self.layout, &mut self.kinds)?;
        let random = || (0..ID_LENGTH).map(|_| self.random.alphanumeric()).collect();
        let id: String = call.id.clone().unwrap_or_else(random);
        let (name, namespace) = (call.tool.own_name().into(), call.tool.namespace.clone());
        self.events.push(ToolEvent::Call { id: id.clone(), name, namespace });
        Ok(State::InCall(call.into(), id))
    }
}

fn lexed_otherwise(what: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("{what} doesn't match its grammar"))
        .with_hint("in Lark, see that no terminal can run on into the next")
}

/// `events` are those that the caller has yet to get.
fn finish_call(call: &OpenCall, given_id: &str, events: &mut [ToolEvent]) -> Step<ToolCall> {
    // An id that the model writes after the arguments is kept, unless another has gone out.
    let mut id = given_id.to_owned();
    let announced = events.iter_mut().rev().find_map(|event| match event {
        ToolEvent::Call { id, .. } => Some(id),
        _ => None,
    });
    if let (Some(announced), Some(written)) = (announced, &call.id) {
        id.clone_from(written);
        announced.clone_from(written);
    }
    let mut read = ToolCall::parse(id, call.tool.own_name(), &call.json).ok_or(Stall::Malformed)?;
    read.namespace.clone_from(&call.tool.namespace);
    if let Some(grammar) = &call.tool.grammar {
        let input = read.arguments[INPUT].as_str();
        let is_alone = read.arguments.as_object().is_some_and(|fields| fields.len() == 1);
        if !is_alone || !input.is_some_and(|input| super::matches(grammar, input)) {
            return Err(Stall::InputMismatch);
        }
    }
    Ok(read)
}
