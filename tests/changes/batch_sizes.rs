use futures::{Stream, StreamExt};
use tensorfeed::{Buckets, Packing, ndarray::Array2, ok, prelude::*};

use crate::{all, assert_says, read, save, sorted};

type Batches = Dataset<Vec<i64>>;
type Stage = fn(Batches) -> Batches;

fn numbers() -> Dataset<i64> {
    Dataset::range(1..301).shuffle(10, 1)
}

fn flat(batches: Dataset<Array2<i64>>) -> Batches {
    batches.map(|batch| batch.into_iter().collect())
}

#[tokio::test]
async fn the_next_batch_of_every_kind_has_the_new_size() {
    let kinds: [fn(usize) -> Batches; 8] = [
        |size| numbers().chunks(size),
        |size| numbers().batch(size).map(|batch| batch.to_vec()),
        |size| flat(numbers().map(|n| [n]).batch(size)),
        |size| flat(numbers().map(|n| vec![n]).padded_batch(size)),
        |size| numbers().map(|n| vec![n]).ragged_batch(size).map(|batch| batch.values().to_vec()),
        |size| flat(numbers().map(|n| [n]).batch(20).rebatch(size)),
        |size| flat(numbers().map(|n| vec![n]).packed_batch(Packing::concatenated(1), size)),
        |size| {
            flat(
                numbers()
                    .map(|n| vec![n])
                    .bucket_by_sequence_length(Buckets::new([9], [size, 1]), Vec::len),
            )
        },
    ];
    let after: [Stage; 5] = [
        |d| d,
        |d| d.par_map(2, |batch| batch).prefetch(4),
        |d| d.repeat_forever().take(1000).prefetch(4),
        |d| d.try_par_map(2, ok).ignore_errors().prefetch(4),
        |d| d.chain(Dataset::once(vec![])).prefetch(4),
    ];
    let whole = all(numbers()).await;
    for (kind, stage) in kinds.into_iter().flat_map(|kind| after.map(|stage| (kind, stage))) {
        let (mut seen, mut saved) = read(stage(kind(8)), 3).await;
        for (size, steps) in [(3, 1), (11, 0), (5, 4), (13, 2), (13, 1), (2, 9)] {
            let batches;
            (batches, saved) =
                read(stage(kind(size)).resume_with_changes(&saved).await.unwrap(), steps).await;
            assert!(batches.iter().all(|batch| batch.len() == size), "{size}: {batches:?}");
            seen.extend(batches);
        }
        seen.extend(all(stage(kind(2)).resume(&saved).await.unwrap()).await);
        assert_eq!(seen.concat()[..300], whole);
    }
}

#[tokio::test]
async fn batches_that_a_shuffle_held_keep_their_size() {
    let build = |size| numbers().chunks(Batch::new(size)).repeat(3).shuffle(30, 2).prefetch(2);
    for steps in [1, 20, 37, 60, 100] {
        let (mut seen, saved) = read(build(8), steps).await;
        let (more, saved) = read(build(3).resume_with_changes(&saved).await.unwrap(), 2).await;
        seen.extend(more);
        seen.extend(all(build(3).resume(&saved).await.unwrap()).await);
        assert_eq!(sorted(seen.concat()), sorted(all(numbers().repeat(3)).await));
    }
}

#[tokio::test]
async fn the_sides_of_a_zip_change_together_however_far_each_has_read_ahead() {
    let side = |size, depth| Dataset::range(0..400).chunks(size).repeat(2).prefetch(depth);
    let build = |size| side(size, 1).zip(side(size, 16)).shuffle(10, 1);
    for steps in [1, 7, 20, 95] {
        let (_, saved) = read(build(4), steps).await;
        let pairs = all(build(8).resume_with_changes(&saved).await.unwrap()).await;
        assert!(pairs.iter().all(|(left, right)| left == right));
        assert!(pairs.iter().any(|(left, _)| left.len() == 8));
    }
}

#[tokio::test]
async fn errors_between_the_elements_of_an_open_batch_lose_nothing() {
    let flaky = || numbers().try_map(|n| if n % 5 == 0 { Err("planted") } else { Ok(n) });
    let buckets = |size| Buckets::new([2], [size, size + 1]);
    let builds: [&dyn Fn(usize) -> Batches; 2] = [&|size| flaky().chunks(size), &|size| {
        let sequences = flaky().map(|n| vec![n; 1 + n as usize % 2]);
        let batches = sequences.bucket_by_sequence_length(buckets(size), Vec::len);
        batches.map(|batch| batch.column(0).to_vec())
    }];
    for (build, first) in builds.into_iter().flat_map(|build| (1..30).map(move |n| (build, n))) {
        let (mut running, mut items) = (build(12), Vec::new());
        for (steps, size) in [(first, 2), (0, 2), (1, 2), (1, 7), (2, 1)] {
            items.extend(running.by_ref().take(steps).collect::<Vec<_>>().await);
            running = build(size).resume_with_changes(&save(&running)).await.unwrap();
        }
        items.extend(running.collect::<Vec<_>>().await);
        assert_eq!(items.iter().filter(|item| item.is_err()).count(), 60);
        let good = sorted(items.into_iter().flatten().flatten());
        assert_eq!(good, Vec::from_iter((1..301).filter(|n| n % 5 > 0)));
    }
}

#[tokio::test]
async fn a_changed_pass_promises_no_length_and_later_epochs_are_ordinary() {
    let build = |size| numbers().chunks(size);
    let (_, saved) = read(build(100), 2).await;
    let resumed = build(10).resume_with_changes(&saved).await.unwrap();
    assert_eq!(resumed.size_hint(), (0, None));
    assert_eq!(all(resumed.epoch(1)).await, all(build(10).epoch(1)).await);
    assert_eq!(all(resumed).await.len(), 10);
}

#[tokio::test]
async fn a_stage_that_relies_on_the_batches_refuses_the_change() {
    let after: [(&str, Stage); 4] = [
        ("shard", |d| d.shard(2, 0)),
        ("cache", |d| d.cache()),
        ("split", |d| d.split(0.9, 1).0),
        ("pad_to", |d| d.pad_to(200).map(|(batch, _)| batch)),
    ];
    for (name, stage) in after {
        let (_, saved) = read(stage(numbers().chunks(8)), 3).await;
        let error = stage(numbers().chunks(4)).resume_with_changes(&saved).await.unwrap_err();
        assert_says(&error, &["size=8", "size=4", &format!("`{name}`")]);
    }
}
