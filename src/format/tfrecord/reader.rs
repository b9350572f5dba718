//! The ways to read TFRecord files, and their options.

use bytes::Bytes;

use super::{decoder::Records, index, source};
use crate::{Dataset, Result, format::reader, storage::File};

/// The records of one file, in order, with both checksums verified.
///
/// `file` is a listed file, a path or a URL. Once the pass has begun it is read and decoded in the
/// background, about 512 KiB ahead. A resume reopens a plain file near its place, and a compressed
/// one at its start. [`Reader`] has the options.
///
/// # Errors
/// A record whose data fails its checksum is a bad element, and the file goes on. A damaged length,
/// a record over the limit or a file that is cut short gives one
/// [`DamagedFile`](crate::ErrorKind::DamagedFile) error, with the record and its offset, and ends
/// the file. A file that is missing or has changed ends the pass.
///
/// ```
/// # use tensorfeed::{prelude::*, tfrecord};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.tfrecord");
/// tfrecord::write(&path, Dataset::from_items(["one", "two"])).await?;
/// assert_eq!(tfrecord::read(&path).to_vec().await?, ["one", "two"]);
/// # Ok(()) });
/// ```
#[doc(alias = "TFRecordDataset")]
pub fn read(file: impl Into<File>) -> Dataset<Bytes> {
    Reader::new().read(file)
}

/// Reads a plain file through, stores its index beside it, and returns the number of records.
///
/// The index of `a.tfrecord` is `.a.tfrecord.index`, which patterns do not match. It takes 8 bytes
/// a record, and stays valid when both files are copied. [`Writer::index`](super::Writer::index)
/// makes one while writing.
///
/// # Errors
/// If the file is compressed or damaged, or the index cannot be written.
pub async fn build_index(file: impl Into<File>) -> Result<u64> {
    Reader::new().build_index(file).await
}

/// The records of all `files`, one file after another, with random access.
///
/// Each file needs an index from [`build_index`]. `files` is read once, in epoch 0. The indexes
/// are loaded at the first poll, or by [`load_cardinality`](Dataset::load_cardinality), which then
/// gives the exact count. They stay in memory, at 8 bytes a record. Records are fetched in four
/// concurrent lots of about 2 MiB, and neighbours share a read.
///
/// # Errors
/// A missing index, or one that belongs to other contents, ends the pass. A corrupt record is a
/// [bad element](crate::ErrorKind::BadElement), because the index still finds the next.
///
/// ```
/// # use tensorfeed::{Cardinality, prelude::*, tfrecord};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let file = tfrecord::write(folder.join("a.tfrecord"), Dataset::from_items(["x", "y"])).await?;
/// tfrecord::build_index(file).await?;
///
/// let records = tfrecord::indexed(Dataset::list_files(folder.join("*")));
/// assert_eq!(records.load_cardinality().await?, Cardinality::Exact(2));
/// assert_eq!(records.to_vec().await?, ["x", "y"]);
/// # Ok(()) });
/// ```
pub fn indexed(files: Dataset<File>) -> Dataset<Bytes> {
    Reader::new().indexed(files)
}

/// Options for reading.
///
/// ```
/// # use tensorfeed::{prelude::*, tfrecord};
/// let reader = tfrecord::Reader::new().max_record_bytes(1 << 30);
/// let videos = Dataset::list_files("videos-*").interleave(2, move |file| reader.read(file));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    max_record_bytes: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self { max_record_bytes: 256 << 20 }
    }

    /// The size of the largest record to accept, after decompression. The default is 256 MiB.
    ///
    /// Whatever the limit, memory is taken only as a record's bytes arrive.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a record's size must not be 0");
        self.max_record_bytes = bytes;
        self
    }

    /// As [`read`], with these options.
    pub fn read(&self, file: impl Into<File>) -> Dataset<Bytes> {
        let limit = self.max_record_bytes;
        let records = move || Records { limit };
        reader::read_shard(("tfrecord", "tfrecord"), String::new(), file.into(), records)
    }

    /// As [`build_index`], with these options.
    ///
    /// # Errors
    /// If the file is compressed or damaged, or the index cannot be written.
    pub async fn build_index(&self, file: impl Into<File>) -> Result<u64> {
        index::build(file.into(), self.max_record_bytes).await
    }

    /// As [`indexed`], with these options.
    pub fn indexed(&self, files: Dataset<File>) -> Dataset<Bytes> {
        source::dataset(files, self.max_record_bytes)
    }
}
