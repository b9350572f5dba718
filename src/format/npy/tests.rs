use std::fmt::Debug;

use ndarray::{Array1, Array2, ArrayD, array};

use super::{Row, decode, decoder::Rows};
use crate::{
    ErrorKind::{self, BadElement, DamagedFile, InvalidInput},
    Result,
    format::reader::{
        Compression,
        harness::{check, compress, mangle},
    },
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
fn float16_is_widened_in_either_byte_order() {
    let bits = [0x3c00u16, 0xc100, 0x0001, 0x7c00];
    let values = [1.0, -2.5, 2f32.powi(-24), f32::INFINITY];
    for (descr, data) in
        [("'<f2'", bits.map(u16::to_le_bytes)), ("'>f2'", bits.map(u16::to_be_bytes))]
    {
        assert_eq!(read::<f32>(&file(descr, "False", "(4,)", &data.concat())).unwrap(), values);
        let rows = read::<Array1<f64>>(&file(descr, "False", "(1, 4)", &data.concat())).unwrap();
        assert_eq!(rows, [Array1::from_iter(values.map(f64::from))]);
    }
}

#[test]
fn fortran_order_gives_the_same_rows() {
    let rows =
        |shape, data: &[u8]| read::<ArrayD<u8>>(&file("'|u1'", "True", shape, data)).unwrap();
    assert_eq!(rows("(2, 1)", &[1, 2]), [array![1].into_dyn(), array![2].into_dyn()]);
    assert_eq!(rows("(2, 2)", &[1, 2, 3, 4]), [array![1, 3].into_dyn(), array![2, 4].into_dyn()]);
    assert_eq!(rows("(1, 2, 2)", &[1, 2, 3, 4])[0].as_slice().unwrap(), [1, 3, 2, 4]);
    assert!(rows("(0, 2)", &[]).is_empty());

    let whole = file("'|u1'", "True", "(2, 2)", &[0; 4]);
    refused::<Array1<u8>>(&whole[..whole.len() - 1], DamagedFile, "2 rows need");
    refused::<Array1<u8>>(&[&whole[..], &[0]].concat(), DamagedFile, "goes on");
    let large = compress(Compression::Gzip, &file("'|u1'", "True", "(501, 2)", &[]));
    refused::<Array1<u8>>(&large, InvalidInput, "ascontiguousarray");
}

#[test]
fn a_whole_array_is_decoded_from_memory() {
    let matrix = file("'>u2'", "True", "(2, 2)", &[0, 1, 0, 2, 0, 3, 0, 4]);
    assert_eq!(decode::<Array2<u16>>(&matrix).unwrap(), array![[1, 3], [2, 4]]);
    assert_eq!(decode::<f32>(&file("'<f2'", "False", "()", &[0, 0x3c])).unwrap(), 1.0);
    let empty = |shape| decode::<Array2<f32>>(&file("'<f4'", "False", shape, &[]));
    assert_eq!(empty("(0, 4)").unwrap().dim(), (0, 4));
    assert_eq!(empty("(0, 18446744073709551615)").unwrap_err().kind(), BadElement);
    for len in 0..matrix.len() {
        assert_eq!(decode::<Array2<u16>>(&matrix[..len]).unwrap_err().kind(), BadElement);
    }
    for (bytes, words) in [
        (&matrix[..], "read it as `Array2<u16>`"),
        (&compress(Compression::Gzip, &matrix), "Sample::decompressed"),
        (b"PK\x03\x04....", ".npz"),
    ] {
        let error = decode::<Array1<u16>>(bytes).unwrap_err();
        assert!(error.kind() == InvalidInput && error.to_string().contains(words), "{error:?}");
    }
}

#[test]
fn a_file_that_does_not_suit_the_type_says_what_would() {
    let with = |descr, shape| file(descr, "False", shape, &[]);
    refused::<f32>(&with("'<f8'", "(0,)"), InvalidInput, "read them as `f64`");
    refused::<u16>(&with("'<f2'", "(0,)"), InvalidInput, "read them as `f32`");
    refused::<f32>(&with("'|O'", "(0,)"), InvalidInput, "astype");
    refused::<f32>(&with("[('shape', '<f4')]", "(0,)"), InvalidInput, "named fields");
    refused::<f32>(&with("'<f4'", "(0, 2, 2)"), InvalidInput, "`Array2<f32>`");
    refused::<f32>(&with("'<f4'", "()"), InvalidInput, "no rows");
    refused::<Array2<u8>>(&with("'|u1'", "(9, 9, 0)"), InvalidInput, "empty");
    refused::<Array1<u8>>(&with("'|u1'", "(1, 1001)"), InvalidInput, "max_row_bytes");
    refused::<f32>(&with("'<f4'", "(18446744073709551615,)"), DamagedFile, "no file can hold");
    refused::<f32>(b"PK\x03\x04....", InvalidInput, "npy::Reader::array");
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
    let fortran = file("'<f2'", "True", "(10, 2, 3)", &(0..120).collect::<Vec<_>>());
    mangle(|| Rows::<ArrayD<f32>>::new(1000), &fortran, 2);
}
