//! Single requests to an HTTP server.
//!
//! object_store's HTTP store drops a URL's query and refuses servers that ignore ranges. Its client
//! follows redirects out of sight, and tells each target the URL before it, signature and all.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, header};
use object_store::client::{HttpClient, HttpResponse};
use percent_encoding::percent_decode_str;

use super::{
    cloud::Cloud,
    diagnosis::no_client,
    failure::Failure,
    latency::Latency,
    options::Options,
    redirects::{Address, authorization, invalid_url},
    refusal::{Refusal, text},
    reply::{Body, Reply},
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

pub(super) struct Web {
    pub(super) client: HttpClient,
    pub(super) latency: Latency,
}

impl Web {
    pub(super) async fn connect() -> Result<Self> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("tensorfeed/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            // HTTP/2 would put all ranges on one connection.
            .http1_only()
            // Another crate may turn these features on, and ranges count the bytes as stored.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        // Building a client reads certificates.
        let client = task::offload(move || builder.build()).await?;
        let client = client.map_err(|error| no_client(&Options::default(), &error))?;
        Ok(Self { client: HttpClient::new(client), latency: Latency::default() })
    }

    pub(super) async fn get(
        &self,
        address: &Address,
        file: &File,
        range: Range<u64>,
        heard: &(dyn Fn() + Sync),
    ) -> Result<Reply, Failure> {
        let (cloud, headers) = (address.cloud, headers(file, &range)?);
        let is_whole = |response: &HttpResponse| {
            range.start == 0 && content_range(response.headers()).1 <= Some(range.end)
        };
        let (response, target) = address.get_range(&self.client, file, &headers, is_whole).await?;
        if !matches!(response.status().as_u16(), 200 | 206 | 416) {
            return Err(Failure::of_refusal(cloud, &Refusal::read(response).await));
        }
        let (head, body) = response.into_parts();
        let version = if cloud == Cloud::Hub {
            // The ETag of another server, or of an error, is not the file's hash.
            let is_hash = head.status.is_success() && address.is_origin_of(&target.url);
            let own = text(&head.headers, header::ETAG).filter(|_| is_hash);
            target.linked_tag.as_deref().or(own).map_or(Version::Unknown, hub_version)
        } else {
            version(&head.headers)
        };
        let span = content_range(&head.headers);
        let body =
            body.bytes_stream().map_err(move |error| Failure::of_http(cloud, &error)).boxed();
        let reply = |size, offset, body| Reply { stamp: Stamp { size, version }, offset, body };
        match (head.status.as_u16(), span) {
            (206, (Some(offset), Some(size))) if offset <= range.start => {
                Ok(reply(size, offset, body))
            }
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
                Box::pin(self.get(address, file, range, heard)).await
            }
            _ => Err(Error::new(
                ErrorKind::Io,
                "the server's Content-Range is missing, lacks the file's size or is not the range \
                 that was asked for: serve the file from elsewhere",
            )
            .into()),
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

/// The URL of `file`, with its password or else its server's token.
pub(super) fn address_of(file: &File) -> Result<Address> {
    let Location::Web(url) = file.location()? else { return Err(invalid_url()) };
    let mut url = url::Url::parse(url).map_err(|_| invalid_url())?;
    let authorization = if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
        url.set_username("").and(url.set_password(None)).map_err(|()| invalid_url())?;
        Some(authorization("Basic", &login)?)
    } else {
        let (origin, tokens) =
            (url.origin().ascii_serialization(), &file.storage().0.settings.tokens);
        let token = tokens.iter().rfind(|(server, _)| *server == origin);
        token.map(|(_, token)| authorization("Bearer", token)).transpose()?
    };
    Ok(Address { cloud: Cloud::Web, url, authorization })
}

fn headers(file: &File, range: &Range<u64>) -> Result<HeaderMap> {
    let range = (header::RANGE, format!("bytes={}-{}", range.start, range.end - 1));
    let tag = file.stamp().and_then(|stamp| Some((header::IF_MATCH, stamp.version.tag()?.into())));
    let header = |(name, value): (_, String)| Ok((name, value.parse().map_err(|_| invalid_url())?));
    [range].into_iter().chain(tag).map(header).collect()
}

fn version(headers: &HeaderMap) -> Version {
    match (text(headers, header::ETAG), text(headers, header::LAST_MODIFIED)) {
        (Some(tag), _) if tag.starts_with('"') => Version::Tag(tag.to_owned()),
        // A weak or malformed tag never passes `If-Match`, but can be compared.
        (Some(text), _) | (None, Some(text)) => Version::Time(text.to_owned()),
        (None, None) => Version::Unknown,
    }
}

/// The Hub's ETags are hashes of the content, but no preconditions where it redirects to.
pub(super) fn hub_version(tag: &str) -> Version {
    Version::Time(tag.trim_start_matches("W/").trim_matches('"').to_owned())
}

/// The first offset and the file's size, from `bytes 0-9/100` or `bytes */100`.
fn content_range(headers: &HeaderMap) -> (Option<u64>, Option<u64>) {
    let value = text(headers, header::CONTENT_RANGE).and_then(|v| v.strip_prefix("bytes "));
    let (span, size) = value.and_then(|value| value.split_once('/')).unwrap_or_default();
    (span.split('-').next().and_then(|first| first.parse().ok()), size.parse().ok())
}
