//! The twins of the pipelines in `peers/`. Each yields the elements of a batch, and their labels' sum.

use std::{hint::black_box, path::Path};

use ndarray::{Array1, Array2};
#[cfg(feature = "image")]
use tensorfeed::image::{Channels, RandomResizedCrop, Transform};
use tensorfeed::{
    BoxError, Packing, csv,
    example::{FixedLen, Padded, Schema},
    jsonl,
    prelude::*,
    storage::File,
    tfrecord,
};

#[cfg(feature = "parquet")]
#[path = "parquet.rs"]
mod parquet;

pub(crate) type Counts = Dataset<(usize, i64)>;

/// What follows a dash in `name` is another form of a workload, on the same files.
pub(crate) fn workload(name: &str, root: &str) -> Result<Counts, BoxError> {
    let (root, data) = (root.trim_end_matches('/'), name.split('-').next().unwrap_or(name));
    let files = Dataset::list_files(Path::new(&format!("{root}/{data}-*")));
    Ok(match name {
        "clicks" => clicks(files),
        "vectors" => vectors(files),
        "tokens" => tokens(files),
        "table" => table(files),
        "corpus" => corpus(files),
        "corpus-segments" => corpus_with_segments(files),
        #[cfg(feature = "parquet")]
        "parquet" => parquet::arrays(files),
        #[cfg(feature = "parquet")]
        "parquet-tables" => parquet::tables(files),
        #[cfg(feature = "parquet")]
        "parquet-rows" => parquet::rows(files),
        #[cfg(feature = "image")]
        "images" => images(files, |plain| plain),
        #[cfg(feature = "image")]
        "images-augmented" => images(files, |plain| {
            let jitter = tensorfeed::image::ColorJitter::from(0.4).hue(-0.1..=0.1);
            plain.color_jitter(jitter).random_erasing(1.0)
        }),
        _ => {
            return Err(format!(
                "there is no workload `{name}`; `images` and `parquet` need --all-features"
            )
            .into());
        }
    })
}

fn records(files: Dataset<File>, buffer: usize) -> Dataset<tensorfeed::bytes::Bytes> {
    files.interleave(4, tfrecord::read).shuffle(buffer, 1)
}

fn label() -> FixedLen<i64> {
    FixedLen::new("label")
}

/// The consumer receives each whole batch, and lets go of it there, as a trainer would.
fn labels<X: Send + 'static>(batches: Dataset<(X, Array1<i64>)>) -> Counts {
    batches
        .prefetch(Auto)
        .map(|batch| black_box(batch).1)
        .map(|labels| (labels.len(), labels.sum()))
}

fn clicks(files: Dataset<File>) -> Counts {
    let features = (FixedLen::<f32>::new("dense").shape(13), FixedLen::<i64>::new("ids").shape(26));
    let schema = Schema::new((features, label()));
    labels(records(files, 10_000).batch(512).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn vectors(files: Dataset<File>) -> Counts {
    let schema = Schema::new((FixedLen::<f32>::new("x").shape(784), label()));
    labels(records(files, 10_000).batch(256).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn tokens(files: Dataset<File>) -> Counts {
    let schema = Schema::new((Padded::<i64>::new("tokens").allow_missing(), label()));
    labels(records(files, 10_000).batch(64).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn table(files: Dataset<File>) -> Counts {
    let columns = csv::Columns::<f32>::all().label::<i64>("label");
    let rows = files.interleave(4, csv::read).shuffle(10_000, 1);
    labels(rows.batch(512).try_par_map(Auto, move |rows| columns.parse(&rows)))
}

#[derive(serde::Deserialize)]
struct Document {
    text: String,
}

fn documents(files: Dataset<File>) -> Dataset<Vec<u8>> {
    let documents = files.interleave(4, jsonl::read::<Document>);
    documents.map(|document| document.text.into_bytes()).shuffle(10_000, 1)
}

/// Counts the tokens that are not padding. Spaces stand in for labels.
fn count_tokens(batch: &Array2<u8>) -> (usize, i64) {
    let all = batch.as_slice().expect("a batch is contiguous");
    let count = |byte| -> usize {
        let part = |part: &[u8]| part.iter().map(|&b| u8::from(b == byte)).sum::<u8>() as usize;
        all.chunks(128).map(part).sum()
    };
    (all.len() - count(0), count(b' ') as i64)
}

fn corpus(files: Dataset<File>) -> Counts {
    let batches = documents(files).packed_batch(Packing::concatenated(2048), 8);
    batches.prefetch(Auto).map(|batch| count_tokens(&black_box(batch)))
}

fn corpus_with_segments(files: Dataset<File>) -> Counts {
    let batches = documents(files).packed_batch_with_segments(Packing::concatenated(2048), 8);
    batches.prefetch(Auto).map(|batch| count_tokens(&black_box(batch).tokens))
}

#[cfg(feature = "image")]
fn images(files: Dataset<File>, augment: fn(Transform) -> Transform) -> Counts {
    let schema = Schema::new((FixedLen::<tensorfeed::bytes::Bytes>::new("image"), label()));
    let crop = RandomResizedCrop::new(224, 224);
    let transform =
        augment(Transform::new(Channels::Rgb).random_resized_crop(crop).random_flip()).to_f32();
    let batches = records(files, 1_000).batch(64).with_rng(1);
    labels(batches.try_par_map(Auto, move |(records, mut rng)| {
        let (jpegs, labels) = schema.parse_batch(&records)?;
        tensorfeed::ok((transform.decode_batch_with(&jpegs.to_vec(), &mut rng)?, labels))
    }))
}
