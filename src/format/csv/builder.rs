//! The settings of the CSV reader.

use std::sync::{Arc, OnceLock};

use super::layout::Layout;
use crate::format::text::LineSettings;

/// How to read CSV and TSV. What is left unset is worked out from each file's first 100 lines.
///
/// ```no_run
/// use tensorfeed::{csv, prelude::*};
///
/// let reader = csv::Reader::new().delimiter(';').decimal(',').missing(["NA"]);
/// let rows = Dataset::list_files("data/*.csv").interleave(4, move |file| reader.read(file));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    pub(super) lines: LineSettings,
    pub(super) delimiter: Option<u8>,
    /// The outer `None` leaves it to the delimiter.
    pub(super) quote: Option<Option<u8>>,
    pub(super) escape: Option<u8>,
    pub(super) comment: Option<char>,
    pub(super) header: Option<bool>,
    pub(super) names: Option<Vec<String>>,
    pub(super) trim: Option<bool>,
    pub(super) keep_blank: bool,
    pub(super) decimal: Option<u8>,
    pub(super) thousands: Option<char>,
    pub(super) missing: Vec<String>,
    pub(super) max_field_bytes: usize,
    pub(super) max_columns: usize,
    /// For `parse_line`, so that its rows share one header. Every setter clears it.
    pub(super) line_layout: OnceLock<Arc<Layout>>,
}

default_is_new!(Reader);

#[track_caller]
fn ascii(what: &str, c: char) -> u8 {
    assert!(
        c.is_ascii() && !matches!(c, '\r' | '\n'),
        "the {what} must be ASCII and no line end, not {c:?}"
    );
    c as u8
}

