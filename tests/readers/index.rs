use bytes::Bytes;
use tensorfeed::{
    Cardinality,
    ErrorKind::{BadElement, Changed, DamagedFile, InvalidInput, NotFound},
    prelude::*,
    testing,
    tfrecord::{self, Compression, Reader, Writer},
};

use crate::{Folder, assert_error, number, numbered, observe};

const FORMAT_1: &[u8] = include_bytes!("fixtures/format-1.index");

fn indexed(folder: &Folder) -> Dataset<Bytes> {
    tfrecord::indexed(Dataset::list_files(folder.path("*")))
}

async fn one_file(records: Dataset<Bytes>) -> Folder {
    let folder = Folder::new();
    Writer::new().index().write(folder.path("a"), records).await.unwrap();
    folder
}

#[tokio::test]
async fn format_1_is_still_read_and_both_ways_of_building_give_it() {
    let records = || Dataset::from_items(["", "one", "three"].map(Bytes::from));
    let folder = one_file(records()).await;
    assert_eq!(std::fs::read(folder.path(".a.index")).unwrap(), FORMAT_1);
    folder.put(".a.index", "");
    assert_eq!(tfrecord::build_index(folder.path("a")).await.unwrap(), 3);
    assert_eq!(std::fs::read(folder.path(".a.index")).unwrap(), FORMAT_1);
    folder.put(".a.index", FORMAT_1);
    assert_eq!(indexed(&folder).to_vec().await.unwrap(), records().to_vec().await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_global_shuffle_matches_that_of_a_range() {
    let folder = Folder::new();
    let sized = |n: i64| Bytes::from(format!("{n:04}").repeat(1 + (n * n % 700) as usize));
    let writer = Writer::new().index().shard_records(2500);
    writer.write_shards(folder.path("b"), Dataset::range(0..9000).map(sized)).await.unwrap();
    for empty in ["a", "b-00001.zzz", "c"] {
        writer.write(folder.path(empty), numbered(0..0, 1)).await.unwrap();
    }
    let records = indexed(&folder);
    assert_eq!(records.cardinality(), Cardinality::Unknown);
    assert_eq!(records.load_cardinality().await.unwrap(), Cardinality::Exact(9000));
    let range = || Dataset::range(0..9000);
    for (found, expected) in [
        (records.clone(), range()),
        (records.clone().global_shuffle(3), range().global_shuffle(3)),
        (indexed(&folder).global_shuffle(3).shard(7, 2), range().global_shuffle(3).shard(7, 2)),
    ] {
        assert!(found.to_vec().await.unwrap() == expected.map(sized).to_vec().await.unwrap());
    }
}

#[tokio::test]
async fn resumes_at_every_step_and_after_a_move() {
    let (folder, moved) = (Folder::new(), Folder::new());
    let writer = Writer::new().index().shard_records(4);
    writer.write_shards(folder.path("a"), numbered(0..11, 1)).await.unwrap();
    testing::check_resumes(|| indexed(&folder)).await;
    testing::check_resumes(|| indexed(&folder).global_shuffle(1).repeat(2)).await;

    let mut first = indexed(&folder).global_shuffle(1);
    first.try_next().await.unwrap();
    for name in folder.names() {
        std::fs::copy(folder.path(&name), moved.path(&name)).unwrap();
    }
    let resumed = indexed(&moved).global_shuffle(1).resume(&observe::save(&first)).await.unwrap();
    assert_eq!(resumed.to_vec().await.unwrap(), first.to_vec().await.unwrap());
}

#[tokio::test]
async fn a_stale_index_ends_the_pass() {
    let folder = one_file(numbered(0..4, 2)).await;
    let same_size = Dataset::from_items([1, 15, 8, 8]).map(|len| Bytes::from(vec![0; len]));
    for records in [numbered(0..5, 2), numbered(10..14, 2), same_size] {
        tfrecord::write(folder.path("a"), records).await.unwrap();
        let error = indexed(&folder).ignore_errors().to_vec().await.unwrap_err();
        assert_error(&error, Changed, "build_index");
    }
}

#[tokio::test]
async fn a_corrupt_record_is_one_bad_element() {
    let folder = one_file(numbered(0..3, 1)).await;
    for at in 20..40 {
        folder.edit("a", |file| file[at] ^= 1);
        let items = observe::run(indexed(&folder).map(number)).await;
        assert_eq!(items, [Ok("0".into()), Err(BadElement), Ok("2".into())], "byte {at}");
        folder.edit("a", |file| file[at] ^= 1);
    }
}

#[tokio::test]
async fn an_index_that_cannot_be_used_says_why() {
    let folder = one_file(numbered(0..3, 1)).await;
    let error =
        |records: Dataset<Bytes>| async { records.ignore_errors().to_vec().await.unwrap_err() };
    let files = Dataset::list_files(folder.path("*"));
    let limited = Reader::new().max_record_bytes(3).indexed(files.clone());
    assert_error(&error(limited).await, InvalidInput, "max_record_bytes");
    let endless = Dataset::from_files([folder.path("a")]).repeat_forever();
    assert_error(&error(tfrecord::indexed(endless)).await, InvalidInput, "finite");
    assert_error(&error(tfrecord::indexed(files.repeat_forever())).await, InvalidInput, "finite");

    folder.edit(".a.index", |index| index[15] ^= 1);
    assert_error(&error(indexed(&folder)).await, InvalidInput, "damaged");
    folder.edit(".a.index", |index| index[8] = 2);
    assert_error(&error(indexed(&folder)).await, InvalidInput, "format 2");
    std::fs::remove_file(folder.path(".a.index")).unwrap();
    assert_error(&error(indexed(&folder)).await, NotFound, "build_index");
}

#[tokio::test]
async fn compressed_and_damaged_files_get_no_index() {
    let (folder, gzip) = (Folder::new(), Writer::new().compression(Compression::Gzip));
    let file = gzip.write(folder.path("a"), numbered(0..3, 1)).await.unwrap();
    assert_error(&tfrecord::build_index(file).await.unwrap_err(), InvalidInput, "gzip");
    assert_error(&gzip.index().create(folder.path("b")).await.unwrap_err(), InvalidInput, "gzip");
    let error = tfrecord::build_index(folder.put("a", "no records here")).await.unwrap_err();
    assert_error(&error, DamagedFile, "not a TFRecord");
    assert_eq!(folder.names(), ["a"]);
}
