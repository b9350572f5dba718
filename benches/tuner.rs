//! `Auto` against a sweep of fixed settings, and a timer beside a busy map: `cargo bench --bench tuner`.

use std::{
    hint::black_box,
    thread::sleep,
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use tensorfeed::{BoxError, Prefetch, ok, prelude::*};

const ROUNDS: usize = 2;

fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

/// Uses this much CPU time, however often the thread is pre-empted.
fn compute(time: Duration) {
    let started = ThreadTime::now();
    while started.elapsed() < time {
        black_box((0..black_box(200u64)).map(black_box).sum::<u64>());
    }
}

/// `None` is `Auto`.
type Setting = Option<usize>;
/// A name, the fixed settings to try, and the pipeline.
type Case = (&'static str, &'static [usize], fn(Setting) -> Dataset<()>);

fn parallel(setting: Setting) -> Parallel {
    setting.map_or(Parallel::auto(), Parallel::new)
}

const CASES: [Case; 7] = [
    ("CPU-bound", &[1, 2, 4, 16], |n| {
        Dataset::range(0..8_000).par_map(parallel(n), |_| compute(micros(500)))
    }),
    ("latency-bound", &[16, 32, 64], |n| {
        Dataset::range(0..40_000).par_map(parallel(n), |_| sleep(micros(5_000)))
    }),
    ("latency-bound, async", &[128, 256], |n| {
        Dataset::range(0..100_000).map_async(parallel(n), |_| async {
            tokio::time::sleep(micros(10_000)).await;
            ok(())
        })
    }),
    ("bursty", &[2, 4, 16, 64], |n| {
        let work = |x| if x % 200 == 0 { sleep(micros(20_000)) } else { compute(micros(200)) };
        Dataset::range(0..20_000).par_map(parallel(n), work)
    }),
    ("bursty, prefetch", &[4, 16, 64], |n| {
        let source = Dataset::range(0..3_000).map(|x| {
            if x % 40 == 0 {
                sleep(micros(30_000))
            }
        });
        source.prefetch(n.map_or(Prefetch::auto(), Prefetch::new)).map(|()| sleep(micros(1_000)))
    }),
    ("mixed", &[8, 16, 64], |n| {
        let fetched = Dataset::range(0..10_000).par_map(parallel(n), |_| sleep(micros(2_000)));
        fetched.par_map(parallel(n), |()| compute(micros(400))).prefetch(Auto)
    }),
    ("cost changes", &[32, 64], |n| {
        let work = |x| if x / 4_000 % 4 == 0 { compute(micros(400)) } else { sleep(micros(4_000)) };
        Dataset::range(0..36_000).par_map(parallel(n), work)
    }),
];

async fn sweep((name, fixed, build): Case) -> Result<(), BoxError> {
    let settings: Vec<_> = fixed.iter().copied().map(Some).chain([None]).collect();
    let mut best = vec![f64::MAX; settings.len()];
    for _ in 0..ROUNDS {
        for (&setting, best) in settings.iter().zip(&mut best) {
            let started = Instant::now();
            build(setting).reduce((), |(), ()| ()).await?;
            *best = best.min(started.elapsed().as_secs_f64());
        }
    }
    let auto = best.pop().unwrap_or_default();
    let times: Vec<_> =
        fixed.iter().zip(&best).map(|(n, time)| format!("{n}: {time:.2} s")).collect();
    let ratio = auto / best.iter().copied().fold(f64::MAX, f64::min);
    println!("{name}: Auto {auto:.2} s, {ratio:.2} times the best of {}", times.join(", "));
    Ok(())
}

/// How late the ticks of a 1 ms timer are while `work` runs on the same thread.
async fn lateness(name: &str, work: impl Future) {
    let mut late = Vec::new();
    let ticking = async {
        let mut timer = tokio::time::interval(micros(1_000));
        loop {
            late.push(timer.tick().await.elapsed());
        }
    };
    tokio::select! { _ = work => {}, () = ticking => {} }
    late.sort();
    let [median, high] = [50, 99].map(|percent| late[late.len() * percent / 100]);
    println!(
        "1 ms timer, {name}: late by {median:.2?} at the median and {high:.2?} at the 99th percentile"
    );
}

fn main() -> Result<(), BoxError> {
    let wanted =
        std::env::args().skip(1).find(|argument| argument != "--bench").unwrap_or_default();
    let runtime = tokio::runtime::Runtime::new()?;
    for case in CASES.into_iter().filter(|case| case.0.contains(&wanted)) {
        runtime.block_on(sweep(case))?;
    }
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        lateness("idle", tokio::time::sleep(micros(2_000_000))).await;
        let busy = Dataset::range(0..400).par_map(Auto, |_| compute(micros(10_000)));
        lateness("beside a 10 ms map", busy.to_vec()).await;
    });
    Ok(())
}
