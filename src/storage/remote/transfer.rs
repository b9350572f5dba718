//! Gets one range, however many requests that takes.
//!
//! Every request starts at the first byte that is still missing, and all are pinned to one version.
//! So a retry resumes, and a hedge races the slow request into the same buffer.

use std::{
    ops::Range,
    sync::Mutex,
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};

use super::{
    connections::Server,
    failure::{Failure, Retry},
    outage::Outage,
    pages::Pages,
    reply::Reply,
    silence::{TICK, silent_for},
};
use crate::{ErrorKind, Result, engine::lock, storage::File};

const MOST_AT_ONCE: u32 = 4;
/// After this much silence a hedge needs no credit.
const LONG_SILENCE: Duration = Duration::from_secs(2);

/// The unread rest of a reply from a server that ignores ranges, for the next range to go on with.
#[derive(Default)]
pub(super) struct Leftover(Mutex<Option<(Reply, Bytes)>>);

pub(super) struct Transfer<'a> {
    server: &'a Server,
    file: &'a File,
    leftover: &'a Leftover,
    state: Mutex<State>,
}

struct State {
    missing: Range<u64>,
    pages: Pages,
    /// When anything last arrived.
    heard: Instant,
    /// When this task last found that the runtime had been held up, which is no fault of a server.
    held_up: Instant,
}

impl<'a> Transfer<'a> {
    /// `range` must not be empty. It is cut at the end of the file.
    pub(super) fn new(
        server: &'a Server,
        file: &'a File,
        range: Range<u64>,
        pages: Pages,
        leftover: &'a Leftover,
    ) -> Self {
        let now = Instant::now();
        let state = Mutex::new(State { missing: range, pages, heard: now, held_up: now });
        Self { server, file, leftover, state }
    }

    pub(super) async fn run(self) -> Result<Vec<Bytes>> {
        let mut outage = Outage::new(self.file.storage().0.settings.retry_for);
        loop {
            let before = self.missing().start;
            let Err(failure) = self.race().await else { break };
            if failure.error.kind() == ErrorKind::Changed && failure.error.file().is_none() {
                return Err(self.file.changed("has been replaced"));
            }
            if self.missing().start > before {
                outage.end();
            }
            outage.wait(failure, self.file.path()).await?;
        }
        Ok(lock(&self.state).pages.finish())
    }

    fn missing(&self) -> Range<u64> {
        lock(&self.state).missing.clone()
    }

    fn hear(&self) {
        lock(&self.state).heard = Instant::now();
    }

    /// Sends a request, and more while it is slow, until one succeeds or all have failed.
    async fn race(&self) -> Result<(), Failure> {
        let settings = &self.file.storage().0.settings;
        let latency = self.server.latency();
        let mut requests = FuturesUnordered::from_iter([self.request()]);
        let (mut sent, mut len) = (Instant::now(), length(&self.missing()));
        self.hear();
        loop {
            // When hedges are slow as well, the wait for the next grows.
            let racing = requests.len() as u32;
            let (may_be_silent, may_take) = latency.patience(len);
            let [may_be_silent, may_take] =
                [may_be_silent, may_take].map(|time| time.saturating_mul(1 << (racing / 2)));
            let (silent, held_up) = {
                let state = lock(&self.state);
                (state.heard.max(state.held_up).elapsed(), state.held_up.elapsed())
            };
            if silent >= settings.timeout {
                return Err(silent_for(settings.timeout));
            }
            let age = sent.elapsed().min(held_up);
            let mut due =
                may_be_silent.saturating_sub(silent.min(age)).min(may_take.saturating_sub(age));
            if !settings.hedging || racing == MOST_AT_ONCE || self.file.ignores_ranges() {
                due = TICK;
            } else if due.is_zero() {
                if silent >= LONG_SILENCE || latency.pay_for_hedge() {
                    tracing::debug!(file = self.file.path(), "hedging a request after {age:?}");
                    requests.push(self.request());
                    (sent, len) = (Instant::now(), length(&self.missing()));
                    continue;
                }
                due = may_be_silent;
            }

            let (nap, asleep) = (due.min(TICK).min(settings.timeout), Instant::now());
            let finished = tokio::select! {
                biased;
                finished = requests.next() => finished,
                () = tokio::time::sleep(nap) => None,
            };
            if asleep.elapsed() > nap + TICK {
                lock(&self.state).held_up = Instant::now();
            }
            match finished {
                Some(Ok(timing)) => {
                    if let Some(Timing { sent, answered, len }) = timing
                        && lock(&self.state).held_up <= sent
                    {
                        latency.record(answered - sent, answered.elapsed(), len);
                    }
                    return Ok(());
                }
                Some(Err(failure)) if failure.retry == Retry::Never || requests.is_empty() => {
                    return Err(failure);
                }
                _ => {}
            }
        }
    }

    /// Succeeds once nothing is missing.
    async fn request(&self) -> Result<Option<Timing>, Failure> {
        let (sent, wanted) = (Instant::now(), self.missing());
        let leftover = lock(&self.leftover.0).take();
        let (mut reply, mut chunk) = match leftover {
            Some((reply, chunk)) if reply.offset <= wanted.start => (reply, chunk),
            _ if wanted.is_empty() => return Ok(None),
            _ => (self.server.get(self.file, wanted.clone(), &|| self.hear()).await?, Bytes::new()),
        };
        self.file.pin(&reply.stamp)?;
        let (answered, first) = (Instant::now(), reply.offset);
        let end = wanted.end.min(reply.stamp.size);
        while !self.absorb(&mut reply.offset, &mut chunk, end) {
            chunk = match reply.body.try_next().await? {
                Some(chunk) if reply.offset <= self.missing().start => chunk,
                _ => return Err(Failure::passing("the reply ended before its last byte")),
            };
        }
        if self.file.ignores_ranges() {
            *lock(&self.leftover.0) = Some((reply, chunk));
            return Ok(None);
        }
        Ok(Some(Timing { sent, answered, len: reply.offset - first }))
    }

    /// Takes what is missing from `chunk`, which lies at `offset`. Says whether that was the last.
    fn absorb(&self, offset: &mut u64, chunk: &mut Bytes, end: u64) -> bool {
        let mut state = lock(&self.state);
        let State { missing, pages, heard, .. } = &mut *state;
        *heard = Instant::now();
        missing.end = end;
        let [from, to] = [missing.start, end.max(missing.start)]
            .map(|at| at.saturating_sub(*offset).min(chunk.len() as u64) as usize);
        pages.append(&chunk[from..to], length(missing));
        missing.start += (to - from) as u64;
        *offset += to as u64;
        chunk.advance(to);
        missing.is_empty()
    }
}

struct Timing {
    sent: Instant,
    answered: Instant,
    len: u64,
}

pub(super) fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}
