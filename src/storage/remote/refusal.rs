//! What a server said when it turned a request down.

use std::{
    error::Error as StdError,
    fmt,
    time::{Duration, SystemTime},
};

use futures::StreamExt;
use http::{HeaderMap, header};
use object_store::client::{HttpResponse, HttpResponseBody};

use super::cause::{causes, root_cause};

const LONGEST_BODY: usize = 16 << 10;

/// It holds only plain words of the reply, which can repeat the request's signature and token.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) status: u16,
    /// Such as `NoSuchBucket`, or empty.
    pub(super) code: String,
    pub(super) region: Option<String>,
    /// How long the server asks us to stay away.
    pub(super) pause: Option<Duration>,
}

impl Refusal {
    pub(super) async fn read(response: HttpResponse) -> Self {
        let (head, body) = response.into_parts();
        let body = short_body(body).await;
        Self::new(head.status.as_u16(), &head.headers, &String::from_utf8_lossy(&body))
    }

    fn new(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let word = |element: &str, names: &[&str]| {
            let in_body = || Some(body.split_once(element)?.1.split_once('<')?.0);
            let word = in_body().or_else(|| names.iter().find_map(|&name| text(headers, name)))?;
            let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            (plain && word.len() < 64).then(|| word.to_owned())
        };
        Self {
            status,
            code: word("<Code>", &["x-error-code", "x-ms-error-code"]).unwrap_or_default(),
            region: word("<Region>", &["x-amz-bucket-region"]),
            pause: window_end(headers).or_else(|| retry_after(headers)).filter(|_| status == 429),
        }
    }

    /// The refusal that caused `error`, if one did.
    pub(super) fn behind(error: &object_store::Error) -> Option<Self> {
        let seen = causes(error).find_map(|cause| cause.downcast_ref::<Self>());
        seen.cloned().or_else(|| Self::unseen(error))
    }

    /// A store that was handed in does not use our connector, so its error is all that there is.
    fn unseen(error: &object_store::Error) -> Option<Self> {
        use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};

        let cause = root_cause(error);
        let status = match cause.strip_prefix("Server returned non-2xx status code: ") {
            Some(rest) => rest.get(..3)?.parse().ok()?,
            None if cause.starts_with("Received redirect without LOCATION") => 301,
            None => causes(error).find_map(|cause| match cause.downcast_ref()? {
                Unauthenticated { .. } => Some(401),
                PermissionDenied { .. } => Some(403),
                NotFound { .. } => Some(404),
                Precondition { .. } => Some(412),
                _ => None,
            })?,
        };
        Some(Self::new(status, &HeaderMap::new(), &cause))
    }

    /// Whether the same request may succeed later.
    pub(super) fn is_passing(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..) || self.code == "RequestTimeout"
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("HTTP {} {}", self.status, self.code).trim_end())
    }
}

impl StdError for Refusal {}

/// As much of a body as arrives, unless it is long. Reading to its end keeps the connection open.
pub(super) async fn short_body(body: HttpResponseBody) -> Vec<u8> {
    let (mut chunks, mut start) = (body.bytes_stream(), Vec::new());
    while start.len() < LONGEST_BODY
        && let Some(Ok(chunk)) = chunks.next().await
    {
        start.extend_from_slice(&chunk);
    }
    start
}

pub(super) fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = text(headers, header::RETRY_AFTER)?;
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().map(Duration::from_secs).ok().or_else(until)
}

/// From `RateLimit: "api";r=0;t=55`: no requests remain for 55 seconds, rounded down.
fn window_end(headers: &HeaderMap) -> Option<Duration> {
    text(headers, "ratelimit")?.split(',').find_map(|limit| {
        let number = |name| {
            let mut parameters = limit.split(';').filter_map(|item| item.split_once('='));
            parameters.find(|(key, _)| key.trim() == name)?.1.trim().parse::<u64>().ok()
        };
        (number("r")? == 0).then_some(Duration::from_secs(number("t")?.saturating_add(1)))
    })
}
