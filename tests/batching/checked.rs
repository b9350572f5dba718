//! Every operator under the shared checker, and what a resume costs.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use tensorfeed::{
    Batch, Buckets, ErrorKind, Overlong, Packing, Padding, TokenBudget,
    ndarray::{Array1, Array2, array},
    prelude::*,
    testing::{check_operator, check_resumes},
};

use crate::observe::{run, save, seen};

/// Sequences of 0 to 6 tokens, no two alike.
fn rows(numbers: Dataset<i64>) -> Dataset<Vec<i64>> {
    numbers.map(|n| (0..n * 3 % 7).map(|token| 100 * n + token).collect())
}

#[tokio::test]
async fn batch_and_chunks() {
    for size in [1, 4, 13, 20] {
        check_operator(|numbers| numbers.batch(size)).await;
    }
    check_operator(|numbers| numbers.chunks(Batch::new(4).drop_remainder())).await;
    check_operator(|numbers| numbers.map(|n| (n, array![n])).batch(3)).await;
    check_operator(|numbers| numbers.map(|n| Array1::from_elem(n as usize / 5, n)).batch(2)).await;
    check_operator(|numbers| numbers.batch(2).shuffle(3, 1).repeat(2)).await;
}

#[tokio::test]
async fn batches_joined_on_workers() {
    let large = |n| Array1::from_elem(if n / 3 == 2 { 1 } else { 256 << 10 }, n as u8);
    check_operator(|numbers| numbers.map(large).batch(3).map(|batch| batch.column(0).to_vec()))
        .await;
}

#[tokio::test]
async fn padded_and_ragged_batches() {
    check_operator(|numbers| rows(numbers).padded_batch(3)).await;
    let short = Batch::new(2).padding(Padding::fixed([5]));
    check_operator(|numbers| rows(numbers).padded_batch_with_lengths(short.clone())).await;
    check_operator(|numbers| rows(numbers).ragged_batch(3)).await;
}

#[tokio::test]
async fn unbatch_and_rebatch() {
    check_operator(|numbers| rows(numbers).unbatch()).await;
    check_operator(|numbers| rows(numbers).rebatch(4)).await;
    check_operator(|numbers| {
        numbers.map(|n| (array![[n], [-n]], vec![n; n as usize % 3])).unbatch()
    })
    .await;
    check_operator(|numbers| numbers.map(|n| array![n]).batch(5).rebatch(2)).await;
    check_operator(|numbers| numbers.map(|n| Array2::from_elem((n as usize % 5, 1), n)).rebatch(3))
        .await;
}

#[tokio::test]
async fn shuffled_rows() {
    check_operator(|numbers| rows(numbers).shuffle_rows(5, 2, 1)).await;
    check_operator(|numbers| rows(numbers).shuffle_rows(1, Batch::new(4).drop_remainder(), 1))
        .await;
    check_operator(|numbers| rows(numbers).shuffle_rows(usize::MAX, 9, 1).repeat(2)).await;
    let large = |n| Array2::from_elem((2, 32 << 10), n as u8);
    check_operator(|numbers| {
        numbers.map(large).shuffle_rows(3, 3, 1).map(|batch| batch.column(0).to_vec())
    })
    .await;
}

#[tokio::test]
async fn buckets() {
    let buckets = Buckets::new([2, 5], [2, 3, 2]);
    for buckets in [buckets.clone(), buckets.pad_to_boundary().drop_remainder()] {
        check_operator(|numbers| {
            rows(numbers).bucket_by_sequence_length(buckets.clone(), Vec::len)
        })
        .await;
    }
}

#[tokio::test]
async fn packing() {
    for packing in [
        Packing::concatenated(4),
        Packing::concatenated(7).drop_remainder(),
        Packing::whole(4, Overlong::Split),
        Packing::whole(5, Overlong::Split).open_rows(3),
        Packing::whole(6, Overlong::Split).open_rows(3).best_fit(),
        Packing::whole(5, Overlong::Truncate),
        Packing::whole(5, Overlong::Drop).open_rows(2),
        Packing::whole(5, Overlong::Error),
    ] {
        check_operator(|numbers| rows(numbers).pack(packing.clone())).await;
        check_operator(|numbers| rows(numbers).packed_batch(packing.clone(), 2)).await;

        let source = || rows(Dataset::range(0..200));
        let expected = source().pack(packing.clone()).batch(3);
        let tokens = run(expected.clone().map(|batch| batch.tokens)).await;
        assert_eq!(run(source().packed_batch(packing.clone(), 3)).await, tokens);
        assert_eq!(run(source().packed_batch_with_segments(packing, 3)).await, run(expected).await);
    }
}

#[tokio::test]
async fn packed_fields() {
    // One element in five has fields of unequal length.
    let pair = |tokens: Vec<i64>| (vec![true; tokens.len().min(5)], tokens);
    for packing in [Packing::concatenated(4), Packing::whole(3, Overlong::Truncate).open_rows(2)] {
        check_operator(|numbers| rows(numbers).map(pair).packed_batch(packing.clone(), 2)).await;
    }
}

#[tokio::test]
async fn token_budgets() {
    for budget in [
        TokenBudget::new(9),
        TokenBudget::new(5).window(8),
        TokenBudget::new(12).window(15).max_padding(1.0),
    ] {
        check_operator(|numbers| rows(numbers).budgeted_batch(budget.clone(), Vec::len)).await;
    }
}

#[tokio::test]
async fn rows_packed_on_workers() {
    let long = |numbers: Dataset<i64>| numbers.map(|n| vec![n as u8; 3_000 * n as usize]);
    let packing = Packing::concatenated(20_000);
    check_operator(|numbers| long(numbers).pack(packing.clone()).map(|row| row.tokens[9_999]))
        .await;
    check_operator(|numbers| {
        long(numbers).packed_batch(packing.clone(), 2).map(|rows| rows.column(9).to_vec())
    })
    .await;
}

