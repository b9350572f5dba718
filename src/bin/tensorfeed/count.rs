//! `tensorfeed count`.

use std::io::Write;

use futures::StreamExt;
use indicatif::ProgressBar;
use serde::de::IgnoredAny;
use tensorfeed::{Dataset, ErrorKind, parquet, storage::File, tfrecord};

use crate::{
    Result,
    format::Format,
    input::{Input, each_file},
    terminal::{self, Escaped},
};

pub(crate) async fn run(input: Input, out: &mut impl Write) -> Result {
    let files = input.list().await?;
    let bar = terminal::bar("counting", None);
    let count = async |file: &File| count(&input, file, &bar).await;
    let (mut counts, mut total) = (each_file(&files, &count), 0);
    while let Some((file, count)) = counts.next().await {
        let count = count?;
        bar.suspend(|| writeln!(out, "{count}\t{}", Escaped(file)).and_then(|()| out.flush()))?;
        total += u128::from(count);
    }
    bar.finish_and_clear();
    Ok(writeln!(out, "{total}")?)
}

async fn count(input: &Input, file: &File, bar: &ProgressBar) -> Result<u64> {
    if let Some(records) = file.records() {
        return Ok(records);
    }
    let format = input.format_of(file).await?;
    let stored = match format {
        Format::Parquet => {
            let rows = parquet::read_all_as::<IgnoredAny>(Dataset::from_files([file]));
            rows.load_cardinality().await.ok().and_then(|rows| rows.exact())
        }
        Format::Tfrecord => indexed_count(file).await.ok().flatten(),
        _ => None,
    };
    if let Some(records) = stored {
        return Ok(records);
    }
    // Where a footer or an index is of no use, reading gives the count or the file's own fault.
    let (mut elements, mut count) = (format.decode(file.clone(), &input.text.readers()), 0);
    while let Some(records) = elements.try_next().await? {
        count += records;
        bar.inc(records);
    }
    Ok(count)
}

/// What the index of a TFRecord file says, if it has one.
pub(crate) async fn indexed_count(file: &File) -> tensorfeed::Result<Option<u64>> {
    match tfrecord::indexed(Dataset::from_files([file])).load_cardinality().await {
        // A store may say of a missing file that it is denied.
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        counted => Ok(counted?.exact()),
    }
}
