//! How long a server's requests usually take, and so when one is worth sending again.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use crate::engine::lock;

const SAMPLES: usize = 64;
/// Shorter bodies say little about a connection's speed.
const TELLING_LENGTH: u64 = 256 << 10;
/// Below this, a delay is more likely our own scheduler than the server.
const LEAST_PATIENCE: Duration = Duration::from_millis(40);
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
/// Hedges are paid for by requests that succeed, so that they cannot swamp a struggling server.
const HEDGE_COST: u32 = 10;
const MOST_CREDIT: u32 = 32 * HEDGE_COST;

pub(super) struct Latency(Mutex<History>);

struct History {
    first_byte: Median,
    /// For a mebibyte of body.
    body: Median,
    credit: u32,
}

#[derive(Default)]
struct Median {
    recent: VecDeque<Duration>,
    value: Option<Duration>,
}

impl Median {
    fn add(&mut self, sample: Duration) {
        if self.recent.len() == SAMPLES {
            self.recent.pop_front();
        }
        self.recent.push_back(sample);
        let mut sorted = Vec::from(self.recent.clone());
        self.value = Some(*sorted.select_nth_unstable(self.recent.len() / 2).1);
    }
}

impl Default for Latency {
    fn default() -> Self {
        let (first_byte, body) = Default::default();
        Self(Mutex::new(History { first_byte, body, credit: MOST_CREDIT / 4 }))
    }
}

fn mebibytes(len: u64) -> f64 {
    len as f64 / f64::from(1 << 20)
}

impl Latency {
    pub(super) fn record(&self, first_byte: Duration, body: Duration, len: u64) {
        let mut history = lock(&self.0);
        history.first_byte.add(first_byte);
        if len >= TELLING_LENGTH {
            history.body.add(body.div_f64(mebibytes(len)));
        }
        history.credit = MOST_CREDIT.min(history.credit + 1);
    }

    /// How long a request for `len` bytes may be silent, and how long it may take in all.
    pub(super) fn patience(&self, len: u64) -> (Duration, Duration) {
        let history = lock(&self.0);
        let silent = history.first_byte.value.map_or(FIRST_PATIENCE, |usual| usual * 7 / 4);
        let silent = silent.max(LEAST_PATIENCE);
        let body = history.body.value.map(|usual| usual.mul_f64(mebibytes(len)));
        (silent, body.map_or(Duration::MAX, |body| 2 * silent + 4 * body))
    }

    pub(super) fn pay_for_hedge(&self) -> bool {
        let mut history = lock(&self.0);
        history.credit.checked_sub(HEDGE_COST).map(|left| history.credit = left).is_some()
    }

    /// Whether connections get under a mebibyte a second, which means that they share a full link.
    pub(super) fn is_congested(&self) -> bool {
        lock(&self.0).body.value.is_some_and(|usual| usual > Duration::from_secs(1))
    }
}
