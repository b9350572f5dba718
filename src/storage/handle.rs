//! The storage value, which files carry with them.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use super::{
    File, StorageBuilder,
    builder::Settings,
    listing::{Listing, Source},
    local::explain,
    location::{Location, outside},
    remote::{Budget, Cache, Connections},
};
use crate::{
    Dataset, Result,
    engine::{PerProcess, lock},
};

/// Settings, connections and one read-ahead budget that several pipelines can share.
///
/// A [`File`] remembers the storage that it came from, so readers and writers use these settings
/// without being told. Clones share everything. Without one, each pipeline has the default
/// settings and a budget of its own.
///
/// ```
/// # use tensorfeed::{ErrorKind, prelude::*, storage::Storage};
/// # tensorfeed::__doctest(async {
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("a.txt"), "hello")?;
/// let storage = Storage::builder().root(folder.path()).build()?;
///
/// assert_eq!(storage.list_files("*.txt").to_vec().await?[0].name(), "a.txt");
/// let refused = storage.list_files("../*").to_vec().await.unwrap_err();
/// assert_eq!(refused.kind(), ErrorKind::PermissionDenied);
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct Storage(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) connections: PerProcess<Connections>,
    /// `None` in the standard storage, whose pipelines have one each.
    budget: Option<PerProcess<Arc<Budget>>>,
    cache: PerProcess<Arc<Cache>>,
    root: Option<Location>,
}

impl Storage {
    /// Starts from the default settings.
    pub fn builder() -> StorageBuilder {
        StorageBuilder(Settings::default())
    }

    /// As [`Dataset::list_files`], in this storage.
    pub fn list_files(&self, pattern: impl AsRef<Path>) -> Dataset<File> {
        Listing::dataset("list_files", Source::Pattern(self.clone(), pattern.as_ref().to_owned()))
    }

    /// As [`Dataset::from_files`], in this storage.
    pub fn from_files(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Dataset<File> {
        Dataset::from_files(paths.into_iter().map(|path| self.file(path)))
    }

    /// One file in this storage, to read or to write. The name is literal.
    pub fn file(&self, path: impl AsRef<Path>) -> File {
        File::new(self, path.as_ref())
    }

    pub(super) fn new(settings: Settings, root: Option<Location>, one_budget: bool) -> Self {
        Self(Arc::new(Shared {
            connections: PerProcess::new(),
            budget: one_budget.then(PerProcess::new),
            cache: PerProcess::new(),
            settings,
            root,
        }))
    }

    pub(super) fn budget(&self) -> Option<&Arc<Budget>> {
        Some(self.0.budget.as_ref()?.get_or_init(|| Budget::new(self.0.settings.read_ahead)))
    }

    pub(super) fn cache(&self) -> Option<&Arc<Cache>> {
        let (folder, limit) = self.0.settings.cache.as_ref()?;
        Some(self.0.cache.get_or_init(|| Cache::new(folder, *limit)))
    }

    /// The storage of plain paths and URLs. It lives only while it is in use, so that it keeps no
    /// connection or credential for the life of the process.
    pub(super) fn standard() -> Self {
        static STANDARD: PerProcess<Mutex<Weak<Shared>>> = PerProcess::new();
        let mut standard = lock(&STANDARD);
        standard.upgrade().map(Self).unwrap_or_else(|| {
            let storage = Self::new(Settings::default(), None, false);
            *standard = Arc::downgrade(&storage.0);
            storage
        })
    }

    pub(super) fn locate(&self, path: &Path) -> Result<Location> {
        self.confine(Location::parse(path)?)
    }

    pub(super) fn confine(&self, location: Location) -> Result<Location> {
        match &self.0.root {
            Some(root) => location.inside(root),
            None => Ok(location),
        }
    }

    /// How many bytes of a located path or key are the root, and so hold no wildcard.
    pub(super) fn root_len(&self) -> usize {
        match &self.0.root {
            Some(Location::Local(path)) => path.to_string_lossy().len(),
            Some(Location::Object { key, .. }) => key.len(),
            _ => 0,
        }
    }

    /// Refuses a local path that symbolic links lead out of the root. It blocks.
    pub(super) fn check_links(&self, path: &Path) -> Result<()> {
        let Some(Location::Local(root)) = &self.0.root else { return Ok(()) };
        // The part of the path that does not exist yet holds no link.
        let mut within = path.ancestors().take_while(|path| path.starts_with(root));
        let Some(existing) = within.find(|path| path.symlink_metadata().is_ok()) else {
            return if path.starts_with(root) { Ok(()) } else { Err(outside()) };
        };
        let root = root.canonicalize().map_err(|error| explain(error, root))?;
        match existing.canonicalize() {
            Ok(real) if real.starts_with(root) => Ok(()),
            _ => Err(outside()),
        }
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Storage").field(&self.0.settings).finish()
    }
}
