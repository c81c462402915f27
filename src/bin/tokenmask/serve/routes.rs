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
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokenmask::api::{ApiError, Form, Reader};

use super::engine::Engine;
use super::generate;
use super::lanes::Lanes;
use super::log::LogLine;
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
    /// In seconds since 1970.
    pub started: u64,
}

type Shared = State<Arc<Server>>;

pub fn router(server: Server) -> Router {
    let mut router = Router::new()
        .route("/health", get(health))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model));
    for route @ (_, path) in Form::PATHS {
        let handler = move |server, request| answer(server, route, request);
        router = router.route(path, post(handler));
    }
    let paths = Form::PATHS.map(|(_, path)| path).join(", ");
    let not_found = format!("there is no such path; there are {paths}, /v1/models and /health");
    router
        .fallback(|server, request| refuse(server, request, 404, "not_found", not_found))
        .method_not_allowed_fallback(|server, request| {
            let message = "this path doesn't take this method".into();
            refuse(server, request, 405, "method_not_allowed", message)
        })
        .with_state(Arc::new(server))
}

async fn health(State(server): Shared) -> Response {
    json_response(json!({"status": "ok", "requests": server.engine.load()}).to_string())
}

async fn models(State(server): Shared, headers: HeaderMap) -> Response {
    let list = json!({"object": "list", "data": [server.model()]});
    server.check_key(&headers).map_or_else(error_response, |()| json_response(list.to_string()))
}

/// Every name stands for the one model, as it does in a request.
async fn model(State(server): Shared, headers: HeaderMap) -> Response {
    server
        .check_key(&headers)
        .map_or_else(error_response, |()| json_response(server.model().to_string()))
}

async fn refuse(
    State(server): Shared,
    request: Request,
    status: u16,
    code: &'static str,
    message: String,
) -> Response {
    drop(server.read_body(request.into_body(), 0).await);
    let error = ApiError::new(status, code, message);
    LogLine::new("-").failed(&error);
    error_response(error)
}

async fn answer(
    State(server): Shared,
    (form, path): (Form, &'static str),
    request: Request,
) -> Response {
    let mut log = LogLine::new(path);
    let allowed = server.check_key(request.headers());
    let limit = if allowed.is_ok() { server.max_body } else { 0 };
    let body = server.read_body(request.into_body(), limit).await;
    match allowed.and(body) {
        Ok(body) => generate::respond(&server, form, body, log).await,
        Err(error) => {
            log.failed(&error);
            error_response(error)
        }
    }
}

impl Server {
    fn model(&self) -> Value {
        json!({"id": self.name, "object": "model", "created": self.started, "owned_by": "tokenmask"})
    }

    fn check_key(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some(key) = &self.api_key else { return Ok(()) };
        let sent = headers.get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        let (scheme, sent) = sent.split_at_checked("Bearer ".len()).unwrap_or_default();
        if scheme.eq_ignore_ascii_case(b"Bearer ") && sent.ct_eq(key.as_bytes()).into() {
            return Ok(());
        }
        let message = "send the server's API key, as `Authorization: Bearer KEY`";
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

pub fn error_response(error: ApiError) -> Response {
    let status = error.status;
    let mut response = json_response(with_flag_hint(error).body().to_string());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    response.headers_mut().extend(match status {
        401 => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        429 => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
        _ => None,
    });
    response
}
