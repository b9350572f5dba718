//! Timing that is cheap enough for loops that take nanoseconds a turn.

use std::{
    pin::pin,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use super::meter::Counts;

/// Says when to do a chore in a loop: at every turn if turns are slow, rarely if they are fast.
#[derive(Debug)]
pub(crate) struct Pace {
    period: Duration,
    stride: u32,
    left: u32,
    last: Option<Instant>,
}

impl Pace {
    const LONGEST_STRIDE: u32 = 256;

    pub(crate) fn new(period: Duration) -> Self {
        Self { period, stride: 1, left: 0, last: None }
    }

    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        if self.left > 0 {
            self.left -= 1;
            return false;
        }
        self.adapt();
        true
    }

    fn adapt(&mut self) {
        let now = Instant::now();
        match self.last.replace(now).map(|last| now - last) {
            Some(gap) if gap < self.period => {
                self.stride = (self.stride * 2).min(Self::LONGEST_STRIDE);
            }
            Some(gap) if gap > self.period * 4 => self.stride = 1,
            _ => {}
        }
        self.left = self.stride - 1;
    }
}

/// Times a stage's polls, and makes it yield when it has been ready for too long.
#[derive(Default)]
pub(crate) struct Clock {
    /// Polls to let through before the next timed one, and how many that one stands for.
    untimed: u32,
    weight: u32,
    fast_streak: u32,
    latest: Option<Instant>,
    pub(crate) ready_since: Option<Instant>,
    pending_since: Option<Instant>,
}

impl Clock {
    /// Reading the time would slow a poll this short by more than a few percent.
    const FAST: Duration = Duration::from_micros(2);
    const TIME_SLICE: Duration = Duration::from_micros(500);

    /// Returns the time if this poll is to be timed.
    #[inline]
    pub(crate) fn start(&mut self, cx: &mut Context<'_>, counts: &Counts) -> Poll<Option<Instant>> {
        if self.untimed > 0 {
            self.untimed -= 1;
            return Poll::Ready(None);
        }
        self.start_timed(cx, counts).map(Some)
    }

    fn start_timed(&mut self, cx: &mut Context<'_>, counts: &Counts) -> Poll<Instant> {
        let now = Instant::now();
        if let Some(since) = self.pending_since.take() {
            counts.waiting.add_time(now - since);
        }
        if now - *self.ready_since.get_or_insert(now) < Self::TIME_SLICE {
            self.latest.get_or_insert(now);
            return Poll::Ready(now);
        }
        self.ready_since = None;
        // Unlike waking ourselves, this lets tokio run its timers before we are polled again.
        let _ = pin!(tokio::task::yield_now()).poll(cx);
        Poll::Pending
    }

    pub(crate) fn stop(&mut self, started: Instant, counts: &Counts) {
        let now = Instant::now();
        let time = now - started;
        counts.polling.add_time(time * self.weight.max(1));
        counts.span.add_time(now - self.latest.replace(now).unwrap_or(now));
        self.fast_streak = if time < Self::FAST { self.fast_streak.saturating_add(1) } else { 0 };
        // The gap varies, so that it cannot fall into step with a batch size.
        let jitter = self.fast_streak.wrapping_mul(0x9e37_79b9) >> 27;
        self.untimed = (self.fast_streak / 4).min(48 + jitter);
        self.weight = self.untimed + 1;
    }

    pub(crate) fn pending(&mut self) {
        self.weight -= self.untimed.min(self.weight);
        self.untimed = 0;
        self.ready_since = None;
        self.pending_since = Some(Instant::now());
    }
}
