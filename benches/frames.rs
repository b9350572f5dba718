//! `files::frames` with a stock codec beside `tfrecord::read`, on the records of the `clicks` workload:
//! `cargo bench --bench frames -- DIR`.

#[path = "support/process.rs"]
#[allow(dead_code, reason = "it measures no memory")]
mod process;

use std::{hint::black_box, path::Path, time::Instant};

use tensorfeed::{Result, codec::LengthDelimitedCodec, files, prelude::*, storage::File, tfrecord};

const ROUNDS: usize = 9;

/// A TFRecord is its length in 8 bytes, a checksum of 4, the data and another checksum.
fn codec() -> LengthDelimitedCodec {
    let mut framing = LengthDelimitedCodec::builder();
    framing.little_endian().length_field_length(8).num_skip(12).length_adjustment(4).new_codec()
}

async fn records_a_second<T: Send + 'static>(records: Dataset<T>) -> Result<f64> {
    let (started, batches) = (Instant::now(), records.shuffle(10_000, 1).chunks(512));
    let count = batches.reduce(0, |count, batch| count + black_box(batch).len()).await?;
    Ok(count as f64 / started.elapsed().as_secs_f64())
}

#[tokio::main]
async fn main() -> Result<()> {
    let [root] = &process::arguments()[..] else {
        eprintln!("nothing measured: give the folder that benches/peers/make_data.py has filled");
        return Ok(());
    };
    let files = || Dataset::list_files(Path::new(root).join("clicks-*"));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let own = records_a_second(files().interleave(4, tfrecord::read)).await?;
        let frames = files().interleave(4, |file: File| files::frames(file, codec));
        rounds.push((records_a_second(frames).await?, own));
    }
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (frames, own) = rounds[ROUNDS / 2];
    println!("frames {frames:.0}/s, tfrecord {own:.0}/s, median ratio {:.2}", frames / own);
    Ok(())
}
