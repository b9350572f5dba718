//! Writes a stream of records as one file or as shards.

use std::pin::pin;

use bytes::Bytes;
use futures::{Stream, StreamExt};

use super::{Compression, FileWriter, encoder::Encoder, frame::OVERHEAD, index};
use crate::{BoxError, Error, Result, storage::File};

/// The size of a shard if no limit is set.
const SHARD_BYTES: u64 = 256 << 20;
/// With more, names would need a sixth digit, and would no longer sort in order.
const MOST_SHARDS: usize = 100_000;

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
/// let shards = writer.write_shards(folder.path().join("train"), records).await?;
/// let names: Vec<_> = shards.iter().map(|shard| shard.name()).collect();
/// assert_eq!(names, ["train-00000.tfrecord.gz", "train-00001.tfrecord.gz"]);
/// # Ok(()) });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Writer {
    compression: Compression,
    index: bool,
    shard_records: Option<u64>,
    shard_bytes: Option<u64>,
}

impl Writer {
    /// Plain files with no index, in shards of 256 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses each file as a whole.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// Stores an index beside each file, as [`build_index`](super::build_index) would.
    /// Writing then fails if a compression is set.
    pub fn index(mut self) -> Self {
        self.index = true;
        self
    }

    /// The most records in a shard.
    ///
    /// # Panics
    /// If `records` is 0.
    #[track_caller]
    pub fn shard_records(mut self, records: u64) -> Self {
        assert!(records > 0, "a shard must hold at least one record");
        self.shard_records = Some(records);
        self
    }

    /// The most bytes in a shard before compression. A larger record gets a shard to itself.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn shard_bytes(mut self, bytes: u64) -> Self {
        assert!(bytes > 0, "a shard must hold at least one byte");
        self.shard_bytes = Some(bytes);
        self
    }

    /// Opens one file, to be written a record at a time. Missing local folders are created.
    ///
    /// # Errors
    /// If the file cannot be created, or both an index and a compression are set.
    pub async fn create(&self, file: impl Into<File>) -> Result<FileWriter> {
        let file = file.into();
        if self.index && self.compression != Compression::None {
            return Err(index::compressed(self.compression).with_file(file.path()));
        }
        FileWriter::create(file, Encoder::new(self.compression, self.index)?).await
    }

    /// As [`write`](fn@write), with these options. The limits on shards do not apply.
    ///
    /// # Errors
    /// The first error of `records` or of the store. Nothing is left behind.
    pub async fn write<R: Into<Bytes>, E: Into<BoxError>>(
        &self,
        file: impl Into<File>,
        records: impl Stream<Item = Result<R, E>>,
    ) -> Result<File> {
        let mut records = pin!(records.map(to_bytes));
        let mut writer = self.create(file).await?;
        while let Some(record) = records.next().await {
            writer.write(record?).await?;
        }
        writer.finish().await
    }

    /// Writes `records` in order as `STEM-00000.tfrecord`, `STEM-00001.tfrecord` and so on, and
    /// returns those files. A compression adds `.gz`, `.zlib` or `.zst`.
    ///
    /// Records are pulled only as fast as the store takes them. Each shard appears when it is
    /// whole. With no records there is one empty shard.
    ///
    /// # Errors
    /// The first error of `records` or of the store, after which the finished shards remain. Also
    /// if an earlier run left a shard after the last one, which a pattern would mix with these, or
    /// if more than 100,000 shards are needed.
    pub async fn write_shards<R: Into<Bytes>, E: Into<BoxError>>(
        &self,
        stem: impl Into<File>,
        records: impl Stream<Item = Result<R, E>>,
    ) -> Result<Vec<File>> {
        let (stem, mut records) = (stem.into(), pin!(records.map(to_bytes)));
        let most_records = self.shard_records.unwrap_or(u64::MAX);
        let default_bytes = if self.shard_records.is_some() { u64::MAX } else { SHARD_BYTES };
        let most_bytes = self.shard_bytes.unwrap_or(default_bytes);

        let mut shards = Vec::new();
        let mut writer = self.create(self.shard(&stem, 0)).await?;
        let (mut count, mut bytes) = (0, 0);
        while let Some(record) = records.next().await.transpose()? {
            let size = (record.len() + OVERHEAD) as u64;
            if count > 0 && (count == most_records || bytes + size > most_bytes) {
                shards.push(writer.finish().await?);
                if shards.len() == MOST_SHARDS {
                    let message = format!("more than {MOST_SHARDS} shards: make them larger");
                    return Err(Error::invalid(message).with_file(stem.path()));
                }
                writer = self.create(self.shard(&stem, shards.len())).await?;
                (count, bytes) = (0, 0);
            }
            writer.write(record).await?;
            (count, bytes) = (count + 1, bytes + size);
        }
        shards.push(writer.finish().await?);

        // A failure to look proves nothing: a writer may have no right to read.
        let next = self.shard(&stem, shards.len());
        if next.load_size().await.is_ok() {
            return Err(Error::invalid(
                "the new shards are whole, but this one is left from an earlier run and would be \
                 read with them: delete it and those after it",
            )
            .with_file(next.path()));
        }
        Ok(shards)
    }

    fn shard(&self, stem: &File, number: usize) -> File {
        let extension = match self.compression {
            Compression::None => "",
            Compression::Gzip => ".gz",
            Compression::Zlib => ".zlib",
            Compression::Zstd => ".zst",
            Compression::Xz => ".xz",
            Compression::Bzip2 => ".bz2",
        };
        stem.sibling("", &format!("-{number:05}.tfrecord{extension}"))
    }
}

fn to_bytes(record: Result<impl Into<Bytes>, impl Into<BoxError>>) -> Result<Bytes> {
    record.map(Into::into).map_err(Error::from_user)
}
