//! Stats name a planted bottleneck. The planted delay is hundreds of times any other cost.

use std::time::Duration;

use futures::{StreamExt, stream};
use tensorfeed::{BottleneckKind, Stats, prelude::*};

const DELAY: Duration = Duration::from_millis(20);

async fn planted(place: &'static str) -> Stats {
    let wait = move |here| async move {
        if place == here {
            tokio::time::sleep(DELAY).await;
        }
    };
    let block = move |here| {
        move |x: i64| {
            if place == here {
                std::thread::sleep(DELAY);
            }
            x
        }
    };
    let file = move |_| {
        Dataset::from_fn(move |_| {
            stream::iter(0..10).then(move |x| async move {
                wait("reading").await;
                x
            })
        })
    };
    let records = Dataset::range(0..4).flat_map(file).shuffle(2, 1);
    let mut dataset = records.map(block("map")).par_map(1, block("par_map")).prefetch(2);
    let monitor = dataset.monitor();
    while dataset.try_next().await.unwrap().is_some() {
        wait("consumer").await;
    }
    monitor.stats()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_bottleneck_is_named() {
    for (place, kind, stage, advice) in [
        ("reading", BottleneckKind::Reading, Some("from_fn"), "interleave"),
        ("map", BottleneckKind::Processing, Some("map"), "par_map"),
        ("par_map", BottleneckKind::Processing, Some("par_map"), "Auto"),
        ("consumer", BottleneckKind::Consumer, None, "keeps up"),
    ] {
        let stats = planted(place).await;
        let found = stats.bottleneck().unwrap();
        assert_eq!((found.kind(), found.stage()), (kind, stage), "{stats}");
        assert!(found.advice().contains(advice), "{stats}");
    }
}

#[tokio::test]
async fn stats_are_a_tree_and_data() {
    let stats = planted("nowhere").await;
    let names: Vec<_> = stats.stages().map(|stage| (stage.name(), stage.elements())).collect();
    let main = ["prefetch", "par_map", "map", "shuffle", "flat_map"].map(|name| (name, 40));
    assert_eq!(names, [&main[..], &[("range", 4), ("from_fn", 40)]].concat());
    assert_eq!(stats.find("par_map").unwrap().parallelism(), Some(1));
    assert_eq!(stats.root().capacity(), Some(2));
    assert!(stats.to_string().contains("\n        ├ range"), "{stats}");
    let data = serde_json::to_value(&stats).unwrap();
    assert_eq!(data["root"]["inputs"][0]["name"], "par_map");
    assert!(data["root"]["own_seconds"].is_f64());
}

#[tokio::test]
async fn a_resumed_dataset_shares_the_counters() {
    let numbers = Dataset::range(0..10);
    let resumed = numbers.resume(&numbers.checkpoint().unwrap()).await.unwrap();
    resumed.to_vec().await.unwrap();
    assert_eq!(numbers.stats().root().elements(), 10);
}
