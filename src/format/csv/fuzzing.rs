//! One entry point that reaches every parser in this module.

use std::collections::BTreeMap;

use super::{Columns, CsvDecoder, Reader, Row, Value};
use crate::format::{reader::compare_blocks, text::fuzz_encoding};

/// Runs the parsers on any bytes, of which the first three choose the settings. Not part of the API.
pub fn fuzz(input: &[u8]) {
    let [low, high, block, bytes @ ..] = input else { return };
    let settings = settings(u16::from_le_bytes([*low, *high]));
    let rows = compare_blocks(|| CsvDecoder::new(&settings, "input", Ok), bytes, *block);
    let line = settings.parse_line(&String::from_utf8_lossy(bytes));
    for row in rows.iter().take(20).chain([&line]).flatten() {
        assert_eq!(row.values().count(), row.width as usize);
        let as_text: Vec<&str> = row.deserialize().expect("any row is a list of strings");
        assert!(row.values().eq(as_text));
        let _ = row.deserialize::<(Option<i8>, f32, bool)>();
        let _ = row.deserialize::<BTreeMap<String, serde_json::Value>>();
        let _ =
            Columns::<f32>::all().default(0.0).classes("a", ["x"]).parse(std::slice::from_ref(row));
        for column in 0..(row.width as usize).min(4) {
            compare_paths::<f32>(row, column);
            compare_paths::<f64>(row, column);
            compare_paths::<i64>(row, column);
            compare_paths::<u8>(row, column);
            compare_paths::<bool>(row, column);
        }
    }
}

/// The short cut that batches take must agree with the general parser.
fn compare_paths<T: Value>(row: &Row, column: usize) {
    let batch = Columns::<T>::new([column]).parse(std::slice::from_ref(row));
    let single = row.parse::<T>(column).ok().flatten();
    assert_eq!(
        format!("{:?}", batch.ok().map(|array| array[[0, 0]])),
        format!("{single:?}"),
        "{row:?}"
    );
}

fn settings(flags: u16) -> Reader {
    let changes: [fn(Reader) -> Reader; 14] = [
        |settings| settings.header(false),
        |settings| settings.names(["a", "b"]),
        |settings| settings.delimiter(' '),
        |settings| settings.delimiter('\t'),
        |settings| settings.quote(None),
        |settings| settings.escape('\\'),
        |settings| settings.comment('#'),
        |settings| settings.trim(true),
        |settings| settings.keep_blank_rows(),
        |settings| settings.thousands('.'),
        |settings| settings.missing(["NA", "-1"]),
        |settings| settings.skip_lines(1),
        |settings| settings.max_row_bytes(40),
        |settings| settings.max_field_bytes(10).max_columns(5),
    ];
    let mut settings = Reader::new();
    settings.lines.encoding = fuzz_encoding((flags >> 14) as u8);
    let chosen = changes.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
    chosen.fold(settings, |settings, (_, change)| change(settings))
}
