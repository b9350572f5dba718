use tensorfeed::{Checkpoint, Lanes, Rank, prelude::*};

use crate::{all, assert_says, log::Log, read, sorted};

const LEN: i64 = 2000;

/// It has a random stage, so the draws of later stages depend on whether it is there.
fn corpus(number: usize) -> Dataset<i64> {
    let first = LEN * number as i64;
    Dataset::range(first..first + LEN).shuffle(8, 1)
}

fn mix(weights: &[f64]) -> Dataset<i64> {
    Dataset::sample_from_datasets((0..).map(corpus).zip(weights.iter().copied()), 3)
}

fn build(weights: &[f64]) -> Dataset<i64> {
    mix(weights).shuffle(50, 2).prefetch(4)
}

fn count_of(number: i64, elements: &[i64]) -> usize {
    elements.iter().filter(|&&element| element / LEN == number).count()
}

#[tokio::test]
async fn new_weights_count_from_the_next_element_where_nothing_is_buffered() {
    let (_, saved) = read(mix(&[1.0, 1.0]).prefetch(16), 100).await;
    let (next, _) = read(mix(&[0.0, 1.0]).resume_with_changes(&saved).await.unwrap(), 100).await;
    assert_eq!(count_of(1, &next), 100);
}

#[tokio::test]
async fn a_corpus_can_be_added_retired_and_taken_up_again_where_it_stood() {
    let (mut seen, mut saved) = read(build(&[0.5, 0.5]), 300).await;
    let changes: [(&[f64], _); 6] = [
        (&[0.5, 0.0, 0.5], 1),
        (&[0.5, 0.0, 0.5], 1500),
        (&[0.0, 0.0, 1.0, 0.0], 900),
        (&[0.0, 1.0, 0.0, 0.0], 0),
        (&[0.0, 1.0, 0.0, 1.0], 2),
        (&[1.0, 1.0, 1.0, 1.0], 10),
    ];
    for (weights, steps) in changes {
        let elements;
        (elements, saved) =
            read(build(weights).resume_with_changes(&saved).await.unwrap(), steps).await;
        let retired = (0..).zip(weights).filter(|(_, weight)| **weight == 0.0);
        let late = elements.get(700..).unwrap_or_default();
        assert!({ retired }.all(|(number, _)| count_of(number, late) == 0));
        seen.extend(elements);
    }
    seen.extend(all(build(&[1.0; 4]).resume(&saved).await.unwrap()).await);
    assert_eq!(sorted(seen), Vec::from_iter(0..4 * LEN));
}

#[tokio::test]
async fn a_retired_corpus_can_be_removed_once_no_buffer_holds_its_elements() {
    let without = || Dataset::sample_from_datasets([(corpus(1), 1.0)], 3).shuffle(50, 2);
    let (_, saved) = read(build(&[1.0, 1.0]), 300).await;
    let retired = build(&[0.0, 1.0]).resume_with_changes(&saved).await.unwrap();
    let (_, early) = read(retired.clone(), 1).await;
    let error = without().resume(&early).await.unwrap().to_vec().await.unwrap_err();
    assert_says(&error, &["removed", "weight of 0"]);
    let (_, late) = read(retired.clone(), 1000).await;
    assert_eq!(all(without().resume(&late).await.unwrap()).await, all(retired).await[1000..]);
}

#[tokio::test]
async fn many_changes_leave_the_checkpoint_small() {
    let endless = |weight| {
        let corpora = [(corpus(0).repeat_forever(), weight), (corpus(1).repeat_forever(), 1.0)];
        Dataset::sample_from_datasets(corpora, 3).shuffle(20, 2).chunks(weight as usize % 7 + 20)
    };
    let (_, mut saved) = read(endless(1.0), 1).await;
    for change in 2..200 {
        let resumed = endless(change as f64).resume_with_changes(&saved).await.unwrap();
        (_, saved) = read(resumed, 5).await;
        assert!(saved.to_bytes().len() < 1200, "{}", saved.to_bytes().len());
    }
}

#[tokio::test]
async fn each_change_is_logged_and_so_is_one_that_comes_too_late_for_its_pass() {
    let log = Log::default();
    let writer = log.clone();
    // One for this thread alone would miss events that another test's thread has met first.
    tracing_subscriber::fmt().with_thread_names(true).with_writer(move || writer.clone()).init();
    let has_logged = |words| {
        log.text()
            .lines()
            .any(|line| line.contains("each_change_is_logged") && line.contains(words))
    };
    let (seen, saved) = read(build(&[1.0]), 1990).await;
    let resumed = build(&[1.0, 2.0]).resume_with_changes(&saved).await.unwrap();
    assert!(has_logged("weights=[1]") && has_logged("weights=[1, 2]"));
    assert_eq!(sorted([seen, all(resumed.clone()).await].concat()), Vec::from_iter(0..LEN));
    assert!(has_logged("count from the next"));
    assert_eq!(all(resumed.epoch(1)).await, all(build(&[1.0, 2.0]).epoch(1)).await);
}

#[tokio::test]
async fn a_mix_before_a_shard_changes_at_one_point_in_all_lanes() {
    let lanes = |rank, weights: &'static [f64]| {
        let lane = |lane| mix(weights).shard(4, lane).shuffle(5 + 40 * lane, 1).prefetch(2);
        Lanes::new(4, rank, lane).unwrap()
    };
    let (mut seen, mut saves) = (Vec::new(), Vec::new());
    for index in 0..4 {
        let mut rank = lanes(Rank::new(4, index), &[1.0, 1.0]);
        for _ in 0..100 {
            seen.extend(rank.try_next().await.unwrap().unwrap());
        }
        saves.push(rank.checkpoint().unwrap());
    }
    let alone = lanes(Rank::new(4, 0), &[3.0, 1.0, 1.0]).resume_with_changes(&saves[0]).await;
    assert_says(&alone.unwrap_err(), &["`shard`", "merged checkpoint"]);
    let merged = Checkpoint::merge(saves).unwrap();
    for index in 0..2 {
        let rank = lanes(Rank::new(2, index), &[3.0, 1.0, 1.0]);
        seen.extend(
            rank.resume_with_changes(&merged).await.unwrap().to_vec().await.unwrap().concat(),
        );
    }
    assert_eq!(sorted(seen), Vec::from_iter(0..3 * LEN));
}
