//! `convert`.

use std::fs;

use crate::Folder;

#[test]
fn records_keep_their_values_in_each_format() {
    let folder = Folder::new();
    let first = r#"{"id":1,"x":2,"tags":[],"ok":true,"note":null}"#;
    let second = r#"{"id":-2,"x":0.1,"tags":["a","é"],"note":"b"}"#;
    folder.put("in", format!("{first}\n{second}\n"));
    for (to, expected) in [
        ("jsonl", [first, second]),
        (
            "parquet",
            [
                r#"{"id":1,"x":2.0,"tags":[],"ok":true,"note":null}"#,
                r#"{"id":-2,"x":0.1,"tags":["a","é"],"ok":null,"note":"b"}"#,
            ],
        ),
        (
            "tfrecord",
            [
                r#"{"id":[1],"ok":[1],"tags":[],"x":[2.0]}"#,
                r#"{"id":[-2],"note":["b"],"tags":["a","é"],"x":[0.1]}"#,
            ],
        ),
        (
            "tar",
            [
                r#"{"__key__":"000000000","id":"1","ok":"true","tags":"[]","x":"2"}"#,
                r#"{"__key__":"000000001","id":"-2","note":"b","tags":"[\"a\",\"é\"]","x":"0.1"}"#,
            ],
        ),
    ] {
        let shards = folder.lines(&format!("convert in a --to {to} --shard-records 1"));
        assert_eq!(shards, [format!("1\ta-00000.{to}"), format!("1\ta-00001.{to}")]);
        assert_eq!(folder.lines(&format!("cat a-*.{to}")), expected);
        folder.lines(&format!("convert a-*.{to} b --to {to} --compression gzip"));
        assert_eq!(folder.lines(&format!("cat b-*.{to}*")), expected);
    }
    folder.lines("convert a-*.tfrecord c --to parquet");
    folder.lines("convert c-*.parquet c --to tfrecord");
    assert_eq!(folder.lines("cat c-*.tfrecord"), folder.lines("cat a-*.tfrecord"));
}

