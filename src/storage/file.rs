//! The handle of one file, which pins the first version that it sees.

use std::{
    fmt,
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures::{FutureExt, future::BoxFuture};

use super::{
    Storage,
    location::{Location, redact},
    manifest::{READ_ANYWAY, ShardEntry, ShardName},
    remote::KeptTarget,
};
use crate::{
    Cardinality, Error, ErrorKind, Result,
    engine::{FileId, Files},
};

/// A file on disk or in a store. Making or cloning one is cheap, and does no I/O.
///
/// It converts from a path or a URL, which is taken literally and never as a pattern. A name that
/// is not valid is reported when the file is read.
///
/// A `File` and its clones stand for one version: the one that was listed, or else the first that
/// was read. Reading it after it has been replaced is an error of kind [`ErrorKind::Changed`].
/// Two are equal if they name the same place.
///
/// ```
/// use tensorfeed::storage::File;
///
/// let file = File::from("https://example.com/data/a.tar?signature=secret");
/// assert_eq!(file.path(), "https://example.com/data/a.tar");
/// assert_eq!(file.name(), "a.tar");
/// assert_eq!(file.size(), None);
/// ```
#[derive(Clone)]
pub struct File(Arc<Details>);

struct Details {
    storage: Storage,
    location: Result<Location>,
    shown: String,
    stamp: OnceLock<Stamp>,
    /// Whether the stamp was known from the start, and so does not depend on what has been read.
    listed: bool,
    ignores_ranges: AtomicBool,
    target: KeptTarget,
    /// The bytes and the records that its manifest lists.
    entry: OnceLock<(u64, u64)>,
}

/// One version of a file.
#[derive(Clone)]
pub(super) struct Stamp {
    pub(super) size: u64,
    pub(super) version: Version,
}

#[derive(Clone)]
pub(super) enum Version {
    /// An ETag as the store gave it.
    Tag(String),
    /// A modification time, or whatever else changes with the content but is no precondition.
    Time(String),
    Unknown,
}

impl Version {
    pub(super) fn text(&self) -> &str {
        match self {
            // A listing may leave out the quotes that a header has.
            Self::Tag(text) | Self::Time(text) => text.trim_matches('"'),
            Self::Unknown => "",
        }
    }

    pub(super) fn tag(&self) -> Option<&str> {
        if let Self::Tag(tag) = self { Some(tag) } else { None }
    }
}

impl File {
    /// The whole path or URL, without any password or signature.
    pub fn path(&self) -> &str {
        &self.0.shown
    }

    /// The last segment of the path, such as `train-0001.tfrecord`.
    pub fn name(&self) -> &str {
        self.path().rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// The size in bytes, once the file has been listed or opened.
    pub fn size(&self) -> Option<u64> {
        self.stamp().map(|stamp| stamp.size)
    }

    /// The number of its records, for a shard that was written or listed with a manifest, unless it
    /// is seen to have another size than that says.
    ///
    /// ```
    /// # use tensorfeed::{jsonl, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// jsonl::Writer::new().shard_records(4).write_shards(folder.join("a"), Dataset::range(0..6)).await?;
    /// let counts = Dataset::list_files(folder.join("a-*")).map(|shard| shard.records());
    /// assert_eq!(counts.to_vec().await?, [Some(4), Some(2)]);
    /// # Ok(()) });
    /// ```
    pub fn records(&self) -> Option<u64> {
        self.check_entry().ok().and(self.0.entry.get()).map(|&(_, records)| records)
    }

    pub(crate) fn note_entry(&self, entry: &ShardEntry) {
        self.0.entry.get_or_init(|| (entry.bytes, entry.records));
    }

    pub(crate) fn has_entry(&self) -> bool {
        self.0.entry.get().is_some()
    }

    /// How many records the reader of this format finds, if a manifest says and nothing fails.
    pub(crate) fn cardinality_as(&self, extension: &str) -> Cardinality {
        let is_format = || ShardName::parse(self.name()).is_some_and(|n| n.extension == extension);
        let entry = self.0.entry.get().filter(|_| is_format());
        entry.map_or(Cardinality::Unknown, |&(_, records)| Cardinality::Exact(records))
    }

    /// Fails if the file is a shard with another size than its manifest says.
    pub(crate) fn check_entry(&self) -> Result<()> {
        match self.0.entry.get().zip(self.size()) {
            Some((&(written, _), size)) if written != size => Err(self.blame(Error::damaged(format!(
                "the shard has {size} bytes and was written with {written}, so it is cut short or \
                 of another run: copy it again. {READ_ANYWAY}"
            )))),
            _ => Ok(()),
        }
    }

    /// Its ETag or modification time, once it has been listed or opened.
    pub(crate) fn version(&self) -> &str {
        self.stamp().map_or("", |stamp| stamp.version.text())
    }

    /// The file of this name in the same folder.
    pub(crate) fn with_name(&self, name: &str) -> Self {
        self.beside(|at| at.with_name(name))
    }

    /// The file in the same folder whose name is this one's between `prefix` and `suffix`.
    pub(crate) fn sibling(&self, prefix: &str, suffix: &str) -> Self {
        self.beside(|at| at.renamed(prefix, suffix))
    }

    pub(crate) fn with_extension(&self, extension: &str) -> Self {
        self.beside(|at| at.with_extension(extension))
    }

    fn beside(&self, rename: impl FnOnce(&Location) -> Location) -> Self {
        let location = self.location().and_then(|at| self.storage().confine(rename(at)));
        let shown = location.as_ref().map_or_else(|_| self.path().to_owned(), Location::shown);
        Self::build(self.storage(), location, shown, None)
    }

    /// Whether reads go to a file system. So do those of a name that is not valid, and fail.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.0.location, Ok(Location::Local(_)) | Err(_))
    }

    /// For `Node::reading`. Loading it finds the file's size.
    pub(crate) fn as_files(&self) -> Arc<dyn Files> {
        Arc::new(self.clone())
    }

    pub(super) fn new(storage: &Storage, path: &Path) -> Self {
        match storage.locate(path) {
            Ok(location) => Self::at(storage, location, None),
            Err(error) => {
                let shown = redact(&path.to_string_lossy());
                Self::build(storage, Err(error), shown, None)
            }
        }
    }

    pub(super) fn at(storage: &Storage, location: Location, stamp: Option<Stamp>) -> Self {
        let shown = location.shown();
        Self::build(storage, Ok(location), shown, stamp)
    }

    fn build(
        storage: &Storage,
        location: Result<Location>,
        shown: String,
        stamp: Option<Stamp>,
    ) -> Self {
        let listed = stamp.is_some();
        let stamp = stamp.map_or_else(OnceLock::new, OnceLock::from);
        let (storage, ignores_ranges) = (storage.clone(), AtomicBool::new(false));
        let (target, entry) = Default::default();
        let details =
            Details { storage, location, shown, stamp, listed, ignores_ranges, target, entry };
        Self(Arc::new(details))
    }

    pub(super) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(super) fn location(&self) -> Result<&Location> {
        self.0.location.as_ref().map_err(|error| self.blame(error.clone()))
    }

    pub(super) fn stamp(&self) -> Option<&Stamp> {
        self.0.stamp.get()
    }

    pub(crate) fn was_listed(&self) -> bool {
        self.0.listed
    }

    /// Whether its server has answered a request for a range with the whole file.
    pub(super) fn ignores_ranges(&self) -> bool {
        self.0.ignores_ranges.load(Relaxed)
    }

    pub(super) fn note_ignores_ranges(&self) {
        self.0.ignores_ranges.store(true, Relaxed);
    }

    /// Where its server has redirected to.
    pub(super) fn target(&self) -> &KeptTarget {
        &self.0.target
    }

    /// Pins `found` if no version is pinned yet, and fails if another is.
    pub(super) fn pin(&self, found: &Stamp) -> Result<()> {
        let pinned = self.0.stamp.get_or_init(|| found.clone());
        let comparable = matches!(
            (&pinned.version, &found.version),
            (Version::Tag(_), Version::Tag(_)) | (Version::Time(_), Version::Time(_))
        );
        if pinned.size != found.size {
            Err(self.changed(&format!("had {} bytes and now has {}", pinned.size, found.size)))
        } else if comparable && pinned.version.text() != found.version.text() {
            Err(self.changed("has been replaced or modified"))
        } else {
            Ok(())
        }
    }

    /// Fails if the file has been opened, and has another size than a checkpoint says.
    pub(crate) fn check_saved_size(&self, saved: Option<u64>) -> Result<()> {
        let Some((before, now)) = saved.zip(self.size()).filter(|(before, now)| before != now)
        else {
            return Ok(());
        };
        Err(self.changed_since_checkpoint(&format!("now has {now} bytes, and had {before} bytes")))
    }

    pub(crate) fn changed_since_checkpoint(&self, how: &str) -> Error {
        let message = format!(
            "the file {how} when the checkpoint was taken, so the saved place in it means nothing: \
             restore it, or start the epoch again"
        );
        Error::new(ErrorKind::Changed, message).with_file(self.path())
    }

    pub(super) fn changed(&self, how: &str) -> Error {
        let message = format!(
            "the file changed after it was listed or opened (it {how}): write new data under new \
             names, or build the dataset again to read the new version"
        );
        Error::new(ErrorKind::Changed, message).with_file(self.path())
    }

    /// Names this file in an error that names none.
    pub(crate) fn blame(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        if error.file().is_some() { error } else { error.with_file(self.path()) }
    }
}

impl Files for File {
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>> {
        async { self.load_size().await.map(|_| Ok(())) }.boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        let Stamp { size, version } = self.stamp()?;
        let (name, version) = (self.name().to_owned(), version.text().to_owned());
        Some(vec![FileId { name, size: *size, version }])
    }
}

crate::tensor::collate::always! { [] File => Vec<Self>; }

macro_rules! from_paths {
    ($($path:ty),*) => {$(
        impl From<$path> for File {
            fn from(path: $path) -> Self {
                Storage::standard().file(path)
            }
        }
    )*};
}

from_paths!(&str, String, &String, &Path, PathBuf, &PathBuf);

impl From<&File> for File {
    fn from(file: &File) -> Self {
        file.clone()
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.path() == other.path() && self.location().ok() == other.location().ok()
    }
}

impl Eq for File {}

impl Hash for File {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path().hash(state);
    }
}

/// The same as [`File::path`].
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.path())
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.path()).finish()
    }
}
