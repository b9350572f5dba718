//! Reads an input one item at a time, for stages that switch between several.

use std::{
    collections::VecDeque,
    task::{Context, Poll, ready},
};

use super::Input;
use crate::{Error, Result};

pub(crate) struct Cursor<T> {
    input: Input<T>,
    ready: VecDeque<Result<T>>,
    /// A fatal error that reading ahead met, kept until the reader gets there.
    failure: Option<Error>,
}

impl<T> Cursor<T> {
    pub(crate) fn new(input: Input<T>) -> Self {
        Self { input, ready: VecDeque::new(), failure: None }
    }

    /// The position of the next item.
    pub(crate) fn position(&self) -> u64 {
        self.input.position() - self.ready.len() as u64
    }

    /// The next item, or `None` at the end. Up to `ahead` are fetched at a time.
    #[inline]
    pub(crate) fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        ahead: usize,
    ) -> Poll<Result<Option<Result<T>>>> {
        if let Some(item) = self.ready.pop_front() {
            return Poll::Ready(Ok(Some(item)));
        }
        ready!(self.poll_ready(cx, ahead));
        Poll::Ready(self.failure.take().map_or_else(|| Ok(self.ready.pop_front()), Err))
    }

    /// Moves up to `max` items to `out` and returns their number, or 0 at the end.
    pub(crate) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        out: &mut Vec<Result<T>>,
        max: usize,
    ) -> Poll<Result<usize>> {
        if self.ready.is_empty() {
            return match self.failure.take() {
                Some(error) => Poll::Ready(Err(error)),
                None => self.input.poll_fill(cx, out, max),
            };
        }
        let count = max.min(self.ready.len());
        out.extend(self.ready.drain(..count));
        Poll::Ready(Ok(count))
    }

    /// Waits until `poll_next` will not. One call is enough to start an input's background work.
    pub(crate) fn poll_ready(&mut self, cx: &mut Context<'_>, ahead: usize) -> Poll<()> {
        if !self.ready.is_empty() || self.failure.is_some() {
            return Poll::Ready(());
        }
        // Both conversions keep the allocation.
        let mut items = Vec::from(std::mem::take(&mut self.ready));
        let polled = self.input.poll_fill(cx, &mut items, ahead);
        self.ready = items.into();
        self.failure = ready!(polled).err();
        Poll::Ready(())
    }
}
