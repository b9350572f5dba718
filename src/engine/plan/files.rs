//! What the engine knows of the files that a source reads.

use futures::future::BoxFuture;

use crate::Result;

/// The files behind a source. They are listed once, and every pass shares the listing.
pub(crate) trait Files: Send + Sync {
    /// Lists the files, and reads whatever else the source needs to know its cardinality. The
    /// inner error says that a file is damaged, which a pass will find again as an item.
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>>;

    /// As `load`, and also finds each file's size and version where that takes further requests.
    fn load_versions(&self) -> BoxFuture<'_, Result<Result<()>>> {
        self.load()
    }

    /// Whether the source yields the files themselves, and a manifest has given the count of any.
    fn are_counted_shards(&self) -> bool {
        false
    }

    /// The files in order, once they have been listed.
    fn listed(&self) -> Option<Vec<FileId>>;

    /// For a source with random access, once it is loaded: a checksum of each file's index or start.
    fn checksums(&self) -> Option<Vec<u32>> {
        None
    }
}

/// The counts of the datasets that a stage makes of files, which are found only on request.
pub(crate) trait InnerCounts: Send + Sync {
    /// Whatever fails leaves the count unknown, and is for the pass to report.
    fn load(&self) -> BoxFuture<'_, ()>;
}

/// What identifies a file to a checkpoint (name and size) and to a cache (the version too).
#[derive(Clone, Debug)]
pub(crate) struct FileId {
    /// The name relative to the folder that holds all the files, so that they can move.
    pub(crate) name: String,
    pub(crate) size: u64,
    /// An ETag or a modification time.
    pub(crate) version: String,
}
