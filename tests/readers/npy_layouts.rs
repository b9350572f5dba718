//! float16, Fortran order and `.npz` files.

use std::io::Write;

use flate2::{Compression, Crc, write::DeflateEncoder};
use ndarray::{Array, Array1, Array2, ArrayD, Dimension, IxDyn, ShapeBuilder, array};
use ndarray_npy::WriteNpyExt;
use tensorfeed::{
    Cardinality,
    ErrorKind::{Checkpoint, DamagedFile, InvalidInput},
    Resources,
    npy::{self, Reader},
    prelude::*,
    testing,
};

use crate::{Folder, assert_error, gzip};

const STORED: u16 = 0;
const DEFLATED: u16 = 8;

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/ordinary/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A `.npy` file whose elements count up from 0 in C order, however they are stored.
fn counting(shape: &[usize], fortran: bool) -> Vec<u8> {
    let number = |at: IxDyn| at.slice().iter().zip(shape).fold(0, |n, (i, len)| n * len + i) as u32;
    let mut file = Vec::new();
    Array::from_shape_fn(IxDyn(shape).set_f(fortran), number).write_npy(&mut file).unwrap();
    assert_eq!(file.windows(4).any(|word| word == b"True"), fortran);
    file
}

/// The number of each row of such a file, which must be whole.
fn numbers(rows: Dataset<ArrayD<u32>>) -> Dataset<i64> {
    rows.map(|row| {
        let elements = row.as_slice().expect("the standard layout");
        let (first, len) = (elements[0], elements.len() as u32);
        assert!(first % len == 0 && elements.iter().copied().eq(first..first + len), "{row}");
        (first / len).into()
    })
}

