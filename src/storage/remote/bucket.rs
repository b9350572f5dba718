//! Single requests to an object store.

use std::{ops::Range, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    GetOptions, GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt, path::Path,
};

use super::{
    cause::root_cause,
    client::{Client, Purpose},
    cloud::Cloud,
    failure::{Failure, Retry},
    latency::Latency,
    options::Options,
    outage::{Outage, retry},
    refusal::Refusal,
    reply::Reply,
    silence::silence,
};
use crate::{
    Error, ErrorKind, Result,
    engine::SharedLoad,
    storage::{
        File,
        builder::Settings,
        file::{Stamp, Version},
        location::{Location, redact},
    },
};

/// No store allows more than 1,024 characters, and object_store panics on a very long URL.
pub(super) const LONGEST_KEY: usize = 4096;

pub(super) struct Bucket {
    url: String,
    pub(super) cloud: Cloud,
    options: Options,
    pub(super) reader: Client,
    writer: SharedLoad<Arc<dyn ObjectStore>>,
    pub(super) latency: Latency,
}

pub(super) fn stamp_of(meta: &ObjectMeta) -> Stamp {
    let version = match (&meta.e_tag, meta.last_modified.timestamp()) {
        (Some(tag), _) => Version::Tag(tag.clone()),
        (None, 0) => Version::Unknown,
        // Listings give fractions of a second, and headers do not.
        (None, seconds) => Version::Time(seconds.to_string()),
    };
    Stamp { size: meta.size, version }
}

/// The key as it is. `Path::from` would escape it, and `Path::parse` alone would trim slashes.
pub(super) fn path_of(file: &File) -> Result<Path> {
    let key = match file.location()? {
        Location::Object { key, .. } => key.as_str(),
        _ => "",
    };
    if key.is_empty() || key.ends_with('/') {
        let message = "this is a folder: pass it alone to `list_files`";
        return Err(Error::invalid(message));
    }
    let path =
        Path::parse(key).ok().filter(|path| path.as_ref() == key && key.len() <= LONGEST_KEY);
    path.ok_or_else(|| {
        Error::invalid(
            "the key is too long, or has an empty segment, `.`, `..` or a control character: \
             check it for a doubled slash",
        )
    })
}

impl Bucket {
    pub(super) async fn connect(url: &str, settings: &Settings) -> Result<Arc<Self>> {
        let (cloud, options, reader) = match settings.stores.iter().rfind(|(own, _)| own == url) {
            Some((_, store)) => {
                let client = Client { store: store.clone(), pages: None, log_in: None };
                (Cloud::Own, Options::default(), client)
            }
            None => {
                let (cloud, mut options) = Cloud::of(url, settings)?;
                let client =
                    Client::connect(cloud, url, &mut options, settings, Purpose::Reading).await?;
                (cloud, options, client)
            }
        };
        let bucket = Self {
            url: url.to_owned(),
            cloud,
            options,
            reader,
            writer: SharedLoad::default(),
            latency: Latency::default(),
        };
        bucket.find_credentials(settings).await?;
        Ok(Arc::new(bucket))
    }

    /// This comes before any request, so that readers share one search and none blames the store.
    async fn find_credentials(&self, settings: &Settings) -> Result<()> {
        let Some(log_in) = &self.reader.log_in else { return Ok(()) };
        let mut outage = Outage::new(settings.retry_for);
        loop {
            let failure = tokio::select! {
                biased;
                result = log_in() => match result {
                    Ok(()) => return Ok(()),
                    Err(error) => Failure::of_provider(self.cloud, &self.options, &error),
                },
                _ = silence(settings.timeout) => {
                    Failure::no_credentials(self.cloud, "their provider is silent", Retry::Briefly)
                }
            };
            outage.wait(failure, &self.url).await?;
        }
    }

    /// Tells buckets of one name at different providers apart.
    pub(super) fn identity(&self) -> String {
        let account = self.options.get("azure_storage_account_name").unwrap_or_default();
        format!("{} {account}", redact(self.options.endpoint().unwrap_or_default()))
    }

    pub(super) fn failure(&self, error: &object_store::Error) -> Failure {
        Failure::of_store(self.cloud, &self.options, error)
    }

    async fn renew_credentials(&self) -> Result<(), Failure> {
        let Some(log_in) = &self.reader.log_in else { return Ok(()) };
        log_in().await.map_err(|error| Failure::of_renewal(self.cloud, &self.options, &error))
    }

    /// Repeats a short request until it succeeds.
    pub(super) async fn retry<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        settings: &Settings,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let attempt = || async {
            self.renew_credentials().await?;
            request().await.map_err(|error| self.failure(&error))
        };
        retry(settings, &self.url, attempt).await
    }

    /// The store to write with.
    pub(super) async fn writer(&self, settings: &Settings) -> Result<Arc<dyn ObjectStore>> {
        if self.cloud == Cloud::Own {
            return Ok(self.reader.store.clone());
        }
        if self.options.is_anonymous() {
            return Err(Error::new(
                ErrorKind::PermissionDenied,
                "writing needs credentials: do not call `anonymous` or set *_SKIP_SIGNATURE",
            ));
        }
        let (purpose, cloud) = (Purpose::Writing(settings.retry_for), self.cloud);
        let (url, mut options, settings) =
            (self.url.clone(), self.options.clone(), settings.clone());
        let connect = async move {
            Ok(Client::connect(cloud, &url, &mut options, &settings, purpose).await?.store)
        };
        self.writer.get_or_load(|| connect).await.cloned()
    }

    pub(super) async fn get(
        self: &Arc<Self>,
        file: &File,
        range: Range<u64>,
    ) -> Result<Reply, Failure> {
        let path = path_of(file)?;
        self.renew_credentials().await?;
        let options = GetOptions {
            range: Some(range.clone().into()),
            if_match: file.stamp().and_then(|stamp| stamp.version.tag()).map(str::to_owned),
            ..GetOptions::default()
        };
        let result = match self.reader.store.get_opts(&path, options).await {
            Ok(result) => result,
            Err(error) => return self.past_the_end(&path, range.start, &error).await,
        };
        let (stamp, offset, this) = (stamp_of(&result.meta), result.range.start, self.clone());
        let body = match result.payload {
            GetResultPayload::Stream(body) => body,
            // A file's own stream makes a thread hand-off for every 8 KiB.
            GetResultPayload::File(..) => stream::once(result.bytes()).boxed(),
        };
        Ok(Reply { stamp, offset, body: body.map_err(move |error| this.failure(&error)).boxed() })
    }

    /// A range that starts at or after the end is refused, with no word on the object's size.
    async fn past_the_end(
        &self,
        path: &Path,
        offset: u64,
        error: &object_store::Error,
    ) -> Result<Reply, Failure> {
        let suspect = match Refusal::behind(error) {
            Some(refusal) => refusal.status == 416,
            // Some stores answer for an empty object with a range that object_store rejects.
            None => self.cloud == Cloud::Own || root_cause(error).to_lowercase().contains("range"),
        };
        if suspect {
            let meta = self.reader.store.head(path).await.map_err(|error| self.failure(&error))?;
            if meta.size <= offset {
                return Ok(Reply { stamp: stamp_of(&meta), offset, body: stream::empty().boxed() });
            }
        }
        Err(self.failure(error))
    }
}
