//! Raw, `.npy` and Megatron's token files.

use std::{ops::Range, path::Path};

use ndarray::{Array1, Array2, array};
use ndarray_npy::write_npy;
use tensorfeed::{
    Cardinality,
    ErrorKind::{self, InvalidInput},
    prelude::*,
    storage::File,
    testing, tokens,
};

use crate::{Folder, assert_error, gzip, observe::save};

/// Megatron's `IndexedDatasetBuilder` wrote these, with the `document`s 0 to 149.
const BIN: &[u8] = include_bytes!("../fixtures/release-2/inputs/megatron.bin");
const IDX: &[u8] = include_bytes!("../fixtures/release-2/inputs/megatron.idx");

/// It has up to two sentences.
fn document(number: u16) -> Array1<u16> {
    let len: u16 = (0..number % 3).map(|sentence| 1 + (number + sentence) % 4).sum();
    (0..len).map(|token| 100 * number + token).collect()
}

fn raw(tokens: Range<u16>) -> Vec<u8> {
    tokens.flat_map(u16::to_le_bytes).collect()
}

fn listed(folder: &Folder, pattern: &str) -> Dataset<File> {
    Dataset::list_files(folder.path(pattern))
}

fn one(file: impl AsRef<Path>) -> Dataset<File> {
    Dataset::from_files([file.as_ref()])
}

/// The error that ends the pass even where errors are ignored.
async fn refusal<T: Send + 'static>(rows: Dataset<T>, kind: ErrorKind, words: [&str; 2]) {
    let error = rows.ignore_errors().to_vec().await.err().expect("an error");
    words.into_iter().for_each(|words| assert_error(&error, kind, words));
}

#[tokio::test]
async fn rows_never_cross_files_and_have_an_exact_count() {
    let folder = Folder::new();
    folder.put("_SUCCESS", "");
    folder.put("a.bin", raw(0..7));
    folder.put("b.bin", []);
    folder.put("c.bin", raw(10..12));
    write_npy(folder.path("d.npy"), &Array1::from_iter(20u16..26)).unwrap();
    // OLMo's files have this name and no header.
    folder.put("e.npy", raw(30..33));
    let rows = || tokens::read::<u16>(listed(&folder, "*"), 3);
    assert_eq!(rows().load_cardinality().await.unwrap(), Cardinality::Exact(5));
    let starts = [0, 3, 20, 23, 30];
    assert_eq!(rows().to_vec().await.unwrap(), starts.map(|n| array![n, n + 1, n + 2]));
    let (_, origin) = rows().with_origins().skip(3).try_next().await.unwrap().unwrap();
    assert!(origin.file().ends_with("d.npy") && origin.record() == 1, "{origin}");
    testing::check_source(rows).await;
    testing::check_resumes(|| rows().global_shuffle(1).shard(2, 1).pad_to_even()).await;
}

#[tokio::test]
async fn overlapping_rows_are_the_windows_of_the_file() {
    let folder = Folder::new();
    for len in 0..12 {
        let file = folder.put(&format!("{len}.bin"), raw(0..len));
        for (length, overlap) in [(1, 0), (2, 1), (4, 1), (4, 3), (usize::MAX, 1)] {
            let all = Vec::from_iter(0..len);
            let windows = all.windows(length).step_by(length - overlap);
            let rows = tokens::Reader::new().overlap(overlap).read::<u16>(one(&file), length);
            let rows = rows.map(|row| row.to_vec()).to_vec().await.unwrap();
            assert_eq!(rows, Vec::from_iter(windows));
        }
    }
}

#[tokio::test]
async fn raw_tokens_may_start_as_a_compressed_file_does() {
    let zlib = tokens::read::<u16>(one("tests/fixtures/ordinary/tokens.bin"), 8);
    let expected = [array![376, 1, 2, 3, 4, 5, 6, 7], array![8, 9, 10, 11, 12, 13, 14, 15]];
    assert_eq!(zlib.to_vec().await.unwrap(), expected);
    let folder = Folder::new();
    for magic in [*b"\x1f\x8b\x08\0", *b"\x28\xb5\x2f\xfd", *b"PK\x03\x04", *b"\x04\x22\x4d\x18"] {
        let rows = tokens::read::<u32>(one(folder.put("a.bin", magic)), 1);
        assert_eq!(rows.to_vec().await.unwrap(), [array![u32::from_le_bytes(magic)]]);
    }
}

