//! The slots of an unordered interleave, of which only those that have woken are polled.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures::{Stream, StreamExt, stream::SelectAll};

use super::{
    Interleave,
    opener::{Inner, Opener},
};
use crate::{
    Result,
    engine::{Flow, Items, Marker, Polled, Run},
};

/// Up to this many slots are filled before any has a turn, and further ones between turns.
const FILLED_AT_ONCE: usize = 1024;
/// A turn ends after this many items, whatever the block length.
const LONGEST_TURN: usize = 1 << 16;

pub(super) struct Unordered<T, U> {
    options: Interleave,
    opener: Opener<T, U>,
    slots: SelectAll<Slot<U>>,
    /// The rest of the latest turn.
    turn: std::vec::IntoIter<Result<U>>,
    /// Whether the input has ended.
    is_drained: bool,
    made: u64,
    marker: Marker,
}

/// Yields what an inner dataset has ready on each turn.
struct Slot<U> {
    inner: Inner<U>,
    block: usize,
}

impl<U> Unpin for Slot<U> {}

impl<U> Stream for Slot<U> {
    type Item = Items<U>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Items<U>>> {
        let mut items = Vec::new();
        while let room @ 1.. = self.block - items.len() {
            match self.inner.cursor.poll_fill(cx, &mut items, room) {
                Poll::Pending if items.is_empty() => return Poll::Pending,
                Poll::Pending | Poll::Ready(Ok(0)) => break,
                Poll::Ready(Ok(_)) => {}
                Poll::Ready(Err(fatal)) => items.push(Err(fatal)),
            }
        }
        Poll::Ready(Some(items).filter(|items| !items.is_empty()))
    }
}

impl<T, U: Send + 'static> Unordered<T, U> {
    pub(super) fn new(options: Interleave, opener: Opener<T, U>, marker: Marker) -> Self {
        let (slots, turn) = Default::default();
        Self { options, opener, slots, turn, is_drained: false, made: 0, marker }
    }

    fn vacant(&self) -> usize {
        if self.is_drained { 0 } else { self.options.cycle - self.slots.len() }
    }

    /// Is pending if the input keeps a vacant slot waiting.
    fn poll_vacant(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        for _ in 0..FILLED_AT_ONCE.saturating_sub(self.slots.len()).max(1).min(self.vacant()) {
            let Some(inner) = ready!(self.opener.poll_next(cx, (&self.marker, self.made)))? else {
                self.is_drained = true;
                break;
            };
            self.slots.push(Slot { inner, block: self.options.block.min(LONGEST_TURN) });
        }
        Poll::Ready(Ok(()))
    }

    fn poll_turns(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        let full = out.len() + max;
        loop {
            out.extend(self.turn.by_ref().take(full - out.len()));
            if out.len() == full {
                return Poll::Ready(Ok(Flow::More));
            }
            let is_starved = self.poll_vacant(cx)?.is_pending();
            match self.slots.poll_next_unpin(cx) {
                Poll::Ready(Some(turn)) => self.turn = turn.into_iter(),
                Poll::Ready(None) if self.is_drained => return Poll::Ready(Ok(Flow::End)),
                _ if self.vacant() > 0 && !is_starved => return Poll::Ready(Ok(Flow::More)),
                _ => return Poll::Pending,
            }
        }
    }
}

impl<T: Send, U: Send + 'static> Run<U> for Unordered<T, U> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        let base = out.len();
        let polled = self.poll_turns(cx, out, max.min(1024));
        self.made += (out.len() - base) as u64;
        let (is_due, open) = (self.marker.is_due(), || self.slots.iter().map(|slot| &slot.inner));
        // No resume starts from it, but the logs of finished inner datasets are trimmed by it.
        if is_due {
            self.marker.leave(self.opener.mark(self.made, open(), &()));
        }
        if is_due || polled.is_pending() {
            let vacant = self.vacant();
            self.opener.look_ahead(cx, (&self.marker, self.made), vacant, open());
        }
        polled
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    };

    use futures::channel::mpsc;

    use super::*;
    use crate::{
        Dataset, DatasetExt,
        engine::{Node, Opened, Plan, lock},
        source::UserStream,
    };

    /// A user's stream would get a task, which hides how often the interleave polls it.
    #[tokio::test]
    async fn an_idle_input_is_polled_only_when_it_has_woken() {
        let (polls, senders) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
        let (counted, opened) = (polls.clone(), senders.clone());
        let idle = move |_| {
            let (polls, senders) = (counted.clone(), opened.clone());
            Dataset::from_plan(Plan::new(Node::new("idle", &[]), move |stage, _| {
                let ((sender, mut receiver), polls) = (mpsc::unbounded(), polls.clone());
                lock(&senders).push(sender);
                let stream = futures::stream::poll_fn(move |cx| {
                    polls.fetch_add(1, SeqCst);
                    receiver.poll_next_unpin(cx)
                });
                Ok(Opened::at(0, UserStream::new(stage, stream.map(crate::ok))))
            }))
        };
        let mut merged =
            Dataset::range(0..1000).interleave(Interleave::cycle(1000).unordered(), idle);
        while polls.load(SeqCst) < 1000 {
            assert!(futures::poll!(merged.next()).is_pending());
            tokio::task::yield_now().await;
        }
        for number in 0..200 {
            lock(&senders)[number * 5].unbounded_send(number).unwrap();
            assert_eq!(merged.try_next().await.unwrap(), Some(number));
            assert!(futures::poll!(merged.next()).is_pending());
        }
        // Each input once, and for each element one poll that takes it and one that finds no more.
        assert!((1200..=1400).contains(&polls.load(SeqCst)), "{polls:?}");
    }
}
