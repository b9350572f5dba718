//! `cat`, `head`, `count`, `schema`, `verify`, `index` and `bench`.

use std::{fs, io::Write};

use tensorfeed::{
    example::{Example, SequenceExample},
    image::{self, Channels},
    prelude::*,
    tfrecord,
};

use crate::Folder;

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

async fn framed(records: Vec<bytes::Bytes>) -> Vec<u8> {
    let folder = Folder::new();
    fs::read(tfrecord::write(folder.path("a"), Dataset::from_items(records)).await.unwrap().path())
        .unwrap()
}

async fn records() -> Vec<u8> {
    let example = Example::new().with("x", &[0.1f32, f32::NAN][..]).encode();
    let steps = SequenceExample::new().with_context("id", 1).with_list("at", [2, 3]).encode();
    framed(vec![example, b"\xFF"[..].into(), steps]).await
}

fn png(width: u32, height: u32, colour: [u8; 3]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&colour.repeat((width * height) as usize))
        .unwrap();
    file
}

#[tokio::test]
async fn cat_finds_each_format_with_or_without_its_name() {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in [("a.cls", &b"7"[..]), ("a.jpg", b"\xFF")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(1);
        tar.append_data(&mut header, name, content).unwrap();
    }
    let steps = r#"{"context":{"id":[1]},"feature_lists":{"at":[[2],[3]]}}"#;
    let cases: [(_, &[u8], &[&str]); 4] = [
        ("a.tfrecord", &records().await, &[r#"{"x":[0.1,"NaN"]}"#, r#"{"base64":"/w=="}"#, steps]),
        ("a.csv", b"z,a\n007,\"x\ny\"\n", &[r#"{"z":"007","a":"x\ny"}"#]),
        (
            "a.jsonl",
            b"{\"z\": 1, \"a\": null}\n[2, NaN]\n",
            &[r#"{"z":1,"a":null}"#, r#"[2,"NaN"]"#],
        ),
        (
            "a.tar",
            &tar.into_inner().unwrap(),
            &[r#"{"__key__":"a","cls":"7","jpg":{"base64":"/w=="}}"#],
        ),
    ];
    let folder = Folder::new();
    for (name, content, lines) in cases {
        for (name, content) in [(name, content), ("data", content), ("data", &gzip(content))] {
            folder.put(name, content);
            assert_eq!(folder.lines(&format!("cat {name}")), lines);
        }
    }
    assert_eq!(folder.lines("count a.*").last().unwrap(), "7");

    folder.put("data", include_bytes!("../media/data/checksums.parquet"));
    let rows = [
        r#"{"id":1,"x":0.5,"raw":"a"}"#,
        r#"{"id":2,"x":"NaN","raw":""}"#,
        r#"{"id":3,"x":null,"raw":{"base64":"/w=="}}"#,
    ];
    assert_eq!(folder.lines("cat data"), rows);
    assert_eq!(folder.lines("schema data"), ["id\tInt64", "x\tFloat64", "raw\tBinary"]);

    folder.put("a.csv", "[id]\n[1]\n");
    assert_eq!(folder.lines("cat a.csv"), [r#"{"[id]":"[1]"}"#]);
    assert_eq!(
        folder.lines("cat a.csv --format text"),
        [r#"{"text":"[id]"}"#, r#"{"text":"[1]"}"#]
    );
    folder.put("words.txt", "one\ntwo\n");
    folder.assert_fails("count words.txt", &["--format"]);
    folder.put("a.json", "[\n1,\n2\n]");
    assert_eq!(folder.lines("cat a.json --format json-array"), ["1", "2"]);
}

#[tokio::test]
async fn an_error_follows_the_good_records() {
    let (folder, records) = (Folder::new(), records().await);
    folder.put("data", &records[..records.len() - 1]);
    folder.assert_fails("cat data", &["/w==", "data, record 2"]);
    folder.assert_fails("count data", &["data, record 2"]);
    folder.put("data", &gzip(&records)[..12]);
    folder.assert_fails("cat data", &["data"]);
    folder.assert_fails("cat nothing-*", &["no file matches"]);
}

#[tokio::test]
async fn head_shortens_values_and_saves_their_images() {
    let (folder, wide, tall) = (Folder::new(), png(40, 10, [255, 0, 0]), png(10, 40, [0, 0, 255]));
    let example = |image: &[u8]| {
        let example =
            Example::new().with("ids", Vec::from_iter(0..20i64)).with("text", "é".repeat(81));
        example.with("image", tensorfeed::example::Feature::bytes([image])).encode()
    };
    folder.put("a", framed(vec![example(&wide), example(&tall), example(b"\xFF")]).await);
    let lines = folder.lines("head a -n 2 --sheet out/sheet.png");
    let expected = format!(
        r#"{{"ids":[0,1,2,3,4,5,6,7,"... (20 items)"],"image":["<an image of 40x10, {} bytes>"],"text":["{}... (81 characters)"]}}"#,
        wide.len(),
        "é".repeat(80)
    );
    assert_eq!((lines.len(), &lines[0]), (2, &expected));

    let sheet =
        image::decode(&fs::read(folder.path("out/sheet.png")).unwrap(), Channels::Rgb).unwrap();
    let pixel = |row, column| [0, 1, 2].map(|channel| sheet[[row, column, channel]]);
    assert_eq!(sheet.dim(), (132, 264, 3));
    assert_eq!([pixel(66, 5), pixel(5, 66), pixel(5, 198)], [[255, 0, 0], [32; 3], [0, 0, 255]]);

    folder.put("photo", wide);
    assert!(
        folder.lines("head photo --sheet b.png")[0].starts_with(r#"{"file":"photo","image":"<an"#)
    );
    folder.put("a.csv", "a\n1\n");
    folder.assert_fails("head a.csv --sheet c.png", &["no JPEG"]);
}

#[test]
fn count_reads_no_records_where_their_number_is_stored() {
    let folder = Folder::new();
    folder.put_numbers("in.jsonl", 50);
    for to in ["tar", "parquet", "tfrecord"] {
        folder.lines(&format!("convert in.jsonl {to}/a --to {to} --shard-records 30"));
    }
    assert_eq!(
        folder.lines("index tfrecord"),
        ["30\ttfrecord/a-00000.tfrecord", "20\ttfrecord/a-00001.tfrecord"]
    );
    folder.assert_fails("index tar", &["no TFRecord"]);
    fs::remove_file(folder.path("parquet/.manifest-a.parquet.json")).unwrap();
    fs::remove_file(folder.path("tfrecord/.manifest-a.tfrecord.json")).unwrap();
    for to in ["tar", "parquet", "tfrecord"] {
        assert_eq!(folder.lines(&format!("verify {to}")), ["whole: 2 files, 50 records"]);
        // Damage that only reading would meet.
        folder.edit(&format!("{to}/a-00000.{to}"), |content| content[4..200].fill(7));
        let expected =
            [format!("30\t{to}/a-00000.{to}"), format!("20\t{to}/a-00001.{to}"), "50".into()];
        assert_eq!(folder.lines(&format!("count {to} --format {to}")), expected);
        folder
            .assert_fails(&format!("verify {to}"), &[&format!("damaged\t{to}/a-00000"), "1 of 2"]);
    }
}

#[test]
fn verify_names_every_damaged_file_and_a_set_that_is_not_whole() {
    let folder = Folder::new();
    folder.put_numbers("in.jsonl", 40);
    folder.lines("convert in.jsonl a --to jsonl --shard-records 10");
    folder.put("a-00000.jsonl", "{}\n");
    folder.edit("a-00002.jsonl", |content| content[0] = b'?');
    let (is_ok, out, _) = folder.run("verify a-*");
    let named: Vec<_> = out.lines().map(|line| line.split('\t').nth(1).unwrap()).collect();
    assert_eq!((is_ok, named), (false, vec!["a-00000.jsonl", "a-00002.jsonl"]));
    folder.assert_fails("count a-*", &["a-00000.jsonl", "cut short"]);

    fs::remove_file(folder.path("a-00003.jsonl")).unwrap();
    folder.assert_fails("verify a-*", &["a-00002.jsonl", "`a-00003.jsonl` is missing"]);
    assert_eq!(folder.lines("count a-0000[013]* --ignore-manifests").last().unwrap(), "11");
}

#[test]
fn schema_shows_what_the_first_records_have_in_common() {
    let folder = Folder::new();
    folder.put(
        "a",
        r#"{"id": 1, "x": [1, 2], "at": {"y": true}, "any": 1}
           {"id": 2, "x": [0.5], "note": "a", "any": "b"}
           {"later": 1}"#,
    );
    let expected = [
        "id\tint64",
        "x\t[float64; 1 to 2]",
        "at\t{y: bool}\tin 1 of 2 records",
        "any\tmixed",
        "note\ttext\tin 1 of 2 records",
    ];
    assert_eq!(folder.lines("schema a -n 2"), expected);
}

#[test]
fn bench_reports_all_that_it_has_read() {
    let folder = Folder::new();
    folder.put("a.jsonl", "[1234567]\n".repeat(30_000));
    let lines = folder.lines("bench a.jsonl a.jsonl --seconds 999");
    assert!(
        lines[0].starts_with("0.6 MB in ") && lines[1].starts_with("60000 records: "),
        "{lines:?}"
    );
    assert!(folder.lines("bench a.jsonl --raw --seconds 999")[0].starts_with("0.3 MB in "));
}