#[tokio::test]
async fn npy_files_may_be_big_endian_and_have_long_headers() {
    let folder = Folder::new();
    let header = format!("{:501}\n", "{'descr': '>u4', 'fortran_order': False, 'shape': (2,), }");
    let file =
        [b"\x93NUMPY\x01\x00\xf6\x01", header.as_bytes(), &[0, 1, 0, 0, 0, 0, 0, 2]].concat();
    let rows = tokens::read::<u32>(one(folder.put("a.npy", file)), 2);
    assert_eq!(rows.to_vec().await.unwrap(), [array![65_536, 2]]);
}

#[tokio::test]
async fn a_header_of_llm_c_is_never_read_as_tokens() {
    let folder = Folder::new();
    let mut shard = [20_240_520u32, 1, 4].map(u32::to_le_bytes).concat();
    shard.resize(1024, 0);
    let file = folder.put("a.bin", [shard, raw(1..5)].concat());
    refusal(tokens::read::<u16>(one(&file), 2), InvalidInput, ["a.bin", "header_bytes(1024)"])
        .await;
    let reader = tokens::Reader::new().header_bytes(1024);
    refusal(reader.read::<u32>(one(&file), 2), InvalidInput, ["llm.c", "`u16`"]).await;
    let rows = reader.read::<u16>(one(&file), 2);
    assert_eq!(rows.to_vec().await.unwrap(), [array![1, 2], array![3, 4]]);
    refusal(
        reader.read::<u16>(one(folder.put("b.bin", raw(0..9))), 2),
        InvalidInput,
        ["b.bin", "no header"],
    )
    .await;
}

#[tokio::test]
async fn a_file_that_is_not_such_tokens_ends_the_pass_by_name() {
    let folder = Folder::new();
    let good = folder.put("good.bin", raw(0..8));
    write_npy(folder.path("wide.npy"), &array![1u32, 2]).unwrap();
    write_npy(folder.path("matrix.npy"), &Array2::<u16>::zeros((2, 2))).unwrap();
    write_npy(folder.path("cut.npy"), &array![1u16, 2, 3]).unwrap();
    folder.edit("cut.npy", |file| file.truncate(file.len() - 2));
    folder.put("stub.npy", b"\x93NUMPY\x01\x00");
    folder.put("odd.bin", [1, 2, 3]);
    folder.put("a.bin.GZ", gzip(&raw(0..8)));
    folder.put("a.idx", b"TNTIDX\0\0");
    folder.put("pointer.bin", include_bytes!("../fixtures/ordinary/pointer.txt"));
    for words in [
        ["wide.npy", "`u32`"],
        ["matrix.npy", "one axis"],
        ["cut.npy", "copy it again"],
        ["stub.npy", "ends in its header"],
        ["odd.bin", "no whole number"],
        ["a.bin.GZ", "unpack"],
        ["a.idx", "an index"],
        ["pointer.bin", "Git LFS"],
    ] {
        let files = Dataset::from_files([good.clone(), folder.path(words[0])]);
        refusal(tokens::read::<u16>(files, 2), InvalidInput, words).await;
    }
}

