//! JSON Lines: one JSON value on each line, read into a serde type.
//!
//! ```no_run
//! use tensorfeed::{jsonl, prelude::*};
//!
//! #[derive(serde::Deserialize)]
//! struct Review {
//!     text: String,
//!     stars: Option<u8>,
//! }
//!
//! let reviews = Dataset::list_files("reviews/*.jsonl.zst").interleave(4, jsonl::read::<Review>);
//! ```

mod decoder;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;

use self::decoder::decoder;
use super::{
    reader,
    text::{LineSettings, join_params},
};
use crate::{Dataset, storage::File};

/// The values in a file, in order, each read into a `T` on the reader's worker thread.
///
/// `T` alone decides the types: nothing is inferred from the first rows. Blank lines are skipped,
/// and a line ends at LF, CRLF or CR. The file is UTF-8 or UTF-16, and may be compressed. Memory is
/// bounded by the longest line. [`Reader`] sets the encoding and the limits.
///
/// # Errors
///
/// Each names the file and the line. A line that is not JSON, does not fit `T` or is nested more
/// than 128 deep is a [bad element](crate::ErrorKind::BadElement). A file
/// [ends](crate::ErrorKind::DamagedFile) at a line of more than 64 MiB, if it is cut short inside
/// a value, or if it is one JSON document spread over many lines.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pairs.jsonl");
/// std::fs::write(&path, "[1, null]\n[2, \"b\"]\n")?;
/// let pairs = tensorfeed::jsonl::read::<(u32, Option<String>)>(&path).to_vec().await?;
/// assert_eq!(pairs, [(1, None), (2, Some("b".into()))]);
/// # Ok(()) });
/// ```
#[doc(alias = "ndjson")]
pub fn read<T: DeserializeOwned + Send + 'static>(file: impl Into<File>) -> Dataset<T> {
    Reader::new().read(file)
}

/// How to read JSON Lines.
///
/// ```no_run
/// use tensorfeed::jsonl;
///
/// let books = jsonl::Reader::new().max_line_bytes(1 << 30).read::<String>("books.jsonl");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    lines: LineSettings,
    max_depth: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The settings of [`read`].
    pub fn new() -> Self {
        Self { lines: LineSettings::default(), max_depth: 128 }
    }

    /// The encoding of files with no byte-order mark; see [`text::Reader::encoding`](crate::text::Reader::encoding).
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.lines.encoding = Some(name.into());
        self
    }

    /// Skips this many lines at the top of each file.
    pub fn skip_lines(mut self, count: u64) -> Self {
        self.lines.skip = Some(count);
        self
    }

    /// The longest line, in the file's bytes: 64 MiB by default. A longer one ends its file.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_line_bytes(mut self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on a line's size must not be 0");
        self.lines.max_bytes = limit;
        self
    }

    /// How deep arrays and objects may be nested: 128 by default. A deeper line is a bad element.
    ///
    /// Each level of a recursive type takes stack, so a limit in the thousands also needs a larger
    /// `thread_stack_size` on the tokio runtime.
    pub fn max_depth(mut self, limit: usize) -> Self {
        self.max_depth = limit;
        self
    }

    /// As [`read`], with these settings.
    pub fn read<T: DeserializeOwned + Send + 'static>(&self, file: impl Into<File>) -> Dataset<T> {
        let (settings, params) = (self.clone(), join_params(self.lines.params()));
        reader::read("jsonl", params, file.into(), move || decoder(&settings))
    }
}

/// Runs the decoder on any bytes, of which the first two choose the settings. Not part of the API.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    use super::{reader::compare_blocks, text::fuzz_encoding};

    let [flags, block, bytes @ ..] = input else { return };
    let mut settings = Reader::new().max_depth(if flags & 4 == 0 { 128 } else { 2 });
    settings.lines.encoding = fuzz_encoding(*flags);
    settings.lines.max_bytes = if flags & 8 == 0 { 1 << 20 } else { 40 };
    compare_blocks(|| decoder::<serde_json::Value>(&settings), bytes, *block);
    compare_blocks(|| decoder::<(u8, Option<String>)>(&settings), bytes, *block);
}
