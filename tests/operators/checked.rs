//! Every operator through the shared checker.

use std::cell::Cell;

use futures::stream;
use tensorfeed::{
    Choices, Window, ok,
    prelude::*,
    testing::{check_operator, check_random_access_operator},
};

fn inner(x: i64) -> Dataset<i64> {
    Dataset::range(10 * x..10 * x + x % 4)
}

fn flaky_inner(x: i64) -> Dataset<i64> {
    inner(x).try_map(|y| if y % 7 == 0 { Err("planted") } else { Ok(y) })
}

#[tokio::test]
async fn cache_on_disk() {
    // The checker's sources differ only in their closures, so each pipeline gets its own folder.
    let (folder, built) = (tempfile::tempdir().unwrap(), Cell::new(0));
    check_operator(|d| {
        d.cache_on_disk(folder.path().join(built.replace(built.get() + 1).to_string()), "1")
            .repeat(2)
    })
    .await;
}

#[tokio::test]
async fn global_shuffle() {
    check_random_access_operator(|d| d.skip(1).global_shuffle(1).take(11).shard(2, 0)).await;
}

#[tokio::test]
async fn global_shuffle_of_pairs() {
    check_random_access_operator(|d| d.zip(Dataset::range(5..16)).global_shuffle(1)).await;
}

macro_rules! checked {
    ($($name:ident: $build:expr;)+) => {$(
        #[tokio::test]
        async fn $name() {
            check_operator($build).await;
        }
    )+};
}

checked! {
    source: |d| d;
    map: |d| d.map(|x| x * 2).inspect(|_| ()).enumerate();
    try_map: |d| d.try_map(|x| if x % 5 == 2 { Err("bad") } else { Ok(x) });
    filter: |d| d.filter(|x| x % 3 != 1).filter_map(|x| (x > 2).then_some(-x));
    take: |d| d.take(7);
    take_nothing: |d| d.take(0);
    skip: |d| d.skip(4);
    skip_everything: |d| d.skip(40);
    take_while: |d| d.take_while(|&x| x < 9);
    skip_while: |d| d.skip_while(|&x| x % 8 < 4);
    scan: |d| d.scan(0, |sum, x| { *sum += x; *sum });
    unique: |d| d.map(|x| x * x % 7).unique();
    shard: |d| d.shard(3, 1);
    split: |d| d.split(0.6, 1).0;
    split_by_key: |d| d.split_by_key(0.5, 1, |x| x / 2).1;
    shuffle: |d| d.shuffle(4, 1);
    shuffle_one: |d| d.shuffle(1, 1);
    shuffle_all: |d| d.shuffle(usize::MAX, 1);
    with_rng: |d| d.with_rng(1).map(|(x, mut rng)| (x, rng.next_u64()));
    par_map: |d| d.par_map(2, |x| x + 1);
    try_par_map: |d| d.try_par_map(Auto, |x| if x == 5 { Err("bad") } else { Ok(x) });
    par_map_init: |d| d.par_map_init(3, || 1, |one, x| x + *one);
    map_async: |d| d.map_async(3, |x| async move { tokio::task::yield_now().await; ok(x) });
    prefetch: |d| d.prefetch(3);
    prefetch_auto: |d| d.prefetch(Auto);
    repeat: |d| d.shuffle(3, 1).repeat(2);
    repeat_forever: |d| d.filter(|x| x % 4 == 0).repeat_forever().take(11);
    chain: |d| d.clone().take(3).chain(d.skip(9));
    zip: |d| d.clone().zip(d.shuffle(3, 1).skip(2));
    zip_many: |d| tensorfeed::zip(vec![d.clone(), d.clone().skip(1), d]);
    unzip: |d| d.shuffle(3, 1).map(|x| (x, -x)).unzip().1;
    ignore_errors: |d| d.flat_map(flaky_inner).ignore_errors().shuffle(3, 1);
    ignore_errors_up_to: |d| d.ignore_errors_up_to(5);
    flat_map: |d| d.flat_map(inner);
    flatten: |d| d.map(inner).flatten();
    interleave: |d| d.interleave(3, flaky_inner);
    interleave_blocks: |d| d.interleave(Interleave::cycle(4).block(2), |x| inner(x).shuffle(2, 1));
    interleave_wide: |d| d.interleave(usize::MAX, inner);
    interleave_ahead: |d| d.interleave(2, |x| inner(x).prefetch(1));
    interleave_streams: |d| d.interleave(2, |x| stream::iter((0..x % 3).map(ok)));
    window: |d| d.window(Window::new(3).shift(2).stride(2));
    window_with_gaps: |d| d.window(Window::new(2).shift(5).drop_remainder());
    group_by_window: |d| d.group_by_window(3, |x| x * x % 5);
    cache: |d| d.cache().repeat(2);
    choose: |d| Dataset::choose_from_datasets([d, inner(7)], Dataset::from_items([0, 1, 0]).repeat(9));
    choose_all: |d| {
        let choices = Choices::new(d.map(|x| x as usize % 2)).stop_on_empty(false);
        Dataset::choose_from_datasets([inner(2), flaky_inner(7)], choices)
    };
    sample: |d| Dataset::sample_from_datasets([(d, 2.0), (inner(7).prefetch(1), 1.0)], 1);
    sample_by_size: |d| {
        let corpora = [(d, 2.0), (flaky_inner(7).prefetch(1), 1.0), (inner(3), 1.0)];
        Dataset::sample_from_datasets_by_size(corpora, 1, |x| *x as usize % 5)
    };
    pad_to_even: |d| d.shard(4, 3).pad_to_even();
    drop_to_even: |d| d.shard(3, 0).ignore_errors().drop_to_even();
    pad_to: |d| d.take(4).pad_to(11);
    batch_with: |d| d.batch_with(3, |numbers| format!("{numbers:?}"));
    try_batch_with: |d| d.try_batch_with(2, |pair| pair.get(1).copied().ok_or("short"));
    version: |d| d.version("1");
}
