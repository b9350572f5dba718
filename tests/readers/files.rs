use bytes::Bytes;
use tensorfeed::{
    ErrorKind::{DamagedFile, NotFound},
    files::{self, Reader},
    prelude::*,
    testing,
};

use crate::{Folder, assert_error, gzip, number, numbered};

#[tokio::test]
async fn whole_files_are_decompressed_unless_raw() {
    let folder = Folder::new();
    let stored = [b"plain".to_vec(), gzip(b"packed"), Vec::new(), gzip(b"")];
    for (name, content) in ["a", "b", "c", "d"].iter().zip(&stored) {
        folder.put(name, content);
    }
    let listed = || Dataset::list_files(folder.path("*"));
    let expected = ["plain", "packed", "", ""];
    assert_eq!(listed().interleave(3, files::read).to_vec().await.unwrap(), expected);
    assert_eq!(listed().map_async(3, files::load).to_vec().await.unwrap(), expected);
    let raw = Reader::new().raw();
    assert_eq!(listed().map_async(3, move |file| raw.load(file)).to_vec().await.unwrap(), stored);

    folder.put("b2", &stored[1][..15]);
    assert_error(&files::load(folder.path("b2")).await.unwrap_err(), DamagedFile, "cut short");
    testing::check_resumes(|| listed().interleave(3, files::read)).await;
}

#[tokio::test]
async fn a_whole_file_that_is_too_large_can_be_skipped_and_a_missing_one_cannot() {
    let (folder, reader) = (Folder::new(), Reader::new().max_file_bytes(100));
    for content in [vec![0; 101], gzip(&[0; 101])] {
        let file = folder.put("a", content);
        assert_error(&reader.load(&file).await.unwrap_err(), DamagedFile, "limit");
        assert!(reader.read(&file).ignore_errors().to_vec().await.unwrap().is_empty());
    }
    let error = reader.read(folder.path("gone")).ignore_errors().to_vec().await.unwrap_err();
    assert_error(&error, NotFound, "gone");
}

#[tokio::test]
async fn writing_replaces_a_whole_file_or_leaves_no_trace() {
    let folder = Folder::new();
    for content in [vec![7; 3 << 20], b"short".to_vec(), Vec::new()] {
        let file = files::write(folder.path("new/a"), content.clone()).await.unwrap();
        assert_eq!(file.size(), Some(content.len() as u64));
        assert_eq!(files::load(file).await.unwrap(), content);
    }
    let packed = files::write(folder.path("b"), gzip(b"x")).await.unwrap();
    assert_eq!(Reader::new().raw().load(packed).await.unwrap(), gzip(b"x"));

    let error = files::write(folder.path("new"), "over a folder").await.unwrap_err();
    assert!(error.file().is_some_and(|file| file.ends_with("new")), "{error}");
    assert_eq!(folder.names(), ["b", "new"]);
}

#[tokio::test]
async fn fixed_records_resume_at_every_step() {
    let folder = Folder::new();
    let body = numbered(0..9, 20_000).to_vec().await.unwrap().concat();
    let content = [&b"head"[..], &body, b"end"].concat();
    let reader = Reader::new().header_bytes(4).footer_bytes(3);
    for file in [folder.put("a", &content), folder.put("b", gzip(&content))] {
        let records = || reader.records(&file, 80_000).map(number);
        assert!(records().to_vec().await.unwrap().into_iter().eq(0..9));
        testing::check_resumes(records).await;
    }
}

#[tokio::test]
async fn a_stream_gives_the_same_pieces_however_the_file_is_stored() {
    let folder = Folder::new();
    let content = Bytes::from(numbered(0..9999, 15).to_vec().await.unwrap().concat());
    for file in [folder.put("a", &content), folder.put("b", gzip(&content))] {
        assert!(files::stream(&file).to_vec().await.unwrap().iter().eq(content.chunks(1 << 16)));
        testing::check_resumes(|| files::stream(&file).map(number)).await;
    }
}
