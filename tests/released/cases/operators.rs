//! Operators on an input without random access.

use tensorfeed::{Choices, Resources, Sampling, Window, ok, prelude::*};

use super::{flaky, numbers, sequential};
use crate::pipeline::{direct, shuffled};

fn fails_at_times(n: i64) -> Result<i64, &'static str> {
    if n % 5 == 2 { Err("planted") } else { Ok(-n) }
}

fn three_lengths() -> [Dataset<i64>; 3] {
    [sequential(), Dataset::range(1000..1100), flaky(Dataset::range(2000..2400))]
}

fn three_weights() -> impl Iterator<Item = (Dataset<i64>, f64)> {
    three_lengths().into_iter().zip([3.0, 1.0, 1.5])
}

fn choices() -> Dataset<usize> {
    Dataset::range(0..1200).map(|n| (n * n % 7 % 3) as usize)
}

/// Reads a whole pass, so that a cache serves the next ones.
async fn filled(cached: Dataset<i64>) -> Dataset<i64> {
    cached.clone().to_vec().await.unwrap();
    cached
}

cases! {
    with_resources: shuffled(sequential().with_resources(&Resources::new().memory_bytes(1)).prefetch(Auto));
    map: shuffled(sequential().map(|n| 2 * n));
    inspect: shuffled(sequential().inspect(|_| ()));
    enumerate: shuffled(flaky(sequential()).enumerate());
    try_map: shuffled(sequential().try_map(fails_at_times));
    par_map: shuffled(sequential().par_map(2, |n| n + 1));
    par_map_init: shuffled(sequential().par_map_init(Auto, || 1, |one, n| n + *one));
    try_par_map: shuffled(sequential().try_par_map(2, fails_at_times));
    try_par_map_init: shuffled(sequential().try_par_map_init(2, || (), |(), n| fails_at_times(n)));
    map_async: shuffled(sequential().map_async(3, |n| async move { ok(fails_at_times(n)?) }));
    prefetch: shuffled(flaky(sequential()).prefetch(8));
    with_rng: shuffled(sequential().with_rng(3).map(|(n, mut rng)| (n, rng.next_u64())));
    version: shuffled(sequential().version("2"));

    filter: shuffled(flaky(sequential()).filter(|n| n % 3 != 1));
    filter_map: shuffled(sequential().filter_map(|n| (n % 3 != 1).then_some(-n)));
    take: shuffled(flaky(sequential()).take(500));
    skip: shuffled(flaky(sequential()).skip(50));
    shard: shuffled(flaky(sequential()).shard(3, 1));
    take_while: shuffled(sequential().take_while(|&n| n < 500));
    skip_while: shuffled(numbers().skip_while(|n| n % 50 < 40));
    scan: shuffled(sequential().scan(0, |sum, n| { *sum += n; *sum }));
    unique: shuffled(sequential().map(|n| n * n % 401).unique());
    split_first: shuffled(numbers().split(0.7, 3).0);
    split_second: shuffled(sequential().split(0.25, 3).1);
    split_by_key_first: shuffled(numbers().split_by_key(0.7, 3, |n| n / 2).0);
    split_by_key_second: shuffled(sequential().split_by_key(0.25, 3, |n| format!("key {n}")).1);

    ignore_errors: shuffled(flaky(sequential()).ignore_errors());
    ignore_errors_last: direct(flaky(sequential()).shuffle(9, 1).ignore_errors());
    ignore_errors_up_to: shuffled(flaky(sequential()).ignore_errors_up_to(86));

    shuffle at [(0, 1), (1, 50), (1, 97)]: direct(numbers().shuffle(40, 7));
    shuffle_of_one: direct(sequential().shuffle(1, 7));
    shuffle_of_all: direct(numbers().shuffle(1000, 7));
    shuffle_with_failures: direct(flaky(numbers()).shuffle(20, 7));

    window: shuffled(sequential().window(3));
    window_overlapping: shuffled(flaky(sequential()).window(Window::new(3).shift(2).stride(2)));
    window_with_gaps: shuffled(sequential().window(Window::new(2).shift(5).drop_remainder()));
    group_by_window at [(1, 60), (1, 97)]:
        shuffled(flaky(sequential()).group_by_window(3, |n| n * n % 11));

    zip: shuffled(flaky(sequential()).zip(sequential().filter(|n| n % 9 != 0)));
    zip_of_a_tuple: shuffled(tensorfeed::zip((sequential(), numbers(), sequential().skip(1))));
    zip_of_a_vec: shuffled(tensorfeed::zip(vec![sequential(), numbers(), sequential().skip(1)]));
    unzip: {
        let (left, right) = sequential().map(|n| (n, -n)).unzip();
        shuffled(left.zip(right.skip(1)))
    };

    choose_from_datasets: shuffled(Dataset::choose_from_datasets(three_lengths(), choices()));
    choose_past_an_end at [(1, 20), (1, 90)]: {
        let choices = Choices::new(choices()).stop_on_empty(false);
        shuffled(Dataset::choose_from_datasets(three_lengths(), choices))
    };
    sample_from_datasets at [(1, 30), (1, 90)]:
        shuffled(Dataset::sample_from_datasets(three_weights(), 5));
    sample_with_a_weight_of_0 at [(1, 30), (1, 90)]:
        shuffled(Dataset::sample_from_datasets(three_lengths().into_iter().zip([1.0, 0.0, 1.0]), 5));
    sample_by_size at [(1, 30), (1, 90)]:
        shuffled(Dataset::sample_from_datasets_by_size(three_weights(), 5, |n| *n as usize % 50));
    sample_up_to_an_end: {
        let sampling = Sampling::new(5).stop_on_empty(true);
        shuffled(Dataset::sample_from_datasets(three_weights(), sampling))
    };

    cache_empty: shuffled(sequential().cache());
    cache_filled: shuffled(filled(sequential().cache()).await);
    cache_repeated at [(0, 30), (0, 80)]: shuffled(sequential().cache().repeat(2));
    cache_on_disk_empty(inputs): shuffled(sequential().cache_on_disk(inputs.path("cache"), "1"));
    cache_on_disk_filled(inputs):
        shuffled(filled(sequential().cache_on_disk(inputs.path("cache"), "1")).await);
}
