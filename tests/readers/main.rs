//! TFRecord, tar, .npy and plain files, through the public API.

mod files;
#[path = "../support/folder.rs"]
mod folder;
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

use std::{io::Write, ops::Range};

use bytes::Bytes;
use tensorfeed::Dataset;

use self::folder::{Folder, assert_error};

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
