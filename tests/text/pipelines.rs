//! The three readers in whole pipelines: many files, compression, errors, limits and resumes.

use std::io::Write;

use tensorfeed::{ErrorKind, csv, jsonl, prelude::*, testing::check_resumes, text};

use crate::{Folder, refusal, utf16};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
}

/// Three files that differ in encoding, compression and notation, each with ids of its own.
fn tables(rows: i64) -> Folder {
    let body = |from: i64, row: fn(i64) -> String| (from..from + rows).map(row).collect::<String>();
    let folder = Folder::new();
    folder.write("a.csv", "x,id\n".to_owned() + &body(0, |id| format!("{id}.5,{id}\n")));
    let wide = body(rows, |id| format!("{id};\"two\r\nlines\";{id},5\r\n"));
    folder.write("b.csv", utf16(&format!("\u{FEFF}Title\r\n\r\nID;note;X\r\n{wide}")));
    let packed = body(2 * rows, |id| format!("{id}\t{id}.5\r"));
    folder.write("c.csv", gzip(&format!("id\tx\r{packed}")));
    folder
}

fn shuffled(folder: &Folder, buffer: usize) -> Dataset<csv::Row> {
    Dataset::list_files(folder.pattern("*.csv")).interleave(2, csv::read).shuffle(buffer, 7)
}

#[tokio::test]
async fn every_row_reaches_the_arrays_once() {
    let folder = tables(5000);
    let columns = csv::Columns::<f32>::new(["x"]).label::<i64>("id");
    let batches =
        shuffled(&folder, 1000).batch(512).try_par_map(2, move |rows| columns.parse(&rows));
    let mut ids = Vec::new();
    for (features, labels) in batches.to_vec().await.unwrap() {
        assert_eq!(features.column(0), labels.mapv(|id| id as f32 + 0.5));
        ids.extend(labels);
    }
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..15_000));
}

#[tokio::test]
async fn rows_resume_at_every_step() {
    let folder = tables(5);
    check_resumes(|| shuffled(&folder, 3)).await;
}

#[tokio::test]
async fn a_resume_deep_in_a_file_keeps_its_header_encoding_and_line_numbers() {
    let folder = tables(30_000);
    for name in ["a.csv", "b.csv", "c.csv"] {
        let build = || csv::read(folder.pattern(name));
        let mut unbroken = build();
        for _ in 0..29_900 {
            unbroken.try_next().await.unwrap();
        }
        let resumed = build().resume(&unbroken.checkpoint().unwrap()).await.unwrap();
        let (resumed, rest) = (resumed.to_vec().await.unwrap(), unbroken.to_vec().await.unwrap());
        assert_eq!(resumed.len(), 100);
        assert_eq!(format!("{resumed:?}"), format!("{rest:?}"));
    }
}

#[tokio::test]
async fn lines_and_values_resume_at_every_step() {
    let folder = Folder::new();
    folder.write("a", utf16("\u{FEFF}1\r\n\r\n[2]\r\n"));
    folder.write("b", gzip("3\n4\n5"));
    let files = || Dataset::list_files(folder.pattern("*"));
    check_resumes(|| files().interleave(2, text::read)).await;
    check_resumes(|| files().interleave(2, jsonl::read::<u8>)).await;
}

#[tokio::test]
async fn a_checkpoint_belongs_to_its_settings_but_not_to_its_limits() {
    let folder = tables(3);
    let read = |reader: csv::Reader| reader.read(folder.pattern("a.csv"));
    let mut rows = read(csv::Reader::new());
    rows.try_next().await.unwrap();
    let saved = rows.checkpoint().unwrap();
    let error = read(csv::Reader::new().header(false)).resume(&saved).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    let raised = read(csv::Reader::new().max_row_bytes(usize::MAX)).resume(&saved).await.unwrap();
    assert_eq!(raised.to_vec().await.unwrap().len(), 2);
}

#[tokio::test]
async fn bad_rows_and_damaged_files_can_be_skipped() {
    let folder = Folder::new();
    folder.write("a.csv", "x,y\n1,1\n2\n3,three\n4,4\n5,\"5\n6,6\n");
    folder.write("b.csv", "x,y\n7,7\n");
    let columns = csv::Columns::<u8>::new(["x", "y"]);
    let checked = Dataset::list_files(folder.pattern("*.csv"))
        .interleave(1, csv::read)
        .try_map(move |row| columns.parse(std::slice::from_ref(&row)).map(|array| array[[0, 0]]));
    assert_eq!(checked.ignore_errors().to_vec().await.unwrap(), [1, 4, 7]);
}

#[tokio::test]
async fn a_small_archive_of_one_huge_line_is_refused() {
    let folder = Folder::new();
    let huge = |start: &str| {
        let megabyte = zstd::encode_all(&[b'a'; 1 << 20][..], 1).unwrap();
        folder.write(
            "a",
            [zstd::encode_all(start.as_bytes(), 1).unwrap(), megabyte.repeat(10_000)].concat(),
        )
    };
    let errors = [
        refusal(text::read(huge("1\n")).to_vec().await, &["line 2", "67108864", "max_line_bytes"]),
        refusal(jsonl::read::<u8>(huge("1\n")).to_vec().await, &["line 2", "max_line_bytes"]),
        refusal(csv::read(huge("a\n")).to_vec().await, &["line 2", "max_row_bytes"]),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::DamagedFile));
}

#[tokio::test]
async fn text_is_read_as_written_whatever_its_line_ends() {
    let folder = Folder::new();
    for ending in ["\n", "\r\n", "\r"] {
        let file = folder.write("a.txt", ["\u{FEFF}a\u{2028}b\x0c", "", "café "].join(ending));
        assert_eq!(text::read(&file).to_vec().await.unwrap(), ["a\u{2028}b\x0c", "", "café "]);
    }
    let file = folder.write("a.txt", b"one\ncaf\xe9\n");
    refusal(text::read(&file).to_vec().await, &["a.txt, line 2", "caf", "Reader::encoding"]);
}

#[test]
fn a_limit_of_zero_panics() {
    let settings: [fn(); 5] = [
        || drop(text::Reader::new().max_line_bytes(0)),
        || drop(jsonl::Reader::new().max_line_bytes(0)),
        || drop(csv::Reader::new().max_row_bytes(0)),
        || drop(csv::Reader::new().max_field_bytes(0)),
        || drop(csv::Reader::new().max_columns(0)),
    ];
    for (index, set) in settings.into_iter().enumerate() {
        assert!(std::panic::catch_unwind(set).is_err(), "setting {index}");
    }
}
