//! The twins of the pipelines in `tfdata/tfdata.py`. Each yields the labels of its batches.

use std::{hint::black_box, path::Path};

use ndarray::Array1;
use tensorfeed::{
    BoxError, csv,
    example::{FixedLen, Padded, Schema},
    prelude::*,
    storage::File,
    tfrecord,
};

pub(crate) type Labels = Dataset<Array1<i64>>;

pub(crate) fn workload(name: &str, root: &str) -> Result<Labels, BoxError> {
    let files = Dataset::list_files(Path::new(&format!("{}/{name}-*", root.trim_end_matches('/'))));
    Ok(match name {
        "clicks" => clicks(files),
        "vectors" => vectors(files),
        "tokens" => tokens(files),
        "table" => table(files),
        #[cfg(feature = "parquet")]
        "parquet" => parquet(files),
        #[cfg(feature = "image")]
        "images" => images(files),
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
fn labels<X: Send + 'static>(batches: Dataset<(X, Array1<i64>)>) -> Labels {
    batches.prefetch(Auto).map(|batch| black_box(batch).1)
}

fn clicks(files: Dataset<File>) -> Labels {
    let features = (FixedLen::<f32>::new("dense").shape(13), FixedLen::<i64>::new("ids").shape(26));
    let schema = Schema::new((features, label()));
    labels(records(files, 10_000).batch(512).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn vectors(files: Dataset<File>) -> Labels {
    let schema = Schema::new((FixedLen::<f32>::new("x").shape(784), label()));
    labels(records(files, 10_000).batch(256).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn tokens(files: Dataset<File>) -> Labels {
    let schema = Schema::new((Padded::<i64>::new("tokens").allow_missing(), label()));
    labels(records(files, 10_000).batch(64).try_par_map(Auto, move |r| schema.parse_batch(&r)))
}

fn table(files: Dataset<File>) -> Labels {
    let columns = csv::Columns::<f32>::all().label::<i64>("label");
    let rows = files.interleave(4, csv::read).shuffle(10_000, 1);
    labels(rows.batch(512).try_par_map(Auto, move |rows| columns.parse(&rows)))
}

#[cfg(feature = "parquet")]
fn parquet(files: Dataset<File>) -> Labels {
    let tables = files.interleave(4, tensorfeed::parquet::read).try_par_map(Auto, |table| {
        let dense = table.matrix::<f32>(table.names().take(13))?;
        let ids = table.matrix::<i64>(table.names().skip(13).take(26))?;
        tensorfeed::ok(((dense, ids), table.array::<i64>("label")?))
    });
    labels(tables.unbatch().shuffle(10_000, 1).batch(512))
}

#[cfg(feature = "image")]
fn images(files: Dataset<File>) -> Labels {
    use tensorfeed::image::{Channels, RandomResizedCrop, Transform};

    let schema = Schema::new((FixedLen::<tensorfeed::bytes::Bytes>::new("image"), label()));
    let crop = RandomResizedCrop::new(224, 224);
    let transform = Transform::new(Channels::Rgb).random_resized_crop(crop).random_flip().to_f32();
    let batches = records(files, 1_000).batch(64).with_rng(1);
    labels(batches.try_par_map(Auto, move |(records, mut rng)| {
        let (jpegs, labels) = schema.parse_batch(&records)?;
        tensorfeed::ok((transform.decode_batch_with(&jpegs.to_vec(), &mut rng)?, labels))
    }))
}
