//! What is measured.

use std::{
    fmt, fs,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, aws::AmazonS3Builder};
use serde::{Deserialize, Serialize};
use tensorfeed::{
    BoxError,
    example::{FixedLen, Schema},
    files,
    prelude::*,
    tfrecord,
};

use crate::server::s3_settings;

pub(crate) const SMALL_COUNT: usize = 10_000;
pub(crate) const SMALL_SIZE: usize = 50_000;
const EPOCHS: u64 = 8;
const CYCLE: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) seconds: f64,
    bytes: u64,
    /// Seconds until the first batch, and spent waiting for all later ones.
    first: f64,
    waited: f64,
    /// Of the examples in their order.
    pub(crate) digest: u64,
    pub(crate) peak_mb: Option<f64>,
}

impl Outcome {
    pub(crate) fn megabytes_a_second(&self) -> f64 {
        self.bytes as f64 / 1e6 / self.seconds
    }

    pub(crate) fn percent_waited(&self) -> f64 {
        100.0 * self.waited / (self.seconds - self.first)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:6.2} s {:6.0} MB/s", self.seconds, self.megabytes_a_second())?;
        if let Some(peak) = self.peak_mb {
            write!(f, ", peak {peak:.0} MB")?;
        }
        if self.first > 0.0 {
            write!(f, ", first batch after {:.2} s", self.first)?;
        }
        Ok(())
    }
}

pub(crate) async fn run(name: &str, endpoint: &str) -> Result<Outcome, BoxError> {
    let start = Instant::now();
    let outcome = match name {
        "ceiling" | "plain" => plain(endpoint).await?,
        "small" => small(endpoint).await?,
        "trainer" => vectors(endpoint, Duration::from_millis(10)).await?,
        _ => vectors(endpoint, Duration::ZERO).await?,
    };
    Ok(Outcome { seconds: start.elapsed().as_secs_f64(), peak_mb: peak_mb(), ..outcome })
}

async fn vectors(endpoint: &str, step: Duration) -> Result<Outcome, BoxError> {
    let files = s3_settings(endpoint).build()?.list_files("s3://bucket/vectors-*");
    let schema = Schema::new((FixedLen::<f32>::new("x").shape(784), FixedLen::<i64>::new("label")));
    let mut batches = (files.clone().interleave(CYCLE, tfrecord::read))
        .shuffle(10_000, 1)
        .batch(256)
        .try_par_map(Auto, move |records| schema.parse_batch(&records))
        .repeat(EPOCHS as usize)
        .prefetch(Auto);

    let (mut outcome, mut asked) = (Outcome::default(), Instant::now());
    while let Some((x, labels)) = batches.try_next().await? {
        *(if outcome.first == 0.0 { &mut outcome.first } else { &mut outcome.waited }) +=
            asked.elapsed().as_secs_f64();
        for (row, &label) in x.outer_iter().zip(&labels) {
            let example = u64::from(row[0].to_bits()) << 32 | label as u64;
            outcome.digest =
                (outcome.digest ^ example).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        }
        std::thread::sleep(step);
        asked = Instant::now();
    }
    outcome.bytes =
        EPOCHS * files.to_vec().await?.iter().filter_map(|file| file.size()).sum::<u64>();
    Ok(outcome)
}

/// One GET for each file, four at a time. The bytes are only counted, which favours this baseline.
async fn plain(endpoint: &str) -> Result<Outcome, BoxError> {
    let store = &(AmazonS3Builder::new().with_endpoint(endpoint).with_allow_http(true))
        .with_bucket_name("bucket")
        .with_access_key_id("testkey")
        .with_secret_access_key("testsecret")
        .build()?;
    let objects = store.list_with_delimiter(None).await?.objects;
    let gets = stream::iter((0..EPOCHS).flat_map(|_| &objects)).map(async |object| {
        let body = store.get(&object.location).await?.into_stream();
        body.try_fold(0, async |sum, chunk| Ok(sum + chunk.len() as u64)).await
    });
    let bytes = gets.buffer_unordered(CYCLE).try_fold(0, async |sum, len| Ok(sum + len)).await?;
    Ok(Outcome { bytes, ..Outcome::default() })
}

async fn small(endpoint: &str) -> Result<Outcome, BoxError> {
    let objects = s3_settings(endpoint).build()?.list_files("s3://bucket/small/*");
    let mut contents = objects.map_async(128, files::load);
    let mut bytes = 0;
    while let Some(content) = contents.try_next().await? {
        bytes += content.len();
    }
    assert_eq!(bytes, SMALL_COUNT * SMALL_SIZE);
    Ok(Outcome { bytes: bytes as u64, ..Outcome::default() })
}

/// The most memory that this process has held, on Linux.
fn peak_mb() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
