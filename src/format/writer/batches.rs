//! Pulls a stream's elements in batches, and has workers encode them.

use std::{
    future::poll_fn,
    mem::take,
    task::{Context, Poll},
};

use futures::{Stream, StreamExt};

use super::{
    Format, Piece,
    format::Pieces,
    progress::Rest,
    trail::{Rewindable, Trail},
};
use crate::{
    BoxError, Error, Result,
    engine::{Task, TaskQueue, cores, task},
};

const BATCH_BYTES: usize = 1 << 20;
/// This also bounds a batch in which elements of unknown size suddenly grow.
const MOST_ELEMENTS: usize = 1024;
const MOST_WORKERS: usize = 8;

/// The encoded pieces of a batch, and the number of its elements.
type Batch<F> = (Pieces<F>, usize);

/// Gives the dataset that a stream is, if the write is to be resumed.
pub(super) type AsDataset<S> = fn(&mut S) -> Option<&mut dyn Rewindable>;

pub(super) struct Batches<F: Format, S> {
    format: F,
    elements: S,
    as_dataset: AsDataset<S>,
    trail: Option<Trail>,
    /// The number of the next element.
    position: u64,
    gathered: Vec<F::Element>,
    gathered_bytes: usize,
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
    pub(super) fn new(format: F, mut elements: S, as_dataset: AsDataset<S>) -> Self {
        Self {
            position: as_dataset(&mut elements).map_or(0, |dataset| dataset.position()),
            trail: as_dataset(&mut elements).map(Trail::new),
            format,
            elements,
            as_dataset,
            gathered: Vec::new(),
            gathered_bytes: 0,
            usual_bytes: BATCH_BYTES,
            encoding: TaskQueue::ordered(),
            workers: cores().clamp(2, MOST_WORKERS),
            has_ended: false,
        }
    }

    fn with_trail<T>(
        &mut self,
        act: impl FnOnce(&mut Trail, &mut dyn Rewindable) -> T,
    ) -> Option<T> {
        Some(act(self.trail.as_mut()?, (self.as_dataset)(&mut self.elements)?))
    }

    /// Where a later run would go on after so many records, which never become fewer.
    pub(super) fn rest_after(&mut self, records: u64) -> Result<Option<Rest>> {
        self.with_trail(|trail, dataset| trail.rest_after(dataset, records)).transpose()
    }

    /// The batch after the first `records`. An error of the stream comes after all that precedes it.
    pub(super) async fn next(&mut self, records: u64) -> Result<Option<Pieces<F>>> {
        self.with_trail(|trail, dataset| trail.pass(dataset, records));
        let Some(batch) = poll_fn(|cx| self.poll_next(cx)).await else { return Ok(None) };
        let (pieces, elements) = batch??;
        let bytes: u64 = pieces.iter().map(|piece| piece.extent().bytes).sum();
        self.usual_bytes = bytes as usize / elements;
        Ok(Some(pieces))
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
        while self.gathered_bytes < BATCH_BYTES && self.gathered.len() < MOST_ELEMENTS {
            let Some(item) = std::task::ready!(self.elements.poll_next_unpin(cx)) else {
                self.has_ended = true;
                break;
            };
            let element = item.map_err(Error::from_user)?.into();
            let bytes = self.format.admit(&element).map_err(|e| numbered(e, self.position))?;
            self.gathered_bytes += bytes.unwrap_or(self.usual_bytes);
            self.with_trail(|trail, dataset| trail.push(dataset, F::records_in(&element)));
            self.gathered.push(element);
            self.position += 1;
        }
        Poll::Ready(Ok(()))
    }

    fn dispatch(&mut self) {
        if self.gathered.is_empty() {
            return;
        }
        let (batch, format) = (take(&mut self.gathered), self.format.clone());
        let (elements, first) = (batch.len(), self.position - batch.len() as u64);
        self.gathered_bytes = 0;
        self.encoding.push(task::offload(move || match format.encode(batch) {
            Ok(pieces) => Ok((pieces, elements)),
            Err((place, error)) => Err(numbered(error, first + place as u64)),
        }));
    }
}

/// Names an element by its place in the stream, unless the error knows where it was read.
fn numbered(error: Error, position: u64) -> Error {
    if error.file().is_some() { error } else { error.with_record(position) }
}
