//! Reads a remote file in order, with later ranges already on their way.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use bytes::{Buf, Bytes};
use futures::FutureExt;
use tokio::sync::Notify;

use super::{
    Fetcher,
    budget::{LEAST_RANGE, Lease},
    transfer::length,
};
use crate::{
    ErrorKind, Result,
    engine::task::{self, Task},
};

/// The first range is short, so that the first records come soon. The next ones grow quickly.
const FIRST_RANGE: u64 = 256 << 10;
/// A window is split into about this many requests, of a length within these bounds.
const RANGES_IN_WINDOW: u64 = 12;
const RANGE_BOUNDS: (u64, u64) = (1 << 20, 8 << 20);

pub(in crate::storage) struct Ahead {
    fetcher: Fetcher,
    /// The offset of the next byte to hand out.
    offset: u64,
    /// Ranges without gaps, the first of which holds `offset`.
    slots: VecDeque<Slot>,
    ramp: u64,
    /// Whether it counts among the budget's readers, which it does from the first poll.
    joined: bool,
    /// Whether any range has arrived. No window can shorten the wait for the first.
    flowing: bool,
}

struct Slot {
    range: Range<u64>,
    state: State,
    /// Tells the task that the reader waits for it, so that it must not wait for the budget.
    hurry: Arc<Notify>,
    awaited: bool,
}

enum State {
    Fetching(Task<Result<Arrived>>),
    Done(Result<Arrived>),
}

/// The start of a slot's range, or all of it.
struct Arrived {
    range: Range<u64>,
    pages: VecDeque<Bytes>,
    lease: Option<Lease>,
}

impl Slot {
    fn start(fetcher: &Fetcher, range: Range<u64>) -> Self {
        let hurry = Arc::new(Notify::new());
        let (fetcher, hurried, mut wanted) = (fetcher.clone(), hurry.clone(), range.clone());
        let task = task::spawn(async move {
            let lease = tokio::select! {
                biased;
                lease = fetcher.budget.lease(length(&wanted)) => lease,
                () = hurried.notified() => None,
            };
            if lease.is_none() {
                let end = wanted.start.saturating_add(fetcher.budget.allowance());
                wanted.end = wanted.end.min(fetcher.align(end));
            }
            let pages = fetcher.pages(wanted.clone()).await?.into();
            Ok(Arrived { range: wanted, pages, lease })
        });
        Self { range, state: State::Fetching(task), hurry, awaited: false }
    }
}

impl Arrived {
    /// Drops what lies before `offset`.
    fn skip_to(&mut self, offset: u64) {
        while let Some(page) = self.pages.front_mut().filter(|_| self.range.start < offset) {
            let len = (offset - self.range.start).min(page.len() as u64) as usize;
            page.advance(len);
            self.range.start += len as u64;
            if page.is_empty() {
                self.pages.pop_front();
            }
            if let Some(lease) = &mut self.lease {
                lease.give_back(len);
            }
        }
    }
}

impl Ahead {
    pub(in crate::storage) fn new(fetcher: Fetcher, offset: u64) -> Self {
        let slots = VecDeque::new();
        Self { fetcher, offset, slots, ramp: FIRST_RANGE, joined: false, flowing: false }
    }

    pub(in crate::storage) fn seek(&mut self, offset: u64) {
        if !(self.offset..=self.asked_to()).contains(&offset) {
            self.slots.clear();
            (self.ramp, self.flowing) = (FIRST_RANGE, false);
        }
        self.offset = offset;
    }

    pub(in crate::storage) fn has_asked_for_all(&self) -> bool {
        self.fetcher.file.size().is_some_and(|size| self.asked_to() >= size)
    }

