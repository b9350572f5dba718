//! The pipelines, which know nothing of Python.

use std::path::Path;

use tensorfeed::{
    Lanes, Rank, Result,
    bytes::Bytes,
    csv,
    example::{Example, FixedLen, Schema},
    ndarray::{Array1, Array2, array},
    ok,
    prelude::*,
    storage::File,
    tfrecord,
};

const PIXELS: usize = 64;
const LANES: usize = 4;
const SEED: u64 = 7;

/// Features and labels.
pub type Labelled = (Array2<f32>, Array1<i64>);

pub fn digits(pattern: &Path, epochs: usize) -> Dataset<Labelled> {
    let files = Dataset::list_files(pattern).shuffle(100, SEED);
    parse_digits(shuffled(files).repeat(epochs), 32)
}

pub fn digit_lanes(pattern: &Path, rank: Rank) -> Result<Lanes<Labelled>> {
    let files = Dataset::list_files(pattern).shuffle(100, SEED);
    Lanes::new(LANES, rank, |lane| {
        parse_digits(shuffled(files.clone().shard(LANES, lane)).repeat_forever(), 16)
    })
}

fn shuffled(files: Dataset<File>) -> Dataset<Bytes> {
    files.interleave(4, tfrecord::read).shuffle(1_000, SEED)
}

fn parse_digits(records: Dataset<Bytes>, batch: usize) -> Dataset<Labelled> {
    let image = FixedLen::<f32>::new("image").shape(PIXELS);
    let schema = Schema::new((image, FixedLen::<i64>::new("label")));
    records
        .batch(batch)
        .try_par_map(Auto, move |records| {
            let (images, labels) = schema.parse_batch(&records)?;
            ok((images / 16.0, labels))
        })
        .prefetch(Auto)
}

pub async fn write_digits(table: &Path, folder: &Path) -> Result<()> {
    let records = csv::Reader::new().header(false).read(table).try_map(|row| {
        let pixels = row.values().take(PIXELS).map(str::parse).collect::<Result<Vec<f32>, _>>()?;
        let label: i64 = row.get(PIXELS)?.parse()?;
        ok(Example::new().with("image", &pixels).with("label", label).encode())
    });
    let (train, test) = records.split(0.8, SEED);
    let writer = tfrecord::Writer::new().shard_records(200);
    for (name, records) in [("train", train), ("test", test)] {
        writer.write_shards(folder.join(name), records).await?;
    }
    Ok(())
}

/// The twin of the pipeline in benches/support/workloads.rs.
pub fn vectors(pattern: &Path) -> Dataset<Labelled> {
    let schema = Schema::new((FixedLen::<f32>::new("x").shape(784), FixedLen::<i64>::new("label")));
    Dataset::list_files(pattern)
        .interleave(4, tfrecord::read)
        .shuffle(10_000, 1)
        .batch(256)
        .try_par_map(Auto, move |records| schema.parse_batch(&records))
        .prefetch(Auto)
}

pub fn addressed() -> Dataset<Labelled> {
    Dataset::once(()).par_map(1, |()| {
        let features = Array2::<f32>::ones((1, PIXELS));
        let address = array![features.as_ptr().addr() as i64];
        (features, address)
    })
}
