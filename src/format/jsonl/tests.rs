//! JSON Lines at every block size, and resumed after each value.

use serde_json::{Value, json};

use super::{Elements, Reader, decoder, fuzz};
use crate::format::reader::harness;

const FILE: &str =
    "\u{FEFF}{\"a\": [1, {\"b\": \"é\u{2028}[[\"}]}\r\n\n  \n[1, null]\r\u{FEFF}3\n{oops\n\"last\"";

#[track_caller]
fn read(reader: &Reader, file: impl AsRef<[u8]>) -> Vec<Value> {
    shown(harness::check(|| decoder(reader, ""), file.as_ref()))
}

fn shown(items: Vec<crate::Result<Value>>) -> Vec<Value> {
    let show = |e: crate::Error| json!(format!("{:?} at {}", e.kind(), e.line().unwrap_or(0)));
    items.into_iter().map(|item| item.unwrap_or_else(show)).collect()
}

#[test]
fn values_and_their_lines() {
    let expected =
        json!([{"a": [1, {"b": "é\u{2028}[["}]}, [1, null], 3, "BadElement at 6", "last"]);
    assert_eq!(json!(read(&Reader::new(), FILE)), expected);
    let wide: Vec<_> = FILE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(json!(read(&Reader::new(), wide)), expected);
}

#[test]
fn a_cut_file_and_a_whole_document_end_the_file() {
    assert_eq!(read(&Reader::new(), "1\n{\"a\": \"b"), [json!(1), json!("DamagedFile at 2")]);
    assert_eq!(read(&Reader::new(), "\n[\n{\"a\": 1},\n{\"a\": 2}\n]\n"), ["InvalidInput at 2"]);
    assert_eq!(read(&Reader::new(), "[{\"a\": 1},\n{\"a\": 2}]\n"), ["InvalidInput at 1"]);
    assert_eq!(read(&Reader::new(), "1\n[\n2\n"), [json!(1), json!("BadElement at 2"), json!(2)]);
}

#[test]
fn brackets_in_strings_are_not_nesting() {
    let values = read(&Reader::new().max_depth(2), "[[\"\\\"[[[\"], []]\n[[[]]]\n");
    assert_eq!(values, [json!([["\"[[["], []]), json!("BadElement at 2")]);
}

#[test]
fn cut_and_corrupt_files() {
    harness::mangle(|| decoder::<Value>(&Reader::new(), ""), FILE.as_bytes(), 1);
    for flags in 0..16 {
        for end in 0..FILE.len() {
            fuzz(&[&[flags, 2], &FILE.as_bytes()[..end]].concat());
        }
    }
}

#[test]
fn what_python_writes_is_found_only_outside_strings() {
    let file = r#"[null, NaN, "NaN \" null", -1, "\ud83d\ude00\ud83d", "\\ud83d", "\ude00\u00e9"]"#;
    let expected = json!([null, null, "NaN \" null", -1, "😀\u{FFFD}", "\\ud83d", "\u{FFFD}é"]);
    assert_eq!(read(&Reader::new(), file), [expected]);
    assert_eq!(read(&Reader::new(), "NaNs\n[-NaN]\n"), ["BadElement at 1", "BadElement at 2"]);
}

const ARRAY: &str =
    "\u{FEFF} [\r\n {\"a\": [1,\n \"],\\\"\\\\\"]},\n 2 ,\"Ṝ\"]\n[]\n[[[[3]]], 4]\n";

#[track_caller]
fn elements(reader: &Reader, file: impl AsRef<[u8]>) -> Vec<Value> {
    shown(harness::check(|| Elements::new(reader, ""), file.as_ref()))
}

#[test]
fn the_elements_of_arrays_and_their_lines() {
    let reader = Reader::new().max_depth(2);
    let expected = json!([{"a": [1, "],\"\\"]}, 2, "Ṝ", "BadElement at 6", 4]);
    assert_eq!(json!(elements(&reader, ARRAY)), expected);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide: Vec<_> = ARRAY.encode_utf16().flat_map(bytes).collect();
        assert_eq!(json!(elements(&reader, wide)), expected);
    }
    assert_eq!(elements(&reader.clone().encoding("latin1"), b"[\"\xe9\"]"), ["é"]);
    assert_eq!(elements(&reader.encoding("shift_jis"), "[1]"), ["InvalidInput at 0"]);
    harness::mangle(|| Elements::<Value>::new(&Reader::new(), ""), ARRAY.as_bytes(), 2);
}

#[test]
fn an_array_ends_where_it_stops_being_json() {
    let reader = Reader::new().max_line_bytes(8);
    for file in ["[1,", "[1, 2", "[1,]", "[1, 2 3, 4]", "[1, a\"b, 2\", 3]", "[1, 123456789]"] {
        assert_eq!(elements(&reader, file), [json!(1), json!("DamagedFile at 1")], "{file}");
    }
    assert_eq!(elements(&reader, "[12345678]"), [12_345_678]);
    assert_eq!(elements(&reader, ""), ["DamagedFile at 1"]);
    assert_eq!(elements(&reader, "{}\n{}\n"), ["InvalidInput at 1"]);
    assert_eq!(elements(&reader, "[1]\n{}\n"), [json!(1), json!("InvalidInput at 2")]);
    assert_eq!(read(&reader, "[{\"a\": 1}, {\"a\": 2}]"), ["InvalidInput at 0"]);
}
