//! When a batch gives up waiting to be full.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use futures::FutureExt;
use tokio::time::{Instant, sleep_until};

use crate::{
    Result,
    engine::{Task, task},
};

pub(super) struct Deadline {
    at: Instant,
    /// A task, because a bare `Sleep` panics once its runtime is gone.
    timer: Option<Task<()>>,
}

impl Deadline {
    /// `None` if `timeout` is too long for the clock.
    pub(super) fn after(timeout: Duration) -> Option<Self> {
        Some(Self { at: Instant::now().checked_add(timeout)?, timer: None })
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let at = self.at;
        if at <= Instant::now() {
            return Poll::Ready(Ok(()));
        }
        let start = || task::spawn(async move { sleep_until(at).await });
        self.timer.get_or_insert_with(start).poll_unpin(cx)
    }
}
