//! What the examples of resuming share: their data, and a safe way to save.

use std::{fs, io::Write, path::Path};

use tensorfeed::{BoxError, bytes::Bytes, prelude::*, tfrecord};

/// Writes the numbers below 3,200 as 16 shards, and returns their pattern.
pub(crate) async fn write_numbers(folder: &Path) -> Result<String, BoxError> {
    let records = Dataset::range(0..3_200).map(|n| n.to_string());
    tfrecord::Writer::new()
        .shard_records(200)
        .write_shards(folder.join("numbers"), records)
        .await?;
    Ok(folder.join("numbers-*").display().to_string())
}

pub(crate) fn parse(record: Bytes) -> Result<i64, BoxError> {
    Ok(str::from_utf8(&record)?.trim().parse()?)
}

/// Replaces the file in one step, so that a kill leaves the old state or the new one.
pub(crate) fn save(path: &Path, state: &impl serde::Serialize) -> Result<(), BoxError> {
    let partial = path.with_extension("partial");
    let mut file = fs::File::create(&partial)?;
    file.write_all(&serde_json::to_vec(state)?)?;
    file.sync_all()?;
    Ok(fs::rename(partial, path)?)
}

pub(crate) fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, BoxError> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
