use std::fmt::Debug;

use ndarray::{Array1, Array2, ArrayD, array};

use super::{Row, decoder::Rows};
use crate::{
    ErrorKind::{self, DamagedFile, InvalidInput},
    Result,
    format::reader::harness::{check, mangle},
};

fn file(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

fn read<R: Row + Debug>(file: &[u8]) -> Result<Vec<R>> {
    check(|| Rows::<R>::new(1000), file).into_iter().collect()
}

#[track_caller]
fn refused<R: Row + Debug>(file: &[u8], kind: ErrorKind, words: &str) {
    let error = read::<R>(file).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn rows_come_in_either_byte_order() {
    let data = [0, 1, 0, 2, 0, 3, 0, 4];
    let rows = read::<Array1<u16>>(&file("'>u2'", "False", "(2, 2)", &data)).unwrap();
    assert_eq!(rows, [array![1, 2], array![3, 4]]);
    assert_eq!(
        read::<i16>(&file("'<i2'", "False", "(4L,)", &data)).unwrap(),
        [256, 512, 768, 1024]
    );
    assert_eq!(read::<bool>(&file("'|b1'", "False", "(2,)", &[0, 1])).unwrap(), [false, true]);
    let rows = read::<ArrayD<u8>>(&file("\"|u1\"", "False", "(1,2,4)", &data)).unwrap();
    assert_eq!(rows, [array![[0, 1, 0, 2], [0, 3, 0, 4]].into_dyn()]);
    assert!(read::<Array1<f32>>(&file("'<f4'", "False", "(0, 3)", &[])).unwrap().is_empty());
}

#[test]
fn later_formats_have_a_longer_length() {
    let old = file("'|u1'", "False", "(1,)", &[9]);
    for version in [2, 3] {
        let new = [&old[..6], &[version, 0], &old[8..10], &[0, 0], &old[10..]].concat();
        assert_eq!(read::<u8>(&new).unwrap(), [9]);
    }
    refused::<u8>(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", DamagedFile, "claims");
    refused::<u8>(b"\x93NUMPY\x04\x00", DamagedFile, "format 4");
}

#[test]
fn fortran_order_is_read_only_where_it_is_the_same() {
    assert_eq!(read::<Array1<u8>>(&file("'|u1'", "True", "(2, 1)", &[1, 2])).unwrap().len(), 2);
    refused::<Array1<u8>>(&file("'|u1'", "True", "(2, 2)", &[0; 4]), InvalidInput, "ascontiguous");
}

#[test]
fn a_file_that_does_not_suit_the_type_says_what_would() {
    let with = |descr, shape| file(descr, "False", shape, &[]);
    refused::<f32>(&with("'<f8'", "(0,)"), InvalidInput, "read them as `f64`");
    refused::<f32>(&with("'<f2'", "(0,)"), InvalidInput, "astype");
    refused::<f32>(&with("'|O'", "(0,)"), InvalidInput, "astype");
    refused::<f32>(&with("[('shape', '<f4')]", "(0,)"), InvalidInput, "named fields");
    refused::<f32>(&with("'<f4'", "(0, 2, 2)"), InvalidInput, "`Array2<f32>`");
    refused::<f32>(&with("'<f4'", "()"), InvalidInput, "no rows");
    refused::<Array2<u8>>(&with("'|u1'", "(9, 9, 0)"), InvalidInput, "empty");
    refused::<Array1<u8>>(&with("'|u1'", "(1, 1001)"), InvalidInput, "max_row_bytes");
    refused::<f32>(&with("'<f4'", "(18446744073709551615,)"), DamagedFile, "no file can hold");
    refused::<f32>(b"PK\x03\x04....", InvalidInput, ".npz");
}

#[test]
fn every_cut_and_any_surplus_is_an_error() {
    let whole = file("'<i2'", "False", "(3,)", &[1, 0, 2, 0, 3, 0]);
    (0..whole.len()).for_each(|len| refused::<i16>(&whole[..len], DamagedFile, "again"));
    refused::<i16>(&[&whole[..], &whole].concat(), DamagedFile, "one array in each file");
}

#[test]
fn damage_does_not_depend_on_blocks() {
    let whole = file("'<f4'", "False", "(5, 2, 3)", &(0..120).collect::<Vec<_>>());
    mangle(|| Rows::<ArrayD<f32>>::new(1000), &whole, 1);
}
