//! Bad elements, damaged files, errors that end a pass, and panics.

use std::{error::Error as _, panic::AssertUnwindSafe};

use futures::{FutureExt, stream};
use tensorfeed::{Error, ErrorKind, ok, prelude::*};

use crate::{all, assert_says, failing_at, first_error, observe::run};

fn failing_with(kind: ErrorKind) -> Dataset<i64> {
    Dataset::range(0..6)
        .try_map(move |x| if x == 2 { Err(Error::new(kind, "planted")) } else { Ok(x) })
}

#[tokio::test]
async fn a_bad_element_keeps_its_position() {
    let numbers = || failing_at(8, 2);
    assert_eq!(all(numbers().chunks(4).ignore_errors()).await, [vec![0, 1, 3, 4], vec![5, 6, 7]]);
    assert_eq!(all(numbers().shard(2, 1).ignore_errors()).await, [1, 3, 5, 7]);
    assert_eq!(all(numbers().take(4).ignore_errors()).await, [0, 1, 3]);
    assert_eq!(all(numbers().skip(4)).await, [4, 5, 6, 7]);
    let pairs = all(numbers().zip(Dataset::range(0..8)).ignore_errors()).await;
    assert!(pairs.len() == 7 && pairs.iter().all(|(a, b)| a == b));
    let mut whole = all(Dataset::range(0..8).shuffle(4, 1)).await;
    whole.retain(|&x| x != 2);
    assert_eq!(all(numbers().shuffle(4, 1).ignore_errors()).await, whole);
}

#[tokio::test]
async fn the_error_of_a_damaged_file_is_never_dropped() {
    let damaged = || failing_with(ErrorKind::DamagedFile);
    for dataset in [
        damaged().skip(4),
        damaged().shard(2, 1),
        damaged().split(0.0, 1).0,
        failing_at(6, 2).zip(damaged()).map(|pair| pair.0),
    ] {
        assert_eq!(first_error(dataset).await.kind(), ErrorKind::DamagedFile);
    }
}

#[tokio::test]
async fn nothing_skips_an_error_that_ends_the_pass() {
    let items = run(failing_with(ErrorKind::NotFound).ignore_errors().repeat(2)).await;
    assert_eq!(items, [Ok("0".into()), Ok("1".into()), Err(ErrorKind::NotFound)]);
}

#[tokio::test]
async fn an_error_names_its_stage_and_keeps_its_cause() {
    let error =
        first_error(Dataset::once("x").try_par_map(2, |s| s.parse::<u8>()).prefetch(1)).await;
    assert_eq!((error.kind(), error.stage()), (ErrorKind::BadElement, Some("try_par_map")));
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
}

#[tokio::test]
async fn skipped_errors_are_counted_and_can_be_limited() {
    let flaky =
        || Dataset::range(0..9).try_map(|x| if x % 3 == 0 { Err("planted") } else { Ok(x) });
    let tolerant = flaky().ignore_errors_up_to(3);
    assert_eq!(all(tolerant.clone()).await.len(), 6);
    assert_eq!(tolerant.stats().skipped(), 3);
    let error = first_error(flaky().ignore_errors_up_to(2).ignore_errors()).await;
    assert_says(&error, &["more than 2 errors", "planted"]);
}

#[tokio::test]
async fn a_panic_reaches_the_consumer_after_the_elements_before_it() {
    let fuse = |x: i64| if x == 3 { panic!("planted") } else { x };
    let numbers = || Dataset::range(0..9);
    for mut dataset in [
        numbers().par_map(2, fuse),
        numbers().par_map(Auto, fuse).prefetch(2),
        numbers().map(fuse).prefetch(1),
        numbers().map_async(2, move |x| async move { ok(fuse(x)) }),
    ] {
        for expected in 0..3 {
            assert_eq!(dataset.try_next().await.unwrap(), Some(expected));
        }
        // A caller that catches it and polls again must not see a clean end, or a gap.
        for _ in 0..2 {
            let payload = AssertUnwindSafe(dataset.next()).catch_unwind().await.unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"planted"), "{dataset:?}");
        }
    }
    let broken = numbers().par_map_init(2, || -> u8 { panic!("planted") }, |_, x| x);
    let nested = numbers().flat_map(move |x| Dataset::once(x).par_map(1, fuse)).ignore_errors();
    for dataset in [broken, nested] {
        assert!(AssertUnwindSafe(dataset.to_vec()).catch_unwind().await.is_err());
    }
}

#[tokio::test]
async fn a_second_pass_over_a_stream_names_the_remedies() {
    let error = first_error(Dataset::from_stream(stream::iter([1])).repeat(2)).await;
    assert_says(&error, &["only one pass", "from_fn", "cache()"]);
}

#[tokio::test]
async fn what_needs_an_order_refuses_an_unordered_input() {
    let unordered = || Dataset::range(0..9).par_map(Parallel::new(2).unordered(), |x| x);
    let inside = || Dataset::range(0..2).flat_map(move |_| unordered());
    for (dataset, stage) in [
        (unordered().shard(2, 0), "shard"),
        (inside().shard(2, 0), "shard"),
        (unordered().split(0.5, 1).0, "split"),
        (unordered().map(|x| (x, x)).unzip().0, "unzip"),
    ] {
        assert_says(&first_error(dataset).await, &[stage, "par_map"]);
    }
    assert_says(&unordered().checkpoint().unwrap_err(), &["par_map", "unordered"]);
    let mut begun = inside();
    begun.next().await;
    assert_says(&begun.checkpoint().unwrap_err(), &["par_map"]);
    assert_says(&Dataset::from_stream(stream::iter([1])).checkpoint().unwrap_err(), &["one pass"]);
}

#[tokio::test]
async fn an_endless_repeat_ends_after_a_pass_with_no_good_element() {
    assert!(all(Dataset::range(0..9).filter(|_| false).repeat_forever().take(1)).await.is_empty());
    assert_eq!(run(failing_at(1, 0).repeat_forever()).await, [Err(ErrorKind::BadElement)]);
}

#[tokio::test]
async fn wrong_uses_say_what_to_do() {
    let mapped = Dataset::range(0..9).filter(|_| true);
    assert_says(
        &first_error(mapped.clone().global_shuffle(1)).await,
        &["`filter`", "random access"],
    );
    let chosen = Dataset::choose_from_datasets([mapped], Dataset::from_items([0, 1]));
    assert_says(&first_error(chosen).await, &["choice 1 is 1", "1 datasets"]);
}

#[tokio::test]
async fn a_misspelt_column_cannot_be_skipped_into_an_empty_epoch() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), "width,height\n1,2\n").unwrap();
    let rows = tensorfeed::csv::read(folder.path().join("a.csv"));
    let widths = rows.try_map(|row| row.parse::<f32>("widht")).ignore_errors();
    assert_says(&first_error(widths).await, &["widht", "width", "spelling"]);
    let pattern = tensorfeed::csv::read(folder.path().join("*.csv"));
    assert_says(&first_error(pattern).await, &["list_files"]);
}
