//! Splitting the lines of one row into fields, with quotes taken off.

use memchr::{memchr, memchr2};

/// Stands between the fields of a row that had to be rewritten. No UTF-8 text holds this byte.
pub(super) const SEPARATOR: u8 = 0xFF;

/// How fields are written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    /// Whether spaces before a field are dropped.
    pub(super) trim_start: bool,
    /// Whether spaces after an unquoted field are dropped.
    pub(super) trim_end: bool,
}

impl Dialect {
    /// The same, with the usual quotes.
    pub(super) fn quoting(self) -> Self {
        Self { quote: Some(b'"'), ..self }
    }

    /// Whether the line's fields are exactly what lies between its delimiters.
    #[inline]
    pub(super) fn is_plain(&self, line: &[u8]) -> bool {
        !self.trim_start && self.quote.is_none_or(|quote| memchr(quote, line).is_none())
    }

    /// Whether the line is empty, or a spreadsheet's empty row.
    #[inline]
    pub(super) fn is_blank(&self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }

    fn skip_spaces<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let is_space = |&&byte: &&u8| matches!(byte, b' ' | b'\t') && byte != self.delimiter;
        &text[text.iter().take_while(is_space).count()..]
    }
}

/// Where a row stands after a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Done,
    /// A quote is open, so the row goes on in the next line.
    Open,
    /// Text follows a closing quote.
    Stray,
}

/// The fields of the row that is being read. Its buffer serves row after row.
#[derive(Default)]
pub(super) struct Split {
    /// The fields in UTF-8, with `SEPARATOR` between them.
    pub(super) bytes: Vec<u8>,
    pub(super) count: usize,
    /// Where the last field starts in `bytes`.
    pub(super) field_start: usize,
    /// The line of the row, from 0, in which the last quote opened.
    pub(super) quote_line: u64,
    /// The number of lines fed.
    pub(super) lines: u64,
    pub(super) any_quoted: bool,
    pub(super) any_escaped: bool,
    open: bool,
}

impl Split {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        *self = Self { bytes: std::mem::take(&mut self.bytes), ..Self::default() };
    }

    /// Takes the next line of the row. `ending` is kept if it falls inside quotes.
    pub(super) fn feed(&mut self, line: &str, ending: &str, dialect: &Dialect) -> Step {
        let mut rest = line.as_bytes();
        self.lines += 1;
        loop {
            if !self.open {
                rest = self.begin_field(rest, dialect);
            }
            if let Some(quote) = dialect.quote.filter(|_| self.open) {
                let Some(after) = self.take_quoted(rest, quote, dialect.escape) else {
                    self.bytes.extend_from_slice(ending.as_bytes());
                    return Step::Open;
                };
                self.open = false;
                rest = dialect.skip_spaces(after);
            } else {
                let (field, after) =
                    rest.split_at(memchr(dialect.delimiter, rest).unwrap_or(rest.len()));
                self.bytes.extend_from_slice(if dialect.trim_end {
                    field.trim_ascii_end()
                } else {
                    field
                });
                rest = after;
            }
            match rest.split_first() {
                None => return Step::Done,
                Some((b' ', _)) if dialect.trim_start && rest.trim_ascii().is_empty() => {
                    return Step::Done;
                }
                Some((&byte, after)) if byte == dialect.delimiter => rest = after,
                Some(_) => return Step::Stray,
            }
        }
    }

    fn begin_field<'a>(&mut self, mut rest: &'a [u8], dialect: &Dialect) -> &'a [u8] {
        if self.count > 0 {
            self.bytes.push(SEPARATOR);
        }
        self.count += 1;
        self.field_start = self.bytes.len();
        if dialect.trim_start {
            // With a space as the delimiter, this makes a run of them count as one.
            rest = dialect.skip_spaces(&rest[rest.iter().take_while(|&&b| b == b' ').count()..]);
        }
        match rest.split_first() {
            Some((&first, after)) if Some(first) == dialect.quote => {
                (self.open, self.any_quoted, self.quote_line) = (true, true, self.lines - 1);
                after
            }
            _ => rest,
        }
    }

    /// Copies quoted text, and returns what follows the closing quote if this line has one.
    fn take_quoted<'a>(
        &mut self,
        mut rest: &'a [u8],
        quote: u8,
        escape: Option<u8>,
    ) -> Option<&'a [u8]> {
        while let Some(at) = memchr2(quote, escape.unwrap_or(quote), rest) {
            self.bytes.extend_from_slice(&rest[..at]);
            let (found, next) = (rest[at], rest.get(at + 1).copied());
            if next == Some(quote) || (found != quote && next == escape) {
                self.bytes.push(rest[at + 1]);
                self.any_escaped = true;
                rest = &rest[at + 2..];
            } else if found == quote {
                return Some(&rest[at + 1..]);
            } else {
                self.bytes.push(found);
                rest = &rest[at + 1..];
            }
        }
        self.bytes.extend_from_slice(rest);
        None
    }

    pub(super) fn fields(&self) -> Fields<'_> {
        Fields::new(&self.bytes, SEPARATOR)
    }
}

/// The fields in a row's bytes.
#[derive(Clone)]
pub(super) struct Fields<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
}

impl<'a> Fields<'a> {
    pub(super) fn new(bytes: &'a [u8], separator: u8) -> Self {
        Self { rest: Some(bytes), separator }
    }

    pub(super) fn is_done(&self) -> bool {
        self.rest.is_none()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let rest = self.rest?;
        let end = memchr(self.separator, rest).unwrap_or(rest.len());
        self.rest = rest.get(end + 1..);
        Some(as_text(&rest[..end]))
    }
}

/// A field as text. Rows are cut only at ASCII bytes of valid UTF-8, so this loses nothing.
#[inline]
pub(super) fn as_text(field: &[u8]) -> &str {
    std::str::from_utf8(field).unwrap_or_default()
}