#[test]
fn bytes_and_nested_values_survive_parquet() {
    let folder = Folder::new();
    folder.put("in", include_bytes!("../media/data/checksums.parquet"));
    folder.lines("convert in a --to tar --columns raw");
    folder.lines("convert a-*.tar a --to parquet");
    assert_eq!(folder.lines("cat a-*.parquet"), folder.lines("cat a-*.tar"));
    assert_eq!(folder.lines("schema a-*.parquet"), ["__key__\tUtf8", "raw\tBinary"]);

    let rows = [r#"{"a":{"b":[{"c":18446744073709551615}],"d":[[],null]}}"#, r#"{"a":null}"#];
    folder.put("nested", rows.join("\n"));
    folder.lines("convert nested b --to parquet");
    assert_eq!(folder.lines("cat b-*"), rows);
}

#[test]
fn a_value_that_the_target_cannot_hold_is_named() {
    for (to, first, second, words) in [
        ("tfrecord", "null", r#"{"b":1}"#, "flat lists"),
        ("tfrecord", "[]", "[[1]]", "flat lists"),
        ("tfrecord", "[1]", "[1,null]", "a null"),
        ("tfrecord", "1", "18446744073709551615", "int64"),
        ("tfrecord", "0.5", "0.123456789012", "--round-floats"),
        ("tfrecord", "0.5", "16777217", "16777217"),
        ("tfrecord --round-floats", "0.5", "1e300", "float32"),
        ("tfrecord", "1", r#""1""#, "found text"),
        ("parquet", "[1]", "1", "found an integer"),
        ("parquet", "0.5", "9007199254740993", "exactly"),
        ("parquet", "1", r#"1,"odd":2"#, "twice"),
        ("jsonl", "1e30", "123456789012345678901234567890", "64 bits"),
        ("jsonl", "1", "NaN", "NaN"),
        ("tar", "[1]", "[Infinity]", "inf"),
    ] {
        let folder = Folder::new();
        folder.put("in", format!("{{\"odd\":{first}}}\n{{\"odd\":{second}}}\n"));
        folder.assert_fails(&format!("convert in a --to {to}"), &["in, record 1", "`odd`", words]);
        assert!(folder.names().iter().all(|name| !name.starts_with("a-")), "{to} {second}");
    }
    let folder = Folder::new();
    folder.put("in", include_bytes!("../media/data/checksums.parquet"));
    folder
        .assert_fails("convert in a --to jsonl --columns id,raw", &["record 2", "`raw`", "bytes"]);
    for (content, to, words) in [
        ("[1]", "parquet", "named fields"),
        (r#"{"odd":{}}"#, "parquet", "`odd`"),
        (r#"{"odd":[-1,18446744073709551615]}"#, "parquet", "`odd`"),
        (r#"{"Odd":1}"#, "tar", "`Odd`"),
        (r#"{"a":1}"#, "jsonl --columns a,odd", "`odd`"),
        (r#"{"a":1}"#, "parquet --columns odd", "`odd`"),
    ] {
        folder.put("in", content);
        folder.assert_fails(&format!("convert in a --to {to}"), &[words]);
    }
}

#[test]
fn csv_is_text_unless_its_numbers_are_named() {
    let folder = Folder::new();
    folder.put("in.csv", "zip;n;x;other\n007;1;0,123456789012;a\n008;;2,5;b\n");
    folder.lines(
        "convert in.csv a --to tfrecord --ints n --floats x --round-floats --columns zip,n,x",
    );
    let expected = [r#"{"n":[1],"x":[0.12345679],"zip":["007"]}"#, r#"{"x":[2.5],"zip":["008"]}"#];
    assert_eq!(folder.lines("cat a-*"), expected);
    folder.assert_fails("convert in.csv b --to parquet --ints other", &["other", "line 2"]);
    folder.assert_fails("convert in.csv b --to parquet --ints none", &["none"]);
    folder.assert_fails("convert in.csv b --to parquet --ints N", &["spell `N`"]);

    folder.put("in.csv", b"1:1.234,5:\xE9\n2:n/a:\n");
    let text = "--header false --delimiter : --thousands . --missing n/a --encoding latin1";
    folder.lines(&format!("convert in.csv c --to jsonl --ints 0 --floats 1 {text}"));
    assert_eq!(
        folder.lines("cat c-*"),
        [r#"{"0":1,"1":1234.5,"2":"é"}"#, r#"{"0":2,"1":null,"2":""}"#]
    );
}

#[test]
fn a_set_is_replaced_only_on_request_and_never_by_itself() {
    let folder = Folder::new();
    folder.put_numbers("long", 9);
    folder.put_numbers("short", 3);
    for to in ["tfrecord", "parquet", "jsonl"] {
        let (options, count) =
            (format!("a --to {to} --shard-records 2"), format!("count a-*.{to}"));
        let shards = folder.lines(&format!("convert long {options}"));
        assert_eq!(folder.lines(&format!("convert long {options}")), shards);
        folder.assert_fails(&format!("convert short {options}"), &["--replace"]);
        folder.assert_fails(
            &format!("convert ./a-*.{to} {options} --replace"),
            &["both read and written"],
        );
        assert_eq!(folder.lines(&count).last().unwrap(), "9");
        folder.lines(&format!("convert short {options} --replace"));
        assert_eq!(folder.lines(&count).last().unwrap(), "3");
    }
}

#[test]
fn no_records_give_an_empty_set() {
    let folder = Folder::new();
    fs::write(folder.path("in.jsonl"), "").unwrap();
    for to in ["tfrecord", "parquet", "jsonl", "tar"] {
        assert_eq!(
            folder.lines(&format!("convert in.jsonl a --to {to}")),
            [format!("0\ta-00000.{to}")]
        );
        assert_eq!(folder.lines(&format!("verify a-*.{to}")), ["whole: 1 files, 0 records"]);
    }
}

#[test]
fn columns_in_folders_are_kept_or_named() {
    let folder = Folder::new();
    folder.put("in.jsonl", r#"{"x":1}"#);
    for (from, label) in [("parquet", 1), ("parquet", 2), ("jsonl", 1), ("jsonl", 2)] {
        folder.lines(&format!("convert in.jsonl {from}/label={label}/a --to {from}"));
    }
    for from in ["parquet", "jsonl"] {
        folder.assert_fails(&format!("convert {from} a --to jsonl"), &["`label`", "--columns"]);
        folder.lines(&format!("convert {from} a --to jsonl --columns x,label --replace"));
        assert_eq!(folder.lines("cat a-*"), [r#"{"x":1,"label":1}"#, r#"{"x":1,"label":2}"#]);
    }
}

#[test]
fn a_look_alike_in_another_folder_is_other_input() {
    let folder = Folder::new();
    for name in ["a", "b"] {
        fs::create_dir(folder.path(name)).unwrap();
        let input = folder.put(&format!("{name}/in.jsonl"), format!("\"{name}\""));
        fs::File::options()
            .write(true)
            .open(input)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    }
    folder.lines("convert a out --to jsonl");
    folder.assert_fails("convert b out --to jsonl", &["--replace", "paths"]);
}
