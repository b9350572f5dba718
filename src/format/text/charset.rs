//! Character encodings: finding a file's, and turning one line of it into UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, REPLACEMENT, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, Result};

/// The encoding of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Charset(&'static Encoding);

impl Charset {
    pub(crate) const UTF_8: Self = Self(UTF_8);

    /// The number of bytes that `detect` looks at.
    pub(crate) const HEAD: usize = 4;

    pub(crate) fn named(label: &str) -> Result<Self> {
        // Python's spellings are the ones that people know.
        let spelling = label.trim().to_ascii_lowercase().replace('_', "-");
        let alias = match spelling.as_str() {
            "utf-8-sig" => "utf-8",
            "utf-16-le" => "utf-16le",
            "utf-16-be" => "utf-16be",
            "latin-1" => "latin1",
            "mac-roman" => "macintosh",
            "cp932" => "shift_jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            other => other,
        };
        match Encoding::for_label(alias.as_bytes()).filter(|&found| found != REPLACEMENT) {
            Some(encoding) => Ok(Self(encoding)),
            None => Err(Error::invalid(format!(
                "the encoding {label:?} is unknown; use a name such as \"utf-8\", \"utf-16le\", \
                 \"windows-1252\", \"shift_jis\" or \"gbk\""
            ))),
        }
    }

    /// The encoding of a file that starts with `head`, and the length of its byte-order mark.
    pub(crate) fn detect(head: &[u8], asked: Option<Self>) -> Result<(Self, usize)> {
        if let [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] = head {
            return Err(Error::damaged("the file is in UTF-32; convert it to UTF-8").with_line(1));
        }
        if let Some((encoding, mark)) = Encoding::for_bom(head) {
            return Ok((Self(encoding), mark));
        }
        let guess = match head {
            [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
            [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
            _ => UTF_8,
        };
        Ok((asked.unwrap_or(Self(guess)), 0))
    }

    /// For UTF-16, which byte of a code unit holds an ASCII character.
    #[inline]
    pub(crate) fn low_byte(self) -> Option<usize> {
        [UTF_16LE, UTF_16BE].iter().position(|&wide| wide == self.0)
    }

    /// Whether a byte that looks like a bracket or a backslash may be part of another character.
    pub(crate) fn hides_ascii(self) -> bool {
        !self.0.is_single_byte() && ![UTF_8, UTF_16LE, UTF_16BE].contains(&self.0)
    }

    /// The line in UTF-8, unless it is not valid in this encoding.
    #[inline]
    pub(crate) fn decode(self, line: &[u8]) -> Option<Cow<'_, str>> {
        self.0.decode_without_bom_handling_and_without_replacement(line)
    }

    /// The line in UTF-8, with U+FFFD for whatever is not valid.
    pub(crate) fn decode_lossy(self, line: &[u8]) -> Cow<'_, str> {
        self.0.decode_without_bom_handling(line).0
    }

    /// The error for a line that `decode` refused.
    #[cold]
    pub(crate) fn refusal(self, line: &[u8]) -> Error {
        let text = self.decode_lossy(line);
        let fault = text.find('\u{FFFD}').unwrap_or(0);
        let from = text[..fault].char_indices().rev().take(20).last().map_or(0, |(at, _)| at);
        Error::bad_element(format!(
            "the text is not valid {} near {}; if the file has another encoding, set \
             `Reader::encoding`, as in `.encoding(\"windows-1252\")` for Western European Windows",
            self.0.name(),
            excerpt(&text[from..]),
        ))
    }
}

/// The start of some text, quoted for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
