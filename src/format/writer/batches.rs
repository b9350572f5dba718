//! Pulls a stream's elements in batches, and has workers encode them.

use std::{
    future::poll_fn,
    mem::take,
    task::{Context, Poll},
};

use futures::{Stream, StreamExt};

use super::{Format, Piece, format::Pieces};
use crate::{
    BoxError, Checkpoint, Error, Result,
    engine::{Task, TaskQueue, cores, task},
};

const BATCH_BYTES: usize = 1 << 20;
/// This also bounds a batch in which elements of unknown size suddenly grow.
const MOST_ELEMENTS: usize = 1024;
const MOST_WORKERS: usize = 8;

pub(super) struct Batch<F: Format> {
    pub(super) pieces: Pieces<F>,
    /// The position before its first element.
    pub(super) start: Option<Checkpoint>,
    elements: usize,
}

/// Gives a stream's position, or `None` for one that is not to be resumed.
pub(super) type Save<S> = fn(&S) -> Result<Option<Checkpoint>>;

pub(super) struct Batches<F: Format, S> {
    format: F,
    elements: S,
    save: Save<S>,
    /// The number of the next element.
    position: u64,
    gathered: Vec<F::Element>,
    gathered_bytes: usize,
    start: Option<Checkpoint>,
    /// What an element of unknown size counts for: the average of the latest batch.
    usual_bytes: usize,
    encoding: TaskQueue<Result<Batch<F>>>,
    workers: usize,
    has_ended: bool,
}

impl<F, S, R, E> Batches<F, S>
where
    F: Format,
    S: Stream<Item = Result<R, E>> + Unpin,
    R: Into<F::Element>,
    E: Into<BoxError>,
{
    pub(super) fn new(format: F, elements: S, save: Save<S>) -> Result<Self> {
        Ok(Self {
            position: save(&elements)?.map_or(0, |saved| saved.position()),
            format,
            elements,
            save,
            gathered: Vec::new(),
            gathered_bytes: 0,
            start: None,
            usual_bytes: BATCH_BYTES,
            encoding: TaskQueue::ordered(),
            workers: cores().clamp(2, MOST_WORKERS),
            has_ended: false,
        })
    }

    pub(super) fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        (self.save)(&self.elements)
    }

    /// An error of the stream comes after the batches that precede it.
    pub(super) async fn next(&mut self) -> Result<Option<Batch<F>>> {
        let Some(batch) = poll_fn(|cx| self.poll_next(cx)).await else { return Ok(None) };
        let batch = batch??;
        let bytes: u64 = batch.pieces.iter().map(|piece| piece.extent().bytes).sum();
        self.usual_bytes = bytes as usize / batch.elements;
        Ok(Some(batch))
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Result<Batch<F>>>>> {
        while !self.has_ended && self.encoding.len() < self.workers {
            match self.poll_gather(cx) {
                Poll::Ready(Ok(())) => self.dispatch(),
                Poll::Ready(Err(error)) => {
                    self.dispatch();
                    self.encoding.push(Task::ready(Some(Err(error))));
                    self.has_ended = true;
                }
                // The shards of a slow stream should not wait for a full batch.
                Poll::Pending if self.encoding.len() == 0 && !self.gathered.is_empty() => {
                    self.dispatch();
                }
                Poll::Pending => break,
            }
        }
        match self.encoding.poll_next(cx) {
            Poll::Ready(None) if !self.has_ended => Poll::Pending,
            polled => polled,
        }
    }

    /// Ready when the batch is full, or the stream has ended.
    fn poll_gather(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if self.start.is_none() {
            self.start = self.checkpoint()?;
        }
        while self.gathered_bytes < BATCH_BYTES && self.gathered.len() < MOST_ELEMENTS {
            let Some(item) = std::task::ready!(self.elements.poll_next_unpin(cx)) else {
                self.has_ended = true;
                break;
            };
            let element = item.map_err(Error::from_user)?.into();
            let bytes = self.format.admit(&element).map_err(|e| numbered(e, self.position))?;
            self.gathered_bytes += bytes.unwrap_or(self.usual_bytes);
            self.gathered.push(element);
            self.position += 1;
        }
        Poll::Ready(Ok(()))
    }

    fn dispatch(&mut self) {
        if self.gathered.is_empty() {
            return;
        }
        let (batch, format, start) =
            (take(&mut self.gathered), self.format.clone(), self.start.take());
        let (elements, first) = (batch.len(), self.position - batch.len() as u64);
        self.gathered_bytes = 0;
        self.encoding.push(task::offload(move || match format.encode(batch) {
            Ok(pieces) => Ok(Batch { pieces, start, elements }),
            Err((place, error)) => Err(numbered(error, first + place as u64)),
        }));
    }
}

/// Names an element by its place in the stream, unless the error knows where it was read.
fn numbered(error: Error, position: u64) -> Error {
    if error.file().is_some() { error } else { error.with_record(position) }
}
