//! Why a request failed, what to tell the user, and whether to try again.
//!
//! A store's own error is never kept as a source. It holds the URL and the reply, and a reply can
//! repeat the request's signature and token.

use std::error::Error as StdError;

use super::{cloud::Cloud, options::Options};
use crate::{Error, ErrorKind};

pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) retry: Retry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    /// For what is nearly always a mistake, which nobody wants to wait minutes to hear of.
    Briefly,
    ThroughOutage,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::Never }
    }
}

pub(super) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The status and the body of a refusal. object_store has them only in its message.
pub(super) fn refusal(error: &object_store::Error) -> Option<(u16, String)> {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};

    let cause = root_cause(error);
    if cause.starts_with("Received redirect without LOCATION") {
        return Some((301, String::new()));
    }
    if let Some(rest) = cause.strip_prefix("Server returned non-2xx status code: ") {
        return Some((rest.get(..3)?.parse().ok()?, rest.to_owned()));
    }
    let mut chain = std::iter::successors(Some(error as &dyn StdError), |&error| error.source());
    chain.find_map(|error| match error.downcast_ref()? {
        Unauthenticated { .. } => Some((401, String::new())),
        PermissionDenied { .. } => Some((403, String::new())),
        NotFound { .. } => Some((404, String::new())),
        Precondition { .. } => Some((412, String::new())),
        _ => None,
    })
}

/// The text of an XML element, if it is one plain word.
fn element<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    let text = body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (plain && text.len() < 64).then_some(text)
}

impl Failure {
    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self { error: Error::new(ErrorKind::Io, message), retry: Retry::ThroughOutage }
    }

    pub(super) fn no_credentials(cloud: Cloud, cause: &str, had_some: bool) -> Self {
        let what = if had_some { "could not be renewed" } else { "were not found" };
        let message = format!("credentials {what} ({cause}): {}", cloud.credentials_advice());
        let retry = if had_some { Retry::ThroughOutage } else { Retry::Briefly };
        Self { error: Error::new(ErrorKind::PermissionDenied, message), retry }
    }

    pub(super) fn of_status(cloud: Cloud, status: u16, body: &str) -> Self {
        use ErrorKind::{Changed, InvalidInput, Io, NotFound, PermissionDenied};

        let code = element(body, "Code").unwrap_or_default();
        let said = format!("HTTP {status} {code}");
        let said = said.trim_end();
        let wrong_region = status == 301
            || matches!(
                code,
                "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"
            );
        let denied = || format!("access was refused ({said}): {}", cloud.credentials_advice());
        let (kind, message) = match (status, code) {
            _ if wrong_region && cloud == Cloud::S3 => {
                let region = element(body, "Region").map(|region| format!("`{region}`"));
                let region = region.as_deref().unwrap_or("the bucket's region");
                (
                    InvalidInput,
                    format!("the bucket is in another region: set AWS_REGION to {region}"),
                )
            }
            (501, _) => (Io, format!("the store does not support this request ({said})")),
            (408 | 429 | 500.., _) | (_, "RequestTimeout") => {
                return Self::passing(format!("the store answered {said}"));
            }
            (_, "RequestTimeTooSkewed") => {
                (PermissionDenied, format!("access was refused ({said}): set this machine's clock"))
            }
            (_, "InvalidObjectState" | "BlobArchived") => {
                (Io, format!("the object is archived ({said}): restore it first"))
            }
            (401 | 403, _) | (_, "ExpiredToken" | "InvalidToken") => (PermissionDenied, denied()),
            (404, "NoSuchBucket" | "ContainerNotFound") => {
                let advice = cloud.address_advice();
                (NotFound, format!("the bucket does not exist: check its name, and {advice}"))
            }
            (404 | 410, _) => (NotFound, format!("there is no such file ({said}): check its name")),
            (412, _) => (Changed, "the file has been replaced".to_owned()),
            _ => (Io, format!("the store answered {said}: check {}", cloud.address_advice())),
        };
        Error::new(kind, message).into()
    }

    /// For a request that got no answer, or only part of one.
    pub(super) fn of_transport(cloud: Cloud, cause: &str) -> Self {
        let advice = cloud.address_advice();
        if ["certificate", "URL scheme is not allowed", "corrupt message", "too many redirects"]
            .iter()
            .any(|sign| cause.contains(sign))
        {
            let message = format!("no trusted connection could be made ({cause}): check {advice}");
            return Error::new(ErrorKind::Io, message).into();
        }
        Self::passing(format!("the connection failed ({cause}): check the network, and {advice}"))
    }

    pub(super) fn of_store(cloud: Cloud, options: &Options, error: &object_store::Error) -> Self {
        use object_store::Error::{InvalidPath, NotImplemented, NotSupported};

        if let Some((status, body)) = refusal(error) {
            return Self::of_status(cloud, status, &body);
        }
        let cause = options.scrub(&root_cause(error));
        let message = match error {
            InvalidPath { .. } => format!(
                "a key has an empty segment, `.`, `..` or a control character ({cause}): rename \
                 it, or use a pattern whose fixed start leaves it out"
            ),
            NotSupported { .. } | NotImplemented { .. } => {
                format!("the store does not support this request ({cause})")
            }
            _ if cause.contains("Content-Length Header missing")
                || cause.contains("non-partial response") =>
            {
                "the store does not serve this object in ranges, as happens to one stored with \
                 `Content-Encoding: gzip`: remove that metadata, since compression is recognised \
                 by content"
                    .to_owned()
            }
            _ => return Self::of_transport(cloud, &cause),
        };
        Error::invalid(message).into()
    }
}
