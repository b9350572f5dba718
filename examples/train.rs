//! Writes the digits as TFRecord shards, streams them back, and trains a small network on them.
//!
//! ```sh
//! cargo run --release --example train                         # shards in a temporary folder
//! cargo run --release --example train -- s3://bucket/digits   # or any path or URL
//! ```

#[path = "support/network.rs"]
mod network;

use indicatif::{ProgressBar, ProgressStyle};
use ndarray::{Array1, Array2};
use tensorfeed::{
    BoxError, csv,
    example::{Example, FixedLen, Schema},
    ok,
    prelude::*,
    tfrecord,
};

use self::network::Network;

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/digits.csv.gz");
const PIXELS: usize = 64;
const EPOCHS: u64 = 40;
const SEED: u64 = 7;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    let folder = std::env::args().nth(1).unwrap_or_else(|| scratch.path().display().to_string());
    let folder = folder.trim_end_matches('/');
    write_shards(folder).await?;

    let train = batches(&format!("{folder}/train-*.tfrecord"));
    let mut network = Network::new(PIXELS, 96, 10, SEED);
    let style = ProgressStyle::with_template("epoch {pos}/{len} {wide_bar} {msg}")?;
    let bar = ProgressBar::new(EPOCHS).with_style(style);
    for epoch in 0..EPOCHS {
        let rate = 0.5 * (1.0 - epoch as f32 / EPOCHS as f32);
        let mut batches = train.epoch(epoch);
        while let Some((images, labels)) = batches.try_next().await? {
            let loss = network.learn(&images, &labels, rate);
            bar.set_message(format!("loss {loss:.3}"));
        }
        bar.inc(1);
    }
    bar.finish();

    let (mut right, mut all) = (0, 0);
    let mut held_out = batches(&format!("{folder}/test-*.tfrecord"));
    while let Some((images, labels)) = held_out.try_next().await? {
        right += network.predict(&images).iter().zip(&labels).filter(|(a, b)| a == b).count();
        all += labels.len();
    }
    println!("{right} of {all} held-out digits are right");
    println!("accuracy: {:.4}", right as f64 / all as f64);
    Ok(())
}

/// The input pipeline.
fn batches(pattern: &str) -> Dataset<(Array2<f32>, Array1<i64>)> {
    let image = FixedLen::<f32>::new("image").shape(PIXELS);
    let schema = Schema::new((image, FixedLen::<i64>::new("label")));
    Dataset::list_files(pattern)
        .shuffle(100, SEED)
        .interleave(4, tfrecord::read)
        .shuffle(1_000, SEED)
        .batch(32)
        .try_par_map(Auto, move |records| {
            let (images, labels) = schema.parse_batch(&records)?;
            ok((images / 16.0, labels))
        })
        .prefetch(Auto)
}

async fn write_shards(folder: &str) -> Result<(), BoxError> {
    let records = csv::Reader::new().header(false).read(DIGITS).try_map(|row| {
        let pixels = row.values().take(PIXELS).map(str::parse).collect::<Result<Vec<f32>, _>>()?;
        let label: i64 = row.get(PIXELS)?.parse()?;
        ok(Example::new().with("image", &pixels).with("label", label).encode())
    });
    let (train, test) = records.split(0.8, SEED);
    let writer = tfrecord::Writer::new().shard_records(200);
    for (name, records) in [("train", train), ("test", test)] {
        let shards = writer.write_shards(format!("{folder}/{name}"), records).await?;
        println!("wrote {} {name} shards to {folder}", shards.len());
    }
    Ok(())
}
