//! Text files, line by line.
//!
//! ```no_run
//! use tensorfeed::{prelude::*, text};
//!
//! let lines = Dataset::list_files("corpus/*.txt.gz").interleave(4, text::read);
//! ```

mod charset;
mod decoder;
mod lines;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    charset::{Charset, excerpt},
    decoder::{LineDecoder, TextLine},
    lines::{LineSettings, Lines, join_params, param},
};
use super::reader::{self, Decoder};
use crate::{Dataset, storage::File};

/// The lines of a file, in order and without their line ends.
///
/// A line ends at LF or CRLF, or at CR in a file that has only those. U+2028, a form feed and the
/// like are text. Empty lines are kept, and the last line needs no line end. The file is UTF-8 or
/// UTF-16, with or without a byte-order mark, and may be compressed. Memory is bounded by the
/// longest line. [`Reader`] changes any of this.
///
/// # Errors
///
/// Each names the file and the line. A line that is not valid in the encoding is a
/// [bad element](crate::ErrorKind::BadElement), and one of more than 64 MiB ends the file.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("poem.txt");
/// std::fs::write(&path, "one\r\n\r\nthree")?;
/// assert_eq!(tensorfeed::text::read(&path).to_vec().await?, ["one", "", "three"]);
/// # Ok(()) });
/// ```
#[doc(alias = "TextLineDataset")]
pub fn read(file: impl Into<File>) -> Dataset<String> {
    Reader::new().read(file)
}

/// How to read lines.
///
/// ```no_run
/// use tensorfeed::{prelude::*, text};
///
/// let reader = text::Reader::new().encoding("windows-1252").skip_blank_lines();
/// let lines = Dataset::list_files("corpus/*.txt").interleave(4, move |file| reader.read(file));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    lines: LineSettings,
    lone_cr: Option<bool>,
    skip_blank: bool,
}

impl Reader {
    /// The settings of [`read`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The encoding of files with no byte-order mark, by a name that browsers know, such as
    /// `"windows-1252"`, `"shift_jis"`, `"gbk"` or `"utf-16le"`. An unknown name ends the pass.
    ///
    /// By default such a file is UTF-8, or UTF-16 if it starts with two Latin letters in that.
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.lines.encoding = Some(name.into());
        self
    }

    /// Skips this many lines at the top of each file.
    pub fn skip_lines(mut self, count: u64) -> Self {
        self.lines.skip = Some(count);
        self
    }

    /// Skips lines that are empty or hold only white space.
    pub fn skip_blank_lines(mut self) -> Self {
        self.skip_blank = true;
        self
    }

    /// Whether a CR with no LF after it ends a line.
    ///
    /// By default it does only in a file with no LF up to 64 KiB past its first CR. Elsewhere it
    /// is text, so that files which are paired line by line stay aligned.
    pub fn cr_ends_line(mut self, ends: bool) -> Self {
        self.lone_cr = Some(ends);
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

    /// As [`read`], with these settings.
    pub fn read(&self, file: impl Into<File>) -> Dataset<String> {
        let mut params = self.lines.params();
        params.push(param("cr_ends_line", self.lone_cr));
        params.push(param("skip_blank_lines", self.skip_blank.then_some(true)));
        let settings = self.clone();
        reader::read("text", join_params(params), file.into(), move || settings.decoder())
    }

    fn decoder(&self) -> impl Decoder<Item = String> + use<> {
        let skip_blank = self.skip_blank;
        let parse = move |line: TextLine<'_>| {
            // Decoding reserves for the worst case, which a shuffle would keep alive.
            let text = line.text.into_owned().into_boxed_str().into_string();
            (!skip_blank || !text.trim_start().is_empty()).then_some(Ok(text))
        };
        LineDecoder { lines: Lines::new(self.lines.clone(), "max_line_bytes", self.lone_cr), parse }
    }
}

/// Runs the decoder on any bytes, of which the first two choose the settings. Not part of the API.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    let [flags, block, bytes @ ..] = input else { return };
    let mut settings = Reader::new().skip_lines((flags & 1).into());
    settings.lone_cr = [None, None, Some(false), Some(true)][usize::from(flags >> 1 & 3)];
    settings.lines.encoding = fuzz_encoding(flags >> 3);
    settings.lines.max_bytes = if flags & 0x80 == 0 { 1 << 20 } else { 20 };
    reader::compare_blocks(|| settings.decoder(), bytes, *block);
}

#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz_encoding(choice: u8) -> Option<String> {
    [None, Some("utf-16be"), Some("shift_jis"), Some("latin1")][usize::from(choice & 3)]
        .map(Into::into)
}
