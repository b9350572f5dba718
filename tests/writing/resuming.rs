//! A write goes on from its last whole shard.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use tensorfeed::{
    Compression,
    ErrorKind::{Checkpoint, InvalidInput},
    jsonl,
    prelude::*,
    text, tfrecord,
    webdataset::{self, Sample},
};

use crate::{Folder, assert_error, failing, lines};

/// Stops a write at each of `stops` in turn, and then lets it finish.
pub(crate) async fn assert_goes_on(
    stops: impl IntoIterator<Item = i64>,
    write: impl AsyncFn(&Folder, i64) -> tensorfeed::Result<()>,
) {
    let (unbroken, broken) = (Folder::new(), Folder::new());
    write(&unbroken, -1).await.unwrap();
    for stop in stops {
        assert!(write(&broken, stop).await.unwrap_err().to_string().contains("planted"));
        assert!(Dataset::list_files(broken.path("a-*")).to_vec().await.is_err());
    }
    write(&broken, -1).await.unwrap();
    assert!(unbroken.shards().len() > 2 && broken.shards() == unbroken.shards());
    let counts = |folder: &Folder| Dataset::list_files(folder.path("a-*")).map(|f| f.records());
    assert_eq!(counts(&broken).to_vec().await.unwrap(), counts(&unbroken).to_vec().await.unwrap());
}

/// A shuffled and filtered pipeline that fails at its element `stop`.
pub(crate) fn shuffled(count: i64, stop: i64) -> Dataset<i64> {
    let numbers = Dataset::range(0..2 * count).shuffle(50, 7).filter(|n| n % 2 == 0);
    numbers.zip(failing(0..count, stop)).map(|(n, _)| n).prefetch(4)
}

#[tokio::test]
async fn it_gives_the_same_files_wherever_it_stopped() {
    for stop in 0..14 {
        assert_goes_on([stop], async |folder, stop| {
            lines(3).write_or_resume(folder.path("a"), shuffled(14, stop)).await.map(drop)
        })
        .await;
    }
}