    /// Ready once `take` will give something.
    pub(in crate::storage) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let polled = self.poll_head(cx);
        if let (Poll::Pending, Some(head)) = (polled, self.slots.front_mut())
            && !std::mem::replace(&mut head.awaited, true)
        {
            head.hurry.notify_one();
            // More requests help only while they do not just share a full link.
            match self.flowing {
                true if self.fetcher.is_congested() => self.fetcher.budget.narrow(),
                true => self.fetcher.budget.widen(),
                false => {}
            }
            self.ask();
        }
        polled
    }

    /// Up to `most` bytes, which are none at the end, or `None` if they have not arrived.
    pub(in crate::storage) fn take(&mut self, most: usize) -> Result<Option<Bytes>> {
        if self.poll_head(&mut Context::from_waker(Waker::noop())).is_pending() {
            return Ok(None);
        }
        let Some(Slot { state: State::Done(done), .. }) = self.slots.front_mut() else {
            return Ok(Some(Bytes::new()));
        };
        let arrived = done.as_mut().map_err(|error| self.fetcher.file.blame(error.clone()))?;
        let page = arrived.pages.front().map(|page| page.slice(..most.min(page.len())));
        self.offset += page.as_ref().map_or(0, Bytes::len) as u64;
        arrived.skip_to(self.offset);
        Ok(Some(page.unwrap_or_default()))
    }

    fn asked_to(&self) -> u64 {
        self.slots.back().map_or(self.offset, |slot| slot.range.end)
    }

    /// Ready when the first slot holds an error or the byte at `offset`, or the file is over.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !std::mem::replace(&mut self.joined, true) {
            self.fetcher.budget.join();
        }
        loop {
            if self.fetcher.file.size().is_some_and(|size| self.offset >= size) {
                self.slots.clear();
                return Poll::Ready(());
            }
            while self.slots.front().is_some_and(|slot| slot.range.end <= self.offset) {
                self.slots.pop_front();
            }
            self.ask();
            let Some(head) = self.slots.front_mut() else { return Poll::Ready(()) };
            let again = match &mut head.state {
                State::Fetching(task) => {
                    head.state = State::Done(ready!(task.poll_unpin(cx)).and_then(|done| done));
                    self.flowing = true;
                    continue;
                }
                State::Done(Ok(arrived)) => {
                    arrived.skip_to(self.offset);
                    arrived.pages.is_empty()
                }
                // An outage that came and went while nobody was waiting has harmed nobody.
                State::Done(Err(error)) => !head.awaited && error.kind() == ErrorKind::Io,
            };
            if !again {
                return Poll::Ready(());
            }
            *head = Slot::start(&self.fetcher, self.offset..head.range.end);
        }
    }

    /// Starts ranges until the window is full.
    fn ask(&mut self) {
        let window = self.fetcher.budget.window();
        let usual = (window / RANGES_IN_WINDOW).clamp(RANGE_BOUNDS.0, RANGE_BOUNDS.1);
        let usual = usual.min(window / 2).max(LEAST_RANGE);
        // Whole pages can be used again.
        let usual = if usual > FIRST_RANGE { usual - usual % FIRST_RANGE } else { usual };
        loop {
            let (start, size) = (self.asked_to(), self.fetcher.file.size());
            let end = self.fetcher.align(start.saturating_add(usual.min(self.ramp)));
            let end = end.min(size.unwrap_or(u64::MAX));
            let has_room = match self.slots.back() {
                None => true,
                Some(_) if size.is_none() => false,
                // One reply carries the whole file, so its ranges take turns.
                Some(last) if self.fetcher.file.ignores_ranges() => {
                    matches!(&last.state, State::Done(Ok(got)) if got.range.end == last.range.end)
                }
                Some(_) => end.saturating_sub(self.offset) <= window,
            };
            if start >= end || !has_room {
                return;
            }
            self.slots.push_back(Slot::start(&self.fetcher, start..end));
            self.ramp = self.ramp.saturating_mul(4);
        }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.slots.clear();
        if self.joined {
            self.fetcher.budget.leave();
        }
    }
}
