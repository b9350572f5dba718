//! Random pipelines resume at every step, twice over.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use tensorfeed::{Packing, Window, ok, prelude::*};

use crate::checker::check_resumes;

/// The kind of a stage, and two small numbers for it.
type Stage = (u8, usize, usize);

/// A stage that takes another pipeline builds it from the stages `before` itself.
fn apply(input: Dataset<i64>, (kind, a, b): Stage, before: &[Stage]) -> Dataset<i64> {
    let (m, seed) = (a as i64 + 1, b as u64);
    let digest = |group: Vec<i64>| group.iter().fold(0, |sum, x| (sum * 31 + x) % 10_007);
    let nested = before[before.len().saturating_sub(2)..].to_vec();
    let other = move |x: i64| build(Dataset::range(x..x + x % 5), &nested);
    match kind {
        0 => input.filter(move |x| x % m != 0),
        1 => input.try_map(move |x| if x % (m + 3) == 1 { Err("planted") } else { Ok(x) }),
        2 => input.try_par_map(a, move |x| if x % (m + 3) == 2 { Err("planted") } else { Ok(x) }),
        3 => input.ignore_errors(),
        4 | 5 => input.shuffle(a * b, seed),
        6 => input.batch(a).map(move |batch| digest(batch.to_vec())),
        7 => input.chunks(a).shuffle(b, seed).unbatch(),
        8 => input.prefetch(a),
        9 => input.interleave(Interleave::cycle(a).block(b), other),
        10 => input.flat_map(other),
        11 => input.repeat(2),
        12 => input.repeat_forever().take(a * 9),
        13 => input.skip(a),
        14 => input.shard(2, b % 2),
        15 => input.zip(other(4).repeat(9)).map(|(x, y)| x + y),
        16 => other(m).chain(input),
        17 => input.with_rng(seed).map(|(x, mut rng)| x + rng.below(9) as i64),
        18 => input.window(Window::new(a).shift(b)).map(digest),
        19 => input.group_by_window(b, move |x| x % m).map(move |(_, group)| digest(group)),
        20 => Dataset::sample_from_datasets([(input, 2.0), (other(9), 1.0)], seed),
        21 => input.scan(0, |sum, x| std::mem::replace(sum, (*sum + x) % 1009)),
        22 => input.map_async(a, |x| async move { ok(x + 1) }),
        23 => input.split(0.7, seed).0,
        24 => input.cache(),
        25 => input.epoch(seed),
        26 => input.take(a * 3).pad_to(a * 3 + b).map(|(x, mask)| x + i64::from(mask)),
        _ => {
            let rows = input.map(|x| vec![x; x as usize % 4]).pack(Packing::concatenated(a + 1));
            rows.map(|row| format!("{row:?}").bytes().map(i64::from).sum())
        }
    }
}

fn build(source: Dataset<i64>, stages: &[Stage]) -> Dataset<i64> {
    (0..stages.len()).fold(source, |input, index| apply(input, stages[index], &stages[..index]))
}

/// `PROPTEST_CASES` asks for more.
#[test]
fn random_pipelines_resume_at_every_step() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let stages = prop::collection::vec((0..28u8, 1..5usize, 1..4usize), 1..7);
    let outcome = TestRunner::new(config).run(&(0..25i64, stages), |(len, stages)| {
        runtime.block_on(check_resumes(|| build(Dataset::range(0..len), &stages).take(40)));
        Ok(())
    });
    outcome.unwrap();
}
