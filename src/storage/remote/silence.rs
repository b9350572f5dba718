//! The timeout for a server that sends nothing.

use std::time::{Duration, Instant};

use super::failure::Failure;

/// Requests are timed by the real clock, and woken at most this far apart. A paused tokio clock
/// jumps ahead whenever the runtime waits for the network.
pub(super) const TICK: Duration = Duration::from_millis(250);

pub(super) fn silent_for(time: Duration) -> Failure {
    Failure::passing(format!("the store sent nothing for {time:?}"))
}

/// Fails once `timeout` has really passed.
pub(super) async fn silence(timeout: Duration) -> Failure {
    let start = Instant::now();
    while start.elapsed() < timeout {
        tokio::time::sleep(TICK.min(timeout)).await;
    }
    silent_for(timeout)
}
