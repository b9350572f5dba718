//! Writes an object: in one request if it is small, and otherwise in parts. Also removes one.

use std::{future::poll_fn, sync::Arc, time::Duration};

use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, path::Path};

use super::{
    bucket::{Bucket, path_of},
    cloud::Cloud,
    connections::Server,
};
use crate::{
    Error, Result,
    engine::{Task, TaskQueue, task},
    storage::{
        File,
        file::{Stamp, Version},
    },
};

const MOST_IN_FLIGHT: usize = 4;
/// How long a failure waits for its clean-up, which then goes on in the background.
const ABORT_WAIT: Duration = Duration::from_secs(5);

pub(in crate::storage) struct Parts {
    file: File,
    bucket: Arc<Bucket>,
    store: Arc<dyn ObjectStore>,
    path: Path,
    /// Begun with the first part, and aborted unless it is completed.
    upload: Option<Box<dyn MultipartUpload>>,
    in_flight: TaskQueue<object_store::Result<()>>,
    pending: Vec<Bytes>,
    pending_len: usize,
    sent: usize,
    size: u64,
}

async fn bucket_of(file: &File) -> Result<Arc<Bucket>> {
    match Server::of(file).await? {
        Server::Bucket(bucket) => Ok(bucket),
        _ => Err(Error::invalid(
            "an HTTP or `hf://` URL cannot be written: use a path or a bucket's URL",
        )),
    }
}

pub(in crate::storage) async fn remove(file: &File) -> Result<()> {
    let bucket = bucket_of(file).await?;
    let store = bucket.writer(&file.storage().0.settings).await?;
    match store.delete(&path_of(file)?).await {
        Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
        Err(error) => Err(bucket.failure(&error).error),
    }
}

impl Parts {
    pub(in crate::storage) async fn start(file: &File) -> Result<Self> {
        let bucket = bucket_of(file).await?;
        let path = path_of(file)?;
        Ok(Self {
            file: file.clone(),
            store: bucket.writer(&file.storage().0.settings).await?,
            bucket,
            path,
            upload: None,
            in_flight: TaskQueue::ordered(),
            pending: Vec::new(),
            pending_len: 0,
            sent: 0,
            size: 0,
        })
    }

    pub(in crate::storage) async fn write(mut self, mut bytes: Bytes) -> Result<Self> {
        self.size += bytes.len() as u64;
        // R2 needs all parts but the last to have one size.
        let part = self.file.storage().0.settings.part_bytes;
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(part - self.pending_len));
            self.pending_len += piece.len();
            self.pending.push(piece);
            if self.pending_len == part
                && let Err(error) = self.send().await
            {
                return Err(self.abort(error).await);
            }
        }
        Ok(self)
    }

    /// Returns the new version, if the store tells it.
    pub(in crate::storage) async fn finish(mut self) -> Result<Option<Stamp>> {
        match self.complete().await {
            Ok(tag) => Ok(tag.map(|tag| Stamp { size: self.size, version: Version::Tag(tag) })),
            Err(error) => Err(self.abort(error).await),
        }
    }

    fn checked<T>(&self, result: object_store::Result<T>) -> Result<T> {
        result.map_err(|error| self.bucket.failure(&error).error)
    }

    fn payload(&mut self) -> PutPayload {
        self.pending_len = 0;
        self.pending.drain(..).collect()
    }

    async fn send(&mut self) -> Result<()> {
        let most_parts = match self.bucket.cloud {
            Cloud::Own => usize::MAX,
            Cloud::Azure => 50_000,
            _ => 10_000,
        };
        if self.sent == most_parts {
            return Err(Error::invalid(format!(
                "the store allows {most_parts} parts, which have {} bytes each: raise \
                 `StorageBuilder::part_bytes`, or write several files",
                self.file.storage().0.settings.part_bytes
            )));
        }
        self.wait_until(MOST_IN_FLIGHT - 1).await?;
        let mut upload = match self.upload.take() {
            Some(upload) => upload,
            None => {
                let begun = self.store.put_multipart(&self.path).await;
                self.checked(begun)?
            }
        };
        let part = upload.put_part(self.payload());
        self.in_flight.push(task::spawn(part));
        self.upload = Some(upload);
        self.sent += 1;
        Ok(())
    }

    async fn wait_until(&mut self, in_flight: usize) -> Result<()> {
        while self.in_flight.len() > in_flight
            && let Some(part) = poll_fn(|cx| self.in_flight.poll_next(cx)).await
        {
            self.checked(part?)?;
        }
        Ok(())
    }

    async fn complete(&mut self) -> Result<Option<String>> {
        if self.upload.is_some() && self.pending_len > 0 {
            self.send().await?;
        }
        self.wait_until(0).await?;
        let payload = self.payload();
        let result = match &mut self.upload {
            Some(upload) => upload.complete().await,
            None => self.store.put(&self.path, payload).await,
        };
        let tag = self.checked(result)?.e_tag;
        self.upload = None;
        Ok(tag)
    }

    async fn abort(&mut self, error: Error) -> Error {
        if let Some(mut aborting) = self.start_abort() {
            tokio::time::timeout(ABORT_WAIT, &mut aborting).await.ok();
            aborting.detach();
        }
        error
    }

    fn start_abort(&mut self) -> Option<Task<()>> {
        self.in_flight = TaskQueue::ordered();
        let (mut upload, file) = (self.upload.take()?, self.file.clone());
        Some(task::spawn(async move {
            if upload.abort().await.is_err() {
                let file = file.path();
                tracing::warn!(file, "an upload could not be aborted, so its parts remain stored");
            }
        }))
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if let Some(aborting) = self.start_abort() {
            aborting.detach();
        }
    }
}
