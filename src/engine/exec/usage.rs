//! What a worker's job has cost, whether it computed or waited, and how many threads that calls for.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// What jobs have spent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub(super) wall: Duration,
    /// Time in which a thread slept or waited for I/O, and not for a core.
    pub(super) blocked: Duration,
}

/// The number of threads at which a given number of them are computing. It has every rule that moves
/// a pool's limit.
pub(super) struct ThreadDemand {
    pub(super) computing: usize,
    threads: usize,
    /// What the period before called for.
    wanted: usize,
    recent: Usage,
}

impl ThreadDemand {
    /// The time that each thread works between two decisions.
    const PERIOD: Duration = Duration::from_millis(10);
    const MOST_WAITING: usize = 64;

    pub(super) fn new(computing: usize) -> Self {
        Self { computing, threads: computing, wanted: computing, recent: Usage::default() }
    }

    /// The limit while no job finishes, and so `update` learns nothing. The next `update` replaces it.
    pub(super) fn after_stall(limit: usize) -> usize {
        limit + usize::from(limit < Self::MOST_WAITING)
    }

    /// Takes the work finished since the last call, and returns the number of threads to use.
    pub(super) fn update(&mut self, usage: Usage) -> usize {
        self.recent.wall += usage.wall;
        self.recent.blocked += usage.blocked;
        if self.recent.wall.div_duration_f64(Self::PERIOD) >= self.threads as f64 {
            let Usage { wall, blocked } = std::mem::take(&mut self.recent);
            let share = 1.0 - blocked.div_duration_f64(wall);
            // Threads that wait hold no core, so they may outnumber the cores.
            let factor = if share < 0.8 { 1.25 / share } else { 1.0 };
            let wanted = (self.computing as f64 * factor).ceil() as usize;
            // One period can be a fluke, and each new thread keeps memory in an arena of its own.
            let confirmed =
                wanted.min(std::mem::replace(&mut self.wanted, wanted).max(self.threads));
            self.threads = confirmed.min(Self::MOST_WAITING).max(self.computing);
        }
        self.threads
    }
}

/// Measures one job on the thread that runs it.
pub(super) struct Stopwatch {
    started: Instant,
    detail: Option<(ThreadTime, Option<Switches>)>,
}

impl Stopwatch {
    /// Without `in_detail`, which costs system calls, all the time counts as computing.
    pub(super) fn start(in_detail: bool) -> Self {
        let cpu = in_detail.then(ThreadTime::try_now).and_then(Result::ok);
        Self { detail: cpu.map(|cpu| (cpu, switches())), started: Instant::now() }
    }

    pub(super) fn stop(self) -> Usage {
        let wall = self.started.elapsed();
        let Some((cpu, before)) = self.detail else {
            return Usage { wall, blocked: Duration::ZERO };
        };
        let cpu = cpu.try_elapsed().unwrap_or(wall);
        let away = wall.saturating_sub(cpu);
        // On a busy machine a thread that only computes is often off its core too. More threads
        // would gain it nothing, so a job that was pre-empted is given no credit for waiting.
        let has_waited = away > wall / 8
            && before.zip(switches()).is_none_or(|(before, after)| {
                after.voluntary > before.voluntary && after.forced == before.forced
            });
        let blocked = if has_waited { away } else { Duration::ZERO };
        Usage { wall, blocked }
    }
}

/// How often this thread has left its core.
struct Switches {
    voluntary: u64,
    forced: u64,
}

#[cfg(target_os = "linux")]
fn switches() -> Option<Switches> {
    use nix::sys::resource::{UsageWho, getrusage};

    let usage = getrusage(UsageWho::RUSAGE_THREAD).ok()?;
    let [voluntary, forced] =
        [usage.voluntary_context_switches(), usage.involuntary_context_switches()]
            .map(|n| n as u64);
    // Some sandboxes count nothing, while a real worker has waited at least once for work.
    (voluntary + forced > 0).then_some(Switches { voluntary, forced })
}

#[cfg(not(target_os = "linux"))]
fn switches() -> Option<Switches> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_outnumber_the_cores_only_while_jobs_wait() {
        let mut demand = ThreadDemand::new(2);
        let wall = Duration::from_secs(1);
        for (waiting, threads) in [(0.1, 2), (0.75, 2), (0.75, 10), (1.0, 10), (1.0, 64), (0.0, 2)]
        {
            let usage = Usage { wall, blocked: wall.mul_f64(waiting) };
            assert_eq!(demand.update(usage), threads, "{waiting}");
        }
        let asleep = Usage { wall: 2 * wall, blocked: 2 * wall };
        assert_eq!(ThreadDemand::new(128).update(asleep), 128);
    }
}
