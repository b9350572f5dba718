//! TFRecord files: reading, writing, and random access through an index.
//!
//! A record is any bytes, most often an [`Example`](crate::example). Both of its checksums are
//! always verified, and compression is recognised by content.
//!
//! ```
//! use tensorfeed::{prelude::*, tfrecord};
//! # tensorfeed::__doctest(async {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//!
//! let records = Dataset::from_items(["a", "b", "c", "d"]);
//! tfrecord::Writer::new().shard_records(2).write_shards(folder.join("train"), records).await?;
//!
//! let records = Dataset::list_files(folder.join("train-*")).interleave(2, tfrecord::read);
//! assert_eq!(records.to_vec().await?, ["a", "c", "b", "d"]);
//! # Ok(()) });
//! ```

mod decoder;
mod encoder;
mod file_writer;
mod frame;
mod index;
mod reader;
mod source;
#[cfg(test)]
mod tests;
mod writer;

pub use self::{
    file_writer::FileWriter,
    reader::{Reader, build_index, indexed, read},
    writer::{Writer, write},
};
pub use super::reader::Compression;

/// Runs the record decoder and the index parser on `file`. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(file: &[u8], block: usize) -> Vec<crate::Result<bytes::Bytes>> {
    index::Index::parse(file).ok();
    index::Index::parse(&[file, &frame::checksum(file)].concat()).ok();
    super::reader::decode_all(decoder::Records { limit: 1 << 20 }, file, block)
}
