//! Reads a remote file in order, with later ranges already on their way.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use futures::FutureExt;
use tokio::sync::{Mutex, Notify};

use super::{
    Fetcher,
    budget::Grant,
    shares::{LEAST_RANGE, Shares},
    transfer::length,
};
use crate::{
    ErrorKind, Result,
    engine::{Lease, StageContext, Task, task},
};

/// The first range is short, so that the first records come soon. The next ones grow quickly.
const FIRST_RANGE: u64 = 256 << 10;
/// A window is split into about this many requests, of a length within these bounds.
const RANGES_IN_WINDOW: u64 = 16;
const RANGE_BOUNDS: (u64, u64) = (1 << 20, 8 << 20);

pub(in crate::storage) struct Ahead {
    reader: Arc<Reader>,
    /// The offset of the next byte to hand out.
    offset: u64,
    /// Ranges without gaps, the first of which holds `offset`.
    requests: VecDeque<Request>,
    ramp: u64,
    /// Whether any range has arrived. No window can shorten the wait for the first.
    flowing: bool,
}

/// What the tasks of one file share. It counts among the budget's readers.
struct Reader {
    fetcher: Fetcher,
    stage: StageContext,
    /// Only one range of a file queues for the budget at a time, so that files take turns.
    turn: Mutex<()>,
    asked_for_all: AtomicBool,
}

impl Reader {
    fn shares(&self) -> &Shares {
        &self.fetcher.budget.shares
    }

    /// The next file opens only when this one needs no more of the budget. So the budget goes to
    /// ranges in about the order in which they will be read.
    fn has_asked_to(&self, offset: u64) {
        if self.fetcher.file.size().is_some_and(|size| offset >= size) {
            self.stop_asking();
            self.stage.near_end();
        }
    }

    fn stop_asking(&self) {
        if !self.asked_for_all.swap(true, Relaxed) {
            self.shares().stop_asking();
        }
    }

    async fn fetch(&self, mut range: Range<u64>, hurry: &Notify) -> Result<Arrived> {
        let grant = async {
            let _turn = self.turn.lock().await;
            self.fetcher.budget.grant(length(&range)).await
        };
        let grant = tokio::select! {
            biased;
            grant = grant => grant,
            () = hurry.notified() => None,
        };
        if grant.is_none() {
            let allowed = range.start.saturating_add(self.shares().allowance());
            range.end = range.end.min(self.fetcher.align(allowed));
        }
        self.has_asked_to(range.end);
        let pages = self.fetcher.pages(range.clone()).await?.into();
        // The size may have come with the reply.
        self.has_asked_to(range.end);
        Ok(Arrived { range, pages, grant })
    }
}

struct Request {
    range: Range<u64>,
    state: State,
    /// Tells the task that the reader waits for it, so that it must not wait for the budget.
    hurry: Arc<Notify>,
    awaited: bool,
    /// What it counts for in the pipeline's memory.
    _lease: Lease,
}

enum State {
    Fetching(Task<Result<Arrived>>),
    Done(Result<Arrived>),
}

/// The start of a request's range, or all of it.
struct Arrived {
    range: Range<u64>,
    pages: VecDeque<Bytes>,
    grant: Option<Grant>,
}

impl Request {
    fn start(reader: &Arc<Reader>, range: Range<u64>) -> Self {
        let hurry = Arc::new(Notify::new());
        let _lease = reader.stage.exec.resources().lease(length(&range) as usize);
        let (reader, hurried, wanted) = (reader.clone(), hurry.clone(), range.clone());
        let task = task::spawn(async move { reader.fetch(wanted, &hurried).await });
        Self { range, state: State::Fetching(task), hurry, awaited: false, _lease }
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
            if let Some(grant) = &mut self.grant {
                grant.give_back(len);
            }
        }
    }
}

