//! JSON Lines into a user's type.

use std::collections::BTreeMap;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tensorfeed::{ErrorKind, Result, jsonl, prelude::*};

use crate::{Folder, refusal, utf16};

#[derive(Debug, PartialEq, Deserialize)]
struct Review {
    id: u32,
    reply: Option<String>,
}

const CLEAN: &str = "{\"id\": 1, \"reply\": null}\n{\"id\": 2, \"reply\": \"café\"}\n";

async fn read(file: impl AsRef<[u8]>) -> Result<Vec<Review>> {
    let folder = Folder::new();
    jsonl::read(folder.write("a.jsonl", file)).to_vec().await
}

#[tokio::test]
async fn a_field_may_be_null_for_many_rows_and_then_text() {
    let reviews = read("{\"id\": 0, \"reply\": null}\n".repeat(20_000) + CLEAN).await.unwrap();
    assert_eq!(reviews.len(), 20_002);
    assert_eq!(reviews[20_001], Review { id: 2, reply: Some("café".into()) });
}

#[tokio::test]
async fn a_value_never_runs_over_lines_and_a_line_never_gives_two() {
    let (folder, deep) = (Folder::new(), "[".repeat(100_000));
    for (odd, lines) in [("[2,\n3]", 2), ("[2] [3]", 1), ("[2,\r3]", 2), ("[[[2]]]", 1), (&deep, 1)]
    {
        let file = folder.write("a.jsonl", format!("[0]\n[1]\n{odd}\n[4]\n"));
        let items: Vec<_> = jsonl::Reader::new().max_depth(2).read::<Value>(file).collect().await;
        let seen = items.into_iter().map(|item| item.map(|v| v[0].as_u64()).map_err(|e| e.line()));
        let errors = (3..3 + lines).map(|line| Err(Some(line)));
        let expected = [Ok(Some(0)), Ok(Some(1))].into_iter().chain(errors).chain([Ok(Some(4))]);
        assert_eq!(Vec::from_iter(seen), Vec::from_iter(expected), "{odd:.9}");
    }
}

#[tokio::test]
async fn these_read_like_the_clean_file() {
    let clean = read(CLEAN).await.unwrap();
    let variants = [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n  \n\n"),
        CLEAN.trim_end().into(),
        CLEAN.replace('1', "true").replace('2', "2.0"),
        CLEAN.replace('{', "{\"more\": [-Infinity, \"\\udc00\"], "),
        CLEAN.replace('é', "\\u00e9"),
        CLEAN.replace("\"id\": 1, \"reply\": null", "\"more\": [], \"id\": 1"),
    ];
    for text in variants {
        assert_eq!(read(utf16(&text)).await.unwrap(), clean, "{text:?}");
        assert_eq!(read(&text).await.unwrap(), clean, "{text:?}");
    }
}

#[tokio::test]
async fn these_name_their_line_and_cause() {
    let array = format!("[{}]", CLEAN.trim_end().replace('\n', ",\n"));
    let cases = [
        (array.replace('\n', ""), 1, "Reader::array"),
        (array, 1, "Reader::array"),
        (CLEAN.replace(", ", ",\n").replace('{', "{\n"), 1, "jq -c"),
        (CLEAN.replace("}\n", "},\n"), 1, "no comma"),
        (CLEAN.replace("null}", "null,}"), 1, "trailing comma"),
        (CLEAN.replace("null}", "null,}").replace('1', "1.0"), 1, "trailing comma"),
        (CLEAN.replacen('\n', "", 1), 1, "one whole JSON value"),
        (format!("// notes\n{CLEAN}"), 1, "skip_lines"),
        (format!("```json\n{CLEAN}```"), 1, "code fence"),
        (CLEAN.replace('2', "NaN"), 2, "`NaN`, expected u32"),
        (CLEAN.replace('2', "2.5"), 2, "expected u32"),
        (CLEAN.replace('2', "-2.0"), 2, "`-2`, expected u32"),
        (CLEAN.replace("\"café\"", "NaN"), 2, "expected a string"),
        (CLEAN.replace('2', "\"2\""), 2, "expected u32"),
        (CLEAN.replace("\"id\": 2,", ""), 2, "missing field `id`"),
        (CLEAN[..CLEAN.len() - 2].into(), 2, "cut short"),
    ];
    for (file, line, cause) in cases {
        let error = refusal(read(file).await, &["a.jsonl", cause]);
        assert_eq!(error.line(), Some(line), "{error}");
    }
    refusal(read(b"{\"id\": 1, \"reply\": \"caf\xe9\"}").await, &["Reader::encoding"]);
}

