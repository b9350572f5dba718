//! What JSON Lines and tar hold, and what they refuse.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use serde::{Deserialize, Serialize};
use tensorfeed::{
    Compression::{self, Bzip2, Gzip, Xz, Zlib, Zstd},
    ErrorKind::BadElement,
    jsonl,
    prelude::*,
    tfrecord,
    webdataset::{self, Sample},
};

use crate::{Folder, assert_error, lines};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Row {
    text: String,
    missing: Option<f64>,
    scores: BTreeMap<String, Vec<f32>>,
}

#[tokio::test]
async fn rows_and_samples_read_back_under_every_compression() {
    let scores = BTreeMap::from([("null".into(), vec![0.1, -0.0])]);
    let rows = vec![Row { text: "a\n\r\"\u{2028}é null".into(), scores, ..Row::default() }; 3];
    let long = [89, 90, 96, 97, 98, 986, 987, 988, 989].map(|length| "k".repeat(length));
    let keys = ["a", "./a", "cats.v2/07", "é \n", "__a"].map(String::from).into_iter().chain(long);
    let samples: Vec<_> =
        keys.map(|key| Sample::new(key).with("PNG", vec![0; 512]).with("a.b", "")).collect();
    for compression in [Compression::None, Gzip, Zlib, Zstd, Xz, Bzip2] {
        for count in [0, usize::MAX] {
            let folder = Folder::new();
            let (rows, samples) = (
                Dataset::from_items(rows.clone()).take(count),
                Dataset::from_items(samples.clone()).take(count),
            );
            lines(2)
                .compression(compression)
                .write_shards(folder.path("a"), rows.clone())
                .await
                .unwrap();
            let read = Dataset::list_files(folder.path("a-*")).flat_map(jsonl::read::<Row>);
            assert_eq!(read.to_vec().await.unwrap(), rows.to_vec().await.unwrap());

            let writer = webdataset::Writer::new().compression(compression);
            let file = writer.write(folder.path("b"), samples.clone()).await.unwrap();
            assert_eq!(
                webdataset::read(file).to_vec().await.unwrap(),
                samples.to_vec().await.unwrap()
            );
        }
    }
}

#[tokio::test]
async fn a_float_that_json_lacks_is_refused_by_name() {
    let scores = BTreeMap::from([("loss".into(), vec![1.0, f32::NAN])]);
    for (row, words) in [
        (
            Row { missing: Some(f64::INFINITY), ..Row::default() },
            "record 1: JSON cannot hold this row: in `missing`, found inf",
        ),
        (Row { scores, ..Row::default() }, "in `scores`, in `loss`, found NaN"),
    ] {
        let (folder, rows) = (Folder::new(), Dataset::from_items([Row::default(), row]));
        assert_error(
            &lines(9).write_shards(folder.path("a"), rows).await.unwrap_err(),
            BadElement,
            words,
        );
    }
}

#[tokio::test]
async fn a_sample_that_would_not_read_back_is_refused() {
    let sample = |key: &str, field: &str| Sample::new(key).with(field, "x");
    for (bad, words) in [
        (sample("first", "cls"), "the one before it"),
        (Sample::new("b"), "no field"),
        (sample("b.1", "txt"), "would not read back"),
        (sample("", "txt"), "would not read back"),
        (sample("b/", "txt"), "would not read back"),
        (sample("b\0", "txt"), "would not read back"),
        (sample("__b__/c", "txt"), "would not read back"),
        (sample("b", "c/d.txt"), "would not read back"),
        (sample("/b", "txt"), "outside"),
        (sample("b/../../c", "txt"), "outside"),
    ] {
        let (folder, samples) = (Folder::new(), Dataset::from_items([sample("first", "txt"), bad]));
        let error = webdataset::Writer::new().write(folder.path("a"), samples).await.unwrap_err();
        assert_error(&error, BadElement, words);
        assert!(error.record() == Some(1) && !folder.path("a").exists());
    }
}

/// Notes how many have been made and not yet encoded, and refuses to be encoded on its own thread.
struct Watched(Arc<AtomicUsize>, thread::ThreadId);

impl Serialize for Watched {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        assert_ne!(thread::current().id(), self.1);
        self.0.fetch_sub(1, Relaxed);
        serializer.serialize_str(&"x".repeat(100_000))
    }
}

#[tokio::test]
async fn rows_are_encoded_on_workers_and_pulled_as_those_keep_up() {
    let (folder, waiting) = (Folder::new(), Arc::new(AtomicUsize::new(0)));
    let rows = futures::stream::iter((0..300).map(|_| {
        assert!(waiting.fetch_add(1, Relaxed) < 100);
        tensorfeed::ok(Watched(waiting.clone(), thread::current().id()))
    }));
    assert_eq!(lines(100).write_shards(folder.path("a"), rows).await.unwrap().len(), 3);
}

#[test]
fn a_write_can_be_spawned() {
    fn is_send(_: impl Future + Send) {}

    /// A record need not be `Send` itself.
    struct Local(std::rc::Rc<str>);

    impl From<Local> for bytes::Bytes {
        fn from(local: Local) -> Self {
            local.0.to_string().into()
        }
    }

    let locals = || futures::stream::repeat_with(|| tensorfeed::ok(Local("x".into())));
    is_send(async { tfrecord::Writer::new().write_shards("a", locals()).await });
    is_send(async { tfrecord::write("a", locals()).await });
    is_send(async { tfrecord::Writer::new().write_or_resume("a", Dataset::once("x")).await });
    is_send(async { lines(1).write_or_resume("a", Dataset::range(0..1)).await });
}
