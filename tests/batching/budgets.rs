use ndarray::{Array2, array};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tensorfeed::{ErrorKind, Padding, TokenBudget, prelude::*};

use crate::{fails, outcomes};

/// Each sequence is its number from 1, repeated. The lengths are lognormal with this median.
fn lognormal(count: u32, median: f64, sigma: f64) -> Dataset<Vec<u32>> {
    let mut rng = StdRng::seed_from_u64(1);
    Dataset::from_items((1..=count).map(|number| {
        let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        vec![number; ((median * (sigma * normal).exp()) as usize).clamp(1, 2_048)]
    }))
}

fn real(batch: &Array2<u32>) -> usize {
    batch.iter().filter(|&&token| token > 0).count()
}

#[tokio::test]
async fn each_batch_of_lognormal_lengths_is_nine_tenths_real_and_within_the_budget() {
    for (median, sigma) in [(100.0, 1.0), (200.0, 0.5), (30.0, 1.5)] {
        let batches = lognormal(20_000, median, sigma).budgeted_batch(4_096, Vec::len);
        let batches = batches.to_vec().await.unwrap();
        for batch in &batches {
            assert!(
                batch.len() <= 4_096 && 10 * real(batch) >= 9 * batch.len(),
                "{:?}",
                batch.dim()
            );
        }
        let mut numbers = Vec::from_iter(batches.iter().flat_map(|batch| batch.column(0)).copied());
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(1..=20_000));
        // Tiny batches would meet the bounds above too.
        let all: usize = batches.iter().map(real).sum();
        let fill = all as f64 / (4_096 * batches.len()) as f64;
        assert!(fill > 0.8, "{fill}");
    }
}

#[tokio::test]
async fn the_order_follows_the_seed_and_the_epoch_and_not_the_lengths() {
    let widths = async |seed, epoch| {
        let budget = TokenBudget::new(2_048).seed(seed);
        let batches = lognormal(300, 100.0, 1.0).budgeted_batch(budget, Vec::len).epoch(epoch);
        batches.map(|batch| batch.ncols()).to_vec().await.unwrap()
    };
    let first = widths(1, 0).await;
    assert!(!first.is_sorted() && !first.iter().rev().is_sorted());
    assert_eq!(first, widths(1, 0).await);
    assert!(first != widths(2, 0).await && first != widths(1, 1).await);
}

async fn shapes(lengths: &[usize], budget: TokenBudget) -> Vec<(usize, usize)> {
    let sequences = Dataset::from_items(lengths.iter().map(|&len| vec![1; len]));
    let batches = sequences.budgeted_batch(budget, Vec::len).map(|batch| batch.dim());
    let mut shapes = batches.to_vec().await.unwrap();
    shapes.sort_unstable();
    shapes
}

#[tokio::test]
async fn each_option_shapes_the_batches() {
    let (lengths, budget) = ([1, 4, 1, 4, 2], || TokenBudget::new(12));
    assert_eq!(shapes(&lengths, budget()).await, [(1, 2), (2, 1), (2, 4)]);
    assert_eq!(shapes(&lengths, budget().max_padding(1.0)).await, [(2, 1), (3, 4)]);
    assert_eq!(
        shapes(&lengths, budget().max_padding(1.0).window(5)).await,
        [(1, 2), (2, 4), (2, 4)]
    );
    assert_eq!(
        shapes(&lengths, budget().padding(Padding::multiple_of([5]))).await,
        [(1, 5), (2, 5), (2, 5)]
    );
    assert_eq!(shapes(&[0; 13], budget()).await, [(1, 0), (12, 0)]);
    assert_eq!(shapes(&[], budget()).await, []);
}

#[tokio::test]
async fn the_padding_of_a_field_counts_against_the_budget() {
    for own in [Padding::multiple_of([64]), Padding::fixed([64])] {
        let budget = TokenBudget::new(256).padding(Padding::longest().field(1, own));
        let pairs = Dataset::once((vec![1; 4], vec![2; 4])).repeat(8);
        let shapes = pairs.budgeted_batch(budget, |pair| pair.0.len()).map(|batch| batch.1.dim());
        assert_eq!(shapes.to_vec().await.unwrap(), [(4, 64); 2]);
    }
}

#[tokio::test]
async fn an_element_beyond_the_budget_is_a_bad_element() {
    let pairs = || {
        let pairs = Dataset::from_items([(vec![1], 7), (vec![2; 5], 8), (vec![3], 9)]);
        pairs.budgeted_batch(4, |(tokens, _)| tokens.len())
    };
    assert_eq!(outcomes(pairs()).await, [None, Some((array![[1], [3]], array![7, 9]))]);
    fails(pairs(), ErrorKind::BadElement, &["budgeted_batch", "5 tokens", "holds 4"]).await;
}
