//! WebDataset shards: tar files in which the members of a sample lie next to each other.
//!
//! A member's key is its path up to the first dot of its name, and the rest names the field. So
//! `cats/07.jpg` and `cats/07.seg.png` are the fields `jpg` and `seg.png` of the sample `cats/07`.
//!
//! ```no_run
//! use tensorfeed::{prelude::*, webdataset};
//!
//! let reader = webdataset::Reader::new().require(["jpg", "cls"]);
//! let samples = Dataset::list_files("s3://bucket/train-{0000..0127}.tar")
//!     .interleave(8, move |file| reader.read(file))
//!     .try_map(|sample| {
//!         let label: i64 = sample.text("cls")?.trim().parse()?;
//!         tensorfeed::ok((sample.field("jpg")?.clone(), label))
//!     });
//! ```

mod decoder;
mod member;
mod sample;
mod strays;
#[cfg(test)]
mod tests;
mod writer;

use self::decoder::Samples;
pub use self::{sample::Sample, writer::Writer};
use super::reader;
use crate::{Dataset, storage::File};

/// The samples of one tar file, in order.
///
/// Long names, PAX headers, joined archives, and compression need no option. Folders, hidden
/// files such as `._a.jpg`, names without a dot and `__metadata__` are skipped. It reads ahead and
/// resumes as [`tfrecord::read`](crate::tfrecord::read) does. [`Reader`] has the options.
///
/// # Errors
/// A sample that repeats a field, or holds a link, is a [bad element](crate::ErrorKind::BadElement).
/// A wrong header, a missing end marker, a sample over the limit, or a sample that is seen to go on
/// after others, gives one [`DamagedFile`](crate::ErrorKind::DamagedFile) error and ends the file.
/// Only [`Reader::require`] finds every sample whose members lie apart.
#[doc(alias = "tar")]
pub fn read(file: impl Into<File>) -> Dataset<Sample> {
    Reader::new().read(file)
}

/// Options for reading.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    required: Vec<String>,
    max_sample_bytes: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self { required: Vec::new(), max_sample_bytes: sample::MAX_BYTES }
    }

    /// Makes a sample that lacks any of `fields` a bad element. `"jpg;png"` asks for either.
    pub fn require(mut self, fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.required.extend(fields.into_iter().map(|field| field.as_ref().to_lowercase()));
        self
    }

    /// The most bytes that a sample's members and their headers may take, after decompression.
    /// The default is 256 MiB. It also limits [`Sample::decompressed`].
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_sample_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a sample's size must not be 0");
        self.max_sample_bytes = bytes;
        self
    }

    /// As [`read`], with these options.
    pub fn read(&self, file: impl Into<File>) -> Dataset<Sample> {
        let (options, params) = (self.clone(), self.required.join(", "));
        let samples = move || Samples::new(options.clone());
        reader::read_shard(("webdataset", "tar"), params, file.into(), samples)
    }
}

/// Runs the decoder on `input`, and again with its headers' checksums mended. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    let mut mended = input.to_vec();
    for block in mended.as_chunks_mut::<{ member::BLOCK }>().0.iter_mut().filter(|b| b[0] != 0) {
        let sum = format!("{:07o}\0", member::checksum(block, i64::from));
        block[member::CHECKSUM].copy_from_slice(sum.as_bytes());
    }
    for file in [input, &mended] {
        let block = file.len() as u8 % 61;
        reader::compare_blocks(
            || Samples::new(Reader::new().max_sample_bytes(1 << 16)),
            file,
            block,
        );
    }
}
