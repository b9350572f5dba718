//! Follows redirects, and keeps where a file's led, so that its other ranges go straight there.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{HeaderMap, HeaderValue, header};
use object_store::client::{HttpClient, HttpRequestBody, HttpResponse};
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

use super::{
    cloud::Cloud,
    failure::Failure,
    refusal::{short_body, text},
    silence::silence,
};
use crate::{Error, ErrorKind, Result, storage::File};

const MOST_REDIRECTS: usize = 10;
/// How long a request waits for another to learn their file's target, before it asks for itself.
const TARGET_WAIT: Duration = Duration::from_secs(5);

/// Where a request starts. It has no `Debug`, since it holds secrets.
pub(super) struct Address {
    pub(super) cloud: Cloud,
    pub(super) url: Url,
    /// Sent only to the scheme, host and port of `url`.
    pub(super) authorization: Option<HeaderValue>,
}

/// Where a request ended.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) url: Url,
    /// The Hub's name for the content behind a redirect. The target's own ETag is another.
    pub(super) linked_tag: Option<String>,
}

/// A file's target. It is locked while a request finds out, so that concurrent ranges ask once.
#[derive(Default)]
pub(in crate::storage) struct KeptTarget(OnceLock<Box<Mutex<Option<Arc<Target>>>>>);

impl KeptTarget {
    /// `None` unless a redirect is to be expected.
    async fn lock(&self, cloud: Cloud) -> Option<MutexGuard<'_, Option<Arc<Target>>>> {
        let kept =
            if cloud == Cloud::Hub { self.0.get_or_init(Box::default) } else { self.0.get()? };
        tokio::time::timeout(TARGET_WAIT, kept.lock()).await.ok()
    }
}

pub(super) fn invalid_url() -> Error {
    Error::invalid("this URL is too long, or holds characters that need escaping")
}

/// The value of an `Authorization` header, which no log shows.
pub(super) fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}")).map_err(|_| {
        Error::invalid("the token holds a line break or another control character: remove it")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

impl Address {
    pub(super) fn is_origin_of(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    async fn send(
        &self,
        client: &HttpClient,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<HttpResponse, Failure> {
        let request = http::Request::get(&url[..url::Position::AfterQuery]);
        let mut request = request.body(HttpRequestBody::empty()).map_err(|_| invalid_url())?;
        request.headers_mut().clone_from(headers);
        if let Some(value) = self.authorization.clone().filter(|_| self.is_origin_of(url)) {
            request.headers_mut().insert(header::AUTHORIZATION, value);
        }
        client.execute(request).await.map_err(|error| Failure::of_http(self.cloud, &error))
    }

    /// Gets `url`, which is this address or one that it has named.
    pub(super) async fn follow(
        &self,
        client: &HttpClient,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<(HttpResponse, Target), Failure> {
        let mut target = Target { url: url.clone(), linked_tag: None };
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send(client, &target.url, headers).await?;
            if target.linked_tag.is_none() && self.is_origin_of(&target.url) {
                target.linked_tag = text(response.headers(), "x-linked-etag").map(str::to_owned);
            }
            let next = (response.headers().get(header::LOCATION))
                .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))
                .and_then(|next| target.url.join(str::from_utf8(next.as_bytes()).ok()?).ok())
                .filter(|next| matches!(next.scheme(), "http" | "https"));
            let Some(next) = next else { return Ok((response, target)) };
            short_body(response.into_body()).await;
            target.url = next;
        }
        let message =
            format!("there are too many redirects: check {}", self.cloud.address_advice());
        Err(Error::new(ErrorKind::Io, message).into())
    }

    /// Gets a range of `file`. A kept target is used until it no longer serves the file.
    pub(super) async fn get_range(
        &self,
        client: &HttpClient,
        file: &File,
        headers: &HeaderMap,
        is_whole: impl Fn(&HttpResponse) -> bool,
    ) -> Result<(HttpResponse, Arc<Target>), Failure> {
        let mut expired = None;
        let turn = loop {
            let Some(mut kept) = file.target().lock(self.cloud).await else { break None };
            kept.take_if(|kept| expired.as_ref().is_some_and(|old| Arc::ptr_eq(kept, old)));
            let Some(target) = kept.clone() else { break Some(kept) };
            drop(kept);
            if target.url == self.url {
                break None;
            }
            // Half of the time is left for finding a target that answers.
            let response = tokio::select! {
                biased;
                response = self.send(client, &target.url, headers) => response,
                failure = silence(file.storage().0.settings.timeout / 2) => Err(failure),
            };
            match response {
                Ok(response) if matches!(response.status().as_u16(), 206 | 429) => {
                    return Ok((response, target));
                }
                _ => expired = Some(target),
            }
        };

        let (response, target) = self.follow(client, &self.url, headers).await?;
        let target = Arc::new(target);
        // A listing may hold millions of small files, which need no second request.
        if response.status() == 206 && !is_whole(&response) {
            match turn {
                Some(mut kept) => *kept = Some(target.clone()),
                None if target.url == self.url => {}
                None => drop(file.target().0.set(Box::new(Mutex::new(Some(target.clone()))))),
            }
        }
        Ok((response, target))
    }
}
