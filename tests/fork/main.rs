//! Pipelines on both sides of a `fork`. No other suite shares this process, whose threads must rest.
#![cfg(target_os = "linux")]

mod child;
mod web;

use std::{
    sync::{Arc, Barrier, mpsc},
    thread,
    time::Duration,
};

use tensorfeed::{
    Error, ErrorKind, Lanes, Rank, Resources, Result, prelude::*, storage::Storage, text,
};
use tokio::runtime::Runtime;

use self::child::Parent;

fn numbers() -> Dataset<i64> {
    Dataset::range(0..100).par_map(Auto, |n| n).prefetch(2)
}

fn all<T>(items: impl Iterator<Item = Result<T>>) -> Vec<T> {
    items.map(Result::unwrap).collect()
}

fn from(first: i64) -> Vec<i64> {
    (first..100).collect()
}

#[track_caller]
fn assert_forked(error: Error) {
    assert_eq!(error.kind(), ErrorKind::Runtime, "{error}");
    for advice in ["fork", "build it in the child", "spawn", "num_workers=0"] {
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[track_caller]
fn assert_refuses<T: std::fmt::Debug>(mut items: impl Iterator<Item = Result<T>>) {
    assert_forked(items.next().unwrap().unwrap_err());
    assert!(items.next().is_none());
}

#[test]
fn an_iterator_of_the_parent_says_what_to_do() {
    let parent = Parent::new();
    for taken in [0, 1] {
        let mut items = numbers().blocking_iter();
        all(items.by_ref().take(taken));
        let saved = items.dataset().checkpoint().unwrap();
        let items = parent.fork(items, |items| assert_forked(items.resume(&saved).unwrap_err()));
        let items = parent.fork(items, |mut items| {
            assert_refuses(&mut items);
            assert_forked(items.resume_with_changes(&saved).unwrap_err());
        });
        assert_eq!(all(items), from(taken as i64));
    }
}

#[test]
fn an_iterator_that_had_ended_stays_so() {
    let (parent, mut items) = (Parent::new(), numbers().blocking_iter());
    all(&mut items);
    drop(parent.fork(items, |mut items| assert!(items.next().is_none())));
}

#[test]
fn lanes_of_the_parent_say_what_to_do() {
    let parent = Parent::new();
    let lanes = Lanes::new(2, Rank::new(1, 0), |lane| numbers().shard(2, lane).prefetch(1));
    let mut steps = lanes.unwrap().blocking_iter();
    assert_eq!(steps.next().unwrap().unwrap(), [0, 1]);
    let saved = steps.lanes().checkpoint().unwrap();
    let steps = parent.fork(steps, |mut steps| {
        assert_forked(steps.lanes().checkpoint().unwrap_err());
        assert_refuses(steps.lanes().clone().blocking_iter());
        assert_eq!(all(steps.lanes().epoch(1).blocking_iter()).concat(), from(0));
        assert_refuses(&mut steps);
        assert_forked(steps.resume(&saved).unwrap_err());
    });
    assert_eq!(all(steps).concat(), from(2));
}

#[test]
fn a_pass_that_the_parent_began_cannot_go_on_in_the_child() {
    let (parent, runtime, mut begun) = (Parent::new(), Runtime::new().unwrap(), numbers());
    runtime.block_on(begun.next()).unwrap().unwrap();
    let begun = parent.fork(begun, |begun| {
        assert_forked(begun.checkpoint().unwrap_err());
        assert_refuses(begun.clone().blocking_iter());
        assert_refuses(begun.epoch(0).blocking_iter());
        assert_refuses(begun.blocking_iter());
    });
    let begun = parent.fork(begun, |begun| assert_refuses(begun.map(|n| n).blocking_iter()));
    assert_eq!(runtime.block_on(begun.to_vec()).unwrap(), from(1));
}

#[test]
fn a_new_pass_over_the_parents_dataset_works() {
    let (parent, runtime, mut begun) = (Parent::new(), Runtime::new().unwrap(), numbers());
    let unread = begun.clone();
    runtime.block_on(begun.next()).unwrap().unwrap();
    let saved = begun.checkpoint().unwrap();
    let resumed = runtime.block_on(begun.resume(&saved)).unwrap();
    parent.run(|| {
        assert_eq!(all(unread.clone().blocking_iter()), from(0));
        assert_eq!(all(begun.epoch(1).blocking_iter()), from(0));
        assert_eq!(all(unread.blocking_iter().resume(&saved).unwrap()), from(1));
        assert_eq!(all(resumed.blocking_iter()), from(1));
    });
    // This stage was to take over the running stream, and in the child reopens it.
    let continued = begun.map(|n| n);
    let continued = parent.fork(continued, |items| assert_eq!(all(items.blocking_iter()), from(1)));
    assert_eq!(runtime.block_on(continued.to_vec()).unwrap(), from(1));
}

#[test]
fn a_drop_in_the_child_leaves_alone_what_the_parents_stages_hold() {
    let (parent, file) = (Parent::new(), tempfile::NamedTempFile::new().unwrap());
    let path = file.path().to_owned();
    let holder = futures::stream::repeat_with(move || file.as_file().metadata());
    let mut items = holder.into_dataset().blocking_iter();
    items.next().unwrap().unwrap();
    let items = parent.fork(items, drop);
    assert!(path.exists());
    drop(items);
    assert!(!path.exists());
}

#[test]
fn a_budget_whose_threads_are_busy_in_the_parent_serves_the_child() {
    let (parent, resources) = (Parent::new(), Resources::new().threads(1));
    let (entered, has_entered) = mpsc::channel();
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let stuck = Dataset::range(0..2).par_map(Auto, move |n| {
        if n == 1 {
            entered.send(()).unwrap();
            held.wait();
        }
    });
    thread::scope(|scope| {
        scope.spawn(|| all(stuck.with_resources(&resources).blocking_iter()));
        has_entered.recv().unwrap();
        // The parent is let go even if the child fails.
        let check =
            || assert_eq!(all(numbers().with_resources(&resources).blocking_iter()), from(0));
        let has_passed = parent.passes(check);
        gate.wait();
        assert!(has_passed);
    });
}

#[test]
fn the_child_has_connections_of_its_own() {
    let (parent, url) = (Parent::new(), web::serve("a line"));
    let storage = Storage::builder().retry_for(Duration::ZERO).build().unwrap();
    let standard = || text::read(&url).blocking_iter();
    let chosen = || text::read(storage.file(&url)).blocking_iter();
    for read in [&standard as &dyn Fn() -> _, &chosen] {
        // Its runtime keeps an idle connection in the pool.
        let mut lines = read();
        assert_eq!(all(&mut lines), ["a line"]);
        let _lines = parent.fork(lines, |_inherited| assert_eq!(all(read()), ["a line"]));
        assert_eq!(all(read()), ["a line"]);
    }
}

#[test]
fn a_grandchild_is_as_new_as_a_child() {
    let (parent, template) = (Parent::new(), numbers());
    let begin = || {
        let mut items = template.clone().blocking_iter();
        items.next().unwrap().unwrap();
        items
    };
    let _running = begin();
    parent.run(|| {
        let items = parent.fork(begin(), |items| {
            assert_refuses(items);
            assert_eq!(all(begin()), from(1));
        });
        assert_eq!(all(items), from(1));
    });
}
