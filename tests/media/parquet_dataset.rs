//! Many files as one dataset, and tables that are taken apart and regrouped.

use std::{collections::HashSet, sync::Arc};

use arrow_array::{ArrayRef, Int32Array, Int64Array};
use tempfile::TempDir;
use tensorfeed::{
    Batch, Cardinality, ErrorKind,
    parquet::{self, Reader, RowGroups, Table},
    prelude::*,
    storage::File,
    testing::check_resumes,
};

use crate::{
    observe::save,
    tables::{encode, groups_of, numbered, place},
};

fn folder_of(files: impl IntoIterator<Item = Vec<u8>>) -> (TempDir, Dataset<File>) {
    let folder = tempfile::tempdir().unwrap();
    for (number, bytes) in files.into_iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}.parquet")), bytes).unwrap();
    }
    let files = Dataset::list_files(folder.path().join("*.parquet"));
    (folder, files)
}

/// Files of these lengths whose ids run on, in row groups of `group`.
fn encoded(lengths: &[usize], group: usize) -> Vec<Vec<u8>> {
    let (all, mut first) = (numbered(lengths.iter().sum::<usize>() as i64), 0);
    let file = |&len: &usize| {
        let columns = all.iter().map(|(name, column)| (*name, column.slice(first, len))).collect();
        first += len;
        encode(columns, groups_of(group))
    };
    lengths.iter().map(file).collect()
}

/// The ids of a table, whose other columns must agree with them.
fn ids(table: Table) -> Vec<i64> {
    let ids = table.array::<i64>("id").unwrap().to_vec();
    let names = ids.iter().map(|id| format!("row {id}"));
    assert_eq!(table.array::<String>("name").unwrap().to_vec(), Vec::from_iter(names));
    let pairs = Vec::from_iter(ids.iter().flat_map(|&id| [id as f32, -id as f32]));
    assert_eq!(table.matrix::<f32>(["pair"]).unwrap().as_slice().unwrap(), pairs);
    assert_eq!(table.ragged::<f32>("pair").unwrap().values(), pairs);
    ids
}

fn sorted(mut ids: Vec<i64>) -> Vec<i64> {
    ids.sort_unstable();
    ids
}

async fn count<T: Send + 'static>(dataset: &Dataset<T>) -> u64 {
    dataset.clone().to_vec().await.unwrap().len() as u64
}

#[tokio::test]
async fn tables_run_across_files_and_are_counted_from_the_footers() {
    let (_folder, files) = folder_of(encoded(&[23, 0, 1, 40], 9));
    let reader = Reader::new().batch_size(10);
    let in_order = reader.read_all(RowGroups::new(files.clone()).interleave(1)).map(ids);
    assert_eq!(
        in_order.to_vec().await.unwrap(),
        Vec::from_iter(0..64).chunks(10).collect::<Vec<_>>()
    );

    let tables = reader.read_all(files.clone());
    assert_eq!(tables.load_cardinality().await.unwrap(), Cardinality::Exact(7));
    assert_eq!(
        sorted(tables.clone().map(ids).to_vec().await.unwrap().concat()),
        Vec::from_iter(0..64)
    );
    for (regrouped, expected) in [
        (tables.clone().rebatch(3), 22),
        (tables.clone().prefetch(2).shuffle_rows(20, 5, 1), 13),
        (tables.clone().shuffle(3, 1).shuffle_rows(20, Batch::new(5).drop_remainder(), 1), 12),
        (tables.clone().shuffle_rows(20, 5, 1).rebatch(30), 3),
        (tables.clone().ignore_errors().unbatch().batch(7), 10),
    ] {
        assert_eq!(regrouped.cardinality(), Cardinality::Exact(expected), "{regrouped:?}");
        assert_eq!(count(&regrouped).await, expected);
    }
    // A closure may change the number of rows.
    assert_eq!(tables.map(|table| table).rebatch(3).cardinality(), Cardinality::Unknown);

    let rows = Reader::new().columns(["id"]).read_all_as::<(i64,)>(files);
    assert_eq!((count(&rows).await, rows.cardinality()), (64, Cardinality::Exact(64)));
}

#[tokio::test]
async fn shares_hold_each_row_once_and_even_out_with_few_files() {
    let (_folder, files) = folder_of(encoded(&[30, 17], 12));
    let groups = RowGroups::new(files).shuffle(3);
    let mut orders = HashSet::new();
    for (ranks, epoch) in [(1, 0), (1, 1), (2, 0), (5, 1), (8, 2), (47, 0)] {
        let (mut all, mut steps) = (Vec::new(), HashSet::new());
        for rank in 0..ranks {
            let tables = Reader::new().batch_size(4).read_all(groups.clone().shard(ranks, rank));
            let own = tables.clone().epoch(epoch).map(ids).to_vec().await.unwrap().concat();
            assert_eq!(own.len(), (47 - rank).div_ceil(ranks));
            all.extend(own);
            let batches = tables.clone().shuffle_rows(9, 3, 1);
            let [padded, dropped] =
                [batches.clone().pad_to_even().map(drop), batches.drop_to_even().map(drop)];
            steps.insert([
                count(&tables.pad_to_even()).await,
                count(&padded).await,
                count(&dropped).await,
            ]);
        }
        let [most, fewest] = [47usize.div_ceil(ranks), 47 / ranks].map(|rows| rows as u64);
        assert_eq!(steps, [[most.div_ceil(4), most.div_ceil(3), fewest.div_ceil(3)]].into());
        orders.insert(all.clone());
        assert_eq!(sorted(all), Vec::from_iter(0..47));
    }
    // Any number of ranks makes up the one order of its epoch.
    assert_eq!(orders.len(), 3);
}

