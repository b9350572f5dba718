use std::fs;

use tensorfeed::{ErrorKind, csv, prelude::*, text, tfrecord};

use crate::{all, assert_says, read, write_numbers};

#[tokio::test]
async fn an_old_checkpoint_shows_which_records_make_the_next_batch() {
    let folder = tempfile::tempdir().unwrap();
    (0..4).for_each(|n| write_numbers(folder.path().join(n.to_string()), 100 * n..100 * n + 100));
    let files = || Dataset::list_files(folder.path().join("*"));
    let parse = |line: String| [line.parse::<u64>().unwrap()];
    let plain = || files().interleave(2, text::read).shuffle(50, 1).map(parse).batch(8);
    let lines = files().interleave(2, |file| text::read(file).with_origins());
    let traced = lines.shuffle(50, 1).map(move |(line, origin)| (parse(line), origin)).batch(8);

    let (_, saved) = read(plain(), 20).await;
    let (batches, saved) = read(traced.resume(&saved).await.unwrap(), 1).await;
    let (numbers, origins) = &batches[0];
    for (number, origin) in numbers.iter().zip(origins) {
        assert_eq!(origin.file(), folder.path().join((number / 100).to_string()).to_str().unwrap());
        assert_eq!(origin.record(), number % 100);
    }
    let whole = all(plain()).await;
    assert_eq!(*numbers, whole[20]);
    assert_eq!(all(plain().resume(&saved).await.unwrap()).await, whole[21..]);
}

#[tokio::test]
async fn origins_keep_random_access_and_its_order() {
    let folder = tempfile::tempdir().unwrap();
    let writer = tfrecord::Writer::new().shard_records(10).index();
    let records = Dataset::range(0..30).map(|n| n.to_string());
    writer.write_shards(folder.path().join("a"), records).await.unwrap();
    let indexed = || tfrecord::indexed(Dataset::list_files(folder.path().join("*")));
    let (_, saved) = read(indexed().global_shuffle(1).shard(2, 1), 4).await;
    let traced = indexed().with_origins().global_shuffle(1).shard(2, 1);
    let (records, origins): (Vec<_>, Vec<_>) =
        all(traced.resume(&saved).await.unwrap()).await.into_iter().unzip();
    assert_eq!(records, all(indexed().global_shuffle(1).shard(2, 1)).await[4..]);
    for (record, origin) in records.iter().zip(origins) {
        assert_eq!(all(tfrecord::read(origin.file())).await[origin.record() as usize], record);
    }
}

#[tokio::test]
async fn an_origin_counts_records_as_an_error_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tfrecord");
    tfrecord::write(&path, Dataset::from_items(["one", "two", "six"])).await.unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[19 + 12] ^= 1;
    fs::write(&path, bytes).unwrap();
    let mut records = tfrecord::read(&path).prefetch(1).with_origins().map(|(_, at)| at.record());
    assert_eq!(records.try_next().await.unwrap(), Some(0));
    assert_eq!(records.try_next().await.unwrap_err().record(), Some(1));
    assert_eq!(records.try_next().await.unwrap(), Some(2));

    fs::write(&path, "a,b\n1,2\n").unwrap();
    let (_, origin) = all(csv::read(&path).with_origins()).await.remove(0);
    assert_eq!(origin.to_string(), format!("{}, record 0", path.display()));
}

#[tokio::test]
async fn after_a_stage_that_moves_elements_it_is_an_error() {
    let error = text::read("a.txt").shuffle(5, 1).with_origins().to_vec().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_says(&error, &["with_origins", "reader"]);
}
