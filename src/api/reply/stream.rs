//! A reply as server-sent events.

use serde_json::Value;

use super::Reply;
use super::chunks::Chunks;
use super::message_events::MessageEvents;
use super::response_events::ResponseEvents;
use crate::api::{ApiError, Form, Result};
use crate::turn::{Event, Generation};

/// One server-sent event.
#[derive(Clone, Debug)]
pub struct StreamEvent {
    /// Its type, in a form that names them.
    pub name: Option<String>,
    /// One line of text.
    pub data: String,
}

/// Turns the events of a body's requests into those of its stream.
pub struct Stream {
    reply: Reply,
    writer: Box<dyn Writer>,
    has_begun: bool,
}

/// Writes one form's events. Each method gives those to send.
pub(super) trait Writer: Send {
    fn begin(&mut self, reply: &Reply) -> Vec<StreamEvent>;
    /// Takes any event but [`Event::Done`].
    fn push(&mut self, choice: usize, event: Event, reply: &Reply) -> Vec<StreamEvent>;
    fn end_choice(
        &mut self,
        choice: usize,
        generation: &Generation,
        reply: &Reply,
    ) -> Vec<StreamEvent>;
    fn fail(&mut self, error: Value) -> Vec<StreamEvent>;
}

impl Stream {
    /// The stream for a body in one of the vendors' forms.
    pub fn new(reply: Reply) -> Self {
        let writer: Box<dyn Writer> = match reply.form {
            Form::Responses => Box::new(ResponseEvents::default()),
            Form::Messages => Box::new(MessageEvents::default()),
            _ => Box::new(Chunks::new(reply.results.len())),
        };
        Self { reply, writer, has_begun: false }
    }

    /// Takes the next event of one choice, and gives what to send, which may be nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Reply::end_choice`].
    pub fn push(&mut self, choice: usize, event: Event) -> Result<Vec<StreamEvent>> {
        let Self { reply, writer, has_begun } = self;
        let mut events =
            if std::mem::replace(has_begun, true) { Vec::new() } else { writer.begin(reply) };
        events.extend(match event {
            Event::Done(result) => {
                reply.end_choice(choice, result)?;
                writer.end_choice(choice, &reply.results[choice], reply)
            }
            event => writer.push(choice, event, reply),
        });
        Ok(events)
    }

    /// What to send to end the stream with an error.
    pub fn fail(&mut self, error: &ApiError) -> Vec<StreamEvent> {
        self.writer.fail(error.body_for(self.reply.form))
    }

    /// The results, once the stream has ended.
    pub fn generations(&self) -> Option<&[Generation]> {
        self.reply.generations()
    }
}
