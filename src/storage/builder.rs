//! The settings of a storage value.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Storage,
    location::{Location, redact},
    remote,
};
use crate::{Error, Result};

/// Settings for a [`Storage`]. It comes from [`Storage::builder`].
///
/// ```
/// use std::time::Duration;
/// use tensorfeed::storage::Storage;
///
/// let storage = Storage::builder()
///     .root("s3://bucket/datasets")
///     .option("AWS_REGION", "eu-west-1")
///     .read_ahead_bytes(64 << 20)
///     .part_bytes(32 << 20)
///     .retry_for(Duration::from_secs(600))
///     .build()?;
/// assert_eq!(storage.file("a.tar").path(), "s3://bucket/datasets/a.tar");
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the storage"]
pub struct StorageBuilder(pub(super) Settings);

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) root: Option<PathBuf>,
    pub(super) read_ahead: Option<usize>,
    pub(super) retry_for: Duration,
    pub(super) timeout: Duration,
    pub(super) hedging: bool,
    pub(super) part_bytes: usize,
    pub(super) anonymous: bool,
    pub(super) use_env: bool,
    pub(super) checks_manifests: bool,
    /// Names are in lower case.
    pub(super) options: Vec<(String, String)>,
    /// The bearer token of each HTTP origin.
    pub(super) tokens: Vec<(String, String)>,
    pub(super) cache: Option<(PathBuf, u64)>,
    pub(super) stores: Vec<(String, std::sync::Arc<dyn object_store::ObjectStore>)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            root: None,
            read_ahead: None,
            retry_for: Duration::from_secs(120),
            timeout: Duration::from_secs(30),
            hedging: true,
            part_bytes: 8 << 20,
            anonymous: false,
            use_env: true,
            checks_manifests: true,
            options: Vec::new(),
            tokens: Vec::new(),
            cache: None,
            stores: Vec::new(),
        }
    }
}

