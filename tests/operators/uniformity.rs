//! Seeded statistical tests. Each bound is the chi-squared value that chance passes once in 1,000.

use std::collections::BTreeMap;

use tensorfeed::prelude::*;

use crate::all;

fn chi_squared<K: Ord>(outcomes: impl IntoIterator<Item = K>, cells: usize) -> f64 {
    let mut counts = BTreeMap::new();
    for outcome in outcomes {
        *counts.entry(outcome).or_insert(0.0) += 1.0;
    }
    assert_eq!(counts.len(), cells, "the number of different outcomes");
    let expected = counts.values().sum::<f64>() / cells as f64;
    counts.values().map(|count| (count - expected).powi(2) / expected).sum()
}

#[tokio::test]
async fn every_order_of_five_is_equally_likely_over_epochs_and_over_seeds() {
    let shuffles: [fn(i64) -> Dataset<i64>; 2] = [
        |seed| Dataset::range(0..5).shuffle(5, seed as u64),
        |seed| Dataset::range(0..5).global_shuffle(seed as u64),
    ];
    for shuffle in shuffles {
        let over_epochs = all(shuffle(1).repeat(3000).chunks(5)).await;
        assert!(chi_squared(over_epochs, 120) < 172.4);
        let mut over_seeds = Vec::new();
        for seed in 0..3000 {
            over_seeds.push(all(shuffle(seed)).await);
        }
        assert!(chi_squared(over_seeds, 120) < 172.4);
    }
}

#[tokio::test]
async fn a_sliding_buffer_picks_each_of_its_items_equally() {
    // A buffer of 3 on 5 items has 3 x 3 x 3 x 2 orders.
    let orders = all(Dataset::range(0..5).shuffle(3, 1).repeat(3000).chunks(5)).await;
    assert!(chi_squared(orders, 54) < 90.6);
}

#[tokio::test]
async fn a_global_shuffle_forgets_positions_and_neighbours() {
    let order = all(Dataset::range(0..50_000).global_shuffle(1)).await;
    let moves = order.iter().enumerate().map(|(to, from)| (to / 5000, from / 5000));
    assert!(chi_squared(moves, 100) < 126.1);
    let neighbours = order.chunks(2).map(|pair| (pair[0] % 10, pair[1] % 10));
    assert!(chi_squared(neighbours, 100) < 148.2);
}

#[tokio::test]
async fn the_generators_of_neighbouring_elements_are_unrelated() {
    let dice =
        Dataset::range(0..20_000).with_rng(1).map(|(_, mut rng)| (rng.below(3), rng.below(3)));
    assert!(chi_squared(all(dice.chunks(2)).await, 81) < 124.8);
}

#[tokio::test]
async fn sampling_follows_the_weights() {
    let endless = |x| Dataset::once(x).repeat_forever();
    let mixed =
        Dataset::sample_from_datasets([(endless(0), 1.0), (endless(1), 3.0), (endless(2), 0.0)], 1);
    let ones: i32 = all(mixed.take(10_000)).await.into_iter().sum();
    assert!((f64::from(ones) - 7500.0).powi(2) / (10_000.0 * 0.75 * 0.25) < 10.8);
}
