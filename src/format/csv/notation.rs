//! How a file writes numbers and missing values, and which decimal mark each column has.

use std::borrow::Cow;

use crate::format::{
    number::{Value, is_numeric, parse_whole},
    text::excerpt,
};

/// The marks that some cells show beyond doubt, as `1,5` does and `1,500` does not.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shown {
    pub(super) point: bool,
    pub(super) comma: bool,
}

/// How the marks in one column's numbers are read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    /// The mark that is decimal even in `1.234` or `1,234`, if that is known.
    pub(super) sure: Option<u8>,
    /// Whether each mark is accepted where it cannot be a thousands separator.
    pub(super) point: bool,
    pub(super) comma: bool,
}

impl Marks {
    pub(super) fn only(mark: u8) -> Self {
        Self { sure: Some(mark), point: mark == b'.', comma: mark == b',' }
    }

    /// For a column that shows `own`, in a file that shows `all`.
    ///
    /// Another column may hold text that looks like numbers, as the tags `1,2` do. So it can cast
    /// doubt on a mark, or bear out the comma that semicolons suggest, and never chooses one.
    pub(super) fn infer(delimiter: u8, own: Shown, all: Shown) -> Self {
        // Semicolons come from countries in which a point separates thousands.
        let is_european = delimiter == b';';
        let sure = match (own.point, own.comma) {
            (false, true) if all.point && delimiter == b',' => {
                return Self { sure: None, point: true, comma: false };
            }
            (false, true) => Some(b','),
            (false, false) if all.comma && !all.point => is_european.then_some(b','),
            (false, false) | (true, true) if is_european => None,
            _ => Some(b'.'),
        };
        Self { sure, point: true, comma: sure != Some(b'.') || delimiter != b',' }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Notation {
    /// Those of the first columns, and those of all the rest.
    pub(super) columns: Vec<Marks>,
    pub(super) others: Marks,
    pub(super) thousands: Option<char>,
    pub(super) missing: Vec<String>,
}

impl Notation {
    fn marks(&self, column: usize) -> Marks {
        self.columns.get(column).copied().unwrap_or(self.others)
    }

    /// The mark to hand to `Parse::prefix`, unless a cell that it accepts could mean something else.
    pub(super) fn plain_mark(&self, column: usize) -> Option<u8> {
        let numeric = |marker: &String| marker.bytes().any(|byte| byte.is_ascii_digit());
        // 0xFE is in no row, which leaves only whole numbers to the short cut.
        (!self.missing.iter().any(numeric)).then_some(self.marks(column).sure.unwrap_or(0xFE))
    }

    pub(super) fn is_missing(&self, cell: &str) -> bool {
        let cell = cell.trim();
        cell.is_empty() || self.missing.iter().any(|marker| marker == cell)
    }

    /// The cell's value, `None` if it is missing, or why it cannot be read.
    pub(super) fn parse<T: Value>(&self, column: usize, cell: &str) -> Result<Option<T>, String> {
        if self.is_missing(cell) {
            return Ok(None);
        }
        let cell = cell.trim();
        let value = self.normalize(self.marks(column), cell).and_then(|text| parse_whole(&text));
        value.map(Some).map_err(|why| {
            let why = if why.is_empty() { advice(cell) } else { why };
            format!("cannot read {} as {}: {why}", excerpt(cell), T::NAME)
        })
    }

    /// Rewrites a number with a decimal point and no grouping.
    fn normalize<'a>(&self, marks: Marks, cell: &'a str) -> Result<Cow<'a, str>, &'static str> {
        let mut text = Cow::Borrowed(cell);
        if let Some(rest) = cell.strip_prefix('\u{2212}') {
            text = format!("-{rest}").into();
        }
        if let Some(separator) = self.thousands {
            let is_separator = |c: char| c == separator || (separator == ' ' && c.is_whitespace());
            let end = text.find(|c| matches!(c, '.' | ',') && c != separator).unwrap_or(text.len());
            if is_grouped(&text[..end], is_separator) {
                text = (text[..end].replace(is_separator, "") + &text[end..]).into();
            }
        }
        let Some(mark) = text.bytes().find(|byte| matches!(byte, b'.' | b',')) else {
            return Ok(text);
        };
        if marks.sure != Some(mark) {
            if is_grouped(&text, |c| c == char::from(mark)) {
                return Err("its mark could be decimal or separate thousands; set \
                            `Reader::decimal` or `Reader::thousands`");
            }
            if !(if mark == b'.' { marks.point } else { marks.comma }) {
                return Err("");
            }
        }
        Ok(if mark == b',' { text.replacen(',', ".", 1).into() } else { text })
    }
}

/// Whether the text is a whole number in groups of three digits, such as `-12,345`.
fn is_grouped(text: &str, is_separator: impl Fn(char) -> bool) -> bool {
    let mut groups = text.strip_prefix(['-', '+']).unwrap_or(text).split(is_separator).peekable();
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| {
        (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0')
    }) && groups.peek().is_some()
        && groups.all(|group| group.len() == 3 && digits(group))
}

/// The decimal mark that a cell shows beyond doubt.
pub(super) fn evident_mark(cell: &str) -> Option<u8> {
    let mark = cell.bytes().find(|byte| matches!(byte, b'.' | b','))?;
    (is_numeric(cell) && !is_grouped(cell.trim(), |c| c == char::from(mark))).then_some(mark)
}

/// What to do about a cell that is no number at all.
fn advice(cell: &str) -> &'static str {
    let is_mark = |c: char| matches!(c, '.' | ',' | '\'' | '\u{2019}') || c.is_whitespace();
    let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    if !digits.contains(char::is_numeric) {
        "if it stands for a missing value, list it in `Reader::missing`; if it names a class, use \
         `Columns::classes`"
    } else if digits.chars().all(|c| c.is_ascii_digit() || is_mark(c)) {
        "if it has a decimal comma or thousands separators, set `Reader::decimal` or \
         `Reader::thousands`"
    } else {
        "a number is ASCII digits with an optional sign in front and exponent behind, and no unit, \
         brackets or other text; correct it, read the column as text, or list it in \
         `Reader::missing`"
    }
}
