//! The budget of threads and memory.

use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
};

use tempfile::TempDir;
use tensorfeed::{BottleneckKind, Lanes, Rank, Resources, files, ok, prelude::*, text};
use tokio::runtime::Builder;

use crate::{
    all,
    observe::{save, until},
};

const MIB: usize = 1 << 20;

fn folder_of(count: usize, content: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    (0..count).for_each(|n| fs::write(folder.path().join(format!("{n:03}")), content).unwrap());
    folder
}

fn busy(folder: &TempDir) -> Dataset<Vec<String>> {
    let lines = Dataset::list_files(folder.path().join("*")).interleave(3, text::read);
    let mapped = lines.shuffle(50, 1).par_map(Auto, |line| line.repeat(2));
    mapped.map_async(Auto, |line| async { ok(line) }).batch(7).repeat(2).prefetch(Auto)
}

fn lines(count: usize) -> Vec<u8> {
    (0..count).flat_map(|n| format!("{n:099}\n").into_bytes()).collect()
}

#[tokio::test]
async fn no_budget_changes_the_output_or_a_checkpoint() {
    let folder = folder_of(5, &lines(300));
    let expected = all(busy(&folder)).await;
    for (threads, bytes) in [(1, 1), (1, 50_000), (7, usize::MAX)] {
        let resources = Resources::new().threads(threads).memory_bytes(bytes);
        let mut limited = busy(&folder).with_resources(&resources);
        assert_eq!(limited.try_next().await.unwrap().as_ref(), expected.first());
        assert_eq!(all(busy(&folder).resume(&save(&limited)).await.unwrap()).await, expected[1..]);
        assert_eq!(all(limited).await, expected[1..]);
    }
}

#[tokio::test]
async fn pipelines_share_a_budget_and_give_it_back() {
    let (folder, resources) = (folder_of(5, &lines(9_000)), Resources::new().memory_bytes(9 * MIB));
    let mut reading = busy(&folder).with_resources(&resources);
    let idle = Dataset::range(0..1).with_resources(&resources).map(|x| x).monitor();
    reading.try_next().await.unwrap();
    until("the other pipeline sees what is held", || idle.stats().memory_held() > 0).await;
    assert!(idle.stats().to_string().contains("of a budget of 9.4 MB"));
    drop(reading);
    until("all is given back", || idle.stats().memory_held() == 0).await;
}

#[tokio::test]
async fn an_interleave_of_whole_files_opens_only_what_fits() {
    let (folder, opened) = (folder_of(60, &[1; MIB]), Arc::new(AtomicUsize::new(0)));
    let counter = opened.clone();
    let mut contents = Dataset::list_files(folder.path().join("*"))
        .interleave(4, move |file| {
            counter.fetch_add(1, SeqCst);
            files::read(file)
        })
        .with_resources(&Resources::new().memory_bytes(8 * MIB));
    for taken in 1..=60 {
        contents.try_next().await.unwrap().unwrap();
        assert!(opened.load(SeqCst) <= taken + 12, "{opened:?} opened for {taken}");
    }
}

#[tokio::test]
async fn the_lanes_of_a_rank_have_one_budget() {
    let folder = folder_of(1, &lines(20_000));
    let mut lanes = Lanes::new(64, Rank::new(1, 0), |_| {
        let own = Resources::new().memory_bytes(8 * MIB);
        text::read(folder.path().join("000")).with_resources(&own)
    })
    .unwrap();
    for _ in 0..200 {
        lanes.try_next().await.unwrap();
        let held = lanes.stats()[63].memory_held();
        assert!((64 * 100..=12 * MIB).contains(&held), "{held} bytes");
    }
}

#[tokio::test]
async fn a_budget_that_starves_a_map_is_the_bottleneck() {
    let slow = |x| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        x
    };
    let folder = folder_of(1, &lines(20_000));
    let mut mapped = (text::read(folder.path().join("000")).par_map(Auto, slow))
        .with_resources(&Resources::new().threads(4).memory_bytes(1));
    for _ in 0..20_000 {
        mapped.try_next().await.unwrap();
        let stats = mapped.stats();
        if let Some(found) = stats.bottleneck().filter(|b| b.kind() == BottleneckKind::Memory) {
            return assert!(found.advice().contains("memory_bytes"));
        }
    }
    panic!("the budget is never named: {}", mapped.stats());
}

#[tokio::test]
async fn a_closure_that_waits_for_a_later_stage_does_not_starve_it() {
    // Each element takes the one token, which the second map gives back.
    let (give, take) = mpsc::channel();
    give.send(()).unwrap();
    let take = Mutex::new(take);
    let passed = Dataset::range(0..40)
        .par_map(Parallel::auto().unordered(), move |x| (x, take.lock().unwrap().recv()))
        .par_map(Auto, move |(x, _)| (x, give.send(())))
        .with_resources(&Resources::new().threads(1));
    assert_eq!(all(passed).await.len(), 40);
}

#[test]
fn a_budget_and_a_listing_outlive_the_runtime_that_began_on_them() {
    let folder = folder_of(3, &lines(100));
    let shared = busy(&folder).with_resources(&Resources::new().threads(1));
    let idle = Builder::new_current_thread().enable_all().build().unwrap();
    let mut begun = shared.clone();
    idle.block_on(async {
        let mut files = Box::pin(begun.load_cardinality());
        assert!(futures::poll!(&mut files).is_pending());
    });
    assert_eq!(shared.clone().blocking_iter().map(Result::unwrap).count(), 86);
    idle.block_on(begun.try_next()).unwrap();
    drop(idle);
    assert_eq!(shared.blocking_iter().map(Result::unwrap).count(), 86);
}