#[tokio::test]
async fn every_format_goes_on_after_many_stops() {
    let stops = [5, 700, 701, 1024, 1025, 2048, 2999];
    let text = |n: i64| n.to_string().repeat(n as usize % 40);
    assert_goes_on(stops, async |folder, stop| {
        let writer = jsonl::Writer::new().compression(Compression::Zstd).shard_bytes(30_000);
        writer.write_or_resume(folder.path("a"), shuffled(3000, stop).map(text)).await.map(drop)
    })
    .await;
    assert_goes_on(stops, async |folder, stop| {
        let writer = tfrecord::Writer::new().index().shard_records(512);
        writer.write_or_resume(folder.path("a"), shuffled(3000, stop).map(text)).await.map(drop)
    })
    .await;
    assert_goes_on(stops, async |folder, stop| {
        let samples =
            shuffled(3000, stop).map(move |n| Sample::new(n.to_string()).with("txt", text(n)));
        let writer = webdataset::Writer::new().shard_bytes(400_000);
        writer.write_or_resume(folder.path("a"), samples).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn it_makes_again_only_the_shard_that_was_lost() {
    let (folder, made) = (Folder::new(), Arc::new(AtomicI64::new(0)));
    lines(5000).write_or_resume(folder.path("a"), failing(0..30_000, 27_000)).await.unwrap_err();
    let counter = made.clone();
    let numbers = failing(0..30_000, -1).inspect(move |_| _ = counter.fetch_add(1, Relaxed));
    lines(5000).write_or_resume(folder.path("a"), numbers.clone()).await.unwrap();
    assert_eq!(made.swap(0, Relaxed), 5000);

    let again = lines(5000).write_or_resume(folder.path("a"), numbers).await.unwrap();
    assert_eq!((again.len(), again[5].records(), made.load(Relaxed)), (6, Some(5000), 0));
    assert!(folder.numbers("a-*").await.unwrap().into_iter().eq(0..30_000));
}

#[tokio::test]
async fn another_write_is_refused_or_starts_afresh() {
    let same = || failing(0..9, -1);
    type Case = (jsonl::Writer, Dataset<i64>, fn(&Folder), &'static str);
    let cases: [Case; 4] = [
        (lines(2), failing(1..10, -1), |_| {}, "range"),
        (lines(2), same().version("2"), |_| {}, "version"),
        (lines(3), same(), |_| {}, "limit"),
        (lines(2), same(), |folder| _ = folder.put("a-00000.jsonl", "7\n8\n"), "a-00000.jsonl"),
    ];
    for (writer, numbers, change, why) in cases {
        for stop in [7, -1] {
            let folder = Folder::new();
            lines(2).write_or_resume(folder.path("a"), failing(0..9, stop)).await.ok();
            let first = fs::File::options().write(true).open(folder.path("a-00000.jsonl")).unwrap();
            let written = first.metadata().unwrap().modified().unwrap();
            // A file's time can be too coarse to show a change that comes at once.
            let before = fs::read(folder.path("a-00000.jsonl")).unwrap();
            change(&folder);
            if fs::read(folder.path("a-00000.jsonl")).unwrap() != before {
                first.set_modified(written + Duration::from_secs(1)).unwrap();
            }
            let error =
                writer.write_or_resume(folder.path("a"), numbers.clone()).await.unwrap_err();
            assert_error(&error, InvalidInput, "replace(true)");
            assert_error(&error, InvalidInput, why);
            let writer = writer.clone().replace(true);
            writer.write_or_resume(folder.path("a"), numbers.clone()).await.unwrap();
            assert_eq!(
                folder.numbers("a-*").await.unwrap(),
                numbers.clone().to_vec().await.unwrap()
            );
        }
    }
}

#[tokio::test]
async fn a_finished_write_does_not_stand_for_a_longer_one() {
    let folder = Folder::new();
    lines(2).write_or_resume(folder.path("a"), Dataset::range(0..9).take(4)).await.unwrap();
    let longer = lines(2).write_or_resume(folder.path("a"), Dataset::range(0..9).take(6)).await;
    assert_error(&longer.unwrap_err(), InvalidInput, "cannot go on");
}

#[tokio::test]
async fn an_input_that_was_rewritten_at_its_size_is_noticed() {
    let folder = Folder::new();
    let read = || text::read(folder.path("in.txt")).try_map(|line| line.parse::<i64>());
    folder.put("in.txt", "1\n2\n3\nx\n");
    lines(1).write_or_resume(folder.path("a"), read()).await.unwrap_err();
    let input = fs::File::options().write(true).open(folder.put("in.txt", "5\n6\n7\n8\n")).unwrap();
    input.set_modified(UNIX_EPOCH).unwrap();
    let error = lines(1).write_or_resume(folder.path("a"), read()).await.unwrap_err();
    assert_error(&error, InvalidInput, "other files");
}

#[tokio::test]
async fn a_pipeline_with_no_checkpoints_is_refused_before_any_write() {
    let folder = Folder::new();
    let once = futures::stream::iter([tensorfeed::ok(1)]).into_dataset();
    assert_error(
        &lines(2).write_or_resume(folder.path("a"), once).await.unwrap_err(),
        Checkpoint,
        "one pass",
    );
    assert!(folder.names().is_empty());
}

#[tokio::test]
async fn progress_of_format_1_opens() {
    let folder = Folder::new();
    // The first shard differs from the pipeline's numbers, to show that it is kept.
    let shard =
        fs::File::options().write(true).open(folder.put("a-00000.jsonl", "8\n9\n")).unwrap();
    shard.set_modified(UNIX_EPOCH + Duration::from_secs(1)).unwrap();
    folder.put(".manifest-a.jsonl.json", r#"{"format":1,"finished":false,"shards":[]}"#);
    folder.put(".progress-a.jsonl-0.json", include_str!("../fixtures/progress-1.json"));
    lines(2).write_or_resume(folder.path("a"), failing(0..5, -1)).await.unwrap();
    assert_eq!(folder.numbers("a-*").await.unwrap(), [8, 9, 2, 3, 4]);
}

#[tokio::test]
async fn an_element_that_fails_in_only_one_run_shifts_nothing() {
    let flaky = |bad: i64, stop| {
        let numbers =
            Dataset::range(0..40).try_map(move |n| (n != bad).then_some(n).ok_or("flaky"));
        numbers.ignore_errors().zip(failing(0..99, stop)).map(|(n, _)| n)
    };
    for (first, second, lost) in [(3, -1, 3), (-1, 3, -1)] {
        let folder = Folder::new();
        lines(10).write_or_resume(folder.path("a"), flaky(first, 25)).await.unwrap_err();
        lines(10).write_or_resume(folder.path("a"), flaky(second, -1)).await.unwrap();
        assert_eq!(
            folder.numbers("a-*").await.unwrap(),
            Vec::from_iter((0..40).filter(|&n| n != lost))
        );
    }
}
