//! Cut, corrupt and boastful files.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use parquet::{
    basic::{Compression, Encoding},
    file::properties::WriterVersion,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tensorfeed::{
    DatasetExt, ErrorKind,
    parquet::{Reader, read, read_as},
};

use crate::{
    observe::run,
    tables::{encode, groups_of, numbered, place, store},
};

/// Notes the largest allocation of any test in this program.
struct Watched(AtomicUsize);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` took it from the same allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched(AtomicUsize::new(0));

/// The message of the one error that the file ends with.
async fn refusal(reader: Reader, file: &[u8]) -> String {
    let (_folder, path) = store(file);
    let mut tables = reader.read(&path);
    let error = tables.next().await.unwrap().unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::DamagedFile, path.to_str()), "{error}");
    assert!(tables.next().await.is_none());
    error.to_string()
}

#[tokio::test]
async fn a_cut_file_is_one_error() {
    let file = encode(numbered(9), groups_of(4));
    for len in (4..file.len()).step_by(37).chain([file.len() - 1]) {
        let message = refusal(Reader::new(), &file[..len]).await;
        assert!(message.contains("cut short") || len == 4, "{message}");
    }
}

#[tokio::test]
async fn other_files_are_named() {
    for (file, words) in [
        (&b""[..], "an empty file"),
        (b"id,name\n1,a\n", "starts \"id,name"),
        (b"PAR1\xFF\xFF\xFF\x7FPAR1", "claims 2147483647 of its 12 bytes"),
    ] {
        let message = refusal(Reader::new(), file).await;
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn a_whole_file_that_cannot_be_read_cannot_be_skipped() {
    for (file, words) in [
        (&b"\x1F\x8B\x08\0\0\0\0\0\0\0"[..], "compressed as a whole"),
        (b"PARE\0\0\0\0PARE", "encrypted"),
    ] {
        let (_folder, path) = store(file);
        let error = Reader::new().read(&path).ignore_errors().try_next().await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn the_rows_before_the_damage_are_kept() {
    let mut file = encode(numbered(12), groups_of(4));
    let second = place(&file, 1, 2);
    file[second].fill(0xFF);
    let (_folder, path) = store(&file);
    let lengths = Reader::new().batch_size(3).read(&path).map(|table| table.len());
    assert_eq!(run(lengths).await, [Ok("3".into()), Ok("1".into()), Err(ErrorKind::DamagedFile)]);
    let error = read_as::<serde_json::Value>(&path).skip(4).try_next().await.unwrap_err();
    assert!(error.record() == Some(4) && error.to_string().contains("`pair"), "{error}");
}

#[tokio::test]
async fn the_limit_counts_only_the_chosen_columns() {
    let file = encode(numbered(1000), groups_of(1000));
    let limited = Reader::new().max_row_group_bytes(15_000);
    assert!(refusal(limited.clone(), &file).await.contains("raise `max_row_group_bytes`"));
    let (_folder, path) = store(&file);
    assert!(limited.columns(["id"]).read(path).try_next().await.is_ok());
}

#[tokio::test]
async fn a_page_that_fails_its_checksum_is_damage() {
    let mut file = include_bytes!("data/checksums.parquet").to_vec();
    let (_folder, path) = store(&file);
    assert_eq!(run(read(path).map(|table| table.len())).await, [Ok("3".into())]);
    let last = place(&file, 0, 0).end - 1;
    file[last] ^= 1;
    assert!(refusal(Reader::new(), &file).await.contains("checksum"));
}

#[tokio::test]
async fn a_schema_too_deep_for_the_stack_is_refused() {
    // A version, then a list of 16,384 optional groups that each have one child.
    let mut footer = b"\x15\x02\x19\xFC\x80\x80\x01".to_vec();
    footer.extend(b"\x35\x02\x18\x01a\x15\x02\x00".repeat(16_384));
    footer.push(0);
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert!(refusal(Reader::new(), &file).await.contains("nests 16384 levels"));
}

#[tokio::test]
async fn corruption_causes_no_panic_and_no_large_allocation() {
    let delta = |encoding| {
        groups_of(150).set_dictionary_enabled(false).set_column_encoding("name".into(), encoding)
    };
    let mut rng = StdRng::seed_from_u64(1);
    let rounds = std::env::var("TENSORFEED_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    for how in [
        groups_of(150),
        groups_of(150).set_compression(Compression::SNAPPY),
        delta(Encoding::DELTA_LENGTH_BYTE_ARRAY),
        delta(Encoding::DELTA_BYTE_ARRAY).set_writer_version(WriterVersion::PARQUET_2_0),
    ] {
        let clean = encode(numbered(200), how);
        let (_folder, path) = store(&clean);
        assert_eq!(run(read(&path).map(|table| table.len())).await, [Ok("200".into())]);
        let mut refused = 0;
        for _ in 0..rounds {
            // Sizes and counts gather at the start of a column, and in the footer.
            let column = place(&clean, rng.random_range(0..2), rng.random_range(0..3));
            let hot = [column.start..column.start + 60, clean.len() - 1200..clean.len(), column];
            let at = rng.random_range(0..3);
            let at = rng.random_range(hot[at].clone());
            let patches: [&[u8]; 3] =
                [&[rng.random()], b"\xFE\xFF\xFF\xFF\x07", b"\xFE\xFF\xFF\x7F"];
            let mut file = clean.clone();
            file[at..].iter_mut().zip(patches[rng.random_range(0..3)]).for_each(|(a, b)| *a = *b);
            fs::write(&path, file).unwrap();
            let seen = run(read(&path).map(|table| table.ragged::<f32>("pair").is_ok())).await;
            if let Some(first) = seen.iter().position(Result::is_err) {
                assert_eq!(seen[first..], [Err(ErrorKind::DamagedFile)], "at byte {at}");
                refused += 1;
            }
            let largest = ALLOCATOR.0.load(Relaxed);
            assert!(largest < 32 << 20, "{largest} bytes were allocated, at byte {at}");
        }
        assert!(refused > rounds / 5, "only {refused} were refused");
    }
}
