//! Checking a row against the shape of its table.

use std::sync::Arc;

use memchr::memchr_iter;

use super::{
    header::{Header, fold},
    split::{Dialect, Fields, SEPARATOR, Split, Step},
};
use crate::{Error, Result, format::text::excerpt};

/// A row that has been checked against its table, and still borrows its bytes.
#[derive(Clone, Copy)]
pub(super) struct Checked<'a> {
    /// UTF-8 fields with `separator` between them.
    pub(super) bytes: &'a [u8],
    pub(super) separator: u8,
    pub(super) width: u32,
}

/// Everything that is needed to make a table's rows.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) dialect: Dialect,
    /// Whether quotes are text, except in a row that only makes sense with quoting.
    pub(super) quotes_if_evident: bool,
    pub(super) header: Arc<Header>,
    /// The number of columns, unless each line may have its own.
    pub(super) width: Option<usize>,
    /// How many empty fields may follow them, from delimiters at the end of the line.
    pub(super) spare: usize,
    pub(super) max_field_bytes: usize,
    pub(super) max_columns: usize,
}

impl Layout {
    /// The row of a line that `Dialect::is_plain`. Its bytes are kept as they are.
    #[inline]
    pub(super) fn plain_row<'a>(&self, text: &'a str, split: &'a mut Split) -> Result<Checked<'a>> {
        let (bytes, delimiter) = (text.as_bytes(), self.dialect.delimiter);
        let count = memchr_iter(delimiter, bytes).count() + 1;
        if self.is_evidently_quoted(text, count, split) {
            return self.row(&split.bytes, SEPARATOR, split.count);
        }
        self.row(bytes, delimiter, count)
    }

