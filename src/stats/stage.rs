//! The counters of one stage, as users see them.

use std::time::Duration;

use serde::Serialize;

use crate::engine::{Meter, Role, with_stack};

/// The counters of one stage. The inner datasets of an `interleave` add up as one input.
///
/// Very short polls are timed by sampling, so the times of cheap stages are estimates.
#[derive(Clone, Debug, Serialize)]
pub struct StageStats {
    pub(super) name: &'static str,
    pub(super) elements: u64,
    pub(super) errors: u64,
    pub(super) skipped: u64,
    pub(super) cut_sequences: u64,
    pub(super) dropped_sequences: u64,
    pub(super) bytes: u64,
    #[serde(rename = "own_seconds", serialize_with = "seconds")]
    pub(super) own_time: Duration,
    #[serde(rename = "waiting_seconds", serialize_with = "seconds")]
    pub(super) waiting: Duration,
    pub(super) buffered: u64,
    pub(super) capacity: Option<u64>,
    pub(super) parallelism: Option<u64>,
    pub(super) inputs: Vec<StageStats>,
    #[serde(skip)]
    pub(super) role: Role,
    #[serde(skip)]
    pub(super) advice: Option<&'static str>,
    /// Whether the budget has often refused it memory of late.
    #[serde(skip)]
    pub(super) lacks_memory: bool,
    #[serde(skip)]
    polling: Duration,
    #[serde(skip)]
    pub(super) working: Duration,
    #[serde(skip)]
    pub(super) elapsed: Duration,
}

pub(super) fn seconds<S: serde::Serializer>(
    time: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

impl StageStats {
    /// The method or reader that made the stage, such as `par_map`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The items that it has yielded, errors included.
    pub fn elements(&self) -> u64 {
        self.elements
    }

    /// The errors that arose in it.
    pub fn errors(&self) -> u64 {
        self.errors
    }

    /// The errors that it has skipped.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// The bytes that it has read from storage.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The time of its own work, on the polling task and on all its workers, without its inputs'.
    pub fn own_time(&self) -> Duration {
        self.own_time
    }

    /// The part of [`own_time`](Self::own_time) that ran on workers, and so can use more cores.
    pub fn worker_time(&self) -> Duration {
        self.working
    }

    /// The time from a poll that found it with nothing ready to the next poll.
    pub fn waiting(&self) -> Duration {
        self.waiting
    }

    /// The items in its buffer.
    pub fn buffered(&self) -> u64 {
        self.buffered
    }

    /// The size of its buffer, if it has one.
    pub fn capacity(&self) -> Option<u64> {
        self.capacity
    }

    /// Its threads, futures or open inputs, as given or as `Auto` has chosen, if it has any.
    pub fn parallelism(&self) -> Option<u64> {
        self.parallelism
    }

    /// The stages that it reads.
    pub fn inputs(&self) -> &[Self] {
        &self.inputs
    }

    pub(super) fn of(meter: &Meter) -> Self {
        let counts = &meter.counts;
        let inputs: Vec<_> =
            with_stack(|| meter.inputs().iter().map(|input| Self::of(input)).collect());
        let (polling, working) = (counts.polling.time(), counts.working.time());
        let nested = match meter.role {
            Role::Prefetch => Duration::ZERO,
            _ => inputs.iter().map(|input| input.polling).sum(),
        };
        Self {
            name: meter.name,
            elements: counts.elements.get(),
            errors: counts.errors.get(),
            skipped: counts.skipped.get(),
            cut_sequences: counts.cut_sequences.get(),
            dropped_sequences: counts.dropped_sequences.get(),
            bytes: counts.bytes.get(),
            own_time: polling.saturating_sub(nested) + working,
            waiting: counts.waiting.time(),
            buffered: counts.buffered.get(),
            capacity: Some(counts.capacity.get()).filter(|&n| n > 0),
            parallelism: Some(counts.parallelism.get()).filter(|&n| n > 0),
            inputs,
            role: meter.role,
            advice: meter.advice,
            lacks_memory: counts.refused.get() > 250,
            polling,
            working,
            elapsed: counts.span.time(),
        }
    }

    /// How long the stage after this one has been kept by it.
    pub(super) fn delay(&self) -> Duration {
        self.polling + self.waiting
    }
}
