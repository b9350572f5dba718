//! When to try a failed request again, and when to give up.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use tokio::time::Instant;

use super::failure::{Failure, Retry};
use crate::{Error, Result};

/// A run of failures without progress.
pub(super) struct Outage {
    limit: Duration,
    since: Option<Instant>,
    failures: u32,
}

impl Outage {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, since: None, failures: 0 }
    }

    pub(super) fn end(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Waits until it is time to try again, or gives up.
    pub(super) async fn wait(&mut self, failure: Failure, name: &str) -> Result<()> {
        let Failure { error, retry } = failure;
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        self.failures += 1;
        if retry == Retry::Never || (retry == Retry::Briefly && self.failures >= 3) {
            return Err(error);
        }
        if lasted >= self.limit {
            let message = format!(
                "gave up after {} tries in {lasted:.1?} (`StorageBuilder::retry_for` sets how long)",
                self.failures
            );
            return Err(Error::new(error.kind(), message).with_source(error));
        }
        // A lone failure is routine. By the eighth, a second or so has passed.
        if self.failures == 8 {
            tracing::warn!(file = name, %error, "retrying for up to {:?}", self.limit);
        } else {
            tracing::debug!(file = name, %error, "retrying");
        }
        // The first retry is at once, since a reader may be waiting. Jitter keeps the later ones of
        // many readers apart.
        if self.failures > 1 {
            let longest = Duration::from_millis(5 << self.failures.min(9));
            let jitter = RandomState::new().hash_one(self.failures) as u16;
            let pause = longest.mul_f64(0.5 + f64::from(jitter) / 131_072.0);
            tokio::time::sleep(pause.min(self.limit - lasted)).await;
        }
        Ok(())
    }
}
