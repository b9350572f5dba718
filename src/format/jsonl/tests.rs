//! JSON Lines at every block size, and resumed after each value.

use serde_json::{Value, json};

use super::{Reader, decoder, fuzz};
use crate::format::reader::harness;

const FILE: &str =
    "\u{FEFF}{\"a\": [1, {\"b\": \"é\u{2028}[[\"}]}\r\n\n  \n[1, null]\r\u{FEFF}3\n{oops\n\"last\"";

#[track_caller]
fn read(reader: &Reader, file: impl AsRef<[u8]>) -> Vec<Value> {
    let items = harness::check(|| decoder::<Value>(reader), file.as_ref());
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
    assert_eq!(read(&Reader::new(), "\n[\n{\"a\": 1},\n{\"a\": 2}\n]\n"), ["DamagedFile at 2"]);
    assert_eq!(read(&Reader::new(), "[{\"a\": 1},\n{\"a\": 2}]\n"), ["DamagedFile at 1"]);
    assert_eq!(read(&Reader::new(), "1\n[\n2\n"), [json!(1), json!("BadElement at 2"), json!(2)]);
}

#[test]
fn brackets_in_strings_are_not_nesting() {
    let values = read(&Reader::new().max_depth(2), "[[\"\\\"[[[\"], []]\n[[[]]]\n");
    assert_eq!(values, [json!([["\"[[["], []]), json!("BadElement at 2")]);
}

#[test]
fn cut_and_corrupt_files() {
    harness::mangle(|| decoder::<Value>(&Reader::new()), FILE.as_bytes(), 1);
    for flags in 0..16 {
        for end in 0..FILE.len() {
            fuzz(&[&[flags, 2], &FILE.as_bytes()[..end]].concat());
        }
    }
}
