//! Rows at every block size and resumed after each, and seeded property tests.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{Columns, CsvDecoder, Reader, fuzz, parse_line};
use crate::format::reader::{decode_all, harness};

/// Each row as `line: a|b`, or the kind and line number of an error.
#[track_caller]
fn read(reader: &Reader, file: impl AsRef<[u8]>) -> Vec<String> {
    let items = harness::check(|| CsvDecoder::new(reader, "input", Ok), file.as_ref());
    let show = |item: crate::Result<super::Row>| match item {
        Ok(row) => format!("{}: {}", row.line, row.values().collect::<Vec<_>>().join("|")),
        Err(error) => format!("{:?} at {}", error.kind(), error.line().unwrap_or(0)),
    };
    items.into_iter().map(show).collect()
}

const MESSY: &str = "\u{FEFF}Report;;\r\n;;\r\nid;\"long\r\nname\";x\r\n1;\"a \"\"b\"\"\r\n\r\n;é\";1,5\r\n\r\n2;5'11\";\r\n3\r\n4;;2";

#[test]
fn rows_are_framed_from_the_byte_stream() {
    let expected = ["5: 1|a \"b\"\r\n\r\n;é|1,5", "9: 2|5'11\"|", "BadElement at 10", "11: 4||2"];
    assert_eq!(read(&Reader::new(), MESSY), expected);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide: Vec<_> = MESSY.encode_utf16().flat_map(bytes).collect();
        assert_eq!(read(&Reader::new(), wide), expected);
    }
}

#[test]
fn an_unclosed_quote_names_the_line_where_it_opened() {
    let reader = Reader::new();
    assert_eq!(read(&reader, "a,b\n1,2\n3,\"x\n4,5\n"), ["2: 1|2", "DamagedFile at 3"]);
    assert_eq!(read(&reader, "a,b\n3,\"x\n4,5\n6,\"y\"\n"), ["DamagedFile at 2"]);
    assert_eq!(read(&reader, "a,b\n\"x\ny\",\"z\n4,5"), ["DamagedFile at 3"]);
    assert_eq!(read(&reader, "a,b\n\"x\" y,1\n4,5"), ["BadElement at 2", "3: 4|5"]);
    assert_eq!(read(&reader, "\"a,b\n1,2\n"), ["DamagedFile at 1"]);
}

#[test]
fn a_tsv_field_may_start_with_a_quote() {
    let file = "a\tb\n\"Hi, he said\t1\n\"Bye\"\t2\n\"x\ty\"\n\"p \"\"q\"\"\"\t3\n\"r\ts\"\t4\n";
    let expected =
        ["2: \"Hi, he said|1", "3: \"Bye\"|2", "4: \"x|y\"", "5: p \"q\"|3", "6: r\ts|4"];
    assert_eq!(read(&Reader::new(), file), expected);
    assert_eq!(read(&Reader::new().quote(None), file)[3], "5: \"p \"\"q\"\"\"|3");
    assert_eq!(read(&Reader::new(), "\"a\"\t\"b\"\n\"x\ny\"\t1\n"), ["2: x\ny|1"]);
    assert_eq!(read(&Reader::new().quote('"'), "a\tb\n\"x\ny\"\t1\n"), ["2: x\ny|1"]);
}

#[test]
fn quotes_join_the_lines_of_a_tsv_row_unless_those_are_rows_themselves() {
    let rows = |body: &str| read(&Reader::new(), format!("a\tb\n{body}"));
    assert_eq!(
        rows("\"x, w\n\ny, z\"\t1\n2\t\"p\r\n\"\"q\"\"\"\n"),
        ["2: x, w\n\ny, z|1", "5: 2|p\r\n\"q\""]
    );
    assert_eq!(rows("\"x\n\"\t\"\ny\""), ["2: x\n|\ny"]);
    assert_eq!(rows("\"x\t1\nshort\ny\"\t2\n"), ["2: \"x|1", "BadElement at 3", "4: y\"|2"]);
    assert_eq!(rows("1\t\"x\n2\ty\n"), ["2: 1|\"x", "3: 2|y"]);
    assert_eq!(rows("1\t\"if x:\n\ty\"\n"), ["2: 1|if x:\n\ty"]);
    assert_eq!(rows("1\t\"x\n\"\"y\"\"\tz\"\n"), ["2: 1|x\n\"y\"\tz"]);
    assert_eq!(rows("1\t\"x\n2\ty\n3\tz\tw\"\n"), ["2: 1|\"x", "3: 2|y", "BadElement at 4"]);
    assert_eq!(rows(&"5\"\t\"x\n".repeat(3)), ["2: 5\"|\"x", "3: 5\"|\"x", "4: 5\"|\"x"]);
    let late = format!("a\tb\n{}\"x\ny\"\t1\n", "0\t0\n".repeat(110));
    assert_eq!(read(&Reader::new(), late)[110..], ["112: x\ny|1"]);
}