#[tokio::test]
async fn a_rank_reads_only_the_row_groups_of_its_share() {
    let mut file = encoded(&[40], 10).remove(0);
    for group in [0, 3] {
        let pages = place(&file, group, 0);
        file[pages].fill(0xff);
    }
    let (_folder, files) = folder_of([file]);
    let read = |count, rank| parquet::read_all(RowGroups::new(files.clone()).shard(count, rank));
    assert_eq!(read(4, 1).map(ids).to_vec().await.unwrap(), [Vec::from_iter(10..20)]);
    assert_eq!(read(8, 5).map(ids).to_vec().await.unwrap(), [Vec::from_iter(25..30)]);

    // Damage costs one row group.
    let error = read(1, 0).to_vec().await.unwrap_err();
    assert_eq!((error.kind(), error.record()), (ErrorKind::DamagedFile, Some(0)));
    let rest = read(1, 0).ignore_errors().map(ids).to_vec().await.unwrap();
    assert_eq!(sorted(rest.concat()), Vec::from_iter(10..30));
}

#[tokio::test]
async fn a_footer_that_cannot_be_read_cannot_be_skipped() {
    let mut bytes = encoded(&[5, 5], 5);
    bytes[1].truncate(100);
    let (_folder, files) = folder_of(bytes);
    let error = parquet::read_all(files.clone()).ignore_errors().to_vec().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.file().unwrap().ends_with("1.parquet"), "{error}");
    assert!(error.to_string().contains("cut short"), "{error}");
    assert_eq!(count(&parquet::read_all(files.filter(|file| file.name() != "1.parquet"))).await, 1);
}

#[tokio::test]
async fn shares_resume_at_every_step() {
    let (_folder, files) = folder_of(encoded(&[14, 9], 5));
    let share = || RowGroups::new(files.clone()).shuffle(1).shard(2, 1).interleave(2);
    let reader = Reader::new().batch_size(2);
    check_resumes(|| reader.read_all(share()).shuffle_rows(5, 3, 1).map(ids).repeat(2)).await;
    check_resumes(|| reader.read_all(share()).rebatch(3).map(ids).pad_to_even()).await;
    check_resumes(|| parquet::read_all_as::<(i64, String, Vec<f32>)>(share())).await;

    let saved = save(&reader.read_all(share()));
    let others = [share().shuffle(2), share().interleave(3), RowGroups::new(files.clone())];
    for other in others {
        assert_eq!(
            reader.read_all(other).resume(&saved).await.unwrap_err().kind(),
            ErrorKind::Checkpoint
        );
    }
}

#[tokio::test]
async fn long_row_groups_take_turns_of_several_tables() {
    let (_folder, files) = folder_of(encoded(&[9_000, 9_000], 9_000));
    let tables = Reader::new().batch_size(1_000).read_all(files).map(|table| ids(table)[0] / 1_000);
    let mut expected = vec![0, 1, 2, 3, 9, 10, 11, 12, 4, 5, 6, 7, 13, 14, 15, 16];
    expected.extend([8, 17]);
    assert_eq!(tables.clone().to_vec().await.unwrap(), expected);
    check_resumes(|| tables.clone().skip(13)).await;
}

#[tokio::test]
async fn tables_are_shuffled_as_any_batches_are() {
    let (_folder, files) = folder_of(encoded(&[70, 130], 60));
    let tables = || files.clone().flat_map(|file| Reader::new().batch_size(45).read(file));
    let expected = tables().map(ids).shuffle_rows(80, 16, 5).to_vec().await.unwrap();
    assert_eq!(tables().shuffle_rows(80, 16, 5).map(ids).to_vec().await.unwrap(), expected);

    let by_row = tables().unbatch().shuffle(50, 1).batch(16).map(ids).to_vec().await.unwrap();
    let by_id = tables().map(ids).unbatch().shuffle(50, 1).chunks(16).to_vec().await.unwrap();
    assert_eq!(by_row, by_id);
}

