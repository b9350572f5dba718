//! Writes one file, a piece at a time.

use std::mem::take;

use super::{Encoder, Piece, index_of};
use crate::{
    Result,
    engine::task::{self, Task},
    storage::{File, ShardEntry, Upload},
};

/// How much is gathered before it is encoded and written.
const BATCH_BYTES: u64 = 1 << 20;
/// What a piece counts for besides its bytes, so that a batch of empty ones also ends.
const PIECE_BYTES: u64 = 16;

/// The file appears only with `finish`. A drop or a failure leaves nothing, and keeps an older file.
pub(crate) struct Output<E: Encoder> {
    batch: Vec<E::Piece>,
    batch_bytes: u64,
    records: u64,
    /// Writes the previous batch while the next is gathered, and then gives the sink back.
    sink: Result<Task<Result<Sink<E>>>>,
}

struct Sink<E> {
    encoder: E,
    upload: Upload,
    bytes: u64,
}

impl<E: Encoder> Sink<E> {
    async fn write(self, batch: Vec<E::Piece>) -> Result<Self> {
        let Self { mut encoder, mut upload, bytes } = self;
        let (encoded, encoder) = task::offload(move || (encoder.append(batch), encoder)).await?;
        let encoded = encoded?;
        let bytes = bytes + encoded.len() as u64;
        upload.write(encoded.into()).await?;
        Ok(Self { encoder, upload, bytes })
    }
}

impl<E: Encoder> Output<E> {
    pub(crate) async fn create(file: &File, encoder: E) -> Result<Self> {
        let sink = Sink { encoder, upload: Upload::start(file).await?, bytes: 0 };
        let sink = Ok(task::spawn(async { Ok(sink) }));
        Ok(Self { batch: Vec::new(), batch_bytes: 0, records: 0, sink })
    }

    /// It waits while the store is behind. If the future is dropped, only this piece is not written.
    pub(crate) async fn write(&mut self, piece: E::Piece) -> Result<()> {
        if self.batch_bytes >= BATCH_BYTES {
            let sink = self.idle().await?;
            self.sink = Ok(task::spawn(sink.write(take(&mut self.batch))));
            self.batch_bytes = 0;
        }
        let extent = piece.extent();
        self.batch_bytes += extent.bytes + PIECE_BYTES;
        self.records += extent.records;
        self.batch.push(piece);
        Ok(())
    }

    /// Writes what is left, and makes the file durable and visible.
    pub(crate) async fn finish(mut self) -> Result<(File, ShardEntry)> {
        let Sink { encoder, mut upload, bytes } = self.idle().await?.write(self.batch).await?;
        let (rest, index) = task::offload(move || encoder.finish()).await??;
        let bytes = bytes + rest.len() as u64;
        upload.write(rest.into()).await?;
        let file = upload.finish().await?;
        if let Some(index) = index {
            Upload::whole(&index_of(&file), index.into()).await?;
        }
        let entry = ShardEntry { name: file.name().to_owned(), bytes, records: self.records };
        Ok((file, entry))
    }

    /// Waits for the previous batch. On success the caller must start the next task, or finish.
    async fn idle(&mut self) -> Result<Sink<E>> {
        let task = self.sink.as_mut().map_err(|error| error.clone())?;
        task.await.flatten().inspect_err(|error| self.sink = Err(error.clone()))
    }
}