#[test]
fn dialect_settings() {
    let new = Reader::new;
    assert_eq!(read(&new().escape('\\'), "a,b\n\"x\\\"\\\\\\n\",1"), ["2: x\"\\\\n|1"]);
    assert_eq!(read(&new().quote('\''), "a,b\n'x,''y',\"1"), ["2: x,'y|\"1"]);
    assert_eq!(read(&new().comment('#'), "#\"\na,b\n# c\n\"\n#\",1"), ["4: \n#|1"]);
    assert_eq!(read(&new().delimiter(' '), "  a   b\n 1  2  \n"), ["2: 1|2"]);
    assert_eq!(read(&new().trim(true), "a,b\n x , \" y \" \n"), ["2: x| y "]);
    assert_eq!(read(&new(), "a,b\n x , y \n"), ["2:  x | y "]);
    assert_eq!(read(&new(), "a, b\nx, \"y, z\"\n"), ["2: x|y, z"]);
    assert_eq!(read(&new().trim(false), "a, b\nx, y\n"), ["2: x| y"]);
    assert_eq!(read(&new().keep_blank_rows(), "a,b\n,\n\n1,2\n"), ["2: |", "4: 1|2"]);
    assert_eq!(read(&new().keep_blank_rows(), "a\n\nx\n"), ["2: ", "3: x"]);
    assert_eq!(read(&new(), "a\n\n\"\"\n"), ["3: "]);
    assert_eq!(read(&new().encoding("shift_jis"), b"a|b\n\x83\x7c|1\n"), ["2: ポ|1"]);
    assert_eq!(read(&new(), b"a,b\n\"\xe9\n\",1\nx,2"), ["BadElement at 2", "4: x|2"]);
}

#[test]
fn files_without_a_header() {
    assert_eq!(read(&Reader::new().header(false), "\n1,,\n2,,\n"), ["2: 1||", "3: 2||"]);
    let named = Reader::new().names(["a", "b"]);
    assert_eq!(read(&named, "1,2\n3\n"), ["1: 1|2", "BadElement at 2"]);
    assert_eq!(read(&named, "A,B\n1,2\n"), ["2: 1|2"]);
    assert_eq!(read(&named.header(true), "x,y\n1,2\n"), ["2: 1|2"]);
}

#[test]
fn an_empty_file_lacks_its_header() {
    assert_eq!(read(&Reader::new(), ""), ["DamagedFile at 1"]);
    assert_eq!(read(&Reader::new(), "\u{FEFF}\r\n"), ["DamagedFile at 2"]);
    assert!(read(&Reader::new().header(false), "").is_empty());
    assert!(read(&Reader::new(), "a,b").is_empty());
    assert!(read(&Reader::new(), "a,b\n\n").is_empty());
}

#[test]
fn limits_are_exact() {
    let file = "a,b\nabcd,\"a\nbc\"\nabcde,1\n1,2\n";
    assert_eq!(
        read(&Reader::new().max_field_bytes(4), file),
        ["2: abcd|a\nbc", "DamagedFile at 4"]
    );
    assert_eq!(read(&Reader::new().max_row_bytes(11), file).len(), 3);
    assert_eq!(read(&Reader::new().max_row_bytes(10), file), ["DamagedFile at 2"]);
    assert_eq!(read(&Reader::new().max_columns(2), file).len(), 3);
    assert_eq!(read(&Reader::new().max_columns(1), file), ["DamagedFile at 1"]);
}

#[test]
fn rows_of_every_length_keep_their_bytes_and_order() {
    let cells: Vec<_> =
        (1..1100).chain([70_000, 1, 2]).map(|len| "xyz".repeat(len)[..len].to_owned()).collect();
    let file = format!("a\n{}", cells.join("\n"));
    let rows = decode_all(CsvDecoder::new(&Reader::new(), "input", Ok), file.as_bytes(), 5000);
    assert!(rows.iter().map(|row| row.as_ref().unwrap().get(0).unwrap()).eq(&cells));
}

