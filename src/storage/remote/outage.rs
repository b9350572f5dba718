//! When to try a failed request again, and when to give up.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    failure::{Failure, Retry},
    silence::silence,
};
use crate::{Error, Result, storage::builder::Settings};

/// How long `Retry::ForSeconds` lasts.
const START_UP: Duration = Duration::from_secs(10);
/// A server that asks for a longer pause is reported, since the wait would look like a hang.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// Repeats a short request until it succeeds.
pub(super) async fn retry<T, F: Future<Output = Result<T, Failure>>>(
    settings: &Settings,
    name: &str,
    request: impl Fn() -> F,
) -> Result<T> {
    let mut outage = Outage::new(settings.retry_for);
    loop {
        let failure = tokio::select! {
            biased;
            result = request() => match result {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            },
            failure = silence(settings.timeout) => failure,
        };
        outage.wait(failure, name).await?;
    }
}

/// A run of failures without progress.
pub(super) struct Outage {
    limit: Duration,
    since: Option<Instant>,
    failures: u32,
    /// The longest pause that the server has asked for, which comes on top of the limit.
    longest_asked: Duration,
}

impl Outage {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, since: None, failures: 0, longest_asked: Duration::ZERO }
    }

    pub(super) fn end(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Waits until it is time to try again, or gives up.
    pub(super) async fn wait(&mut self, failure: Failure, name: &str) -> Result<()> {
        let Failure { error, retry } = failure;
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        self.failures += 1;
        let asked = match retry {
            Retry::Never => return Err(error),
            Retry::Briefly if self.failures >= 3 => return Err(error),
            Retry::ForSeconds if lasted >= START_UP => return Err(error),
            Retry::After(asked) if asked > LONGEST_PAUSE => {
                let message = format!("the server allows no more requests for {asked:.0?}");
                return Err(Error::new(error.kind(), message).with_source(error));
            }
            Retry::After(asked) => asked,
            _ => Duration::ZERO,
        };
        let left = self.limit.saturating_add(self.longest_asked).saturating_sub(lasted);
        if left.is_zero() {
            let message = format!(
                "gave up after {} tries in {lasted:.1?} (`StorageBuilder::retry_for` sets how long)",
                self.failures
            );
            return Err(Error::new(error.kind(), message).with_source(error));
        }
        // A lone failure is routine. By the eighth, a second or so has passed.
        if asked > self.longest_asked {
            self.longest_asked = asked;
            tracing::warn!(file = name, %error, "waiting for {asked:.0?}, as the server asks");
        } else if self.failures == 8 {
            tracing::warn!(file = name, %error, "retrying for up to {:?}", self.limit);
        } else {
            tracing::debug!(file = name, %error, "retrying");
        }
        // The first retry is at once, since a reader may be waiting. Jitter keeps the later ones of
        // many readers apart.
        if self.failures > 1 || !asked.is_zero() {
            let longest = Duration::from_millis(5 << self.failures.min(9));
            let jitter = RandomState::new().hash_one(self.failures) as u16;
            let pause = longest.mul_f64(0.5 + f64::from(jitter) / 131_072.0);
            tokio::time::sleep(asked + pause.min(left)).await;
        }
        Ok(())
    }
}