fn npz(method: u16, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    let word = |len: usize| (len as u32).to_le_bytes();
    for (name, content) in arrays {
        let (name, mut crc, mut data) = (format!("{name}.npy"), Crc::new(), content.to_vec());
        crc.update(content);
        if method == DEFLATED {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
            data = encoder.write_all(content).and_then(|()| encoder.finish()).unwrap();
        }
        let sizes = [crc.sum() as usize, data.len(), content.len(), name.len()].map(word).concat();
        let common = [&[20, 0, 0, 0][..], &method.to_le_bytes(), &[0, 0, 33, 0], &sizes].concat();
        let name = name.as_bytes();
        directory
            .extend([b"PK\x01\x02\x14\0", &common[..], &[0; 10], &word(file.len()), name].concat());
        file.extend([b"PK\x03\x04", &common[..], name, &data].concat());
    }
    let count = (arrays.len() as u16).to_le_bytes();
    let place = [directory.len(), file.len()].map(word).concat();
    [&file[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &place, &[0, 0]].concat()
}

/// The rows of `array` from each kind of file, and whether that has random access.
fn in_every_container(folder: &Folder, array: &[u8]) -> [(Dataset<i64>, bool); 4] {
    let arrays = [("before", &counting(&[9], false)[..]), ("x", array), ("after", b"surplus")];
    let x = Reader::new().array("x");
    [
        (numbers(npy::read(folder.put("plain", array))), true),
        (numbers(npy::read(folder.put("gzip", gzip(array)))), false),
        (numbers(x.read(folder.put("stored", npz(STORED, &arrays)))), true),
        (numbers(x.read(folder.put("deflated", npz(DEFLATED, &arrays)))), false),
    ]
}

/// Makes blocks and bands short.
fn little_memory() -> Resources {
    Resources::new().memory_bytes(64 << 10)
}

#[tokio::test]
async fn files_from_numpy_give_its_values() {
    let expected = [array![0., 0.25], array![0.5, 0.75], array![1., 1.25]];
    let named = |name| Reader::new().array(name);
    for rows in [
        npy::read::<Array1<f64>>(fixture("half.npy")),
        npy::read(fixture("fortran.npy")),
        named("x").read(fixture("arrays.npz")),
        named("x.npy").read(fixture("arrays.npz")),
    ] {
        assert_eq!(rows.clone().to_vec().await.unwrap(), expected);
        assert_eq!(rows.skip(1).to_vec().await.unwrap(), expected[1..]);
    }
    let halves = npy::read::<Array1<f32>>(fixture("half.npy")).to_vec().await.unwrap();
    assert_eq!(halves[2], array![1., 1.25]);
    let labels = named("y").read::<i64>(fixture("arrays.npz"));
    assert_eq!(labels.to_vec().await.unwrap(), [0, 1, 2]);
}

#[tokio::test]
async fn either_order_is_read_from_every_container_in_every_way() {
    type Stage = fn(Dataset<i64>) -> Dataset<i64>;
    let shuffle: Stage = |rows| rows.global_shuffle(3);
    let stages: [Stage; 3] =
        [|rows| rows, |rows| rows.skip(2).shard(3, 1), |rows| rows.shard(1500, 2)];
    let folder = Folder::new();
    // The last two take several bands, and the last several reads for each.
    let shapes: [&[usize]; 4] = [&[5, 2, 3], &[4, 2, 1, 3, 2], &[4000, 70], &[60, 5000]];
    for (shape, fortran) in
        shapes.into_iter().map(|shape| (shape, true)).chain([(shapes[2], false)])
    {
        let all = Dataset::range(0..shape[0] as i64);
        for (rows, has_random_access) in in_every_container(&folder, &counting(shape, fortran)) {
            assert_eq!(rows.load_cardinality().await.unwrap(), Cardinality::Exact(shape[0] as u64));
            for stage in stages.into_iter().chain(has_random_access.then_some(shuffle)) {
                let read = stage(rows.clone()).with_resources(&little_memory()).to_vec().await;
                assert_eq!(read.unwrap(), stage(all.clone()).to_vec().await.unwrap(), "{shape:?}");
            }
            if !has_random_access {
                let refused = shuffle(rows).to_vec().await.unwrap_err();
                assert_error(&refused, InvalidInput, "no random access");
            }
        }
    }
}

#[tokio::test]
async fn every_container_resumes_at_every_step() {
    let folder = Folder::new();
    for fortran in [false, true] {
        for (rows, has_random_access) in in_every_container(&folder, &counting(&[7, 900], fortran))
        {
            testing::check_resumes(|| rows.clone().with_resources(&little_memory())).await;
            if has_random_access {
                testing::check_resumes(|| rows.clone().global_shuffle(1)).await;
            }
        }
    }
}

#[tokio::test]
async fn only_a_compressed_array_in_fortran_order_must_fit_the_limit() {
    let (folder, array) = (Folder::new(), counting(&[300, 2], true));
    let read = |file| Reader::new().max_row_bytes(2399).read::<Array1<u32>>(file).ignore_errors();
    assert_eq!(read(folder.put("plain", &array)).to_vec().await.unwrap().len(), 300);
    let error = read(folder.put("gzip", gzip(&array))).to_vec().await.unwrap_err();
    assert_error(&error, InvalidInput, "held whole, and this one has 2400 bytes");
}

#[tokio::test]
async fn a_cut_array_is_damage_in_every_container() {
    let folder = Folder::new();
    for fortran in [false, true] {
        let array = counting(&[3, 200], fortran);
        for (rows, _) in in_every_container(&folder, &array[..array.len() - 1]) {
            assert_error(&rows.clone().to_vec().await.unwrap_err(), DamagedFile, "3 rows need");
            testing::check_resumes(|| rows.clone().chain(Dataset::range(0..2))).await;
        }
    }
}

#[tokio::test]
async fn a_whole_archive_that_cannot_be_read_says_what_to_do() {
    let folder = Folder::new();
    let bzip2 = folder.put("bzip2", npz(12, &[("x", b"")])).to_str().unwrap().to_owned();
    let named = |name| Reader::new().array(name);
    for (reader, file, words) in [
        (Reader::new(), fixture("arrays.npz"), "npy::Reader::array"),
        (named("z"), fixture("arrays.npz"), r#"choose among ["x", "y"]"#),
        (named("x"), fixture("arrays.npz"), "`Array1<f64>`"),
        (named("x"), fixture("half.npy"), "not a zip archive"),
        (named("x"), fixture("pointer.txt"), "Git LFS"),
        (named("x"), bzip2, "savez_compressed"),
    ] {
        let rows = reader.read::<Array2<f64>>(&file);
        assert_error(&rows.load_cardinality().await.unwrap_err(), InvalidInput, words);
        let error = rows.ignore_errors().to_vec().await.unwrap_err();
        assert_error(&error, InvalidInput, words);
        assert_eq!(error.file(), Some(&*file));
    }
}

#[tokio::test]
async fn a_damaged_archive_is_one_error_and_loses_no_row_once_it_is_mended() {
    let (folder, whole) = (Folder::new(), npz(DEFLATED, &[("x", &counting(&[3], false))]));
    let rows = || Reader::new().array("x").read::<u32>(folder.path("a"));
    for len in 0..whole.len() {
        folder.put("a", &whole[..len]);
        assert_error(&rows().to_vec().await.unwrap_err(), DamagedFile, "copy it again");
    }
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for at in 0..whole.len() {
        folder.put("a", flipped(at));
        match rows().to_vec().await {
            Ok(rows) => assert_eq!(rows, [0, 1, 2], "byte {at}"),
            Err(error) => assert!(error.file().is_some(), "byte {at}: {error}"),
        }
    }
    let checksum = whole.windows(4).rposition(|word| word == b"PK\x01\x02").unwrap() + 16;
    folder.put("a", flipped(checksum));
    assert_error(&rows().to_vec().await.unwrap_err(), DamagedFile, "does not decompress");

    folder.put("a", flipped(whole.len() - 22));
    testing::check_resumes(|| rows().chain(Dataset::from_items([7]))).await;
    let mut damaged = rows();
    assert_eq!(damaged.try_next().await.unwrap_err().kind(), DamagedFile);
    let saved = damaged.checkpoint().unwrap();
    folder.put("a", &whole);
    let refused = rows().resume(&saved).await.unwrap().to_vec().await;
    assert_error(&refused.unwrap_err(), Checkpoint, "mended");
}

#[tokio::test]
async fn a_checkpoint_knows_which_array_of_a_long_directory_it_read() {
    let (array, names) =
        (counting(&[2], false), Vec::from_iter((0..3000).map(|n| format!("{n:040}"))));
    let folder = Folder::new();
    let arrays = Vec::from_iter(names.iter().map(|name| (&**name, &array[..])));
    let file = folder.put("a", npz(STORED, &arrays));
    let mut first = Reader::new().array(&names[0]).read::<u32>(&file);
    assert_eq!(first.try_next().await.unwrap(), Some(0));
    let other = Reader::new().array(&names[1]).read::<u32>(&file);
    assert_eq!(other.resume(&first.checkpoint().unwrap()).await.unwrap_err().kind(), Checkpoint);
}
