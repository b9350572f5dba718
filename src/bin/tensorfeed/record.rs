//! Reads the records of any format, and makes values of them.

use tensorfeed::{
    Dataset, DatasetExt, Origin,
    bytes::Bytes,
    csv,
    example::{FeatureView, SequenceExampleView},
    files,
    storage::File,
    tfrecord, webdataset,
};

use crate::{format::Format, input::Input, readers::Readers, value::Value};

/// The field in which a sample's key is shown, as in the webdataset package.
pub(crate) const KEY: &str = "__key__";

/// As its reader gives it.
pub(crate) enum Record {
    Encoded(Bytes),
    Row(csv::Row),
    Sample(webdataset::Sample),
    Value(Value),
}

/// Every record of `files` in order. A file's format is found when its turn is near.
pub(crate) fn read_all(input: &Input, files: &[File]) -> Dataset<Record> {
    let (readers, input) = (input.text.readers(), input.clone());
    let with_format = move |file: File| {
        let input = input.clone();
        async move { input.format_of(&file).await.map(|format| (file, format)) }
    };
    (Dataset::from_files(files).map_async(2, with_format))
        .flat_map(move |(file, format)| read(file, format, &readers))
        .map(|(record, _)| record)
}

pub(crate) fn read(file: File, format: Format, readers: &Readers) -> Dataset<(Record, Origin)> {
    let records = match format {
        Format::Tfrecord => tfrecord::read(file).map(Record::Encoded),
        Format::Parquet => readers.parquet.read_as(file).map(Record::Value),
        Format::Jsonl => readers.jsonl.read(file).map(Record::Value),
        Format::Tar => webdataset::read(file).map(Record::Sample),
        Format::Csv => readers.csv.read(file).map(Record::Row),
        Format::JsonArray => readers.jsonl.clone().array().read(file).map(Record::Value),
        Format::Text => readers
            .text
            .read(file)
            .map(|line| Record::Value(Value::of_fields([("text", Value::Text(line))]))),
        Format::Image => files::read(&file).map(move |image| {
            let path = Value::Text(file.path().into());
            Record::Value(Value::of_fields([("file", path), ("image", Value::of_bytes(image))]))
        }),
    };
    records.with_origins()
}

impl Record {
    pub(crate) fn into_value(self) -> Value {
        match self {
            Self::Encoded(record) => example(&record),
            Self::Row(row) if row.names().is_none() => {
                let cells = row.values().map(|cell| Value::Text(cell.into()));
                Value::of_fields((0..).map(|place: usize| place.to_string()).zip(cells))
            }
            // The row knows what to call columns that have one name.
            Self::Row(row) => {
                let encoded = rmp_serde::to_vec(&row).expect("text always encodes");
                rmp_serde::from_slice(&encoded).expect("text always decodes")
            }
            Self::Sample(sample) => {
                let fields = sample.iter().map(|(name, data)| (name, Value::of_bytes(&data[..])));
                Value::of_fields(
                    [(KEY, Value::Text(sample.key().into()))].into_iter().chain(fields),
                )
            }
            Self::Value(value) => value,
        }
    }
}

/// An Example's features, a SequenceExample's two parts, or the bytes of any other record.
fn example(record: &[u8]) -> Value {
    let Ok(view) = SequenceExampleView::new(record) else { return Value::of_bytes(record) };
    let context = Value::of_fields(view.context().iter().map(|(key, one)| (key, feature(one))));
    let lists =
        view.lists().map(|(key, steps)| (key, Value::List(steps.iter().map(feature).collect())));
    match (view.context().iter().len(), lists.len()) {
        // Another kind of message may parse, with every field unknown.
        (0, 0) if !matches!(record, [] | [10, 0] | [10, 0, 18, 0]) => Value::of_bytes(record),
        (_, 0) => context,
        _ => Value::of_fields([("context", context), ("feature_lists", Value::of_fields(lists))]),
    }
}

fn feature(feature: &FeatureView<'_>) -> Value {
    Value::List(match feature {
        FeatureView::Bytes(values) => values.iter().map(|&value| Value::of_bytes(value)).collect(),
        FeatureView::Floats(values) => values.iter().map(|&value| Value::F32(value)).collect(),
        FeatureView::Ints(values) => values.iter().map(|&value| Value::Int(value.into())).collect(),
        _ => return Value::Null,
    })
}