#[tokio::test]
async fn a_checkpoint_fits_only_the_same_rows_of_the_same_tokens() {
    let folder = Folder::new();
    folder.put("a.bin", raw(0..8));
    let rows = |overlap, length| {
        tokens::Reader::new().overlap(overlap).read::<u16>(listed(&folder, "*"), length)
    };
    let mut first = rows(0, 2);
    first.try_next().await.unwrap();
    let saved = save(&first);
    let wider = tokens::read::<u32>(listed(&folder, "*"), 2).resume(&saved).await.map(drop);
    for other in [
        rows(1, 2).resume(&saved).await.map(drop),
        rows(0, 3).resume(&saved).await.map(drop),
        wider,
    ] {
        assert_eq!(other.unwrap_err().kind(), ErrorKind::Checkpoint);
    }
    folder.put("b.bin", raw(8..10));
    let added = rows(0, 2).resume_with_changes(&saved).await.unwrap();
    assert_eq!(added.epoch(1).to_vec().await.unwrap().len(), 5);
    assert_eq!(added.to_vec().await.unwrap().len(), 3);
    std::fs::remove_file(folder.path("b.bin")).unwrap();
    folder.put("a.bin", raw(1..9));
    assert_eq!(rows(0, 2).resume(&saved).await.unwrap_err().kind(), ErrorKind::Changed);
}

#[tokio::test]
async fn four_ranks_see_each_row_once_and_read_only_their_own() {
    let folder = Folder::new();
    for file in 0..5 {
        folder.put(&format!("{file}.bin"), raw(file * 12_800..(file + 1) * 12_800));
    }
    for is_shuffled in [false, true] {
        let (mut seen, mut bytes) = (Vec::new(), 0);
        for rank in 0..4 {
            let rows = tokens::read::<u16>(listed(&folder, "*"), 64);
            let share = if is_shuffled { rows.global_shuffle(1) } else { rows }.shard(4, rank);
            seen.extend(share.clone().to_vec().await.unwrap().into_iter().flatten());
            bytes += share.stats().stages().map(|stage| stage.bytes()).sum::<u64>();
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..64_000));
        assert!((128_000..135_000).contains(&bytes), "{bytes}");
    }
}

#[tokio::test]
async fn megatron_pairs_are_read_by_document() {
    let folder = Folder::new();
    for stem in ["a.v1", "b"] {
        folder.put(&format!("{stem}.bin"), BIN);
        folder.put(&format!("{stem}.idx"), IDX);
    }
    let all = || tokens::documents::<u16>(listed(&folder, "*.bin"));
    let expected = || Dataset::range(0..300).map(|n| document(n as u16 % 150));
    assert_eq!(all().load_cardinality().await.unwrap(), Cardinality::Exact(300));
    assert_eq!(all().to_vec().await.unwrap(), expected().to_vec().await.unwrap());
    let share = |rows: Dataset<_>| rows.global_shuffle(1).shard(20, 3);
    assert_eq!(share(all()).to_vec().await.unwrap(), share(expected()).to_vec().await.unwrap());
    testing::check_source(|| share(all())).await;
}

#[tokio::test]
async fn an_index_that_does_not_fit_ends_the_pass_by_name() {
    let folder = Folder::new();
    let read = |name| tokens::documents::<u16>(one(folder.path(name)));
    folder.put("a.bin", BIN);
    refusal(read("a.bin"), ErrorKind::NotFound, ["a.idx", "no index"]).await;
    let changed = |place: usize, byte| [&IDX[..place], &[byte], &IDX[place + 1..]].concat();
    for (index, words) in [
        (b"TNTIDX\0\0".repeat(9), "kind `mmap`"),
        (changed(9, 2), "version 2"),
        (changed(17, 4), "`i32`, not `u16`"),
        (changed(17, 7), "`f32`, which is not read"),
        (changed(17, 0), "unknown type"),
        (changed(25, 0xff), "counts need"),
        (IDX[..IDX.len() - 1].to_vec(), "counts need"),
        (changed(34, 9), "sequence 1 does not start"),
        (changed(IDX.len() - 8, 149), "do not cover"),
    ] {
        folder.put("a.idx", index);
        refusal(read("a.bin"), InvalidInput, ["a.idx", words]).await;
    }
    folder.put("a.idx", IDX);
    refusal(read("a.idx"), InvalidInput, ["a.idx", "only the .bin"]).await;
    folder.put("a.bin", &BIN[2..]);
    refusal(read("a.bin"), InvalidInput, ["a.bin", "describes 750"]).await;
}
