//! JSON Lines: one JSON value on each line, read into a serde type or [written](Writer) from one.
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

mod array;
mod decoder;
mod finite;
mod parser;
mod python;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use serde::de::DeserializeOwned;

pub use self::writer::Writer;
use self::{array::Elements, decoder::decoder};
use super::{
    reader,
    text::{LineSettings, join_params, param},
};
use crate::{Dataset, storage::File};

/// The values in a file, in order, each read into a `T` on the reader's worker thread.
///
/// `T` alone decides the types: nothing is inferred from the first rows. Blank lines are skipped,
/// and a line ends at LF, CRLF or CR. The file is UTF-8 or UTF-16, and may be compressed. Memory is
/// bounded by the longest line. [`Reader`] sets the encoding and the limits, and reads a file that
/// is one JSON array.
///
/// What Python writes is read too: `NaN` and `Infinity` are floats, a number may be asked of `true`
/// or `false` and an integer of `3.0`, and half a surrogate pair is U+FFFD. A struct's field that a
/// line lacks is taken from a folder such as `label=1` in the file's path.
///
/// # Errors
///
/// Each names the file and the line. A line that is not JSON, does not fit `T` or is nested more
/// than 128 deep is a [bad element](crate::ErrorKind::BadElement). A file
/// [ends](crate::ErrorKind::DamagedFile) at a line of more than 64 MiB, or if it is cut short inside
/// a value. One JSON document that is spread over many lines, or is an array of the values, ends the
/// pass with [`InvalidInput`](crate::ErrorKind::InvalidInput).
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
    is_array: bool,
}

default_is_new!(Reader);

impl Reader {
    /// The settings of [`read`].
    pub fn new() -> Self {
        Self { lines: LineSettings::default(), max_depth: 128, is_array: false }
    }

    /// Reads files that are one JSON array, as `json.dump` writes them, an element at a time.
    ///
    /// The limit on a line then holds for each element. One that does not fit the type is a bad
    /// element, and one that is not JSON ends the file.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("words.json");
    /// std::fs::write(&path, r#"["reed", "moss"]"#)?;
    /// let words = tensorfeed::jsonl::Reader::new().array().read::<String>(&path);
    /// assert_eq!(words.to_vec().await?, ["reed", "moss"]);
    /// # Ok(()) });
    /// ```
    pub fn array(mut self) -> Self {
        self.is_array = true;
        self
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
        let (settings, file, mut params) = (self.clone(), file.into(), self.lines.params());
        params.push(param("array", self.is_array.then_some(true)));
        let (params, path) = (join_params(params), file.path().to_owned());
        if self.is_array {
            return reader::read("jsonl", params, file, move || Elements::new(&settings, &path));
        }
        let lines = move || decoder(&settings, &path);
        match self.lines.skip {
            Some(_) => reader::read("jsonl", params, file, lines),
            None => reader::read_shard(("jsonl", "jsonl"), params, file, lines),
        }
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
    compare_blocks(|| decoder::<serde_json::Value>(&settings, ""), bytes, *block);
    compare_blocks(|| Elements::<serde_json::Value>::new(&settings, ""), bytes, *block);
    compare_blocks(|| decoder::<(u8, Option<String>)>(&settings, ""), bytes, *block);
}
