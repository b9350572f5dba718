//! The options for writing.

use std::marker::PhantomData;

use arrow_array::RecordBatch;
use parquet::basic::{Compression as Codec, GzipLevel, ZstdLevel};

use super::{
    encoder::RowGroupEncoder,
    writable::{Columns, Writable},
};
use crate::{
    Compression, Error, Result,
    format::writer::{Format, Sharding, writer_methods},
};

/// Writes [`Table`](super::Table)s, or rows of a serde type as [`Writable`] says.
///
/// A record is a row, so a shard may end inside a table. All tables must have columns of the same
/// names and types. A write holds one row group in memory.
///
/// ```
/// use tensorfeed::{Compression, parquet, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Review {
///     tokens: Vec<i64>,
///     stars: Option<u8>,
/// }
///
/// let reviews = Dataset::range(0..5).map(|n| Review { tokens: vec![n, 1], stars: None });
/// let writer = parquet::Writer::new().compression(Compression::Gzip).row_group_bytes(4 << 20).shard_records(3);
/// let shards = writer.write_shards(folder.join("a"), reviews.clone()).await?;
///
/// let tables = parquet::read_all(Dataset::from_files(shards));
/// let joined = writer.write(folder.join("all.parquet"), tables).await?;
/// assert_eq!(parquet::read(joined).to_vec().await?[0].len(), 5);
///
/// // The second of two ranks writes its share. Run again after a kill, it goes on.
/// let writer = writer.rank(tensorfeed::Rank::new(2, 1), "job 7").shard_bytes(1 << 20).replace(true);
/// let shards = writer.write_or_resume(folder.join("test"), reviews.shard(2, 1)).await?;
/// assert!(shards[0].name().starts_with("test-00001."));
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Writer {
    compression: Compression,
    row_group_bytes: u64,
    sharding: Sharding,
}

default_is_new!(Writer);

impl Writer {
    /// Pages in zstd, row groups of 16 MiB, and shards of 256 MiB.
    pub fn new() -> Self {
        let (compression, sharding) = (Compression::Zstd, Sharding::default());
        Self { compression, row_group_bytes: 16 << 20, sharding }
    }

    /// Compresses each page with `Zstd`, which is the default, `Gzip` or `None`. With any other,
    /// writing fails.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// The most bytes of values in a row group, before encoding. It also ends at 1,048,576 rows.
    /// Readers fetch, shuffle and share out whole row groups.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn row_group_bytes(self, bytes: u64) -> Self {
        assert!(bytes > 0, "a row group must hold at least one byte");
        Self { row_group_bytes: bytes, ..self }
    }

    writer_methods!("parquet", [R: Writable], ParquetFormat::<R>::new);
}

struct ParquetFormat<R> {
    codec: Codec,
    row_group_bytes: u64,
    columns: Columns,
    element: PhantomData<fn(R)>,
}

impl<R> Clone for ParquetFormat<R> {
    fn clone(&self) -> Self {
        Self { columns: self.columns.clone(), ..*self }
    }
}

impl<R: Writable> ParquetFormat<R> {
    fn new(&Writer { compression, row_group_bytes, .. }: &Writer) -> Result<Self> {
        let codec = match compression {
            Compression::None => Codec::UNCOMPRESSED,
            Compression::Gzip => Codec::GZIP(GzipLevel::default()),
            Compression::Zstd => Codec::ZSTD(ZstdLevel::default()),
            other => {
                let name = other.name();
                return Err(Error::invalid(format!("Parquet has no {name}: use zstd or gzip")));
            }
        };
        Ok(Self { codec, row_group_bytes, columns: R::columns()?, element: PhantomData })
    }
}

impl<R: Writable> Format for ParquetFormat<R> {
    type Element = R;
    type Encoder = RowGroupEncoder;

    fn extensions(&self) -> (&'static str, &'static str) {
        ("parquet", "")
    }

    fn records_in(element: &R) -> u64 {
        element.rows()
    }

    fn admit(&mut self, element: &R) -> Result<Option<usize>> {
        Ok(element.admit(&mut self.columns))
    }

    fn encode(&self, elements: Vec<R>) -> Result<Vec<RecordBatch>, (usize, Error)> {
        R::to_batches(elements, &self.columns)
    }

    fn new_file(&self) -> Result<RowGroupEncoder> {
        Ok(RowGroupEncoder::new(self.codec, self.row_group_bytes, self.columns.schema.clone()))
    }
}
