//! Where the output is in its JSON: in which containers, and in which value.
//!
//! It reads an answer that has a schema, and the arguments of calls, which the tool parser gives as JSON
//! whatever their format. The grammar has checked the syntax. A place is an *offset* into
//! [`Outline::text`].

use std::ops::Range;
use std::sync::Arc;

use crate::json::{Json, push_key};

#[derive(Clone, Default)]
pub(in crate::turn) struct Outline {
    /// The JSON so far, with no whitespace between its tokens. Each call begins with its tool's name.
    text: String,
    /// The containers that are open, the outermost first.
    frames: Vec<Frame>,
    state: State,
    /// Where the latest value or key begins, or will begin.
    start: usize,
    /// The namespace and the name of the tool that is being called.
    tool: Option<Arc<(Option<String>, String)>>,
    /// The product of the probabilities that the latest value has been given.
    probability: f32,
    /// The finished scalars, if they are wanted.
    leaves: Option<Vec<Leaf>>,
}

#[derive(Clone)]
pub(in crate::turn) struct Leaf {
    pub(in crate::turn) pointer: String,
    pub(in crate::turn) place: Range<usize>,
    pub(in crate::turn) probability: f32,
    pub(in crate::turn) tool: Option<Arc<(Option<String>, String)>>,
}

