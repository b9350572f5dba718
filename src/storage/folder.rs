//! What a writer does in a folder besides writing: looking at a file's neighbours, and removing one.

use std::collections::BTreeMap;

use super::{File, local, location::Location, remote};
use crate::{Result, engine::task};

impl File {
    /// Whether it lies on disk or in a bucket, and not on a web server or the Hub.
    pub(super) fn is_writable(&self) -> bool {
        match self.location() {
            Ok(Location::Local(_)) => true,
            Ok(Location::Object { bucket, .. }) => !bucket.starts_with("hf://"),
            _ => false,
        }
    }

    /// The files in this one's folder whose names start with `prefix`, by name.
    pub(super) async fn list_siblings(&self, prefix: &str) -> Result<BTreeMap<String, File>> {
        let files = match self.with_name(prefix).location()? {
            _ if !self.is_writable() => Vec::new(),
            Location::Object { bucket, key } => {
                let listed = remote::list_prefix(self.storage(), bucket, key).await;
                listed.map_err(|error| self.blame(error))?
            }
            _ => {
                let (file, prefix) = (self.clone(), prefix.to_owned());
                task::offload(move || local::list_siblings(&file, &prefix)).await??
            }
        };
        Ok(files.into_iter().map(|file| (file.name().to_owned(), file)).collect())
    }

    pub(crate) async fn remove(self) -> Result<()> {
        match self.is_local() {
            true => task::offload(move || local::remove(&self)).await?,
            false => remote::remove(&self).await.map_err(|error| self.blame(error)),
        }
    }
}