impl StorageBuilder {
    /// Confines the storage to a folder, a bucket's prefix or an HTTP URL.
    ///
    /// Relative names and patterns then start from `root`. Any that lie outside it, hold `..` or
    /// pass through a symbolic link that leaves it are refused with
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied). This guards against those who
    /// supply names. It does not guard against those who can change links inside the root while
    /// it is read, or against an HTTP server's redirects.
    pub fn root(mut self, root: impl AsRef<Path>) -> Self {
        self.0.root = Some(root.as_ref().to_owned());
        self
    }

    /// The most bytes that remote files are read ahead by, over all pipelines that use this
    /// storage. The default is 120 MiB, of which a pipeline takes at most half of its
    /// [`Resources`](crate::Resources). A number that you give here is obeyed even beyond those.
    ///
    /// A reader that waits always gets its next bytes, so no budget is too small to make progress.
    /// That can add 64 KiB for each open file, or 1 MiB with a [`cache`](Self::cache).
    ///
    /// # Panics
    /// If `bytes` is zero.
    #[doc(alias = "buffer_size")]
    #[track_caller]
    pub fn read_ahead_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the read-ahead budget must be at least 1 byte");
        self.0.read_ahead = Some(bytes);
        self
    }

    /// How long a request is retried while the store fails. The default is two minutes, and zero
    /// turns retries off. Any progress starts the time afresh. A pause that a server asks for with
    /// HTTP 429, of up to an hour, comes on top.
    pub fn retry_for(mut self, outage: Duration) -> Self {
        self.0.retry_for = outage;
        self
    }

    /// How long a store may stay silent before a read counts as failed and is retried. The default
    /// is 30 seconds. Neither a slow transfer nor a consumer's pause counts as silence.
    ///
    /// # Panics
    /// If `silence` is zero.
    #[track_caller]
    pub fn timeout(mut self, silence: Duration) -> Self {
        assert!(!silence.is_zero(), "the timeout must be longer than zero");
        self.0.timeout = silence;
        self
    }

    /// Whether a read that is much slower than usual is sent a second time. It is on by default,
    /// and adds at most about one request in ten while the store is healthy.
    pub fn hedging(mut self, hedging: bool) -> Self {
        self.0.hedging = hedging;
        self
    }

    /// The size of the parts in which a file is written to a bucket. The default is 8 MiB, and a
    /// writer holds up to five.
    ///
    /// S3 and GCS need at least 5 MiB and allow 10,000 parts, so by default a file can reach 83 GB.
    /// Azure allows 50,000.
    ///
    /// # Panics
    /// If `bytes` is zero.
    #[track_caller]
    pub fn part_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "a part must have at least 1 byte");
        self.0.part_bytes = bytes;
        self
    }

    /// Sends `Authorization: Bearer` and this token with requests for the URLs of `server`, which
    /// has the form `https://host` or `https://host:port`. No other server gets it after a redirect.
    ///
    /// ```
    /// # use tensorfeed::storage::Storage;
    /// let storage = Storage::builder().bearer_token("https://example.com", "secret").build()?;
    /// assert!(!format!("{storage:?}").contains("secret"));
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    pub fn bearer_token(mut self, server: impl Into<String>, token: impl Into<String>) -> Self {
        self.0.tokens.push((server.into(), token.into()));
        self
    }

    /// Reads public buckets, without looking for credentials. Nothing can be written.
    pub fn anonymous(mut self) -> Self {
        self.0.anonymous = true;
        self
    }

    /// Sets what the environment variable `name` would set, and takes precedence over it.
    ///
    /// The names start with `AWS_`, `GOOGLE_`, `AZURE_` or `HF_`, as in `AWS_ENDPOINT_URL`. The
    /// values never appear in `Debug` output.
    pub fn option(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.0.options.push((name.as_ref().to_ascii_lowercase(), value.into()));
        self
    }

    /// Takes no `AWS_*`, `GOOGLE_*`, `AZURE_*` or `HF_*` settings from the environment.
    ///
    /// Unless [`option`](Self::option) gives credentials or the storage is
    /// [`anonymous`](Self::anonymous), those of the machine are still looked for.
    pub fn ignore_env(mut self) -> Self {
        self.0.use_env = false;
        self
    }

    /// Lists shards without a look at their manifests, so that what is there of a set can be read
    /// even if its write did not finish. Their counts are then unknown.
    ///
    /// ```
    /// let storage = tensorfeed::storage::Storage::builder().ignore_manifests().build()?;
    /// let written_so_far = storage.list_files("train-*");
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    pub fn ignore_manifests(mut self) -> Self {
        self.0.checks_manifests = false;
        self
    }

    /// Keeps up to `limit` bytes of remote files in `folder`, so that they are fetched only once.
    ///
    /// Entries are keyed by the file's version and checksummed, so old or damaged data is never
    /// served. Several processes can share the folder, and any of them may be killed. If the folder
    /// cannot be used, reading goes on without it after one warning in the log.
    ///
    /// # Panics
    /// If `limit` is zero.
    #[track_caller]
    pub fn cache(mut self, folder: impl Into<PathBuf>, limit: u64) -> Self {
        assert!(limit > 0, "the cache's limit must be at least 1 byte");
        self.0.cache = Some((folder.into(), limit));
        self
    }

    /// Serves the URLs below `bucket`, which has the form `scheme://name`, from a store of your
    /// own. Any scheme but `file`, `http` and `https` will do.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use object_store::{ObjectStoreExt, memory::InMemory};
    /// # use tensorfeed::{prelude::*, storage::Storage};
    /// # tensorfeed::__doctest(async {
    /// let store = Arc::new(InMemory::new());
    /// store.put(&"a.txt".into(), "hello".into()).await?;
    /// let storage = Storage::builder().object_store_0_14("mem://data", store).build()?;
    /// assert_eq!(storage.list_files("mem://data/*").to_vec().await?[0].size(), Some(5));
    /// # Ok(()) });
    /// ```
    #[cfg(feature = "object-store-0-14")]
    pub fn object_store_0_14(
        mut self,
        bucket: impl Into<String>,
        store: std::sync::Arc<dyn object_store::ObjectStore>,
    ) -> Self {
        self.0.stores.push((bucket.into(), store));
        self
    }

    /// Makes the storage. This does no I/O: a bucket is connected to when it is first used.
    ///
    /// # Errors
    /// If the root or the URL of a store or a server is not valid, or an option's name is unknown.
    pub fn build(mut self) -> Result<Storage> {
        for (name, _) in &self.0.options {
            remote::check_option(name)?;
        }
        for (server, _) in &mut self.0.tokens {
            let origin = url::Url::parse(server).ok().and_then(|url| {
                let origin = url.origin().ascii_serialization();
                (origin.starts_with("http") && url.as_str() == format!("{origin}/"))
                    .then_some(origin)
            });
            // The message leaves the server out, since swapped arguments would show the token.
            *server = origin.ok_or_else(|| {
                Error::invalid(
                    "`bearer_token` takes a server of the form `https://host`, with no path",
                )
            })?;
        }
        for (url, _) in &mut self.0.stores {
            *url = match Location::parse(url.as_ref())? {
                Location::Object { bucket, key } if key.is_empty() => bucket,
                _ => {
                    let message = "a store takes a URL of the form `scheme://name`, with no key";
                    return Err(Error::invalid(message).with_file(redact(url)));
                }
            };
        }
        let root = match self.0.root.as_deref().map(Location::parse).transpose()? {
            Some(Location::Local(path)) => Some(Location::Local(
                std::path::absolute(path)
                    .map_err(|error| Error::invalid("the root is not valid").with_source(error))?
                    .components()
                    .collect(),
            )),
            other => other,
        };
        Ok(Storage::new(self.0, root, true))
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("root", &self.root.as_ref().map(|root| redact(&root.to_string_lossy())))
            .field("read_ahead", &self.read_ahead)
            .field("retry_for", &self.retry_for)
            .field("timeout", &self.timeout)
            .field("hedging", &self.hedging)
            .field("part_bytes", &self.part_bytes)
            .field("anonymous", &self.anonymous)
            .field("use_env", &self.use_env)
            .field("checks_manifests", &self.checks_manifests)
            .field("options", &self.options.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("cache", &self.cache)
            .field("stores", &self.stores.iter().map(|(url, _)| redact(url)).collect::<Vec<_>>())
            .finish()
    }
}
