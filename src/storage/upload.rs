//! Writes a file that becomes visible only when it is whole.

use bytes::Bytes;

use super::{File, local};
use crate::{Error, Result, engine::task};

/// A file being written. Dropping it, or any failure, leaves no trace and keeps an older file.
pub(crate) struct Upload {
    file: File,
    writer: Option<local::Writer>,
}

impl Upload {
    /// Creates any local folders that are missing.
    pub(crate) async fn start(file: &File) -> Result<Self> {
        let target = file.clone();
        let writer = task::blocking(move || local::Writer::create(&target)).await??;
        Ok(Self { file: file.clone(), writer: Some(writer) })
    }

    /// Appends `bytes`, best a megabyte or so at a time. It waits while the store is behind.
    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let mut writer = self.take()?;
        self.writer = Some(task::blocking(move || writer.write(&bytes).map(|()| writer)).await??);
        Ok(())
    }

    /// Makes the file durable and visible, and returns it with its new size and version.
    pub(crate) async fn finish(mut self) -> Result<File> {
        let writer = self.take()?;
        let stamp = task::blocking(move || writer.finish()).await??;
        Ok(File::at(self.file.storage(), self.file.location()?.clone(), Some(stamp)))
    }

    fn take(&mut self) -> Result<local::Writer> {
        self.writer.take().ok_or_else(|| {
            self.file.blame(Error::invalid("an earlier write failed or was cancelled: start again"))
        })
    }
}
