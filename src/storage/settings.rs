//! The storage value and its settings.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use super::{File, Listing, location::Location};
use crate::{Dataset, Result, engine::lock};

/// Settings and connections that several pipelines can share. Cloning it is cheap.
#[derive(Clone)]
pub struct Storage(Arc<Shared>);

struct Shared {
    root: Option<Location>,
}

impl Storage {
    /// As [`Dataset::list_files`], in this storage.
    pub fn list_files(&self, pattern: impl AsRef<Path>) -> Dataset<File> {
        Listing::of_pattern(self, pattern.as_ref()).dataset("list_files")
    }

    /// One file in this storage, to read or to write. The name is literal.
    pub fn file(&self, path: impl AsRef<Path>) -> File {
        File::new(self, path.as_ref())
    }

    pub(super) fn standard() -> Self {
        static STANDARD: Mutex<Weak<Shared>> = Mutex::new(Weak::new());
        let mut standard = lock(&STANDARD);
        let shared = standard.upgrade().unwrap_or_else(|| Arc::new(Shared { root: None }));
        *standard = Arc::downgrade(&shared);
        Self(shared)
    }

    pub(super) fn locate(&self, path: &Path) -> Result<Location> {
        let location = Location::parse(path)?;
        match &self.0.root {
            Some(root) => location.inside(root),
            None => Ok(location),
        }
    }

    pub(super) fn root_len(&self) -> usize {
        0
    }

    pub(super) fn check_links(&self, _: &Path) -> Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
