//! Writes serde rows, one on each line.

use std::marker::PhantomData;

use bytes::Bytes;
use memchr::{memchr2, memmem};
use serde::Serialize;

use super::finite::Finite;
use crate::{
    Compression, Error, Result,
    format::writer::{Format, Joined, Sharding, writer_methods},
};

/// Writes rows of any serde type as UTF-8, one on each line.
///
/// A row that JSON cannot hold, such as one with a NaN, fails the write with a
/// [bad element](crate::ErrorKind::BadElement) that names it.
///
/// ```
/// use tensorfeed::{Compression, jsonl, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
///
/// let rows = Dataset::range(0..5).map(|n| serde_json::json!({"id": n}));
/// let writer = jsonl::Writer::new().compression(Compression::Zstd).shard_records(3);
/// let shards = writer.write_shards(folder.join("train"), rows.clone()).await?;
/// assert_eq!(shards[1].name(), "train-00001.jsonl.zst");
/// writer.write(folder.join("all.jsonl.zst"), rows.clone()).await?;
///
/// // The second of two ranks writes its share. Run again after a kill, it goes on.
/// let writer = writer.rank(tensorfeed::Rank::new(2, 1), "job 7").shard_bytes(1 << 20).replace(true);
/// let shards = writer.write_or_resume(folder.join("test"), rows.shard(2, 1)).await?;
/// assert!(shards[0].name().starts_with("test-00001."));
/// # Ok(()) });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Writer {
    compression: Compression,
    sharding: Sharding,
}

impl Writer {
    /// Plain files, in shards of 256 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses each file as a whole, and adds `.gz`, `.zst` or the like to a shard's name.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    writer_methods!("jsonl", [R: Serialize + Send + 'static], |writer: &Self| {
        Result::<_>::Ok(Lines::<R>(writer.compression, PhantomData))
    });
}

struct Lines<R>(Compression, PhantomData<fn(R)>);

impl<R> Clone for Lines<R> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}

impl<R: Serialize + Send + 'static> Format for Lines<R> {
    type Element = R;
    type Encoder = Joined;

    fn extensions(&self) -> (&'static str, &'static str) {
        ("jsonl", self.0.extension())
    }

    fn admit(&mut self, _: &R) -> Result<Option<usize>> {
        Ok(None)
    }

    fn encode(&self, rows: Vec<R>) -> Result<Vec<Bytes>, (usize, Error)> {
        let (mut text, mut lengths) = (Vec::new(), Vec::with_capacity(rows.len()));
        let null = memmem::Finder::new("null");
        for (place, row) in rows.iter().enumerate() {
            let start = text.len();
            let refuse =
                |cause| (place, Error::bad_element(format!("JSON cannot hold this row: {cause}")));
            serde_json::to_writer(&mut text, row).map_err(refuse)?;
            // serde_json writes a float that is not finite as a null.
            if null.find(&text[start..]).is_some() {
                row.serialize(Finite).map_err(refuse)?;
            }
            // Only a raw value can bring a line break, and there it is mere spacing.
            if memchr2(b'\n', b'\r', &text[start..]).is_some() {
                text[start..].iter_mut().filter(|b| b"\n\r".contains(b)).for_each(|b| *b = b' ');
            }
            text.push(b'\n');
            lengths.push(text.len() - start);
        }
        let mut text = Bytes::from(text);
        Ok(lengths.into_iter().map(|length| text.split_to(length)).collect())
    }

    fn new_file(&self) -> Result<Joined> {
        Joined::new(self.0, 0)
    }
}
