//! Writes a file that becomes visible only when it is whole.

use bytes::Bytes;

use super::{File, local, remote::Parts};
use crate::{Error, Result, engine::task};

/// A file being written. Dropping it, or any failure, leaves no trace and keeps an older file.
///
/// A remote one holds at most five parts.
pub(crate) struct Upload {
    file: File,
    /// Taken for each write, so that one that fails or is cancelled ends the upload.
    writer: Option<Writer>,
}

enum Writer {
    Local(local::Writer),
    Remote(Box<Parts>),
}

impl Upload {
    /// Creates any local folders that are missing.
    pub(crate) async fn start(file: &File) -> Result<Self> {
        let target = file.clone();
        let writer = if file.is_local() {
            Writer::Local(task::offload(move || local::Writer::create(&target)).await??)
        } else {
            task::runtime()?;
            Writer::Remote(Box::new(Parts::start(file).await.map_err(|error| file.blame(error))?))
        };
        Ok(Self { file: file.clone(), writer: Some(writer) })
    }

    pub(crate) async fn whole(file: &File, bytes: Bytes) -> Result<File> {
        let mut upload = Self::start(file).await?;
        upload.write(bytes).await?;
        upload.finish().await
    }

    /// Appends `bytes`, best a megabyte or so at a time. It waits while the store is behind.
    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let written = match self.take()? {
            Writer::Local(mut writer) => {
                task::offload(move || writer.write(&bytes).map(|()| Writer::Local(writer))).await?
            }
            Writer::Remote(parts) => parts.write(bytes).await.map(Box::new).map(Writer::Remote),
        };
        self.writer = Some(written.map_err(|error| self.file.blame(error))?);
        Ok(())
    }

    /// Makes the file durable and visible, and returns it with its new size and version.
    pub(crate) async fn finish(mut self) -> Result<File> {
        let stamp = match self.take()? {
            Writer::Local(writer) => task::offload(move || writer.finish()).await?.map(Some),
            Writer::Remote(parts) => parts.finish().await,
        };
        let stamp = stamp.map_err(|error| self.file.blame(error))?;
        Ok(File::at(self.file.storage(), self.file.location()?.clone(), stamp))
    }

    fn take(&mut self) -> Result<Writer> {
        self.writer.take().ok_or_else(|| {
            self.file.blame(Error::invalid("an earlier write failed or was cancelled: start again"))
        })
    }
}
