//! Rows into arrays, and single lines.

use tensorfeed::{
    ErrorKind,
    csv::{self, Columns, Reader, Row},
    ndarray::array,
    prelude::*,
};

use crate::{Folder, refusal};

fn lines(reader: &Reader, lines: &[&str]) -> Vec<Row> {
    lines.iter().map(|line| reader.parse_line(line).unwrap()).collect()
}

#[tokio::test]
async fn each_file_has_its_own_order_and_notation() {
    let folder = Folder::new();
    let first = csv::read(folder.write("a.csv", "x,y,label\n1,2.5,0\n"));
    let second = csv::read(folder.write("b.csv", "Label;note;Y;X\n1;\"a;b\";4,5;3\n"));
    let rows = [first.to_vec().await.unwrap(), second.to_vec().await.unwrap()].concat();
    let parsed = Columns::<f32>::new(["x", "y"]).label::<u8>("label").parse(&rows).unwrap();
    assert_eq!(parsed, (array![[1.0, 2.5], [3.0, 4.5]], array![0, 1]));
}

#[tokio::test]
async fn all_columns_must_agree_across_files_and_batches() {
    let folder = Folder::new();
    let read = async |file| csv::read(folder.write("a.csv", file)).to_vec().await.unwrap();
    let all = Columns::<i32>::all().label::<bool>("label");
    assert_eq!(
        all.parse(&read("x,label,y\n1,yes,2").await).unwrap(),
        (array![[1, 2]], array![true])
    );
    assert_eq!(
        all.parse(&read("label,X,Y\n0,1,2").await).unwrap(),
        (array![[1, 2]], array![false])
    );
    let error = refusal(all.clone().parse(&read("y,label,x\n2,1,1").await), &["Columns::new"]);
    assert_eq!(error.kind(), ErrorKind::InvalidInput);

    let indexed = read(",x\n0,5").await;
    refusal(Columns::<i32>::all().parse(&indexed), &["all_except([0])"]);
    assert_eq!(Columns::<i32>::all_except([0]).parse(&indexed).unwrap(), array![[5]]);
}

#[test]
fn defaults_fill_empty_and_missing_cells() {
    let reader = Reader::new().names(["a", "b", "c"]).missing(["NA", "-999"]);
    let rows = lines(&reader, &["1,,NA", "-999, ,1", "\"\",-9990,"]);
    let columns =
        Columns::new(["b", "a"]).default(-1).default_for("a", 7).label("c").default_label(9u8);
    assert_eq!(
        columns.parse(&rows).unwrap(),
        (array![[-1, 1], [-1, 7], [-9990, 7]], array![9, 1, 9])
    );
    let error = refusal(Columns::<f32>::new(["a"]).parse(&rows), &["column \"a\"", "missing"]);
    assert_eq!((error.kind(), error.record()), (ErrorKind::BadElement, Some(1)));
}

#[test]
fn choices_that_make_no_sense_are_refused() {
    let rows = lines(&Reader::new().names(["a", "b"]), &["1,2"]);
    refusal(
        Columns::<f32>::new(0..2).label::<i64>("b").parse(&rows),
        &["both the label and a feature"],
    );
    refusal(Columns::<f32>::new(["a", "A"]).parse(&rows), &["chosen twice"]);
    refusal(Columns::new(["a"]).default_for("b", 0.0).parse(&rows), &["not one of the features"]);
    refusal(Columns::<f32>::new([2]).parse(&rows), &["no column 2"]);
    refusal(Columns::<f32>::new(["a"]).parse(&lines(&Reader::new(), &["1"])), &["Reader::names"]);
    assert_eq!(Columns::<f32>::new(0..2).parse(&[]).unwrap().shape(), [0, 2]);
}

#[test]
fn integers_are_exact_or_refused() {
    let parse = |text: &str| Columns::<i64>::all().parse(&[csv::parse_line(text).unwrap()]);
    let exact =
        parse("007,+3,3.0,-2.50e1,1.000000000000000000e+00,-9223372036854775808,1E+15,0e99");
    assert_eq!(exact.unwrap(), array![[7, 3, 3, -25, 1, i64::MIN, 10i64.pow(15), 0]]);
    refusal(parse("3.5"), &["not a whole number"]);
    refusal(parse("1.0000000000000000001"), &["not a whole number"]);
    refusal(parse("9223372036854775808"), &["range"]);
    refusal(parse("1e999999999"), &["range"]);
    refusal(parse("1.23457E+15"), &["digits were lost"]);
    refusal(parse("nan"), &["as i64"]);
    refusal(csv::parse_line("-1").unwrap().parse::<u8>(0), &["range"]);
}

#[test]
fn floats_may_be_written_as_not_finite() {
    let values =
        Columns::<f32>::all().parse(&[csv::parse_line("NaN,inf,-Infinity").unwrap()]).unwrap();
    assert_eq!(format!("{values}"), "[[NaN, inf, -inf]]");
}

#[test]
fn single_lines() {
    let values = |line| csv::parse_line(line).map(|row| row.values().collect::<Vec<_>>().join("|"));
    assert_eq!(values("a,\"b,\"\"c\"\"\r\nd\", e,\r\n").unwrap(), "a|b,\"c\"\r\nd| e|");
    assert_eq!(values("").unwrap(), "");
    refusal(values("a,\"b"), &["never closed"]);
    refusal(values("\"a\"b"), &["closing quote"]);
    refusal(values("a\nb"), &["one row at a time"]);

    let reader = Reader::new();
    assert_eq!(reader.parse_line("a;\"b\"").unwrap().get(0).unwrap(), "a;\"b\"");
    let reader = reader.delimiter(';').quote(None).names(["x", "y"]);
    assert_eq!(reader.parse_line("a;\"b\"").unwrap().get("y").unwrap(), "\"b\"");
    refusal(reader.parse_line("a;b;c"), &["expected 2 fields", "found 3"]);
    let error = refusal(reader.max_field_bytes(1).parse_line("ab;c"), &["max_field_bytes"]);
    assert_eq!(error.kind(), ErrorKind::BadElement);
    refusal(Columns::<f32>::all().parse(&lines(&Reader::new(), &["1,2", "1,2,3"])), &["record 1"]);
}