#[tokio::test]
async fn a_row_gives_its_values_and_errors_name_where_it_came_from() {
    let numbers = |values: &[Option<i64>]| {
        encode(vec![("n", Arc::new(Int64Array::from(values.to_vec())) as ArrayRef)], groups_of(2))
    };
    let (_folder, files) =
        folder_of([numbers(&[Some(1), Some(2)]), numbers(&[Some(3), Some(4), None])]);
    let mixed = parquet::read_all(files).shuffle_rows(5, 5, 1).rebatch(9);
    let table = mixed.clone().to_vec().await.unwrap().remove(0);
    let rows = mixed.unbatch().to_vec().await.unwrap();
    let values = Vec::from_iter(rows.iter().map(|row| row.get::<Option<i64>>("n").unwrap()));
    assert_eq!(values, table.array::<Option<i64>>("n").unwrap().to_vec());

    let of_row = rows.iter().find_map(|row| row.get::<i64>("n").err()).unwrap();
    for error in [of_row, table.array::<i64>("n").unwrap_err()] {
        assert_eq!((error.kind(), error.record()), (ErrorKind::BadElement, Some(2)), "{error}");
        assert!(error.file().unwrap().ends_with("1.parquet") && error.to_string().contains("`n`"));
    }
    assert_eq!(rows[0].get::<i64>("m").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn columns_are_matched_by_name_and_other_types_are_refused() {
    let wide = |value| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    let file = |columns| encode(columns, groups_of(1));
    let first = || file(vec![("a", wide(1)), ("b", wide(2))]);
    let (_folder, files) = folder_of([first(), file(vec![("b", wide(4)), ("a", wide(3))])]);
    let table = parquet::read_all(files).to_vec().await.unwrap().remove(0);
    assert_eq!(table.matrix::<i64>(["a", "b"]).unwrap().as_slice().unwrap(), [1, 2, 3, 4]);

    let twice = vec![("a", wide(3)), ("a", wide(4)), ("b", wide(5))];
    let (_folder, files) = folder_of([first(), file(twice)]);
    let error = parquet::read_all(files).to_vec().await.unwrap_err();
    assert!(error.to_string().contains("two columns have one name"), "{error}");

    let narrow = Arc::new(Int32Array::from(vec![4]));
    for (other, words) in [
        (vec![("a", wide(3)), ("b", narrow as ArrayRef)], "`b` is Int32 here and Int64 in"),
        (vec![("a", wide(3))], "`b` is missing here"),
        (vec![("a", wide(3)), ("b", wide(4)), ("c", wide(5))], "`c` is Int64 here and missing in"),
    ] {
        let (_folder, files) = folder_of([first(), file(other)]);
        let error = parquet::read_all(files).ignore_errors().to_vec().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(
            error.to_string().contains(words) && error.to_string().contains("0.parquet"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_tall_matrix_of_many_columns_has_each_value_in_its_place() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let column = |place: usize| {
        Arc::new(Int32Array::from_iter_values((0..1_300).map(|row| 10 * row + place as i32)))
    };
    let columns = names.iter().enumerate().map(|(place, name)| (*name, column(place) as ArrayRef));
    let (_folder, files) = folder_of([encode(columns.collect(), groups_of(2_000))]);
    let table = Reader::new().batch_size(2_000).read_all(files).to_vec().await.unwrap().remove(0);
    let stored = table.matrix::<i32>(names).unwrap();
    assert_eq!(stored.as_slice().unwrap(), Vec::from_iter(0..13_000));
    assert_eq!(table.matrix::<i64>(names).unwrap(), stored.mapv(i64::from));
}

#[tokio::test]
async fn a_shuffled_row_knows_its_file_and_number() {
    let (_folder, files) = folder_of(encoded(&[30, 30], 7));
    for table in parquet::read_all(files).shuffle_rows(40, 8, 1).to_vec().await.unwrap() {
        for (row, id) in ids(table.clone()).into_iter().enumerate() {
            let origin = table.origin(row);
            assert!(origin.file().ends_with(&format!("{}.parquet", id / 30)));
            assert_eq!(origin.record(), id as u64 % 30);
        }
    }
}

#[tokio::test]
async fn shares_take_new_files_with_the_next_epoch() {
    let encoded = encoded(&[30, 31, 29], 7);
    let (folder, _) = folder_of(encoded[..2].to_vec());
    let build = || {
        let groups =
            RowGroups::new(Dataset::list_files(folder.path().join("*"))).shuffle(1).shard(3, 2);
        Reader::new().batch_size(4).read_all(groups).map(ids).pad_to_even()
    };
    let (whole, mut running) = (build().to_vec().await.unwrap(), build());
    running.try_next().await.unwrap();
    std::fs::write(folder.path().join("2.parquet"), &encoded[2]).unwrap();
    let resumed = build().resume_with_changes(&save(&running)).await.unwrap();
    assert_eq!(resumed.epoch(0).to_vec().await.unwrap(), whole[1..]);
    assert_eq!(count(&resumed.epoch(1)).await, 8);
}

#[tokio::test]
async fn the_same_rows_in_another_order_are_other_content() {
    let file = |ids: [i64; 4]| {
        let column: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
        encode(vec![("id", column)], groups_of(9))
    };
    let (folder, _) = folder_of([file([1, 2, 3, 4])]);
    let path = folder.path().join("0.parquet");
    let build = || Reader::new().batch_size(1).read(&path);
    let mut running = build();
    running.try_next().await.unwrap();
    assert_eq!(file([1, 2, 3, 4]).len(), file([1, 3, 2, 4]).len());
    std::fs::write(&path, file([1, 3, 2, 4])).unwrap();
    let error = build().resume(&save(&running)).await.unwrap().to_vec().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Changed);
}
