//! Rows from single lines.

use std::sync::{Arc, LazyLock};

use super::{
    Reader, Row,
    header::Header,
    layout::{Layout, STRAY_TEXT},
    notation::Shown,
    split::{Split, Step},
};
use crate::{Error, Result, format::text::excerpt};

/// Splits one comma-separated line into a row; see [`Reader::parse_line`].
///
/// ```
/// use tensorfeed::{csv, ndarray::array};
///
/// let rows = [csv::parse_line("1.5,,3")?, csv::parse_line("4,5,6")?];
/// assert_eq!(csv::Columns::all().default(0.0).parse(&rows)?, array![[1.5, 0.0, 3.0], [4.0, 5.0, 6.0]]);
///
/// let (id, name, score): (u32, String, Option<f32>) = csv::parse_line("7,\"Doe, J\",")?.deserialize()?;
/// assert_eq!((id, name.as_str(), score), (7, "Doe, J", None));
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[doc(alias = "decode_csv")]
pub fn parse_line(line: &str) -> Result<Row> {
    static OPTIONS: LazyLock<Reader> = LazyLock::new(Reader::new);
    OPTIONS.parse_line(line)
}

impl Reader {
    /// Splits one line into a row, for lines that come from somewhere other than a CSV file.
    ///
    /// One line shows too little to guess from, so the delimiter is a comma and the decimal mark a
    /// point unless they are set. With [`names`](Self::names), the line must have that many fields.
    /// A final line end is dropped. Settings about whole files, such as `header`, have no effect.
    ///
    /// # Errors
    ///
    /// A [bad element](crate::ErrorKind::BadElement) if a quote is not closed properly, the number
    /// of fields is wrong, the text holds several rows, or it exceeds a limit.
    #[doc(alias = "decode_csv")]
    pub fn parse_line(&self, line: &str) -> Result<Row> {
        let layout = self.line_layout.get_or_init(|| {
            let delimiter = self.delimiter.unwrap_or(b',');
            let mut notation = self.notation(delimiter, &[Shown { point: true, comma: false }]);
            notation.others = notation.columns[0];
            let header = Header::new(None, self.names.clone(), notation);
            let width = self.names.as_ref().map(Vec::len);
            Arc::new(self.layout(self.dialect(delimiter), header, width, 0))
        });
        let line = line.strip_suffix('\n').unwrap_or(line);
        let line = line.strip_suffix('\r').unwrap_or(line);
        if line.len() > self.lines.max_bytes {
            return Err(Error::bad_element(format!(
                "the line is longer than the limit of {} bytes; if that is as it should be, \
                 raise `Reader::max_row_bytes`",
                self.lines.max_bytes
            )));
        }
        // No file ends here, whatever the fault.
        split_line(line, layout).map_err(|error| Error::bad_element(error.to_string()))
    }
}

fn split_line(line: &str, layout: &Layout) -> Result<Row> {
    let mut split = Split::default();
    let fault = |why: &str| Err(Error::bad_element(format!("in {}, {why}", excerpt(line))));
    let line_end = |text: &str| memchr::memchr2(b'\r', b'\n', text.as_bytes());
    if layout.dialect.is_plain(line.as_bytes()) && line_end(line).is_none() {
        return Ok(layout.plain_row(line, &mut split)?.alone(&layout.header, 0));
    }
    let mut rest = line;
    loop {
        let (content, after) = rest.split_at(line_end(rest).unwrap_or(rest.len()));
        let (ending, after) = after.split_at(after.len().min(1));
        match (split.feed(content, ending, &layout.dialect), ending) {
            (Step::Done, "") => {
                return Ok(layout.split_row(line, &mut split)?.alone(&layout.header, 0));
            }
            (Step::Done, _) => return fault("a line ends outside quotes; pass one row at a time"),
            (Step::Stray, _) => return fault(STRAY_TEXT),
            (Step::Open, "") => {
                return fault(
                    "a quote is never closed; if quoted fields run over several lines, read the \
                     file with `csv::read`, and if quotes are ordinary text, set `Reader::quote(None)`",
                );
            }
            (Step::Open, _) => rest = after,
        }
    }
}
