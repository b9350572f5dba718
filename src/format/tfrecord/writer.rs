//! Writes a stream of records as one file or as shards.

use bytes::Bytes;
use futures::Stream;

use super::{Compression, FileWriter, encoder::TfRecordFormat};
use crate::{
    BoxError, Result,
    format::writer::{Format, OlderSet, Sharding, writer_methods},
    storage::File,
};

/// Writes `records` as one plain file on any store, and returns the file.
///
/// `records` is a dataset or any fallible stream. The file appears only when it is whole, and
/// replaces any older one. [`Writer`] has the options.
///
/// # Errors
/// The first error of `records` or of the store. Nothing is left behind.
///
/// ```
/// # use tensorfeed::{prelude::*, tfrecord};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// let records = Dataset::range(0..10).map(|n| n.to_string());
/// let file = tfrecord::write(folder.path().join("a.tfrecord"), records).await?;
/// assert_eq!(file.size(), Some(170));
/// # Ok(()) });
/// ```
pub async fn write<R: Into<Bytes>, E: Into<BoxError>>(
    file: impl Into<File>,
    records: impl Stream<Item = Result<R, E>>,
) -> Result<File> {
    Writer::new().write(file, records).await
}

/// Options for writing.
///
/// ```
/// # use tensorfeed::{prelude::*, tfrecord::{Compression, Writer}};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// let writer = Writer::new().compression(Compression::Gzip).shard_records(6);
/// let records = Dataset::range(0..10).map(|n| n.to_string());
/// let shards = writer.write_shards(folder.path().join("train"), records.clone()).await?;
/// let names: Vec<_> = shards.iter().map(|shard| shard.name()).collect();
/// assert_eq!(names, ["train-00000.tfrecord.gz", "train-00001.tfrecord.gz"]);
///
/// // The second of two ranks writes its share. Run again after a kill, it goes on.
/// let writer = writer.rank(tensorfeed::Rank::new(2, 1), "job 7").replace(true);
/// let shards = writer.write_or_resume(folder.path().join("test"), records.shard(2, 1)).await?;
/// assert!(shards[0].name().starts_with("test-00001."));
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Writer {
    format: TfRecordFormat,
    sharding: Sharding,
}

default_is_new!(Writer);

impl Writer {
    /// Plain files with no index, in shards of 256 MiB.
    pub fn new() -> Self {
        Self {
            format: TfRecordFormat::default(),
            sharding: Sharding { older_set: OlderSet::Overwrite, ..Default::default() },
        }
    }

    /// Compresses each file as a whole, and adds `.gz`, `.zst` or the like to a shard's name.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.format.compression = compression;
        self
    }

    /// Stores an index beside each file, as [`build_index`](super::build_index) would.
    /// Writing then fails if a compression is set.
    pub fn index(mut self) -> Self {
        self.format.is_indexed = true;
        self
    }

    /// Opens one file, to be written a record at a time. Missing local folders are created.
    ///
    /// # Errors
    /// If the file cannot be created, or both an index and a compression are set.
    pub async fn create(&self, file: impl Into<File>) -> Result<FileWriter> {
        let file = file.into();
        let encoder = self.format.new_file().map_err(|error| file.blame(error))?;
        FileWriter::create(file, encoder).await
    }

    writer_methods!("tfrecord", [R: Into<Bytes>], |writer: &Self| Result::<_>::Ok(writer.format));
}
