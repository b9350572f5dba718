//! What decides the order, and what does not.

use std::collections::BTreeSet;

use tensorfeed::{Sampling, prelude::*};

use crate::{all, sorted};

fn draws(input: Dataset<i64>, seed: u64) -> Dataset<u64> {
    input.with_rng(seed).map(|(_, mut rng)| rng.next_u64())
}

#[tokio::test(flavor = "multi_thread")]
async fn threads_change_nothing_but_ranks_and_epochs_differ() {
    let augmented = |threads: Parallel, rank| {
        let mine = Dataset::range(0..400).shard(2, rank).with_rng(1);
        mine.par_map(threads, |(_, mut rng)| rng.next_u64()).prefetch(Auto)
    };
    let mut seen = BTreeSet::new();
    for (rank, epoch) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let alone = all(augmented(1.into(), rank).epoch(epoch)).await;
        assert_eq!(all(augmented(4.into(), rank).epoch(epoch)).await, alone);
        assert_eq!(all(augmented(Auto.into(), rank).epoch(epoch)).await, alone);
        seen.extend(alone);
    }
    assert_eq!(seen.len(), 800);
}

#[tokio::test]
async fn stages_files_seeds_and_epochs_draw_apart() {
    let numbers = || Dataset::range(0..50);
    let mut seen = BTreeSet::new();
    for dataset in [
        draws(numbers(), 0),
        draws(numbers(), 1),
        draws(numbers(), 0).epoch(1),
        draws(numbers().with_rng(0).map(|(x, _)| x), 0),
        Dataset::range(0..2).interleave(2, move |_| draws(Dataset::range(0..25), 0)),
    ] {
        seen.extend(all(dataset).await);
    }
    assert_eq!(seen.len(), 250);
}

#[tokio::test]
async fn epochs_join_nest_and_pin() {
    let shuffled = Dataset::range(0..20).shuffle(20, 1);
    let mut epochs = Vec::new();
    for epoch in 0..4 {
        epochs.push(all(shuffled.epoch(epoch)).await);
    }
    assert_eq!(BTreeSet::from_iter(&epochs).len(), 4);
    assert_eq!(all(shuffled.clone()).await, epochs[0]);
    assert_eq!(all(shuffled.clone().repeat(3)).await, epochs[..3].concat());
    assert_eq!(all(shuffled.clone().repeat_forever().take(80)).await, epochs.concat());
    assert_eq!(all(shuffled.clone().repeat(2).epoch(1)).await, epochs[2..].concat());
    assert_eq!(all(shuffled.epoch(2).repeat(2)).await, epochs[2].repeat(2));
    assert_eq!(all(shuffled.epoch(2).map(|x| x).epoch(3)).await, epochs[2]);
}

#[tokio::test]
async fn a_partly_read_dataset_goes_on_in_this_pass_only() {
    let mut numbers = Dataset::range(0..4).prefetch(8);
    numbers.next().await;
    assert_eq!(all(numbers.clone().repeat(2)).await, [1, 2, 3, 0, 1, 2, 3]);
    assert_eq!(all(numbers.map(|x| -x)).await, [-1, -2, -3]);

    let mut live = Dataset::from_stream(futures::stream::iter(0..4)).prefetch(8);
    live.next().await;
    assert!(live.clone().next().await.unwrap().is_err());
    assert_eq!(all(live.chunks(8)).await, [[1, 2, 3]], "the buffer is taken over");
}

#[tokio::test]
async fn a_split_never_leaks() {
    let (train, held_out) = Dataset::range(0..100).shuffle(100, 1).split(0.8, 2);
    let held_out = all(held_out.epoch(7)).await;
    assert!((10..30).contains(&held_out.len()));
    for epoch in 0..3 {
        let train = all(train.clone().shuffle(10, 3).epoch(epoch)).await;
        assert_eq!(sorted([train, held_out.clone()].concat()), Vec::from_iter(0..100));
    }
}

#[tokio::test]
async fn a_key_keeps_its_side_when_the_data_changes() {
    let side =
        |input: Dataset<i64>| input.split_by_key(0.3, 1, |x| x % 50).0.map(|x| x % 50).unique();
    let before = sorted(all(side(Dataset::range(0..50))).await);
    assert!((8..23).contains(&before.len()));
    assert_eq!(sorted(all(side(Dataset::range(0..500).shuffle(99, 4))).await), before);
}

#[tokio::test]
async fn unzipped_halves_stay_aligned() {
    let pairs = Dataset::range(0..50).shuffle(9, 1).with_rng(2).map(|(_, mut rng)| rng.below(11));
    let (left, right) = pairs.map(|n| (n, 10 - n)).unzip();
    let sums = left.prefetch(7).zip(right).repeat(3).map(|(a, b)| a + b);
    assert_eq!(all(sums).await, [10; 150]);
}

#[tokio::test]
async fn a_global_shuffle_is_a_permutation_of_any_length() {
    for len in [0, 1, 2, 3, 255, 256, 257, 1000, 4097] {
        let shuffled = all(Dataset::range(0..len).global_shuffle(1).epoch(2)).await;
        let pairs = Dataset::range(0..len).zip(Dataset::range(0..len + 1)).global_shuffle(1);
        assert_eq!(all(pairs.epoch(2)).await, Vec::from_iter(shuffled.iter().map(|&x| (x, x))));
        assert_eq!(sorted(shuffled), Vec::from_iter(0..len));
    }
}

#[tokio::test]
async fn sampling_can_stop_when_it_draws_a_dataset_that_has_ended() {
    let weighted = || [(Dataset::range(0..3), 1.0), (Dataset::range(100..200), 1.0)];
    let whole = all(Dataset::sample_from_datasets(weighted(), 7)).await;
    let sampling = Sampling::new(7).stop_on_empty(true);
    let stopped = all(Dataset::sample_from_datasets(weighted(), sampling)).await;
    assert_eq!(whole.len(), 103);
    assert!(stopped.len() < 50 && stopped.contains(&2) && whole.starts_with(&stopped));
}