impl Reader {
    /// The settings of [`read`](super::read).
    pub fn new() -> Self {
        Self {
            lines: LineSettings::default(),
            delimiter: None,
            quote: None,
            escape: None,
            comment: None,
            header: None,
            names: None,
            trim: None,
            keep_blank: false,
            decimal: None,
            thousands: None,
            missing: Vec::new(),
            max_field_bytes: 16 << 20,
            max_columns: 1 << 20,
            line_layout: OnceLock::new(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self.line_layout.take();
        self
    }

    /// The character between fields. By default it is whichever of comma, tab, semicolon and `|`
    /// makes a table of the file. With `' '`, a run of spaces counts as one.
    ///
    /// # Panics
    ///
    /// If it is not ASCII, or is a line end.
    #[doc(alias("field_delim", "separator", "tsv"))]
    #[track_caller]
    pub fn delimiter(self, delimiter: char) -> Self {
        let delimiter = ascii("delimiter", delimiter);
        self.with(|settings| settings.delimiter = Some(delimiter))
    }

    /// The character around fields that hold a delimiter or a line end, or `None` if quotes are
    /// ordinary text. Inside a quoted field it is doubled.
    ///
    /// The default is `'"'`, except in tab-separated files, where raw text often starts with a
    /// quote. There it applies if the header is quoted, and to a row that only makes sense with
    /// it: one with a doubled quote, a tab or a line end inside a well-formed quoted field.
    ///
    /// # Panics
    ///
    /// If it is not ASCII, or is a line end.
    #[doc(alias = "use_quote_delim")]
    #[track_caller]
    pub fn quote(self, quote: impl Into<Option<char>>) -> Self {
        let quote = quote.into();
        let byte = ascii("quote", quote.unwrap_or('"'));
        let quote = quote.and(Some(byte));
        self.with(|settings| settings.quote = Some(quote))
    }

    /// A character that escapes a quote or itself inside a quoted field, as Spark's `'\\'` does.
    ///
    /// # Panics
    ///
    /// If it is not ASCII, or is a line end.
    #[track_caller]
    pub fn escape(self, escape: char) -> Self {
        let escape = ascii("escape", escape);
        self.with(|settings| settings.escape = Some(escape))
    }

    /// Skips lines that start with this character, outside quotes.
    pub fn comment(self, mark: char) -> Self {
        self.with(|settings| settings.comment = Some(mark))
    }

    /// Whether each file starts with a row of column names. By default it must, and a first row
    /// that has numbers wherever the others do is an error.
    pub fn header(self, header: bool) -> Self {
        self.with(|settings| settings.header = Some(header))
    }

    /// Names the columns of files that have no header, which also fixes their number. A first row
    /// that spells these names is skipped. With `header(true)`, they replace the file's own.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[doc(alias = "column_names")]
    #[track_caller]
    pub fn names(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        assert!(!names.is_empty(), "a table needs at least one column name");
        self.with(|settings| settings.names = Some(names))
    }

    /// Skips this many lines at the top of each file, above any header. By default a title or
    /// notes are skipped where they clearly are such; any count, 0 included, turns that off.
    pub fn skip_lines(self, count: u64) -> Self {
        self.with(|settings| settings.lines.skip = Some(count))
    }

    /// Whether to drop the spaces around unquoted fields. By default text keeps them, except that
    /// those before a field go if the first row has one after every delimiter.
    pub fn trim(self, trim: bool) -> Self {
        self.with(|settings| settings.trim = Some(trim))
    }

    /// Keeps rows in which every field is empty, such as `,,`, and the empty lines of a file with
    /// one column. By default they are skipped, as spreadsheets leave them around the data.
    pub fn keep_blank_rows(self) -> Self {
        self.with(|settings| settings.keep_blank = true)
    }

    /// The decimal mark, `'.'` or `','`. By default each column's own numbers decide, and a value
    /// such as `1,234` that they leave in doubt is an error.
    ///
    /// # Panics
    ///
    /// If it is another character, or the [`thousands`](Self::thousands) separator.
    #[track_caller]
    pub fn decimal(self, mark: char) -> Self {
        assert!(matches!(mark, '.' | ','), "the decimal mark must be '.' or ',', not {mark:?}");
        assert!(self.thousands != Some(mark), "{mark:?} already separates thousands");
        self.with(|settings| settings.decimal = Some(mark as u8))
    }

    /// Accepts this separator between groups of three digits. `' '` stands for any space. If it is
    /// `'.'` or `','`, the other is the decimal mark.
    ///
    /// # Panics
    ///
    /// If it is a digit, a letter or the [`decimal`](Self::decimal) mark.
    #[track_caller]
    pub fn thousands(self, separator: char) -> Self {
        assert!(!separator.is_alphanumeric(), "{separator:?} cannot separate thousands");
        assert!(
            self.decimal.map(char::from) != Some(separator),
            "{separator:?} is the decimal mark"
        );
        self.with(|settings| settings.thousands = Some(separator))
    }

    /// Texts that stand for a missing value, as an empty cell does: such a cell takes its column's
    /// default, or is `None`. There are none by default, and a `String` always keeps its text.
    #[doc(alias("na_value", "na_values"))]
    pub fn missing(self, markers: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let markers = markers.into_iter().map(|marker| marker.as_ref().trim().to_owned()).collect();
        self.with(|settings| settings.missing = markers)
    }

    /// The encoding of files with no byte-order mark; see [`text::Reader::encoding`](crate::text::Reader::encoding).
    pub fn encoding(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.lines.encoding = Some(name.into()))
    }

    /// The longest row, with all its lines: 64 MiB by default. A longer one ends its file.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_row_bytes(self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on a row's size must not be 0");
        self.with(|settings| settings.lines.max_bytes = limit)
    }

    /// The longest field: 16 MiB by default. A longer one ends its file, which also bounds the
    /// search for a quote that is never closed.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_field_bytes(self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on a field's size must not be 0");
        self.with(|settings| settings.max_field_bytes = limit)
    }

    /// The most fields in a row: 1,048,576 by default. A wider table ends its file.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_columns(self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on columns must not be 0");
        self.with(|settings| settings.max_columns = limit.min(u32::MAX as usize))
    }
}
