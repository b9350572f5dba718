//! What a worker's job has cost, and whether it computed or waited.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// What a stage's workers have spent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) elements: u64,
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
    /// Time in which a thread slept or waited for I/O, and not for a core.
    pub(crate) blocked: Duration,
    /// The longest job, without its waits for a core. Zero unless measured in detail.
    pub(crate) longest: Duration,
}

impl Usage {
    pub(crate) fn add(&mut self, other: Self) {
        self.elements += other.elements;
        self.wall += other.wall;
        self.cpu += other.cpu;
        self.blocked += other.blocked;
        self.longest = self.longest.max(other.longest);
    }
}

/// Measures one job on the thread that runs it.
pub(crate) struct Stopwatch {
    started: Instant,
    detail: Option<(ThreadTime, Option<Switches>)>,
}

impl Stopwatch {
    /// Without `in_detail`, which costs system calls, all the time counts as computing.
    pub(crate) fn start(in_detail: bool) -> Self {
        let cpu = in_detail.then(ThreadTime::try_now).and_then(Result::ok);
        Self { detail: cpu.map(|cpu| (cpu, switches())), started: Instant::now() }
    }

    pub(crate) fn stop(self, elements: u64) -> Usage {
        let wall = self.started.elapsed();
        let Some((cpu, before)) = self.detail else {
            return Usage { elements, wall, cpu: wall, ..Usage::default() };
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
        Usage { elements, wall, cpu, blocked, longest: cpu + blocked }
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