impl Ahead {
    pub(in crate::storage) fn new(stage: &StageContext, fetcher: Fetcher, offset: u64) -> Self {
        fetcher.budget.shares.join();
        let (turn, asked_for_all) = Default::default();
        let reader = Arc::new(Reader { fetcher, stage: stage.clone(), turn, asked_for_all });
        Self { reader, offset, requests: VecDeque::new(), ramp: FIRST_RANGE, flowing: false }
    }

    pub(in crate::storage) fn seek(&mut self, offset: u64) {
        if !(self.offset..=self.asked_to()).contains(&offset) {
            self.requests.clear();
            (self.ramp, self.flowing) = (FIRST_RANGE, false);
        }
        self.offset = offset;
    }

    /// Ready once `take` will give something.
    pub(in crate::storage) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let polled = self.poll_head(cx);
        if let (Poll::Pending, Some(head)) = (polled, self.requests.front_mut())
            && !std::mem::replace(&mut head.awaited, true)
        {
            head.hurry.notify_one();
            // More requests help only while they do not just share a full link.
            match self.flowing {
                true if self.reader.fetcher.is_congested() => self.reader.shares().narrow(),
                true => self.reader.shares().widen(),
                false => {}
            }
            self.ask();
        }
        polled
    }

    /// Up to `most` bytes, which are none at the end. `poll_ready` must have been ready.
    pub(in crate::storage) fn take(&mut self, most: usize) -> Result<Bytes> {
        let Some(Request { state: State::Done(done), .. }) = self.requests.front_mut() else {
            return Ok(Bytes::new());
        };
        let arrived =
            done.as_mut().map_err(|error| self.reader.fetcher.file.blame(error.clone()))?;
        let page = arrived.pages.front().map(|page| page.slice(..most.min(page.len())));
        self.offset += page.as_ref().map_or(0, Bytes::len) as u64;
        arrived.skip_to(self.offset);
        Ok(page.unwrap_or_default())
    }

    fn asked_to(&self) -> u64 {
        self.requests.back().map_or(self.offset, |request| request.range.end)
    }

    /// Ready when the first request holds an error or the byte at `offset`, or the file is over.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if self.reader.fetcher.file.size().is_some_and(|size| self.offset >= size) {
                self.requests.clear();
                self.reader.has_asked_to(self.offset);
                return Poll::Ready(());
            }
            while self.requests.front().is_some_and(|request| request.range.end <= self.offset) {
                self.requests.pop_front();
            }
            self.ask();
            let Some(head) = self.requests.front_mut() else { return Poll::Ready(()) };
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
            *head = Request::start(&self.reader, self.offset..head.range.end);
        }
    }

    /// Starts ranges until the window is full.
    fn ask(&mut self) {
        let (shares, exec) = (self.reader.shares(), &self.reader.stage.exec);
        let window = shares.window(exec.resources().memory_limit());
        let usual = (window / RANGES_IN_WINDOW).clamp(RANGE_BOUNDS.0, RANGE_BOUNDS.1);
        let usual = usual.min(window / 2).max(LEAST_RANGE);
        loop {
            let (start, size) = (self.asked_to(), self.reader.fetcher.file.size());
            let end = self.reader.fetcher.align(start.saturating_add(usual.min(self.ramp)));
            let end = end.min(size.unwrap_or(u64::MAX));
            let has_room = match self.requests.back() {
                None => true,
                Some(_) if size.is_none() => false,
                // One reply carries the whole file, so its ranges take turns.
                Some(last) if self.reader.fetcher.file.ignores_ranges() => {
                    matches!(&last.state, State::Done(Ok(got)) if got.range.end == last.range.end)
                }
                Some(_) if start >= end || end.saturating_sub(self.offset) > window => false,
                Some(_) => shares.is_chosen || exec.has_room_for((end - start) as usize),
            };
            if start >= end || !has_room {
                return;
            }
            self.requests.push_back(Request::start(&self.reader, start..end));
            self.ramp = self.ramp.saturating_mul(4);
        }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.requests.clear();
        self.reader.stop_asking();
        self.reader.shares().leave();
    }
}
