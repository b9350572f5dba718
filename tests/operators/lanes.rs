//! Lanes give the same global steps on any number of ranks.

use std::sync::Mutex;

use futures::FutureExt;
use tensorfeed::{Checkpoint, Lanes, Rank, prelude::*};

use crate::{assert_says, sorted};

/// Eight lanes of unequal length, with some bad elements.
fn job(world_size: usize) -> Vec<Lanes<i64>> {
    let lane = |lane| {
        let files = Dataset::range(0..19).shuffle(19, 1).shard(8, lane);
        let records =
            files.interleave(2, |file| Dataset::range(file * 3..file * 3 + 3)).shuffle(4, 1);
        records.try_par_map(2, |x| if x % 13 == 5 { Err("planted") } else { Ok(x) })
    };
    (0..world_size)
        .map(|rank| Lanes::new(8, Rank::new(world_size, rank), lane).unwrap().epoch(1))
        .collect()
}

/// Up to `limit` global steps.
async fn steps(ranks: &mut [Lanes<i64>], limit: usize) -> Vec<Vec<i64>> {
    let mut steps = Vec::new();
    while steps.len() < limit {
        let mut step = Vec::new();
        for rank in &mut *ranks {
            step.extend(loop {
                if let Ok(part) = rank.try_next().await {
                    break part.unwrap_or_default();
                }
            });
        }
        if step.is_empty() {
            break;
        }
        steps.push(step);
    }
    steps
}

fn merged(ranks: &[Lanes<i64>]) -> tensorfeed::Result<Checkpoint> {
    Checkpoint::merge(ranks.iter().rev().map(|rank| rank.checkpoint().unwrap()))
}

#[tokio::test]
async fn a_job_saved_on_four_ranks_goes_on_with_any_number() {
    let unbroken = steps(&mut job(1), usize::MAX).await;
    assert_eq!(sorted(unbroken.concat()), Vec::from_iter((0..57).filter(|x| x % 13 != 5)));
    for stop in 0..=unbroken.len() {
        let mut ranks = job(4);
        assert_eq!(steps(&mut ranks, stop).await, unbroken[..stop]);
        // A step that has been begun and not received must not count.
        let copies: Vec<_> = ranks
            .iter()
            .map(|rank| {
                let mut copy = rank.clone();
                if copy.next().now_or_never().is_none() { copy } else { rank.clone() }
            })
            .collect();
        let saved = Checkpoint::from_bytes(&merged(&copies).unwrap().to_bytes()).unwrap();
        assert_eq!(saved.epoch(), 1);
        for world_size in [1, 2, 8] {
            let mut ranks = Vec::new();
            for rank in job(world_size) {
                ranks.push(rank.resume(&saved).await.unwrap().epoch(1));
            }
            assert_eq!(
                steps(&mut ranks, 1).await,
                unbroken[stop..].iter().take(1).cloned().collect::<Vec<_>>()
            );
            let again = job(1)[0].resume(&merged(&ranks).unwrap()).await.unwrap();
            assert_eq!(
                steps(&mut [again], usize::MAX).await,
                unbroken[(stop + 1).min(unbroken.len())..]
            );
        }
    }
}

#[tokio::test]
async fn a_rank_builds_only_its_own_lanes_and_each_draws_differently() {
    let built = Mutex::new(Vec::new());
    let lanes = Lanes::new(6, Rank::new(3, 1), |lane| {
        built.lock().unwrap().push(lane);
        Dataset::once(()).with_rng(1).map(|((), mut rng)| rng.next_u64())
    });
    let step = lanes.unwrap().try_next().await.unwrap().unwrap();
    assert_eq!(*built.lock().unwrap(), [2, 3]);
    assert_ne!(step[0], step[1]);
}

#[tokio::test]
async fn what_does_not_fit_is_refused() {
    let plain = || Dataset::range(0..9);
    assert_says(&Lanes::new(8, Rank::new(3, 0), |_| plain()).unwrap_err(), &["8 lanes", "3 ranks"]);
    let mut ranks = job(2);
    assert_says(&merged(&ranks[..1]).unwrap_err(), &["lane 4 of 8 is missing"]);
    assert_says(&merged(&[ranks[0].clone(), ranks[0].clone()]).unwrap_err(), &["twice"]);
    let own = ranks[0].checkpoint().unwrap();
    assert_says(&ranks[1].resume(&own).await.unwrap_err(), &["lane 4", "merge"]);
    assert_says(&plain().resume(&own).await.unwrap_err(), &["Lanes::resume"]);
    let fewer = Lanes::new(4, Rank::new(1, 0), |_| plain()).unwrap();
    assert_says(&fewer.resume(&own).await.unwrap_err(), &["8 lanes, not 4"]);
    steps(&mut ranks[..1], 1).await;
    assert_says(&merged(&ranks).unwrap_err(), &["step 0", "step 1"]);
}

#[test]
fn lanes_serve_a_blocking_loop_and_a_monitor() {
    let lanes = |size| {
        let lane = |lane| Dataset::range(0..8).shard(2, lane).chunks(size).prefetch(1);
        Lanes::new(2, Rank::new(1, 0), lane).unwrap()
    };
    let first = lanes(1);
    let (monitors, mut steps) = (first.monitor(), first.blocking_iter());
    assert_eq!(steps.next().unwrap().unwrap(), [[0], [1]]);
    assert_eq!(Vec::from_iter(monitors.iter().map(|lane| lane.stats().root().elements())), [1, 1]);
    let saved = steps.lanes().checkpoint().unwrap();
    assert_eq!(lanes(1).blocking_iter().resume(&saved).unwrap().count(), 3);
    let changed = lanes(3).blocking_iter().resume_with_changes(&saved).unwrap();
    assert_eq!(changed.collect::<Result<Vec<_>, _>>().unwrap(), [[[2, 4, 6], [3, 5, 7]]]);
}
