//! Writes one file, a record at a time.

use std::fmt;

use bytes::Bytes;

use super::encoder::Encoder;
use crate::{
    Result,
    engine::task::{self, Task},
    storage::{File, Upload},
};

/// How much is gathered before it is encoded and written.
const BATCH_BYTES: usize = 1 << 20;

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
    batch: Vec<Bytes>,
    batch_bytes: usize,
    /// Writes the previous batch while the next is gathered, and then gives the output back.
    output: Result<Task<Result<Output>>>,
}

struct Output {
    encoder: Encoder,
    upload: Upload,
}

impl Output {
    async fn write(self, batch: Vec<Bytes>) -> Result<Self> {
        let Self { mut encoder, mut upload } = self;
        let (bytes, encoder) = task::offload(move || (encoder.encode(&batch), encoder)).await?;
        upload.write(bytes?.into()).await?;
        Ok(Self { encoder, upload })
    }
}

impl FileWriter {
    pub(super) async fn create(file: File, encoder: Encoder) -> Result<Self> {
        let output = Output { encoder, upload: Upload::start(&file).await? };
        let output = Ok(task::spawn(async { Ok(output) }));
        Ok(Self { file, batch: Vec::new(), batch_bytes: 0, output })
    }

    /// Appends a record. It waits while the store is behind, so about 3 MiB are held, besides the
    /// parts of an upload. If the future is dropped, the record is not written and nothing is lost.
    ///
    /// # Errors
    /// If writing has failed, perhaps for an earlier record. Every later call then fails too.
    pub async fn write(&mut self, record: impl Into<Bytes>) -> Result<()> {
        let record = record.into();
        if self.batch_bytes >= BATCH_BYTES {
            let output = self.idle().await?;
            self.output = Ok(task::spawn(output.write(std::mem::take(&mut self.batch))));
            self.batch_bytes = 0;
        }
        self.batch_bytes += record.len() + size_of::<Bytes>();
        self.batch.push(record);
        Ok(())
    }

    /// Writes what is left, makes the file durable and visible, and returns it.
    ///
    /// # Errors
    /// If writing fails.
    pub async fn finish(mut self) -> Result<File> {
        let Output { encoder, mut upload } = self.idle().await?.write(self.batch).await?;
        let (rest, index) = task::offload(move || encoder.finish()).await??;
        upload.write(rest.into()).await?;
        let file = upload.finish().await?;
        if let Some(index) = index {
            index.store(&file).await?;
        }
        Ok(file)
    }

    /// Waits for the previous batch. On success the caller must start the next task, or finish.
    async fn idle(&mut self) -> Result<Output> {
        let task = self.output.as_mut().map_err(|error| error.clone())?;
        task.await.flatten().inspect_err(|error| self.output = Err(error.clone()))
    }
}

impl fmt::Debug for FileWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter").field("file", &self.file).finish_non_exhaustive()
    }
}