#[derive(Clone)]
pub(in crate::turn) struct Frame {
    pub(in crate::turn) kind: Container,
    /// Where each entry begins, which is at its comma if it has one.
    pub(super) entries: Vec<usize>,
    /// An object's latest whole key.
    key: String,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(in crate::turn) enum Container {
    Object,
    Array,
    /// The calls of the turn.
    Calls,
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub(in crate::turn) enum State {
    /// The output is not JSON here.
    #[default]
    Outside,
    BeforeKey,
    InKey {
        is_escaped: bool,
    },
    BeforeColon,
    /// The tool parser holds a number back until it ends, so one may have begun.
    BeforeValue,
    InString {
        is_escaped: bool,
    },
    /// In a number, `true`, `false` or `null`.
    InWord,
    AfterValue,
}

/// One step of the way from the root to a value.
#[derive(Clone, Copy)]
pub(super) enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

impl Outline {
    pub(in crate::turn) fn new(text_is_json: bool, keeps_leaves: bool) -> Self {
        let state = if text_is_json { State::BeforeValue } else { State::Outside };
        Self { state, probability: 1.0, leaves: keeps_leaves.then(Vec::new), ..Self::default() }
    }

    pub(in crate::turn) fn text(&self) -> &str {
        &self.text
    }

    pub(in crate::turn) fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub(in crate::turn) fn state(&self) -> State {
        self.state
    }

    pub(in crate::turn) fn start(&self) -> usize {
        self.start
    }

    pub(in crate::turn) fn tool(&self) -> Option<(Option<&str>, &str)> {
        self.tool.as_deref().map(|(namespace, name)| (namespace.as_deref(), name.as_str()))
    }

    /// The latest whole key of the innermost object, with how many containers are around that object.
    pub(in crate::turn) fn latest_key(&self) -> Option<(usize, &str)> {
        let depth = self.frames.iter().rposition(|frame| frame.kind == Container::Object)?;
        Some((depth, &self.frames[depth].key))
    }

    /// Keeps the leaves from here on, and no earlier ones.
    pub(super) fn keep_leaves(&mut self) {
        self.leaves = Some(Vec::new());
    }

    pub(in crate::turn) fn leaves(&self) -> &[Leaf] {
        self.leaves.as_deref().unwrap_or_default()
    }

    /// Whether a value comes next, or a scalar has begun and not ended.
    pub(super) fn is_at_value(&self) -> bool {
        matches!(self.state, State::BeforeValue | State::InString { .. } | State::InWord)
    }

    /// The way through the first `depth` containers, from the root of the answer or of the arguments.
    pub(super) fn path(&self, depth: usize) -> impl Iterator<Item = Segment<'_>> {
        self.frames[..depth].iter().filter_map(|frame| match frame.kind {
            Container::Object => Some(Segment::Key(&frame.key)),
            Container::Array => Some(Segment::Index(frame.entries.len() - 1)),
            Container::Calls => None,
        })
    }

    /// The JSON pointer of the latest value inside the first `depth` containers.
    pub(super) fn pointer(&self, depth: usize) -> String {
        let mut pointer = match self.frames.first().filter(|it| it.kind == Container::Calls) {
            Some(_) if depth == 0 => "/tool_calls".into(),
            Some(calls) => format!("/tool_calls/{}/arguments", calls.entries.len() - 1),
            None => String::new(),
        };
        for segment in self.path(depth) {
            match segment {
                Segment::Key(key) => push_key(&mut pointer, key),
                Segment::Index(index) => pointer += &format!("/{index}"),
            }
        }
        pointer
    }

    /// Takes the probability of the next token of the value that it [is at](Self::is_at_value).
    pub(in crate::turn) fn weigh(&mut self, probability: f32) {
        self.probability *= probability;
    }

    pub(in crate::turn) fn begin_call(&mut self, namespace: Option<&str>, name: &str) {
        if self.tool.replace((namespace.map(str::to_owned), name.into()).into()).is_none() {
            self.frames = vec![Frame::new(Container::Calls)];
        }
        self.frames.truncate(1);
        self.frames[0].entries.push(self.text.len());
        self.text.extend(["\n", name]);
        self.expect(State::BeforeValue);
    }

    pub(in crate::turn) fn push(&mut self, piece: &str) {
        for symbol in piece.chars() {
            match &mut self.state {
                State::Outside => return,
                State::InKey { is_escaped } | State::InString { is_escaped } => {
                    let ends = symbol == '"' && !*is_escaped;
                    *is_escaped = symbol == '\\' && !*is_escaped;
                    self.text.push(symbol);
                    if ends {
                        self.end_string();
                    }
                }
                State::InWord if is_in_word(symbol) => self.text.push(symbol),
                _ => {
                    self.end();
                    if !symbol.is_ascii_whitespace() && self.state != State::Outside {
                        self.push_outside_scalars(symbol);
                    }
                }
            }
        }
    }

    /// Ends a word, which nothing more can be added to.
    pub(in crate::turn) fn end(&mut self) {
        if self.state == State::InWord {
            self.end_scalar();
        }
    }

    fn push_outside_scalars(&mut self, symbol: char) {
        let at = self.text.len();
        self.text.push(symbol);
        match symbol {
            '{' | '[' => {
                let kind = if symbol == '{' { Container::Object } else { Container::Array };
                self.frames.push(Frame::new(kind));
                self.begin_entry(at + 1);
            }
            '}' | ']' => {
                self.frames.pop_if(|frame| frame.kind != Container::Calls);
                self.end_value();
            }
            ',' => self.begin_entry(at),
            ':' => self.expect(State::BeforeValue),
            '"' if self.state == State::BeforeKey => {
                (self.state, self.start) = (State::InKey { is_escaped: false }, at);
            }
            '"' => self.state = State::InString { is_escaped: false },
            _ => self.state = State::InWord,
        }
    }

    fn begin_entry(&mut self, at: usize) {
        let Some(frame) = self.frames.last_mut() else { return };
        frame.entries.push(at);
        match frame.kind {
            // `start` stays at the value before, whose digits may yet go on after this comma.
            Container::Object => self.state = State::BeforeKey,
            _ => self.expect(State::BeforeValue),
        }
    }

    fn expect(&mut self, state: State) {
        (self.state, self.start, self.probability) = (state, self.text.len(), 1.0);
    }

    fn end_string(&mut self) {
        let (State::InKey { .. }, Some(frame)) = (self.state, self.frames.last_mut()) else {
            return self.end_scalar();
        };
        let key = self.text[self.start..].parse::<Json>().ok();
        frame.key = key.as_ref().and_then(Json::as_str).unwrap_or_default().into();
        self.state = State::BeforeColon;
    }

    fn end_scalar(&mut self) {
        if let Some(mut leaves) = self.leaves.take() {
            leaves.push(Leaf {
                pointer: self.pointer(self.frames.len()),
                place: self.start..self.text.len(),
                probability: self.probability,
                tool: self.tool.clone(),
            });
            self.leaves = Some(leaves);
        }
        self.end_value();
    }

    fn end_value(&mut self) {
        let is_root = self.frames.last().is_none_or(|frame| frame.kind == Container::Calls);
        self.state = if is_root { State::Outside } else { State::AfterValue };
    }
}

impl Frame {
    fn new(kind: Container) -> Self {
        Self { kind, entries: Vec::new(), key: String::new() }
    }
}

pub(super) fn is_in_word(symbol: char) -> bool {
    symbol.is_ascii_alphanumeric() || "+-.".contains(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pointers(outline: &Outline) -> Vec<&str> {
        outline.leaves().iter().map(|leaf| leaf.pointer.as_str()).collect()
    }

    #[test]
    fn each_scalar_gets_its_pointer_however_the_text_is_cut() {
        let text = r#"{ "a/b": [1.5e+3 , {"\u007e": "x\"]\\"}, [], null], "": true }<|end|>"#;
        for size in [1, 4, 99] {
            let mut outline = Outline::new(true, true);
            text.as_bytes().chunks(size).for_each(|it| outline.push(str::from_utf8(it).unwrap()));
            assert_eq!(pointers(&outline), ["/a~1b/0", "/a~1b/1/~0", "/a~1b/3", "/"]);
            assert_eq!(outline.text(), r#"{"a/b":[1.5e+3,{"\u007e":"x\"]\\"},[],null],"":true}"#);
        }
    }

    #[test]
    fn arguments_are_inside_their_calls() {
        let mut outline = Outline::new(false, true);
        outline.push("Free [text]");
        for arguments in [r#"{"a":1}"#, "{}", r#"{"b":["x"]}"#] {
            outline.begin_call(None, "f");
            outline.push(arguments);
        }
        assert_eq!(
            pointers(&outline),
            ["/tool_calls/0/arguments/a", "/tool_calls/2/arguments/b/0"]
        );
    }
}
