//! The digits: written as shards once, and read as batches of tensors in every epoch.

use anyhow::{Result, bail};
use candle_core::Tensor;
use tensorfeed::{
    csv,
    example::{Example, FixedLen, Schema},
    prelude::*,
    storage::File,
    tfrecord,
};

use crate::tensor::into_tensor;

pub const PIXELS: usize = 64;
pub const CLASSES: usize = 10;
const BRIGHTEST: f32 = 16.0;
const SEED: u64 = 7;

/// One batch.
pub struct Digits {
    /// `[batch, PIXELS]`, from 0 to 1.
    pub pixels: Tensor,
    /// `[batch]`, each below `CLASSES`.
    pub labels: Tensor,
}

/// Writes each row of `csv` as an `Example`, and returns the shards.
pub async fn prepare(csv: &str, stem: &str) -> Result<Vec<File>> {
    let columns = csv::Columns::<f32>::new(0..PIXELS).label::<i64>(PIXELS);
    let records = (csv::Reader::new().header(false).read(csv))
        .batch(256)
        .try_map(move |rows| columns.parse(&rows))
        .unbatch()
        .map(|(pixels, label)| Example::new().with("pixels", pixels).with("label", label).encode());
    Ok(tfrecord::Writer::new().shard_records(256).write_shards(stem, records).await?)
}

/// The shards that match `pattern`, in another order for each epoch.
pub fn batches(pattern: &str) -> Dataset<Digits> {
    let schema =
        Schema::new((FixedLen::<f32>::new("pixels").shape(PIXELS), FixedLen::<i64>::new("label")));
    Dataset::list_files(pattern)
        .global_shuffle(SEED)
        .interleave(4, tfrecord::read)
        .shuffle(512, SEED)
        .batch(32)
        .try_par_map(Auto, move |records| {
            let (pixels, labels) = schema.parse_batch(&records)?;
            if let Some(label) = labels.iter().find(|label| !(0..CLASSES as i64).contains(label)) {
                bail!("found the label {label}, but a label must be a digit from 0 to 9");
            }
            // Dividing an owned array works in place, so the parser's buffer becomes the tensor's.
            Ok(Digits { pixels: into_tensor(pixels / BRIGHTEST)?, labels: into_tensor(labels)? })
        })
        // A checkpoint cannot see into the closure. Change this with it, to refuse old snapshots.
        .version("1")
        .prefetch(Auto)
}
