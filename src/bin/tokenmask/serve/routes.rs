//! The paths, and the checks that a request passes before its body is parsed.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokenmask::api::{ApiError, Form, Reader};

use super::engine::Engine;
use super::lanes::Lanes;
use super::log::LogLine;
use super::metrics::{self, Metrics};
use super::{cors, generate};
use crate::report::with_flag_hint;

pub struct Server {
    pub reader: Arc<Reader>,
    /// What replies call the model.
    pub name: String,
    pub lanes: Lanes,
    pub engine: Engine,
    pub api_key: Option<String>,
    pub max_body: usize,
    /// For a request's body to arrive.
    pub timeout: Duration,
    pub context_size: usize,
    pub metrics: Arc<Metrics>,
    pub started: Timestamp,
}

type Shared = State<Arc<Server>>;

const MESSAGES: &str = "/v1/messages";
const COUNT_TOKENS: &str = "/v1/messages/count_tokens";

/// Where OpenAI's clients look for the id of the log's line, and where Anthropic's do.
pub const REQUEST_ID_HEADERS: [&str; 2] = ["x-request-id", "request-id"];

pub fn router(server: Server, origins: Vec<HeaderValue>) -> Router {
    let mut router = Router::new()
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model));
    let anthropic = [MESSAGES, COUNT_TOKENS].map(|path| (Form::Messages, path));
    let routes = [&Form::PATHS[..], &anthropic].concat();
    for &route @ (_, path) in &routes {
        let handler = move |server, request| answer(server, route, request);
        router = router.route(path, post(handler));
    }
    let paths = Vec::from_iter(routes.iter().map(|(_, path)| *path)).join(", ");
    let not_found =
        format!("there is no such path; there are {paths}, /v1/models, /metrics and /health");
    let router = router
        .fallback(|server, request| refuse(server, request, 404, "not_found", not_found))
        .method_not_allowed_fallback(|server, request| {
            let message = "this path doesn't take this method".into();
            refuse(server, request, 405, "method_not_allowed", message)
        })
        .with_state(Arc::new(server));
    if origins.is_empty() { router } else { router.layer(cors::layer(origins)) }
}

async fn health(State(server): Shared) -> Response {
    json_response(json!({"status": "ok", "requests": server.engine.load()}).to_string())
}

async fn metrics(State(server): Shared, headers: HeaderMap) -> Response {
    let text = || server.metrics.text(server.engine.load());
    server.with_key(&headers, || {
        ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text()).into_response()
    })
}

async fn models(State(server): Shared, headers: HeaderMap) -> Response {
    let list = json!({"object": "list", "data": [server.model()], "has_more": false});
    server.with_key(&headers, || json_response(list.to_string()))
}

/// Every name stands for the one model, as it does in a request.
async fn model(State(server): Shared, headers: HeaderMap) -> Response {
    server.with_key(&headers, || json_response(server.model().to_string()))
}

/// The form for an error at a path that has none of its own.
fn form_of_client(headers: &HeaderMap) -> Form {
    if headers.contains_key("anthropic-version") { Form::Messages } else { Form::Chat }
}

async fn refuse(
    State(server): Shared,
    request: Request,
    status: u16,
    code: &'static str,
    message: String,
) -> Response {
    let (form, mut log) = (form_of_client(request.headers()), LogLine::new("-", &server.metrics));
    drop(server.read_body(request.into_body(), 0).await);
    let error = log.failed(ApiError::new(status, code, message));
    with_id(&log.id, error_response(error, form))
}

async fn answer(
    State(server): Shared,
    (form, path): (Form, &'static str),
    request: Request,
) -> Response {
    let mut log = LogLine::new(path, &server.metrics);
    let (id, allowed) = (log.id.clone(), server.check_key(request.headers()));
    let limit = if allowed.is_ok() { server.max_body } else { 0 };
    let body = server.read_body(request.into_body(), limit).await;
    let response = match allowed.and(body) {
        Ok(body) if path == COUNT_TOKENS => generate::count_tokens(&server, body, log).await,
        Ok(body) => generate::respond(&server, form, body, log).await,
        Err(error) => error_response(log.failed(error), form),
    };
    with_id(&id, response)
}

fn with_id(id: &str, response: Response) -> Response {
    (REQUEST_ID_HEADERS.map(|name| (name, id)), response).into_response()
}

impl Server {
    /// It has OpenAI's fields and Anthropic's, and the context size under each name that clients look for.
    fn model(&self) -> Value {
        let Self { name, started, context_size, .. } = self;
        json!({
            "id": name,
            "object": "model",
            "created": started.as_second(),
            "owned_by": "tokenmask",
            "type": "model",
            "display_name": name,
            "created_at": format!("{started:.0}"),
            "lifecycle": "active",
            "context_length": context_size,
            "max_model_len": context_size,
            "max_input_tokens": context_size,
        })
    }

    fn with_key(&self, headers: &HeaderMap, respond: impl FnOnce() -> Response) -> Response {
        match self.check_key(headers) {
            Ok(()) => respond(),
            Err(error) => error_response(error, form_of_client(headers)),
        }
    }

    fn check_key(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some(key) = &self.api_key else { return Ok(()) };
        let sent = |name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
        let is_key = |sent: &[u8]| bool::from(sent.ct_eq(key.as_bytes()));
        let (scheme, token) =
            sent("authorization").split_at_checked("Bearer ".len()).unwrap_or_default();
        if scheme.eq_ignore_ascii_case(b"Bearer ") && is_key(token) || is_key(sent("x-api-key")) {
            return Ok(());
        }
        let message =
            "send the server's API key, as `Authorization: Bearer KEY` or `x-api-key: KEY`";
        Err(ApiError::new(401, "invalid_api_key", message))
    }

    /// A body over the limit is still read to its end, and thrown away. Most clients can't get a response
    /// until they have sent all of their request.
    async fn read_body(&self, body: Body, limit: usize) -> Result<String, ApiError> {
        let (mut pieces, mut bytes) = (body.into_data_stream(), Some(Vec::new()));
        let read = async {
            while let Some(piece) = pieces.next().await {
                let piece = piece?;
                bytes.take_if(|bytes| bytes.len() + piece.len() > limit);
                bytes.iter_mut().for_each(|bytes| bytes.extend_from_slice(&piece));
            }
            Ok::<_, axum::Error>(())
        };
        match (tokio::time::timeout(self.timeout, read).await, bytes) {
            (_, None) => {
                let message =
                    format!("the body is over {limit} bytes (the flag `--max-body` raises that)");
                Err(ApiError::new(413, "request_too_large", message))
            }
            (Err(_), _) => Err(ApiError::new(408, "timeout", "the body took too long to arrive")),
            (Ok(Err(error)), _) => Err(unreadable(error)),
            (Ok(Ok(())), Some(bytes)) => String::from_utf8(bytes).map_err(unreadable),
        }
    }
}

fn unreadable(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(400, "invalid_json", format!("can't read the body: {cause}"))
}

pub fn json_response(body: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn error_response(error: ApiError, form: Form) -> Response {
    let status = error.status;
    let mut response = json_response(with_flag_hint(error).body_for(form).to_string());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    response.headers_mut().extend(match status {
        401 => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        429 => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
        _ => None,
    });
    response
}
