//! The threads that all readers of a pipeline share.
//!
//! There are as many as cores. Each thread that allocates records gets an arena of its own from
//! the allocator, whose free memory no other can use, so idle ones are costly. More are added only
//! while reads wait for a disk.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::engine::{Context, Meter, Workers, cores};

/// A block from the page cache takes a twentieth of this.
const SLOW_READ: Duration = Duration::from_millis(1);
/// A slow read adds this to the score and a quick one takes 1 away, so it rises once a fifth are slow.
const SLOW_SCORE: usize = 4;
const SCORE_PER_THREAD: usize = 16;
const MOST_EXTRA_THREADS: usize = 16;

pub(super) struct Pool {
    workers: Workers,
    score: AtomicUsize,
}

impl Pool {
    pub(super) fn of(cx: &Context) -> Arc<Self> {
        let new = || {
            let workers = Workers::new(threads(0), Meter::new(&cx.node));
            Arc::new(Self { workers, score: AtomicUsize::new(0) })
        };
        cx.shared::<OnceLock<Arc<Self>>>().get_or_init(new).clone()
    }

    /// A job that cannot run is dropped, which is how its owner finds out.
    pub(super) fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.workers.submit(job).ok();
    }

    pub(super) fn has_waiting(&self) -> bool {
        self.workers.has_queued()
    }

    /// Takes note of how long a thread was in a read. A lost update only delays a change.
    pub(super) fn note_read(&self, time: Duration) {
        let before = self.score.load(Relaxed);
        let after = next_score(before, time);
        self.score.store(after, Relaxed);
        if threads(after) != threads(before) {
            self.workers.set_limit(threads(after));
        }
    }
}

fn next_score(score: usize, read: Duration) -> usize {
    match read >= SLOW_READ {
        true => (score + SLOW_SCORE).min(MOST_EXTRA_THREADS * SCORE_PER_THREAD),
        false => score.saturating_sub(1),
    }
}

fn threads(score: usize) -> usize {
    cores() + score / SCORE_PER_THREAD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_added_only_while_many_reads_are_slow() {
        let after = |start, slow_every: usize| {
            let time = |read| SLOW_READ * u32::from(read % slow_every == 0);
            (1..=1000).map(time).fold(start, next_score)
        };
        assert_eq!(threads(after(0, 10)), threads(0));
        assert_eq!(threads(after(0, 2)), threads(0) + MOST_EXTRA_THREADS);
        assert_eq!(threads(after(after(0, 2), 100)), threads(0));
    }
}
