//! A checkpoint never needs an older one, whatever was added to the resumed dataset.

use tensorfeed::{Checkpoint, ErrorKind, ok, prelude::*, tfrecord};

use crate::{all, assert_says, read, save};

type Stage = fn(Dataset<i64>) -> Dataset<i64>;

fn shuffled() -> Dataset<i64> {
    Dataset::range(0..1000).shuffle(10, 7)
}

/// Datasets that are read in order, by random access, and as one stage for many parts.
const BASES: [fn() -> Dataset<i64>; 4] = [
    shuffled,
    || Dataset::range(0..1000).global_shuffle(7),
    || shuffled().prefetch(3),
    || Dataset::chain_all((0..10).map(|n| Dataset::range(100 * n..100 * n + 100).shuffle(5, 1))),
];

async fn resumed(dataset: Dataset<i64>, saved: &Checkpoint) -> Dataset<i64> {
    dataset.resume(saved).await.unwrap()
}

#[tokio::test]
async fn later_checkpoints_open_with_and_without_skips_and_one_to_one_stages() {
    let stages: [(Stage, usize); 7] = [
        (|d| d.skip(200), 200),
        (|d| d.prefetch(2), 0),
        (|d| d.map(|x| x), 0),
        (|d| d.take(5000), 0),
        (|d| d.enumerate().try_par_map(2, |(_, x)| ok(x)), 0),
        (|d| d.with_rng(1).map(|(x, _)| x), 0),
        (|d| d.skip(7).prefetch(4).skip(3).take(5000).map(|x| x), 10),
    ];
    for (build, (stage, skipped)) in BASES.into_iter().flat_map(|b| stages.map(|s| (b, s))) {
        for (epoch, steps) in [(0, 0), (0, 1), (0, 300), (2, 0), (2, 40)] {
            let whole = all(build().epoch(epoch)).await;
            let (_, first) = read(build().epoch(epoch), 5).await;
            let (_, second) = read(stage(resumed(build(), &first).await), steps).await;
            let rest = &whole[5 + skipped + steps..];
            assert_eq!(second.epoch(), epoch);
            assert_eq!(all(resumed(build(), &second).await).await, rest);
            assert_eq!(all(resumed(stage(build()), &second).await).await, rest);

            let (_, third) = read(resumed(stage(build()), &second).await, 2).await;
            assert_eq!(all(resumed(build(), &third).await).await, rest[2..]);
            assert_eq!(all(resumed(stage(build()), &third).await).await, rest[2..]);
        }
    }
}

#[tokio::test]
async fn later_checkpoints_open_in_a_pipeline_that_is_built_with_any_stages() {
    let stages: [Stage; 8] = [
        |d| d.chunks(8).map(|chunk| chunk.iter().sum()),
        |d| d.filter(|x| x % 3 > 0).shuffle(30, 1),
        |d| d.repeat(2),
        |d| d.repeat_forever().take(1500),
        |d| d.chain(shuffled()),
        |d| Dataset::range(0..20).chain(d),
        |d| Dataset::range(0..2000).zip(d).map(|(a, b)| a * 1000 + b),
        |d| d.shard(2, 1),
    ];
    for (build, stage) in BASES.into_iter().flat_map(|b| stages.map(|s| (b, s))) {
        for steps in [0, 3, 100] {
            let (_, first) = read(build(), 5).await;
            let whole = all(stage(resumed(build(), &first).await)).await;
            let (_, second) = read(stage(resumed(build(), &first).await), steps).await;
            let (_, third) = read(resumed(stage(build()), &second).await, 2).await;
            assert_eq!(all(resumed(stage(build()), &second).await).await, whole[steps..]);
            assert_eq!(all(resumed(stage(build()), &third).await).await, whole[steps + 2..]);
        }
    }
}

#[tokio::test]
async fn a_repeat_that_was_added_in_a_later_epoch_goes_on_from_that_epoch() {
    let (_, first) = read(shuffled().epoch(2), 5).await;
    let whole = all(resumed(shuffled(), &first).await.repeat(3)).await;
    let (_, mut saved) = read(resumed(shuffled(), &first).await.repeat(3), 0).await;
    for part in whole.chunks_exact(700) {
        let elements;
        (elements, saved) = read(resumed(shuffled().repeat(3), &saved).await, 700).await;
        assert_eq!(elements, part);
    }
}