#[tokio::test]
async fn from_slices() {
    let data = || (Array2::from_shape_fn((7, 2), |(i, j)| 2 * i + j), Vec::from_iter(0..7));
    check_resumes(|| Dataset::from_slices(data())).await;
    check_resumes(|| Dataset::from_slices(data()).global_shuffle(1).shard(2, 1)).await;
}

/// How many inputs a resume deep in a pass reads before it yields its first element.
async fn resume_cost<T: Debug + Send + 'static>(
    stages: impl Fn(Dataset<Vec<i64>>) -> Dataset<T>,
) -> usize {
    let pulls = Arc::new(AtomicUsize::new(0));
    let counter = pulls.clone();
    let numbers = Dataset::range(0..1_000_000).inspect(move |_| _ = counter.fetch_add(1, Relaxed));
    let mut dataset = stages(rows(numbers));
    for _ in 0..2_001 {
        dataset.try_next().await.unwrap();
    }
    let mut resumed = dataset.resume(&save(&dataset)).await.unwrap();
    let expected = dataset.next().await.map(seen);
    pulls.store(0, Relaxed);
    assert_eq!(resumed.next().await.map(seen), expected);
    pulls.load(Relaxed)
}

#[tokio::test]
async fn a_resume_reads_only_what_was_held() {
    assert_eq!(resume_cost(|rows| rows.batch(4)).await, 4);
    assert_eq!(resume_cost(|rows| rows.padded_batch(4)).await, 4);
    assert!(resume_cost(|rows| rows.unbatch()).await <= 2);
    assert!(resume_cost(|rows| rows.rebatch(8)).await <= 8);
    assert!(resume_cost(|rows| rows.shuffle_rows(30, 5, 1)).await <= 12);
    assert!(resume_cost(|rows| rows.packed_batch(Packing::concatenated(8), 4)).await <= 3 * 64);
    assert!(resume_cost(|rows| rows.pack(Packing::concatenated(8))).await <= 8);
    let packing = Packing::whole(8, Overlong::Error).open_rows(3);
    assert!(resume_cost(|rows| rows.pack(packing.clone())).await <= 24);
    let budget = TokenBudget::new(12).window(60);
    assert!(resume_cost(|rows| rows.budgeted_batch(budget.clone(), Vec::len)).await <= 20);
    let buckets = Buckets::new([2, 5], [4, 4, 4]);
    assert!(
        resume_cost(|rows| rows.bucket_by_sequence_length(buckets.clone(), Vec::len)).await <= 28
    );
}

#[tokio::test]
async fn a_checkpoint_fits_only_the_options_that_it_was_taken_with() {
    let source = || rows(Dataset::range(0..9));
    let padded = |batch: Batch, padding| source().padded_batch(batch.padding(padding)).map(drop);
    let bucketed = |buckets| source().bucket_by_sequence_length(buckets, Vec::len).map(drop);
    let packed = |packing| source().pack(packing).map(drop);
    let budgeted = |budget| source().budgeted_batch(budget, Vec::len).map(drop);
    let (buckets, whole) = (|| Buckets::new([3], [2, 2]), || Packing::whole(8, Overlong::Split));
    let variants = [
        padded(Batch::new(2), Padding::longest()),
        padded(Batch::new(3), Padding::longest()),
        padded(Batch::new(2).drop_remainder(), Padding::longest()),
        padded(Batch::new(2), Padding::longest().pad_value(1)),
        padded(Batch::new(2), Padding::fixed([8])),
        padded(Batch::new(2), Padding::multiple_of([8])),
        bucketed(buckets()),
        bucketed(Buckets::new([4], [2, 2])),
        bucketed(Buckets::new([3], [2, 3])),
        bucketed(buckets().no_padding()),
        bucketed(buckets().pad_to_boundary()),
        bucketed(buckets().drop_remainder()),
        bucketed(buckets().padding(Padding::longest().pad_value(1))),
        budgeted(TokenBudget::new(8)),
        budgeted(TokenBudget::new(9)),
        budgeted(TokenBudget::new(8).window(9)),
        budgeted(TokenBudget::new(8).seed(1)),
        budgeted(TokenBudget::new(8).max_padding(0.5)),
        budgeted(TokenBudget::new(8).padding(Padding::multiple_of([2]))),
        packed(whole()),
        packed(whole().open_rows(2).best_fit()),
        packed(whole().field_pad_value(0, 1)),
        packed(whole().open_rows(2)),
        packed(whole().pad_value(1)),
        packed(whole().drop_remainder()),
        packed(Packing::whole(8, Overlong::Drop)),
        packed(Packing::concatenated(8)),
        packed(Packing::concatenated(9)),
        source().packed_batch(whole(), 2).map(drop),
        source().packed_batch(whole(), 3).map(drop),
        source().packed_batch(whole().pad_value(1), 2).map(drop),
        source().shuffle_rows(4, 2, 1).map(drop),
        source().shuffle_rows(6, 2, 1).map(drop),
        source().shuffle_rows(4, 4, 1).map(drop),
        source().shuffle_rows(4, 2, 2).map(drop),
    ];
    for (taken, saved) in variants.iter().map(save).enumerate() {
        for (index, dataset) in variants.iter().enumerate() {
            let refusal = dataset.resume(&saved).await.err().map(|error| error.kind());
            assert_eq!(refusal, (index != taken).then_some(ErrorKind::Checkpoint), "{dataset:?}");
        }
    }
}
