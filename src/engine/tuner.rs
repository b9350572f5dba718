//! What `Auto` means for parallel maps: how many threads or futures to run, from measurements.

use std::{
    num::NonZero,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cpu_time::ProcessTime;

use super::{Context, Usage, lock};

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// The thousandths of a core that each tuned stage of a pipeline is using.
#[derive(Default)]
struct CoreBudget(Mutex<Vec<Arc<AtomicU64>>>);

impl CoreBudget {
    fn total(&self) -> u64 {
        let mut stages = lock(&self.0);
        stages.retain(|stage| Arc::strong_count(stage) > 1);
        stages.iter().map(|stage| stage.load(Relaxed)).sum()
    }
}

/// One period of a stage, in fractions.
#[derive(Clone, Copy, Debug)]
struct Reading {
    /// Of the time that its threads could have worked.
    busy: f64,
    /// Of their working time, the part in which they had something to compute.
    computing: f64,
    /// Of the CPU time of all the pipeline's tuned stages.
    share: f64,
    /// Of the cores, the part that the whole process used.
    load: f64,
}

/// Chooses the number of threads of a blocking map.
pub(crate) struct ThreadTuner {
    budget: Arc<CoreBudget>,
    own: Arc<AtomicU64>,
    since: Instant,
    process: Option<Duration>,
    usage: Usage,
}

impl ThreadTuner {
    const PERIOD: Duration = Duration::from_millis(20);

    pub(crate) fn new(cx: &Context) -> Self {
        let (budget, own) = (cx.shared::<CoreBudget>(), Arc::default());
        lock(&budget.0).retain(|stage| Arc::strong_count(stage) > 1);
        lock(&budget.0).push(Arc::clone(&own));
        Self {
            budget,
            own,
            since: Instant::now(),
            process: process_time(),
            usage: Usage::default(),
        }
    }

    /// Takes the work finished since the last call, and returns the number of threads to use.
    pub(crate) fn update(&mut self, threads: usize, usage: Usage) -> usize {
        self.usage.add(usage);
        let period = self.since.elapsed();
        if period < Self::PERIOD || self.usage.elements < 2 * threads as u64 {
            return threads;
        }
        let Usage { wall, cpu, blocked, .. } = std::mem::take(&mut self.usage);
        self.since += period;
        let before = std::mem::replace(&mut self.process, process_time());
        let used = self.process.zip(before).map_or(cpu, |(now, then)| now.saturating_sub(then));
        let own = (cpu.div_duration_f64(period) * 1000.0) as u64 + 1;
        self.own.store(own, Relaxed);
        let reading = Reading {
            busy: wall.div_duration_f64(period) / threads as f64,
            computing: 1.0 - blocked.div_duration_f64(wall),
            share: own as f64 / self.budget.total() as f64,
            load: used.div_duration_f64(period) / cores() as f64,
        };
        choose_threads(threads, cores(), reading)
    }
}

fn process_time() -> Option<Duration> {
    ProcessTime::try_now().ok().map(|time| time.as_duration())
}

fn choose_threads(threads: usize, cores: usize, reading: Reading) -> usize {
    // The margin lets a stage that is held back by its share win a larger one.
    let fair = ((reading.share * 1.25 * cores as f64).ceil() as usize).clamp(1, cores);
    let cores_are_idle = reading.load < 0.95;
    if reading.computing < 0.8 && cores_are_idle && reading.busy > 0.4 {
        // Threads that wait hold no core, so they may outnumber the cores.
        (threads * 2).clamp(fair, cores.max(64))
    } else if reading.busy < 0.15 || reading.computing >= 0.8 {
        (threads - threads.div_ceil(8)).max(fair)
    } else {
        threads.max(fair)
    }
}

/// Chooses the number of futures of an async map.
#[derive(Default)]
pub(crate) struct TaskTuner {
    finished: u32,
    latency: Duration,
    /// The mean latency when nothing queues. It drifts up, to follow work that has become slower.
    unloaded: Option<Duration>,
    starved: bool,
}

impl TaskTuner {
    pub(crate) const FIRST: usize = 8;
    const MOST: usize = 256;

    /// Notes that the consumer waited although every place was taken.
    pub(crate) fn starve(&mut self) {
        self.starved = true;
    }

    /// Takes the latency of one future, and returns the number of futures to run.
    pub(crate) fn update(&mut self, futures: usize, latency: Duration) -> usize {
        self.finished += 1;
        self.latency += latency;
        if (self.finished as usize) < futures {
            return futures;
        }
        let mean = self.latency / self.finished;
        let unloaded = self.unloaded.map_or(mean, |unloaded| mean.min(unloaded.mul_f64(1.25)));
        let starved = self.starved;
        *self = Self { unloaded: Some(unloaded), ..Self::default() };
        match starved {
            true if mean <= unloaded * 2 => (futures * 2).min(Self::MOST),
            true => futures,
            false => (futures - futures / 8).max(Self::FIRST),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The threads that a saturated stage settles on, if each element computes for this fraction
    /// of its time and the stage has this share of the pipeline's work.
    fn settle(mut threads: usize, cores: usize, computing: f64, share: f64) -> usize {
        for _ in 0..100 {
            let used = (threads as f64 * computing).min(cores as f64 * share);
            let load = used / share / cores as f64;
            let reading = Reading { busy: 1.0, computing, share, load };
            threads = choose_threads(threads, cores, reading);
        }
        threads
    }

    #[test]
    fn computing_stages_share_the_cores() {
        for cores in [1, 2, 16, 128] {
            assert_eq!(settle(cores, cores, 1.0, 1.0), cores);
            assert_eq!(settle(64, cores, 1.0, 1.0), cores, "after a time of waiting");
        }
        assert_eq!(settle(64, 64, 1.0, 0.25), 20);
    }

    #[test]
    fn waiting_stages_outnumber_the_cores_up_to_a_bound() {
        assert_eq!(settle(2, 2, 0.001, 1.0), 64);
        assert!((7..=16).contains(&settle(2, 2, 0.25, 1.0)));
    }

    #[test]
    fn futures_grow_only_for_a_waiting_consumer() {
        let run = |starved| {
            let (mut tuner, mut futures) = (TaskTuner::default(), TaskTuner::FIRST);
            for _ in 0..2000 {
                tuner.starved = starved;
                futures = tuner.update(futures, Duration::from_millis(5));
            }
            futures
        };
        assert_eq!((run(false), run(true)), (8, 256));
    }
}
