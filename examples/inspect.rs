//! Prints one line of JSON for each record, sample or row of a TFRecord, CSV, JSON Lines, tar or
//! Parquet file, on disk or in a store.
//!
//! ```sh
//! cargo run --example inspect --features parquet -- FILE
//! ```
//!
//! Bytes are shown as text if they are UTF-8, and as `{"base64": ...}` otherwise. JSON has no number
//! for `"NaN"`, `"Infinity"` and `"-Infinity"`, so they are shown as text.

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use base64::prelude::*;
use serde_json::{Value, json};
use tensorfeed::{
    BoxError, csv,
    example::{FeatureView, SequenceExampleView},
    files, jsonl,
    prelude::*,
    storage::File,
    tfrecord, webdataset,
};

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(std::path::PathBuf::from).collect();
    let [file] = arguments.as_slice() else {
        eprintln!("usage: inspect FILE");
        return ExitCode::from(2);
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let printed = inspect(file.into(), &mut out).await;
    let flushed = out.flush().map_err(BoxError::from);
    // A closed pipe only means that `head` has seen enough.
    let closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match printed.and(flushed) {
        Err(error) if !error.downcast_ref().is_some_and(closed) => {
            eprintln!("inspect: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

pub(crate) async fn inspect(file: File, out: &mut impl Write) -> Result<(), BoxError> {
    let mut values = match detect(&file).await? {
        Format::TfRecord => tfrecord::read(file).map(|record| example(&record)),
        Format::Csv => csv::read(file).try_map(serde_json::to_value),
        Format::JsonLines => jsonl::read(file),
        Format::Tar => webdataset::read(file).map(|sample| {
            let fields = sample.iter().map(|(name, data)| (name, bytes(data)));
            [("__key__", sample.key().into())].into_iter().chain(fields).collect()
        }),
        #[cfg(feature = "parquet")]
        Format::Parquet => tensorfeed::parquet::read_as(file).map(parquet::Cell::into_json),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => {
            return Err(format!("{file} is Parquet: build with `--features parquet`").into());
        }
    };
    while let Some(value) = values.try_next().await? {
        writeln!(out, "{value}")?;
    }
    Ok(())
}

enum Format {
    TfRecord,
    Csv,
    JsonLines,
    Tar,
    Parquet,
}

/// Trusts a checksum or magic bytes first, then the name, and then the look of the text.
async fn detect(file: &File) -> Result<Format, BoxError> {
    if let Some(Ok(_)) = tfrecord::read(file).next().await {
        return Ok(Format::TfRecord);
    }
    // This decompresses. Damage is left for the format's own reader, which can say more about it.
    let (mut head, mut blocks) = (Vec::new(), files::stream(file).ignore_errors());
    while head.len() < 512
        && let Some(block) = blocks.try_next().await?
    {
        head.extend_from_slice(&block);
    }
    head.truncate(512);
    if head.get(257..262) == Some(b"ustar") && head.contains(&0) {
        return Ok(Format::Tar);
    }
    if head.starts_with(b"PAR1\x15") {
        return Ok(Format::Parquet);
    }
    let name = file.name().to_lowercase();
    let named = name.rsplit(['.', '-']).find_map(|part| match part {
        "tfrecord" | "tfrecords" | "tfrec" => Some(Format::TfRecord),
        "csv" | "tsv" => Some(Format::Csv),
        "jsonl" | "ndjson" | "json" => Some(Format::JsonLines),
        "tar" | "tgz" => Some(Format::Tar),
        "parquet" => Some(Format::Parquet),
        _ => None,
    });
    let is_utf16 = matches!(head[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    Ok(named.unwrap_or(match head.iter().find(|byte| byte.is_ascii_graphic()) {
        _ if head.contains(&0) && !is_utf16 => Format::TfRecord,
        Some(b'{' | b'[') => Format::JsonLines,
        _ => Format::Csv,
    }))
}

/// An Example's features, a SequenceExample's two parts, or the bytes of any other record.
fn example(record: &[u8]) -> Value {
    let Ok(view) = SequenceExampleView::new(record) else { return bytes(record) };
    let context = view.context().iter().map(|(key, values)| (key, feature(values))).collect();
    let lists =
        view.lists().map(|(key, steps)| (key, steps.iter().map(feature).collect::<Value>()));
    match (view.context().iter().len(), lists.len()) {
        // Another kind of message may parse, with every field unknown.
        (0, 0) if !matches!(record, [] | [10, 0] | [10, 0, 18, 0]) => bytes(record),
        (_, 0) => context,
        _ => json!({"context": context, "feature_lists": lists.collect::<Value>()}),
    }
}

fn feature(feature: &FeatureView<'_>) -> Value {
    match feature {
        FeatureView::Bytes(values) => values.iter().map(|value| bytes(value)).collect(),
        // Through its shortest digits, so that 0.1 does not turn into 0.10000000149.
        FeatureView::Floats(values) => {
            values.iter().map(|&x| float(x.to_string().parse().unwrap_or(x.into()))).collect()
        }
        FeatureView::Ints(values) => values.as_slice().into(),
        _ => Value::Null,
    }
}

fn bytes(data: &[u8]) -> Value {
    str::from_utf8(data)
        .map_or_else(|_| json!({"base64": BASE64_STANDARD.encode(data)}), Value::from)
}

fn float(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

/// `serde_json::Value` would read a row too, but shows NaN as null and needs text for a map's keys.
#[cfg(feature = "parquet")]
mod parquet {
    use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
    use serde_json::Value;

    pub(super) enum Cell {
        Json(Value),
        /// One byte of a binary value that is not text.
        Byte(u8),
    }

    impl Cell {
        pub(super) fn into_json(self) -> Value {
            match self {
                Self::Json(value) => value,
                Self::Byte(byte) => byte.into(),
            }
        }
    }

    impl<'de> Deserialize<'de> for Cell {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_any(Any)
        }
    }

    struct Any;

    macro_rules! scalars {
        ($($method:ident: $type:ty => $convert:path),*) => {$(
            fn $method<E>(self, value: $type) -> Result<Cell, E> {
                Ok(Cell::Json($convert(value)))
            }
        )*};
    }

    impl<'de> Visitor<'de> for Any {
        type Value = Cell;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("any value")
        }

        scalars! {
            visit_bool: bool => Value::from, visit_i64: i64 => Value::from,
            visit_u64: u64 => Value::from, visit_f64: f64 => super::float,
            visit_str: &str => Value::from
        }

        fn visit_u8<E>(self, byte: u8) -> Result<Cell, E> {
            Ok(Cell::Byte(byte))
        }

        fn visit_unit<E>(self) -> Result<Cell, E> {
            Ok(Cell::Json(Value::Null))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Cell, A::Error> {
            let (mut values, mut bytes) = (Vec::new(), Vec::new());
            while let Some(item) = items.next_element()? {
                match item {
                    Cell::Json(value) => values.push(value),
                    Cell::Byte(byte) => bytes.push(byte),
                }
            }
            Ok(Cell::Json(if bytes.is_empty() { values.into() } else { super::bytes(&bytes) }))
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Cell, A::Error> {
            let mut object = serde_json::Map::new();
            while let Some((key, value)) = entries.next_entry::<Cell, Cell>()? {
                let key = key.into_json();
                let key = key.as_str().map_or_else(|| key.to_string(), String::from);
                object.insert(key, value.into_json());
            }
            Ok(Cell::Json(object.into()))
        }
    }
}
