//! The files that cases read. Checkpoints hold their names and sizes, so these never change.
//!
//! Plain files are written byte by byte here. Those that a compressor or the Parquet writer makes
//! would differ between versions of it, so they are stored.

use std::{fs, ops::Range, path::PathBuf};

use tempfile::TempDir;
use tensorfeed::{prelude::*, storage::File, tfrecord};

use crate::fixtures;

/// A reader leaves a mark after at most 4,096 records, so a late stop in these lies past one.
pub(crate) const MANY: Range<i64> = 0..4700;

pub(crate) struct Inputs(TempDir);

impl Inputs {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A file from a release's folder `inputs`.
    pub(crate) fn stored(&self, name: &str) -> PathBuf {
        fixtures::in_releases(&format!("inputs/{name}")).next().expect("a stored input")
    }

    /// `count` TFRecord files, of which the first has `len` records and each next one more.
    pub(crate) fn shards(&self, count: i64, len: i64) -> Vec<PathBuf> {
        let content = |shard| tfrecords(10_000 * shard..10_000 * shard + len + shard);
        (0..count).map(|shard| self.write(&format!("shard-{shard:03}"), content(shard))).collect()
    }

    pub(crate) fn listed_shards(&self, count: i64, len: i64) -> Dataset<File> {
        self.shards(count, len);
        Dataset::list_files(self.path("shard-*"))
    }

    pub(crate) async fn indexed_shards(&self) -> Dataset<File> {
        for path in self.shards(3, 40) {
            tfrecord::build_index(path).await.unwrap();
        }
        Dataset::list_files(self.path("shard-*"))
    }
}

pub(crate) fn lines(numbers: Range<i64>, line: impl Fn(i64) -> String) -> String {
    numbers.map(|n| line(n) + "\n").collect()
}

/// The size of a framed record in `tfrecords`.
pub(crate) const FRAME: usize = 24;

/// Each record is a number in eight digits.
pub(crate) fn tfrecords(numbers: Range<i64>) -> Vec<u8> {
    let mut file = Vec::new();
    for n in numbers {
        for part in [&8u64.to_le_bytes()[..], format!("{n:08}").as_bytes()] {
            let masked = crc_fast::crc32_iscsi(part).rotate_right(15).wrapping_add(0xa282_ead8);
            file.extend_from_slice(part);
            file.extend_from_slice(&masked.to_le_bytes());
        }
    }
    file
}

/// A vector of `i64`.
pub(crate) fn npy(numbers: Range<i64>) -> Vec<u8> {
    let len = numbers.end - numbers.start;
    let header = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({len},), }}");
    let mut file = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
    file.extend(numbers.flat_map(i64::to_le_bytes));
    file
}

/// A matrix of `i64` in Fortran order. Each row has a number and its negative.
pub(crate) fn fortran(numbers: Range<i64>) -> Vec<u8> {
    let len = numbers.end - numbers.start;
    let header = format!("{{'descr': '<i8', 'fortran_order': True, 'shape': ({len}, 2), }}");
    let mut file = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
    file.extend(numbers.clone().chain(numbers.map(|n| -n)).flat_map(i64::to_le_bytes));
    file
}

/// Samples with the field `txt`. All but every tenth also have `cls`.
pub(crate) fn samples(numbers: Range<i64>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for n in numbers {
        for field in ["txt", "cls"].into_iter().take(if n % 10 == 0 { 1 } else { 2 }) {
            let (mut header, content) = (tar::Header::new_ustar(), format!("{field} {n}"));
            header.set_size(content.len() as u64);
            archive
                .append_data(&mut header, format!("{n:04}.{field}"), content.as_bytes())
                .unwrap();
        }
    }
    archive.into_inner().unwrap()
}

/// Bytes whose period is prime, so that blocks of them differ.
pub(crate) fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}
