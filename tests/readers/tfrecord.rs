use tensorfeed::{
    ErrorKind::{Changed, DamagedFile, NotFound},
    prelude::*,
    testing,
    tfrecord::{self, Compression, Reader, Writer},
};

use crate::{Folder, assert_error, number, numbered, observe};

#[tokio::test]
async fn resumes_at_every_step_in_each_compression() {
    let folder = Folder::new();
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        // Each plain file takes several blocks, so resumes start from marks in its middle.
        let repeats = if compression == Compression::None { 25_000 } else { 1 };
        let writer = Writer::new().compression(compression).shard_records(7);
        let shards = writer.write_shards(folder.path("a"), numbered(0..18, repeats)).await.unwrap();
        let records = || Dataset::from_files(&shards).interleave(2, tfrecord::read).map(number);
        testing::check_resumes(records).await;
        testing::check_resumes(|| records().shuffle(4, 1).repeat(2).batch(5)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn records_that_are_kept_stay_whole_while_the_memory_of_others_is_reused() {
    let folder = Folder::new();
    let record = |n: i64| vec![n as u8; 900 + (n as usize * 37) % 3_000];
    let written = Dataset::range(0..4_000).map(record);
    let shards = Writer::new().write_shards(folder.path("a"), written).await.unwrap();
    let records = tfrecord::read(&shards[0]).enumerate();
    let mut thinned = records.filter(|(n, _)| n % 5 == 0);
    let mut kept = Vec::new();
    while let Some(pair) = thinned.try_next().await.unwrap() {
        kept.push(pair);
    }
    assert_eq!(kept.len(), 800);
    assert!(kept.iter().all(|(n, bytes)| *bytes == record(*n as i64)));
    observe::until("the spare buffers are freed", || thinned.stats().memory_held() == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_file_gives_one_error_and_the_next_file_follows() {
    let folder = Folder::new();
    Writer::new().shard_records(3).write_shards(folder.path("a"), numbered(0..9, 1)).await.unwrap();
    folder.edit("a-00001.tfrecord", |file| file[20] ^= 1);
    let records =
        || Dataset::list_files(folder.path("a-*")).interleave(1, tfrecord::read).map(number);
    let errors = observe::run(records()).await.into_iter().filter_map(Result::err);
    assert_eq!(errors.collect::<Vec<_>>(), [DamagedFile]);
    assert_eq!(records().ignore_errors().to_vec().await.unwrap(), [0, 1, 2, 3, 6, 7, 8]);
    testing::check_resumes(records).await;
}

#[tokio::test]
async fn a_cut_in_a_header_names_file_record_and_offset() {
    let folder = Folder::new();
    tfrecord::write(folder.path("a"), numbered(0..3, 1)).await.unwrap();
    folder.edit("a", |file| file.truncate(45));
    let error = tfrecord::read(folder.path("a")).to_vec().await.unwrap_err();
    let place = format!("tfrecord: {}, record 2, byte 40: ", folder.path("a").display());
    assert_error(&error, DamagedFile, &(place + "the file is cut short, 5 bytes into"));
}

#[tokio::test]
async fn names_say_nothing_about_compression() {
    let folder = Folder::new();
    let record = vec![7; 35_615];
    for (name, compression) in [("a.gz", Compression::None), ("a.tfrecord", Compression::Gzip)] {
        let records = Dataset::once(record.clone());
        Writer::new().compression(compression).write(folder.path(name), records).await.unwrap();
        assert_eq!(std::fs::read(folder.path(name)).unwrap()[..2], [0x1f, 0x8b]);
        assert_eq!(tfrecord::read(folder.path(name)).to_vec().await.unwrap(), [&record[..]]);
    }
}

#[tokio::test]
async fn the_record_limit_can_be_changed() {
    let folder = Folder::new();
    let file = tfrecord::write(folder.path("a"), numbered(0..2, 1 << 19)).await.unwrap();
    let read = |limit| Reader::new().max_record_bytes(limit).read(&file).map(number).to_vec();
    assert_eq!(read(2 << 20).await.unwrap(), [0, 1]);
    assert_error(&read((2 << 20) - 1).await.unwrap_err(), DamagedFile, "max_record_bytes");
}

#[tokio::test]
async fn a_missing_file_cannot_be_skipped() {
    let folder = Folder::new();
    let error = tfrecord::read(folder.path("gone")).ignore_errors().to_vec().await.unwrap_err();
    assert_error(&error, NotFound, "gone");
}

#[tokio::test]
async fn a_resume_notices_a_changed_file_that_no_listing_covers() {
    let folder = Folder::new();
    for compression in [Compression::None, Compression::Gzip] {
        let writer = Writer::new().compression(compression);
        writer.write(folder.path("a"), numbered(0..5, 1)).await.unwrap();
        let records = || Dataset::once(folder.path("a")).interleave(1, tfrecord::read);
        let mut first = records();
        first.try_next().await.unwrap();
        let saved = observe::save(&first);
        writer.write(folder.path("a"), numbered(10..90, 1)).await.unwrap();
        let error = records().resume(&saved).await.unwrap().to_vec().await.unwrap_err();
        assert_error(&error, Changed, "when the checkpoint was taken");
    }
}
