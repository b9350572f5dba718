//! How many elements a parallel map holds, and how many go to a worker at a time.

use std::time::{Duration, Instant};

use crate::engine::{DepthTuner, Pool};

/// Handing work to a thread costs tens of microseconds, which a job of this length hides.
const JOB_TIME: Duration = Duration::from_micros(250);
/// The jobs to keep queued for each thread, so that they outlast a delay in the polling task.
const JOBS: usize = DepthTuner::FIRST;

pub(super) struct Depth {
    pub(super) threads: usize,
    /// The elements in a job, and the time of one just now.
    job: usize,
    cost: Option<Duration>,
    /// Under `Auto`: the elements for each thread that work on behind a slow one.
    tuner: Option<DepthTuner>,
    starved_since: Option<Instant>,
}

impl Depth {
    pub(super) fn new(threads: usize, is_auto: bool) -> Self {
        let tuner = is_auto.then(|| DepthTuner::new(JOBS));
        Self { threads, job: 1, cost: None, tuner, starved_since: None }
    }

    /// The most elements to hold where the budget has room for `affordable`, and those in a job.
    pub(super) fn sizes(&self, affordable: usize) -> (usize, usize) {
        let (tuned, chosen) = self.tuner.as_ref().map_or((0, JOBS), |tuner| (tuner.depth, 0));
        let [wanted, chosen] =
            [tuned.max(JOBS * self.job), chosen].map(|n| self.threads.saturating_mul(n));
        let capacity = wanted.min(affordable.max(chosen));
        (capacity, self.job.min(capacity / self.threads / JOBS).max(1))
    }

    pub(super) fn measure(&mut self, latest: Duration, pool: &Pool) {
        self.cost = Some(self.cost.map_or(latest, |cost| (cost * 3 + latest) / 4));
        self.job = self.job.min(self.fitting());
        self.threads = pool.limit();
    }

    /// The consumer waits although the stage is full. A slow consumer never causes growth.
    pub(super) fn starve(&mut self) {
        self.job = (self.job * 2).min(self.fitting());
        self.starved_since.get_or_insert_with(Instant::now);
    }

    /// A result has come.
    pub(super) fn relieve(&mut self, pool: &Pool) {
        if let (Some(since), Some(tuner)) = (self.starved_since.take(), &mut self.tuner) {
            tuner.was_full(since, pool);
            tuner.starve(DepthTuner::MOST);
        }
    }

    fn fitting(&self) -> usize {
        let fitting = self.cost.map_or(0.0, |cost| JOB_TIME.div_duration_f64(cost));
        (fitting as usize).clamp(1, DepthTuner::MOST / JOBS)
    }
}