#[test]
fn a_resume_far_past_the_sample_keeps_the_header() {
    let rows: String = (0..130).map(|i| format!("{i};{i},5\r")).collect();
    let rows = read(&Reader::new(), format!("sep=;\rid;x\r{rows}"));
    assert_eq!((rows.len(), rows[129].as_str()), (130, "132: 129|129,5"));
}

#[test]
fn cut_and_corrupt_files() {
    let wide: Vec<_> = MESSY.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (seed, file) in (0..).zip([MESSY.as_bytes(), &wide, b"a\tb\n\"x\t1\n\"y\"\"\"\t2\n"]) {
        harness::mangle(|| CsvDecoder::new(&Reader::new(), "input", Ok), file, seed);
    }
}

#[test]
fn random_text_under_random_settings() {
    let pieces = [
        ",",
        ",",
        ",",
        ";",
        "\t",
        "\n",
        "\n",
        "\r",
        "\"",
        "\"",
        " ",
        "\\",
        "#",
        "a",
        "b",
        "é",
        "1",
        "0",
        "234",
        ".",
        "-",
        "+",
        "e",
        "NA",
        "nan",
        "inf",
        "\u{FEFF}",
        "sep=",
        "99999999999",
    ];
    let mut rng = StdRng::seed_from_u64(2);
    for _ in 0..4000 {
        let mut flags = || rng.random::<u8>() & rng.random::<u8>() & rng.random::<u8>();
        let mut input = vec![flags(), flags(), flags()];
        for _ in 0..rng.random_range(0..30) {
            input.extend(pieces.choose(&mut rng).unwrap().bytes());
        }
        fuzz(&input);
    }
}

#[test]
fn whatever_a_writer_quotes_comes_back() {
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..1000 {
        let delimiter = *[",", ";", "|", "\t"].choose(&mut rng).unwrap();
        let ending = *["\n", "\r\n", "\r"].choose(&mut rng).unwrap();
        let cell = |rng: &mut StdRng| -> String {
            let letters: Vec<_> = ",;|\t\"\r\n é1.x".chars().collect();
            (0..rng.random_range(0..5)).map(|_| *letters.choose(rng).unwrap()).collect()
        };
        let table: Vec<_> = (0..rng.random_range(1..6))
            .map(|i| [cell(&mut rng), format!("r{i}"), cell(&mut rng)])
            .collect();
        let quote =
            |cell: &String| match cell.contains(['"', '\r', '\n']) || cell.contains(delimiter) {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell.clone(),
            };
        let mut lines = vec![["a", "b", "c"].join(delimiter)];
        lines.extend(table.iter().map(|row| row.each_ref().map(quote).join(delimiter)));
        let file = lines.join(ending);
        // With a tab before and after a line end, each line could be a raw row of its own.
        if delimiter == "\t" && table.iter().flatten().any(|cell| cell.contains('\t')) {
            continue;
        }
        let rows = decode_all(CsvDecoder::new(&Reader::new(), "input", Ok), file.as_bytes(), 7);
        let rows: Vec<[String; 3]> = (rows.into_iter())
            .map(|row| {
                row.and_then(|row| row.deserialize()).unwrap_or_else(|e| panic!("{file:?}: {e}"))
            })
            .collect();
        assert_eq!(rows, table, "{file:?}");
    }
}

#[test]
fn floats_are_rounded_as_the_standard_library_rounds_them() {
    let mut rng = StdRng::seed_from_u64(4);
    let mut texts: Vec<String> = [
        "-0",
        "-0.0",
        ".5",
        "5.",
        "+1.5",
        "16777217",
        "1.00000005960464477539062500001",
        "1e-46",
        "18446744073709551617",
    ]
    .map(Into::into)
    .into();
    for _ in 0..20_000 {
        let value = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-6..12));
        let decimals = rng.random_range(0..12);
        texts.push(if rng.random_ratio(1, 5) {
            format!("{value:.decimals$E}")
        } else {
            format!("{value:.decimals$}")
        });
    }
    let comma = Reader::new().delimiter(';').decimal(',');
    let with_point: Vec<_> = texts.iter().map(|text| parse_line(text).unwrap()).collect();
    let with_comma =
        texts.iter().map(|text| comma.parse_line(&text.replace('.', ",")).unwrap()).collect();
    for rows in [with_point, with_comma] {
        let single = Columns::<f32>::all().parse(&rows).unwrap();
        let double = Columns::<f64>::all().parse(&rows).unwrap();
        for ((text, single), double) in texts.iter().zip(single).zip(double) {
            assert_eq!(single.to_bits(), text.parse::<f32>().unwrap().to_bits(), "{text}");
            assert_eq!(double.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
        }
    }
}
