//! Takes one request from its body to its response.
//!
//! If the client disconnects, hyper drops the handler or the stream. That drops the guard which cancels
//! the compile, or the channel whose closing cancels the decoding.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokenmask::Cancel;
use tokenmask::llama::{Event, Generation};
use tokio::task::spawn_blocking;

use super::chunks::Chunks;
use super::engine::{Events, stopped};
use super::events::ResponseEvents;
use super::log::LogLine;
use super::routes::{Server, json_response};
use crate::openai::{ApiError, Endpoint, Job, Reply};

/// Writes one endpoint's server-sent events. Each method gives the text to send, which may be empty.
pub trait StreamWriter: Send {
    fn begin(&mut self, reply: &Reply) -> String;
    /// Takes any event but [`Event::Done`].
    fn push(&mut self, choice: usize, event: Event, reply: &Reply) -> String;
    fn end_choice(&mut self, choice: usize, generation: &Generation, reply: &Reply) -> String;
    fn end(&mut self, generations: &[Generation], reply: &Reply) -> String;
    fn fail(&mut self, error: &ApiError) -> String;
}

/// A job whose choices the engine has.
struct Exchange {
    reply: Reply,
    events: Events,
    /// One for each choice, once that has ended.
    results: Vec<Option<Generation>>,
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn respond(
    server: &Server,
    endpoint: Endpoint,
    body: String,
    mut log: LogLine,
) -> Response {
    let error = match Exchange::start(server, endpoint, body).await {
        Ok(mut exchange) if exchange.reply.is_stream => match exchange.begin_stream().await {
            Ok((writer, first)) => return exchange.into_stream(writer, first, log),
            Err(error) => error,
        },
        Ok(exchange) => match exchange.into_body(&mut log).await {
            Ok(body) => return json_response(body),
            Err(error) => error,
        },
        Err(error) => error,
    };
    log.failed(&error);
    error.into_response()
}

impl Exchange {
    async fn start(server: &Server, endpoint: Endpoint, body: String) -> Result<Self, ApiError> {
        let (ticket, setup) = (server.engine.ticket()?, Arc::clone(&server.setup));
        let guard = CancelOnDrop(Cancel::new());
        let cancel = guard.0.clone();
        // The ticket goes along, so that it bounds the compiles even if their clients have gone.
        let read = move || (cancel.run(|| Job::read(endpoint, &body, &setup)), ticket);
        let (job, ticket) = spawn_blocking(read).await.map_err(|_| stopped())?;
        let job = job?;
        let events = server.engine.submit(&job, ticket)?;
        Ok(Self { results: vec![None; job.choices()], reply: job.reply, events })
    }

    /// The results, if all choices have ended.
    fn take_results(&mut self) -> Option<Vec<Generation>> {
        let have_ended = self.results.iter().all(Option::is_some);
        have_ended.then(|| self.results.drain(..).flatten().collect())
    }

    async fn into_body(mut self, log: &mut LogLine) -> Result<String, ApiError> {
        let generations = loop {
            if let (choice, Event::Done(result)) = self.events.recv().await.ok_or_else(stopped)? {
                self.results[choice] = Some(self.reply.check(result)?);
                if let Some(generations) = self.take_results() {
                    break generations;
                }
            }
        };
        log.succeeded(&generations);
        // Many log-probabilities take a while to write.
        spawn_blocking(move || self.reply.body(&generations)).await.map_err(|_| stopped())
    }

    /// Waits for the first event before any header is sent, so that a request which can't start gets
    /// its status.
    async fn begin_stream(&mut self) -> Result<(Box<dyn StreamWriter>, String), ApiError> {
        let mut writer: Box<dyn StreamWriter> = match self.reply.endpoint {
            Endpoint::Responses => Box::new(ResponseEvents::default()),
            _ => Box::new(Chunks::new(self.results.len())),
        };
        let head = writer.begin(&self.reply);
        let first = self.write_next(&mut *writer).await?;
        Ok((writer, head + &first))
    }

    async fn write_next(&mut self, writer: &mut dyn StreamWriter) -> Result<String, ApiError> {
        Ok(match self.events.recv().await.ok_or_else(stopped)? {
            (choice, Event::Done(result)) => {
                let generation = self.results[choice].insert(self.reply.check(result)?);
                writer.end_choice(choice, generation, &self.reply)
            }
            (choice, event) => writer.push(choice, event, &self.reply),
        })
    }

    fn into_stream(self, writer: Box<dyn StreamWriter>, first: String, log: LogLine) -> Response {
        let start = Some((self, writer, log, first));
        let pieces = stream::unfold(start, |state| async move {
            let (mut exchange, mut writer, mut log, mut text) = state?;
            loop {
                if let Some(generations) = exchange.take_results() {
                    log.succeeded(&generations);
                    text += &writer.end(&generations, &exchange.reply);
                    return Some((Ok::<_, Infallible>(text), None));
                }
                if !text.is_empty() {
                    return Some((Ok(text), Some((exchange, writer, log, String::new()))));
                }
                match exchange.write_next(&mut *writer).await {
                    Ok(next) => text = next,
                    Err(error) => {
                        log.failed(&error);
                        return Some((Ok(writer.fail(&error)), None));
                    }
                }
            }
        });
        let headers =
            [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
        (headers, Body::from_stream(pieces)).into_response()
    }
}
