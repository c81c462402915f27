//! Which web pages a browser lets use the server.

use std::time::Duration;

use axum::http::{HeaderName, HeaderValue, Method, Uri, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::routes::REQUEST_ID_HEADERS;

/// How long a browser may go without asking again.
const PREFLIGHT_AGE: Duration = Duration::from_secs(600);

/// Gives an origin as a browser sends it. Any other spelling would never match.
pub fn parse_origin(text: &str) -> Result<HeaderValue, &'static str> {
    let text = text.strip_suffix('/').unwrap_or(text).to_ascii_lowercase();
    let bare = |uri: Uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?));
    let is_origin =
        text.parse().ok().and_then(bare).as_ref() == Some(&text) && !text.contains(['*', '@']);
    let usual_port = if text.starts_with("https:") { ":443" } else { ":80" };
    let origin = text.strip_suffix(usual_port).unwrap_or(&text).parse().ok();
    origin
        .filter(|_| is_origin || text == "*")
        .ok_or("expected `*`, or a scheme and a host with no path, such as http://localhost:3000")
}

pub fn layer(origins: Vec<HeaderValue>) -> CorsLayer {
    let is_any = origins.iter().any(|origin| origin == "*");
    let exposed = REQUEST_ID_HEADERS.map(HeaderName::from_static).into_iter();
    CorsLayer::new()
        .allow_origin(if is_any { AllowOrigin::any() } else { AllowOrigin::list(origins) })
        .allow_methods([Method::GET, Method::POST])
        // Each client library adds headers of its own.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Vec::from_iter(exposed.chain([header::RETRY_AFTER])))
        .max_age(PREFLIGHT_AGE)
}