#[tokio::test]
async fn a_skip_in_a_loop_over_epochs_keeps_the_epoch() {
    let (_, first) = read(shuffled().epoch(2), 5).await;
    let skipped = resumed(shuffled(), &first).await.epoch(first.epoch()).skip(200);
    let (_, second) = read(skipped, 1).await;
    assert_eq!(second.epoch(), 2);
    for dataset in [shuffled(), shuffled().skip(200), shuffled().epoch(2).skip(200)] {
        let rest = all(resumed(dataset, &second).await.epoch(2)).await;
        assert_eq!(rest, all(shuffled().epoch(2)).await[206..]);
    }
}

#[tokio::test]
async fn a_skip_at_every_restart_does_not_grow_the_checkpoint() {
    let build = || shuffled().repeat_forever().chunks(4).prefetch(2);
    let (_, mut saved) = read(build(), 1).await;
    for _ in 0..40 {
        (_, saved) = read(build().resume(&saved).await.unwrap().skip(20), 1).await;
        assert!(saved.to_bytes().len() < 600);
    }
    let (next, _) = read(build().resume(&saved).await.unwrap(), 1).await;
    assert_eq!(next, all(build().skip(841).take(1)).await);
}

#[tokio::test]
async fn a_skip_past_the_end_leaves_an_empty_pass() {
    let (_, first) = read(shuffled(), 900).await;
    let mut skipped = resumed(shuffled(), &first).await.skip(200);
    assert_eq!(skipped.try_next().await.unwrap(), None);
    assert!(all(resumed(shuffled(), &save(&skipped)).await).await.is_empty());
}

#[tokio::test]
async fn damage_among_the_skipped_elements_shifts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let cut = folder.path().join("cut");
    std::fs::write(&cut, "short").unwrap();
    let build =
        || Dataset::range(0..9).chain(tfrecord::read(&cut).map(|_| 0)).chain(Dataset::range(9..99));
    let (_, first) = read(build(), 5).await;
    let mut skipped = resumed(build(), &first).await.skip(10);
    assert_eq!(skipped.try_next().await.unwrap_err().kind(), ErrorKind::DamagedFile);
    assert_eq!(all(resumed(build(), &save(&skipped)).await).await, Vec::from_iter(14..99));
    let (seen, second) = read(skipped, 2).await;
    assert_eq!(seen, [14, 15]);
    assert_eq!(all(resumed(build(), &second).await).await, Vec::from_iter(16..99));
}

#[tokio::test]
async fn only_stages_that_came_after_a_resume_may_be_left_out() {
    let (_, built_in) = read(shuffled().skip(200), 5).await;
    assert_says(&shuffled().resume(&built_in).await.unwrap_err(), &["skip(200)"]);
    let (_, first) = read(shuffled(), 5).await;
    let (_, filtered) = read(resumed(shuffled(), &first).await.filter(|x| x % 2 == 0), 5).await;
    assert_says(&shuffled().resume(&filtered).await.unwrap_err(), &["filter"]);
}

#[tokio::test]
async fn a_change_and_an_added_stage_can_follow_one_another() {
    let build = |size| shuffled().chunks(size).prefetch(2);
    let (mut seen, saved) = read(build(4), 5).await;
    let (more, saved) =
        read(build(6).resume_with_changes(&saved).await.unwrap().map(|b| b), 1).await;
    seen.extend(more);
    let (more, saved) =
        read(build(3).map(|b| b).resume_with_changes(&saved).await.unwrap(), 1).await;
    seen.extend(more);
    seen.extend(all(build(5).resume_with_changes(&saved).await.unwrap()).await);
    assert_eq!(Vec::from_iter(seen[4..8].iter().map(Vec::len)), [4, 6, 3, 5]);
    assert_eq!(seen.concat(), all(shuffled()).await);
}
