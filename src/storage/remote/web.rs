//! Single requests to an HTTP server.
//!
//! object_store's HTTP store drops a URL's query and refuses servers that ignore ranges, so this
//! uses only its client.

use std::{ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use http::{HeaderMap, HeaderName, header};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpRequestBody, ReqwestConnector,
};

use super::{
    cloud::{Cloud, Purpose},
    connections::Reply,
    failure::{Failure, root_cause},
    latency::Latency,
    options::Options,
};
use crate::{
    Error, ErrorKind, Result,
    engine::task,
    storage::{
        File,
        file::{Stamp, Version},
        location::Location,
    },
};

/// A body of unstated length is read to its end to learn it. Up to this much is kept meanwhile.
const MOST_KEPT: u64 = 4 << 20;

type Body = BoxStream<'static, Result<Bytes, Failure>>;

pub(super) struct Web {
    client: HttpClient,
    pub(super) latency: Latency,
}

fn broken(error: HttpError) -> Failure {
    Failure::of_transport(Cloud::Web, &Options::default().scrub(&root_cause(&error)))
}

impl Web {
    pub(super) async fn connect() -> Result<Arc<Self>> {
        let options = Purpose::Reading.client_options().with_allow_http(true);
        let client = task::offload(move || ReqwestConnector::default().connect(&options)).await?;
        let client = client.map_err(|error| {
            Error::new(ErrorKind::Io, "no HTTP client could be made").with_source(error)
        })?;
        Ok(Arc::new(Self { client, latency: Latency::default() }))
    }

    pub(super) async fn get(
        &self,
        file: &File,
        range: Range<u64>,
        heard: &(dyn Fn() + Sync),
    ) -> Result<Reply, Failure> {
        let response = self.client.execute(request(file, &range)?).await.map_err(broken)?;
        let (head, body) = response.into_parts();
        let (version, span) = (version(&head.headers), content_range(&head.headers));
        let mut body = body.bytes_stream().map_err(broken).boxed();
        let reply = |size, offset, body| Reply { stamp: Stamp { size, version }, offset, body };
        match (head.status.as_u16(), span) {
            (206, (Some(offset), Some(size))) if offset <= range.start => {
                Ok(reply(size, offset, body))
            }
            (206, _) => Err(Error::new(
                ErrorKind::Io,
                "the server's Content-Range is missing, lacks the file's size or is not the range \
                 that was asked for: serve the file from elsewhere",
            )
            .into()),
            (416, (_, size)) if size.unwrap_or(0) <= range.start => match (size, range.start) {
                (None, 1..) => Err(file.changed("has become shorter").into()),
                _ => Ok(reply(size.unwrap_or(0), range.start, stream::empty().boxed())),
            },
            (200, _) => {
                file.note_ignores_ranges();
                let stated =
                    text(&head.headers, header::CONTENT_LENGTH).and_then(|n| n.parse().ok());
                if let Some(size) = stated.or(file.size()) {
                    return Ok(reply(size, 0, body));
                }
                let (size, kept) = measure(body, heard).await?;
                let measured = reply(size, 0, stream::iter(kept).map(Ok).boxed());
                if size <= MOST_KEPT {
                    return Ok(measured);
                }
                file.pin(&measured.stamp)?;
                Box::pin(self.get(file, range, heard)).await
            }
            (status, _) => {
                let start = body.try_next().await.ok().flatten().unwrap_or_default();
                Err(Failure::of_status(Cloud::Web, status, &String::from_utf8_lossy(&start)))
            }
        }
    }
}

/// The length of `body`, and its start.
async fn measure(mut body: Body, heard: &(dyn Fn() + Sync)) -> Result<(u64, Vec<Bytes>), Failure> {
    let (mut size, mut kept) = (0, Vec::new());
    while let Some(chunk) = body.try_next().await? {
        heard();
        size += chunk.len() as u64;
        kept.extend((size <= MOST_KEPT).then_some(chunk));
    }
    Ok((size, kept))
}

fn request(file: &File, range: &Range<u64>) -> Result<HttpRequest> {
    let invalid = || Error::invalid("this URL is too long, or holds characters that need escaping");
    let Location::Web(url) = file.location()? else { return Err(invalid()) };
    let mut url = url::Url::parse(url).map_err(|_| invalid())?;
    let range = format!("bytes={}-{}", range.start, range.end - 1);
    let mut request = http::Request::builder().header(header::RANGE, range);
    if let Some(tag) = file.stamp().and_then(|stamp| stamp.version.tag()) {
        request = request.header(header::IF_MATCH, tag);
    }
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        // Decoded as a form's value, in which only these two characters mean something else.
        let form = format!("={}", login.replace('+', "%2B").replace('&', "%26"));
        let login: String = url::form_urlencoded::parse(form.as_bytes()).map(|(_, v)| v).collect();
        let value = format!("Basic {}", BASE64_STANDARD.encode(login));
        let mut value = http::HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        request = request.header(header::AUTHORIZATION, value);
        url.set_username("").and(url.set_password(None)).map_err(|()| invalid())?;
    }
    url.set_fragment(None);
    request.uri(url.as_str()).body(HttpRequestBody::empty()).map_err(|_| invalid())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn version(headers: &HeaderMap) -> Version {
    match (text(headers, header::ETAG), text(headers, header::LAST_MODIFIED)) {
        (Some(tag), _) if tag.starts_with('"') => Version::Tag(tag.to_owned()),
        // A weak or malformed tag never passes `If-Match`, but can be compared.
        (Some(text), _) | (None, Some(text)) => Version::Time(text.to_owned()),
        (None, None) => Version::Unknown,
    }
}

/// The first offset and the file's size, from `bytes 0-9/100` or `bytes */100`.
fn content_range(headers: &HeaderMap) -> (Option<u64>, Option<u64>) {
    let value = text(headers, header::CONTENT_RANGE).and_then(|v| v.strip_prefix("bytes "));
    let (span, size) = value.and_then(|value| value.split_once('/')).unwrap_or_default();
    (span.split('-').next().and_then(|first| first.parse().ok()), size.parse().ok())
}
