//! Takes one request from its body to its response.
//!
//! If the client disconnects, hyper drops the handler or the stream. That drops the guard which cancels
//! the compile, or the channel whose closing cancels the decoding.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokenmask::Json;
use tokenmask::api::{ApiError, Form, Reader, Reply, Stream, StreamEvent};
use tokenmask::llama::Event;
use tokio::task::spawn_blocking;

use super::engine::{Events, Ticket, stopped};
use super::lanes::Share;
use super::log::LogLine;
use super::routes::{Server, error_response, json_response};
use crate::report::with_flag_hint;

pub async fn respond(server: &Server, form: Form, body: String, mut log: LogLine) -> Response {
    let error = match start(server, form, body).await {
        Ok((reply, mut events)) if reply.is_stream => {
            let mut stream = Stream::new(reply);
            // No header is sent before the first event, so that a request which can't start gets its status.
            match next_events(&mut stream, &mut events).await {
                Ok(first) => return send_stream(first, stream, events, log),
                Err(error) => error,
            }
        }
        Ok((reply, events)) => match whole_body(reply, events, &mut log).await {
            Ok(body) => return json_response(body),
            Err(error) => error,
        },
        Err(error) => error,
    };
    error_response(log.failed(error), form)
}

pub async fn count_tokens(server: &Server, body: String, mut log: LogLine) -> Response {
    match read(server, body, Reader::count_tokens).await {
        Ok((count, ..)) => {
            log.succeeded(&[]);
            json_response(count)
        }
        Err(error) => error_response(log.failed(error), Form::Messages),
    }
}

/// Reads a body, and gives its requests to the engine.
async fn start(server: &Server, form: Form, body: String) -> Result<(Reply, Events), ApiError> {
    let ((requests, reply), ticket, share) =
        read(server, body, move |reader, body| reader.read(form, body)).await?;
    Ok((reply, server.engine.submit(requests, ticket, share)?))
}

/// Takes a place in the queue, and has a body parsed and read in its lane.
async fn read<T: Send + 'static>(
    server: &Server,
    body: String,
    work: impl Fn(&Reader, &Json) -> Result<T, ApiError> + Send + Sync + 'static,
) -> Result<(T, Ticket, Option<Share>), ApiError> {
    let ticket = server.engine.ticket()?;
    let (reader, held) = (Arc::clone(&server.reader), Arc::clone(&ticket));
    let work = move |body: &str| {
        // The request counts for as long as it is being read, even if its client has gone.
        let _ticket = &held;
        work(&reader, &reader.parse(body)?)
    };
    let (read, share) = server.lanes.read(body, work).await?;
    Ok((read, ticket, share))
}

async fn whole_body(
    mut reply: Reply,
    mut events: Events,
    log: &mut LogLine,
) -> Result<String, ApiError> {
    while reply.generations().inspect(|all| log.succeeded(all)).is_none() {
        if let (choice, Event::Done(result)) = events.recv().await.ok_or_else(stopped)? {
            reply.end_choice(choice, result)?;
        }
    }
    // Many log-probabilities take a while to write.
    spawn_blocking(move || reply.body()).await.map_err(|_| stopped())
}

async fn next_events(
    stream: &mut Stream,
    events: &mut Events,
) -> Result<Vec<StreamEvent>, ApiError> {
    let (choice, event) = events.recv().await.ok_or_else(stopped)?;
    stream.push(choice, event)
}

/// While nothing else is sent, a comment every 15 seconds keeps proxies from closing the connection.
fn send_stream(first: Vec<StreamEvent>, stream: Stream, events: Events, log: LogLine) -> Response {
    let later = stream::unfold(Some((stream, events, log)), |state| async move {
        let (mut stream, mut events, mut log) = state?;
        if let Some(generations) = stream.generations() {
            log.succeeded(generations);
            return None;
        }
        Some(match next_events(&mut stream, &mut events).await {
            Ok(next) => (next, Some((stream, events, log))),
            Err(error) => (stream.fail(&with_flag_hint(log.failed(error))), None),
        })
    });
    let all = stream::iter([first]).chain(later).flat_map(stream::iter).map(
        |StreamEvent { name, data }| {
            Ok::<_, Infallible>(
                name.into_iter().fold(sse::Event::default(), sse::Event::event).data(data),
            )
        },
    );
    Sse::new(all).keep_alive(KeepAlive::default()).into_response()
}
