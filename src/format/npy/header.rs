//! The header of a `.npy` file, and the layout of rows that it describes.

use std::any::type_name;

use super::row::{Element, Row, rust_type};
use crate::{Error, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that version 1 allows. Only records with many fields need more.
pub(super) const MOST_HEADER_BYTES: usize = 10 + u16::MAX as usize;

/// Where the rows lie, once they are known to suit the type asked for.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) start: u64,
    pub(super) rows: u64,
    pub(super) row_bytes: usize,
    row_shape: Vec<usize>,
    big_endian: bool,
}

impl Layout {
    /// Reads the header at the start of `bytes`. Returns `None` if more may come and is needed.
    pub(super) fn parse<R: Row>(bytes: &[u8], last: bool, limit: usize) -> Result<Option<Self>> {
        let Some((text, start)) = find_text(bytes)? else {
            return if last { Err(malformed("the file ends in its header")) } else { Ok(None) };
        };
        let text = String::from_utf8_lossy(text);
        if value(&text, "descr").is_some_and(|descr| descr.starts_with('[')) {
            return Err(Error::invalid("the array has named fields: save each as its own array"));
        }
        let header = Header::parse(&text).ok_or_else(|| malformed("the header is malformed"))?;
        header.layout::<R>(start as u64, limit).map(Some)
    }

    /// The size that the file must have.
    pub(super) fn end(&self) -> u64 {
        self.start + self.rows * self.row_bytes as u64
    }

    pub(super) fn row<R: Row>(&self, bytes: &[u8]) -> R {
        R::decode(&self.row_shape, bytes, self.big_endian)
    }

    /// The error for a file that ends at `size`, or is known to go on past its last row.
    pub(super) fn misfit(&self, size: u64) -> Error {
        let (rows, end) = (self.rows, self.end());
        Error::damaged(match size < end {
            true => format!("{rows} rows need {end} bytes, but the file has {size}: copy it again"),
            false => format!("the file goes on after its {rows} rows: save one array in each file"),
        })
    }
}

/// The header's text, and where the data starts.
fn find_text(bytes: &[u8]) -> Result<Option<(&[u8], usize)>> {
    let Some(magic) = bytes.first_chunk::<6>() else { return Ok(None) };
    if magic.starts_with(b"PK") {
        return Err(Error::invalid("this is a zip file, such as .npz: unzip it to get .npy files"));
    } else if magic != MAGIC {
        return Err(malformed("the file does not start as a .npy file does"));
    }
    let (from, len) = match bytes[MAGIC.len()..] {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        [] | [1..=3, ..] => return Ok(None),
        [version, ..] => return Err(malformed(&format!("format {version} is not known"))),
    };
    if len > MOST_HEADER_BYTES - from {
        return Err(malformed(&format!("the header claims {len} bytes")));
    }
    Ok(bytes.get(from..from + len).map(|text| (text, from + len)))
}

fn malformed(what: &str) -> Error {
    Error::damaged(format!("{what}: check that `numpy.save` wrote it, or copy it again"))
}

struct Header<'a> {
    descr: &'a str,
    fortran: bool,
    shape: Vec<u64>,
}

/// What follows `key` in the header's Python dictionary.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let after = |quote| Some(text.split_once(&format!("{quote}{key}{quote}"))?.1);
    Some(after('\'').or_else(|| after('"'))?.trim_start().strip_prefix(':')?.trim_start())
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let quotes = ['\'', '"'];
        let (descr, _) = value(text, "descr")?.strip_prefix(quotes)?.split_once(quotes)?;
        let fortran = match value(text, "fortran_order")? {
            flag if flag.starts_with("True") => true,
            flag if flag.starts_with("False") => false,
            _ => return None,
        };
        let (axes, _) = value(text, "shape")?.strip_prefix('(')?.split_once(')')?;
        // Python 2 wrote an L after each length.
        let length = |axis: &str| axis.trim().trim_end_matches('L').parse().ok();
        let shape = axes.trim().split_terminator(',').map(length).collect::<Option<Vec<_>>>()?;
        // NumPy has no more axes than this.
        (shape.len() <= 64).then_some(Self { descr, fortran, shape })
    }

    fn layout<R: Row>(&self, start: u64, limit: usize) -> Result<Layout> {
        let shape = &self.shape;
        let refuse = |why: &str| Error::invalid(format!("the array has shape {shape:?}, {why}"));
        let big_endian = self.check_element::<R::Element>()?;
        let (&rows, row_shape) =
            shape.split_first().ok_or_else(|| refuse("and so no rows: give it an axis"))?;
        if R::AXES.is_some_and(|axes| axes != row_shape.len()) {
            let element = type_name::<R::Element>();
            return Err(refuse(&match row_shape.len() {
                0 => format!("so read its rows as `{element}`"),
                axes @ 1..=6 => format!("so read its rows as `Array{axes}<{element}>`"),
                _ => format!("so read its rows as `ArrayD<{element}>`"),
            }));
        }
        // With at most one long axis, the two orders are the same.
        if self.fortran && rows > 0 && shape.iter().filter(|&&len| len > 1).count() > 1 {
            return Err(refuse(
                "in Fortran order, which scatters each row over the file: save \
                 `numpy.ascontiguousarray(array)`",
            ));
        }
        if row_shape.contains(&0) {
            return Err(refuse("so its rows are empty: leave this file out"));
        }
        let element_bytes = size_of::<R::Element>() as u64;
        let row_bytes =
            row_shape.iter().fold(element_bytes, |bytes, &len| bytes.saturating_mul(len));
        if row_bytes > limit.min(isize::MAX as usize) as u64 {
            return Err(refuse(&format!(
                "so a row has more than {limit} bytes: raise the limit with \
                 `npy::Reader::max_row_bytes`"
            )));
        }
        if rows.checked_mul(row_bytes).is_none_or(|bytes| bytes > i64::MAX as u64) {
            return Err(malformed(&format!("no file can hold the shape {shape:?}")));
        }
        let row_shape = row_shape.iter().map(|&len| len as usize).collect();
        Ok(Layout { start, rows, row_bytes: row_bytes as usize, row_shape, big_endian })
    }

    /// Checks that the elements are `A`s, and returns whether they are big-endian.
    fn check_element<A: Element>(&self) -> Result<bool> {
        let descr = self.descr;
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        if code == A::CODE {
            return Ok(
                descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'))
            );
        }
        let advice = match rust_type(code) {
            Some(found) => format!("read them as `{found}`, and convert them in `map`"),
            None => "convert them with `astype` to integers, float32, float64 or bool".to_owned(),
        };
        let wanted = type_name::<A>();
        Err(Error::invalid(format!("the elements are {descr:?}, not `{wanted}`: {advice}")))
    }
}
