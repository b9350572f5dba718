//! TFRecord, tar, .npy and plain files, through the public API.

mod files;
mod index;
mod npy;
mod npy_layouts;
#[path = "../support/observe.rs"]
mod observe;
mod ordinary;
mod python;
mod real;
mod sharing;
mod stores;
mod tfrecord;
mod tokens;
mod webdataset;
mod writing;

use std::{io::Write, ops::Range, path::PathBuf};

use bytes::Bytes;
use tensorfeed::Dataset;

/// A temporary folder.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut content = std::fs::read(self.path(name)).unwrap();
        change(&mut content);
        self.put(name, content);
    }

    /// Hidden ones too.
    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// A record for each number: its four digits, `repeats` times.
fn numbered(numbers: Range<i64>, repeats: usize) -> Dataset<Bytes> {
    Dataset::range(numbers).map(move |n| format!("{n:04}").repeat(repeats).into())
}

fn number(record: Bytes) -> i64 {
    str::from_utf8(&record[..4]).unwrap().parse().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
}

#[track_caller]
fn assert_error(error: &tensorfeed::Error, kind: tensorfeed::ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