#[tokio::test]
async fn floats_are_rounded_correctly() {
    let folder = Folder::new();
    let texts = ["2.638344616030823e-256", "0.9238829120510785", "51.248178375505404"];
    let floats = jsonl::read::<f64>(folder.write("a", texts.join("\n"))).to_vec().await.unwrap();
    assert_eq!(floats, texts.map(|text| text.parse::<f64>().unwrap()));
}

#[tokio::test]
async fn nesting_has_a_limit_that_can_be_raised() {
    let folder = Folder::new();
    let nested = |depth: usize| folder.write("a", "[".repeat(depth) + &"]".repeat(depth));
    assert_eq!(jsonl::read::<Value>(nested(128)).to_vec().await.unwrap().len(), 1);
    for depth in [129, 1_000_000] {
        let error = refusal(jsonl::read::<Value>(nested(depth)).to_vec().await, &["max_depth"]);
        assert_eq!(error.kind(), ErrorKind::BadElement);
    }
    let deeper = jsonl::Reader::new().max_depth(200).read::<Value>(nested(200));
    assert_eq!(deeper.to_vec().await.unwrap().len(), 1);
}

#[tokio::test]
async fn pythons_numbers_reach_every_place_in_a_type() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Count { count: u8, score: f32 },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    enum Plain {
        Unit,
        Pair(i8, Option<f64>),
    }
    type Line = (BTreeMap<u8, Plain>, Value, u64);

    let folder = Folder::new();
    let line = r#"[{"1": "Unit", "2": {"Pair": [-3.0, Infinity]}}, 2.0, 18446744073709551615]"#;
    let lines = jsonl::read::<Line>(folder.write("a.jsonl", line)).to_vec().await.unwrap();
    let map = [(1, Plain::Unit), (2, Plain::Pair(-3, Some(f64::INFINITY)))];
    assert_eq!(lines, [(map.into(), 2.0.into(), u64::MAX)]);

    let file = folder.write("b.jsonl", r#"{"kind": "Count", "count": 7.0, "score": -Infinity}"#);
    let lines = jsonl::read::<Tagged>(file).to_vec().await.unwrap();
    assert_eq!(lines, [Tagged::Count { count: 7, score: f32::NEG_INFINITY }]);

    let rounded = jsonl::read::<u64>(folder.write("c.jsonl", "9007199254740993.0")).to_vec().await;
    refusal(rounded, &["expected u64"]);
}

#[tokio::test]
async fn a_file_that_is_one_array_cannot_be_skipped_and_a_bad_first_line_can() {
    let folder = Folder::new();
    let file = |text: &str| folder.write("a.jsonl", text);
    let reviews = jsonl::read::<Review>(file(r#"[{"id": 1.0}, {"id": null}]"#));
    refusal(reviews.ignore_errors().to_vec().await, &["Reader::array"]);
    let words = jsonl::read::<String>(file(r#"["a", "b"]"#));
    refusal(words.ignore_errors().to_vec().await, &["Reader::array"]);
    let values = jsonl::read::<Value>(file("[{}, {\"a\": oops}]\n[]\n"));
    assert_eq!(values.ignore_errors().to_vec().await.unwrap().len(), 1);
}