    /// The row that has been fed to `split`. `first` is its first line.
    pub(super) fn split_row<'a>(&self, first: &str, split: &'a mut Split) -> Result<Checked<'a>> {
        let mut quoted = Split::default();
        if self.is_evidently_quoted(first, split.count, &mut quoted) {
            *split = quoted;
        }
        self.row(&split.bytes, SEPARATOR, split.count)
    }

    /// Raw TSV has fields that start with a quote, while pandas and Excel quote a field that holds
    /// a quote or a tab. Only the latter doubles quotes, or has too many tabs.
    #[inline]
    fn is_evidently_quoted(&self, text: &str, count: usize, split: &mut Split) -> bool {
        if !self.quotes_if_evident || !text.contains('"') {
            return false;
        }
        split.clear();
        split.feed(text, "", &self.dialect.quoting()) == Step::Done
            && self.fits(split.count)
            && (split.any_escaped || !self.fits(count))
    }

    /// Whether a line that would be read with quotes as text leaves one open if they are not.
    #[inline]
    pub(super) fn may_run_on(&self, text: &str, split: &mut Split) -> bool {
        self.quotes_if_evident && text.contains('"') && {
            split.clear();
            split.feed(text, "", &self.dialect.quoting()) == Step::Open
        }
    }

    /// Whether the `lines` that quotes have joined in `split` are one row. Raw lines with stray quotes
    /// each fit by themselves, while most of a text's lines do not, or are indented.
    pub(super) fn is_evidently_joined(&self, lines: &str, split: &Split) -> bool {
        let delimiter = char::from(self.dialect.delimiter);
        let lines = lines.split(['\r', '\n']).filter(|line| !line.is_empty());
        let is_row =
            |line: &&str| !line.starts_with(delimiter) && self.fits(line.split(delimiter).count());
        self.fits(split.count)
            && (split.any_escaped || 2 * lines.clone().filter(is_row).count() <= lines.count())
    }

    /// The most fields that a row may have.
    pub(super) fn most_fields(&self) -> usize {
        self.width.map_or(usize::MAX, |width| width + self.spare)
    }

    /// The row of those lines.
    pub(super) fn joined_row<'a>(&self, split: &'a Split) -> Result<Checked<'a>> {
        self.row(&split.bytes, SEPARATOR, split.count)
    }

    fn fits(&self, count: usize) -> bool {
        self.width.is_none_or(|width| (width..=width + self.spare).contains(&count))
    }

    #[inline]
    fn row<'a>(&self, mut bytes: &'a [u8], separator: u8, count: usize) -> Result<Checked<'a>> {
        let width = self.width.unwrap_or(count);
        if count != width {
            bytes = self.without_spare(bytes, separator, count, width)?;
        }
        if bytes.len() > self.max_field_bytes || width > self.max_columns {
            let limits = [self.max_field_bytes, self.max_columns];
            check_limits(Fields::new(bytes, separator), width, limits)?;
        }
        if let Some(names @ [first, _, ..]) = self.header.names.as_deref()
            && bytes.first() == first.as_bytes().first()
            && self.header.file.is_some()
            && Fields::new(bytes, separator).map(str::trim).eq(names)
        {
            return Err(Error::bad_element(
                "the row repeats the header, as when files have been joined; remove it, or skip \
                 it with `ignore_errors`",
            ));
        }
        Ok(Checked { bytes, separator, width: width as u32 })
    }

    fn without_spare<'a>(
        &self,
        bytes: &'a [u8],
        separator: u8,
        count: usize,
        width: usize,
    ) -> Result<&'a [u8]> {
        let fields = Fields::new(bytes, separator);
        if self.fits(count) && fields.clone().skip(width).all(|field| field.trim().is_empty()) {
            let end = memchr_iter(separator, bytes).nth(width - 1).unwrap_or(bytes.len());
            return Ok(&bytes[..end]);
        }
        let delimiter = char::from(self.dialect.delimiter);
        let start = fields.take(20).collect::<Vec<_>>().join(&delimiter.to_string());
        let hint = match start.as_str() {
            _ if start.starts_with("```") => "this is a Markdown code fence, so remove the line",
            _ if start.starts_with('#') => "if it is a comment, set `Reader::comment('#')`",
            _ if self.quotes_if_evident && start.contains('"') => {
                "if quoted fields run over several lines, set `Reader::quote('\"')`"
            }
            _ if count > width => {
                "a value that holds the delimiter, such as a number with a comma, must be in \
                 quotes; if the header or the delimiter was mistaken, set `Reader::skip_lines` \
                 or `Reader::delimiter`"
            }
            _ => {
                "the row is cut short, is a note, or has a line break outside quotes; correct \
                  it, or skip it with `ignore_errors`"
            }
        };
        Err(Error::bad_element(format!(
            "expected {width} fields separated by {delimiter:?}, found {count} in {}; {hint}",
            excerpt(&start)
        )))
    }
}

#[cold]
pub(super) fn check_limits(mut fields: Fields<'_>, count: usize, limits: [usize; 2]) -> Result<()> {
    let [max_field_bytes, max_columns] = limits;
    if count > max_columns {
        return Err(Error::damaged(format!(
            "the row has {count} fields, and the limit is {max_columns}; if that is as it should \
             be, raise `Reader::max_columns`"
        )));
    }
    match fields.position(|field| field.len() > max_field_bytes) {
        None => Ok(()),
        Some(position) => Err(Error::damaged(format!(
            "the field in column {position} is longer than the limit of {max_field_bytes} bytes; \
             if that is as it should be, raise `Reader::max_field_bytes`"
        ))),
    }
}

/// Whether a row spells these names.
pub(super) fn spells(fields: Fields<'_>, names: &[String]) -> bool {
    fields.map(fold).eq(names.iter().map(|name| fold(name)))
}

pub(super) const STRAY_TEXT: &str = "text follows a closing quote; a quote inside a quoted field must be \
    doubled, so set `Reader::escape('\\\\')` if this file uses a backslash, or \
    `Reader::quote(None)` if its quotes are ordinary text";
