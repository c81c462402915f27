//! The page's files, the way to each call, and who may ask for either.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokenmask::Cancel;
use tokio::sync::Semaphore;

use super::{Playground, calls, generate};
use crate::report::Problem;

/// Two grammars at the default limit on their size, and their cases.
const MOST_BODY_BYTES: usize = 64 << 20;

/// A browser makes six calls at once at most.
static RUNNING: Semaphore = Semaphore::const_new(8);

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/playground/page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "style.css",
    "icon.svg",
    "libraries.js",
    "main.js",
    "answer.js",
    "api.js",
    "cases.js",
    "changes.js",
    "diagram.js",
    "dom.js",
    "editor.js",
    "export.js",
    "file.js",
    "generate.js",
    "languages.js",
    "problems.js",
    "state.js",
    "tabs.js",
    "try.js"
];

/// The editor adds a style sheet of its own, which takes `unsafe-inline`. No script can be inline.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

struct Guard {
    secret: String,
    port: u16,
}

pub fn router(playground: Playground, secret: String, port: u16) -> Router {
    Router::new()
        .route("/{secret}/", get(|| async { send_file("index.html") }))
        .route(
            "/{secret}/{name}",
            get(|Path((_, name)): Path<(String, String)>| async move { send_file(&name) }),
        )
        .route("/{secret}/call/{name}", post(call))
        .with_state(Arc::new(playground))
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::new(Guard { secret, port }), guard))
}

impl Guard {
    /// A page that has its own name resolve to this machine sends that name as the host.
    fn is_own_page(&self, headers: &HeaderMap) -> bool {
        let is_own = |host: &str| {
            let (name, port) = host.split_once(':').unwrap_or((host, "80"));
            ["127.0.0.1", "localhost"].contains(&name) && port.parse() == Ok(self.port)
        };
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        text(header::HOST).is_some_and(is_own)
            && text(header::ORIGIN)
                .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(is_own))
    }

    fn knows_secret(&self, path: &str) -> bool {
        path.split('/')
            .nth(1)
            .is_some_and(|given| given.as_bytes().ct_eq(self.secret.as_bytes()).into())
    }
}

async fn guard(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response =
        match guard.is_own_page(request.headers()) && guard.knows_secret(request.uri().path()) {
            true => next.run(request).await,
            false => {
                (StatusCode::FORBIDDEN, "Open the address that `tokenmask playground` has printed.")
                    .into_response()
            }
        };
    let headers = HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn send_file(name: &str) -> Response {
    let Some(&(_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], text).into_response()
}

async fn call(
    State(playground): State<Arc<Playground>>,
    Path((_, name)): Path<(String, String)>,
    body: Bytes,
) -> Response {
    let shared = Arc::clone(&playground);
    let answer = match &*name {
        "generate" => in_background(move || generate::prepare(&shared, &body))
            .await
            .and_then(|job| generate::stream(&playground, job)),
        _ => in_background(move || calls::answer(&shared, &name, &body)).await.map(json_response),
    };
    answer.unwrap_or_else(|problem| {
        (StatusCode::BAD_REQUEST, json_response(json!({"error": problem.to_json()})))
            .into_response()
    })
}

fn json_response(value: Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// The page gives up a call when its input changes. hyper then drops this future, which stops the work.
async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let (permit, guard) = (RUNNING.acquire().await, CancelOnDrop(Cancel::new()));
    let cancel = guard.0.clone();
    let job = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        cancel.run(|| stacker::grow(crate::STACK_BYTES, work))
    });
    job.await.map_err(|_| Problem::new("the work on this call has failed"))?
}
