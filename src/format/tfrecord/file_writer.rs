//! Writes one file, a record at a time.

use std::fmt;

use bytes::Bytes;

use super::encoder::{Frames, Record};
use crate::{Result, format::writer::Output, storage::File};

/// An open TFRecord file, from [`Writer::create`](super::Writer::create).
///
/// The file appears only when [`finish`](Self::finish) succeeds. Dropping the writer, or any
/// failure, leaves nothing behind and keeps an older file of that name.
///
/// ```
/// # use tensorfeed::{prelude::*, tfrecord};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// let mut writer = tfrecord::Writer::new().create(folder.path().join("a.tfrecord")).await?;
/// writer.write("one").await?;
/// let file = writer.finish().await?;
/// assert_eq!(tfrecord::read(file).to_vec().await?, ["one"]);
/// # Ok(()) });
/// ```
#[doc(alias = "TFRecordWriter")]
#[must_use = "the file appears only after `finish`"]
pub struct FileWriter {
    file: File,
    output: Output<Frames>,
}

impl FileWriter {
    pub(super) async fn create(file: File, encoder: Frames) -> Result<Self> {
        Ok(Self { output: Output::create(&file, encoder).await?, file })
    }

    /// Appends a record. It waits while the store is behind, so about 3 MiB are held, besides the
    /// parts of an upload. If the future is dropped, the record is not written and nothing is lost.
    ///
    /// # Errors
    /// If writing has failed, perhaps for an earlier record. Every later call then fails too.
    pub async fn write(&mut self, record: impl Into<Bytes>) -> Result<()> {
        let record = Record(record.into());
        self.output.write(record).await
    }

    /// Writes what is left, makes the file durable and visible, and returns it.
    ///
    /// # Errors
    /// If writing fails.
    pub async fn finish(self) -> Result<File> {
        Ok(self.output.finish().await?.0)
    }
}

impl fmt::Debug for FileWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter").field("file", &self.file).finish_non_exhaustive()
    }
}
