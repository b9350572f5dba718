//! The header of a `.npy` file, and the layout of rows that it describes.

use std::{any::type_name, sync::Arc};

use super::{
    archive::is_zip,
    row::{Element, Encoding, Row, rust_type},
};
use crate::{Error, Result, format::reader::Columns};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that version 1 allows. Only records with many fields need more.
pub(super) const MOST_HEADER_BYTES: usize = 10 + u16::MAX as usize;

/// Where the rows lie, once they are known to suit the type asked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    pub(super) start: u64,
    pub(super) rows: u64,
    pub(super) row_bytes: usize,
    row_shape: Vec<usize>,
    element_bytes: usize,
    encoding: Encoding,
}

impl Layout {
    /// Reads the header at the start of `bytes`. Returns `None` if more may come and is needed.
    pub(super) fn parse<R: Row>(bytes: &[u8], last: bool, limit: usize) -> Result<Option<Self>> {
        let Some((header, start)) = Header::find(bytes)? else {
            return if last { Err(malformed("the file ends in its header")) } else { Ok(None) };
        };
        header.layout::<R>(start as u64, limit).map(Some)
    }

    /// As `parse` for a file that must have one axis. `None` if more bytes are needed.
    pub(super) fn parse_vector<R: Row>(bytes: &[u8]) -> Result<Option<Self>> {
        let layout = |(header, start): (Header, usize)| match header.shape.len() {
            1 => header.layout::<R>(start as u64, usize::MAX),
            _ => Err(header.refuse("not one axis: flatten it, or read its rows with `npy::read`")),
        };
        Header::find(bytes)?.map(layout).transpose()
    }

    pub(super) fn is_big_endian(&self) -> bool {
        self.encoding.big_endian
    }

    /// The size that the file must have.
    pub(super) fn end(&self) -> u64 {
        self.start + self.rows * self.row_bytes as u64
    }

    pub(super) fn row<R: Row>(&self, bytes: &[u8]) -> R {
        R::decode(&self.row_shape, bytes, self.encoding)
    }

    /// Whether each row is spread over the whole array, as in Fortran order.
    pub(super) fn is_by_column(&self) -> bool {
        self.encoding.fortran && self.rows > 1 && self.row_bytes > self.element_bytes
    }

    pub(super) fn columns<R: Row>(&self) -> Columns<R> {
        let (layout, &Self { start, rows, row_bytes, .. }) = (self.clone(), self);
        let decode = Arc::new(move |bytes: &[u8]| layout.row(bytes));
        Columns { start, rows, row_bytes, cell_bytes: self.element_bytes, decode }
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

/// The whole array in a file that is in memory.
pub(super) fn decode<R: Row>(file: &[u8]) -> Result<R> {
    let (header, start) =
        Header::find(file)?.ok_or_else(|| malformed("the file ends in its header"))?;
    let (encoding, element_bytes) = header.encoding::<R::Element>()?;
    let Header { shape, .. } = &header;
    header.check_axes::<R>(shape.len(), "it")?;
    // An empty array must not have axes that no array can have either.
    let full = shape.iter().fold(element_bytes as u64, |all, &len| all.saturating_mul(len.max(1)));
    let (data, needed) = (&file[start..], if shape.contains(&0) { 0 } else { full });
    if data.len() as u64 != needed || full > isize::MAX as u64 / 4 {
        return Err(malformed(&format!("{} bytes do not fit the shape {shape:?}", data.len())));
    }
    Ok(R::decode(&Vec::from_iter(shape.iter().map(|&len| len as usize)), data, encoding))
}

/// The header's text, and where the data starts.
fn find_text(bytes: &[u8]) -> Result<Option<(&[u8], usize)>> {
    let Some(magic) = bytes.first_chunk::<6>() else { return Ok(None) };
    if is_zip(magic) {
        return Err(Error::invalid(
            "the file is a zip archive, such as .npz: read it with `npy::Reader::array`, which \
             takes the name of one of its arrays",
        ));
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

struct Header {
    descr: String,
    fortran: bool,
    shape: Vec<u64>,
}

/// What follows `key` in the header's Python dictionary.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let after = |quote| Some(text.split_once(&format!("{quote}{key}{quote}"))?.1);
    Some(after('\'').or_else(|| after('"'))?.trim_start().strip_prefix(':')?.trim_start())
}

impl Header {
    /// The header at the start of `bytes` if it is all there, and where the data starts.
    fn find(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let Some((text, start)) = find_text(bytes)? else { return Ok(None) };
        let text = String::from_utf8_lossy(text);
        if value(&text, "descr").is_some_and(|descr| descr.starts_with('[')) {
            return Err(Error::invalid("the array has named fields: save each as its own array"));
        }
        let header = Self::parse(&text).ok_or_else(|| malformed("the header is malformed"))?;
        Ok(Some((header, start)))
    }

    fn parse(text: &str) -> Option<Self> {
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
        (shape.len() <= 64).then_some(Self { descr: descr.into(), fortran, shape })
    }

    fn refuse(&self, why: &str) -> Error {
        Error::invalid(format!("the array has shape {:?}, {why}", self.shape))
    }

    /// Checks that `what`, which has so many `axes`, is an `R`.
    fn check_axes<R: Row>(&self, axes: usize, what: &str) -> Result<()> {
        let element = type_name::<R::Element>();
        Err(self.refuse(&match axes {
            _ if R::AXES.is_none_or(|wanted| wanted == axes) => return Ok(()),
            0 => format!("so read {what} as `{element}`"),
            1..=6 => format!("so read {what} as `Array{axes}<{element}>`"),
            _ => format!("so read {what} as `ArrayD<{element}>`"),
        }))
    }

    fn layout<R: Row>(&self, start: u64, limit: usize) -> Result<Layout> {
        let shape = &self.shape;
        let (encoding, element_bytes) = self.encoding::<R::Element>()?;
        let (&rows, row_shape) =
            shape.split_first().ok_or_else(|| self.refuse("and so no rows: give it an axis"))?;
        self.check_axes::<R>(row_shape.len(), "its rows")?;
        if row_shape.contains(&0) {
            return Err(self.refuse("so its rows are empty: leave this file out"));
        }
        let elements = row_shape.iter().fold(1u64, |all, &len| all.saturating_mul(len));
        let decoded_bytes = elements.saturating_mul(size_of::<R::Element>() as u64);
        if decoded_bytes > limit.min(isize::MAX as usize) as u64 {
            return Err(self.refuse(&format!(
                "so a row has more than {limit} bytes: raise the limit with \
                 `npy::Reader::max_row_bytes`"
            )));
        }
        let row_bytes = elements * element_bytes as u64;
        if rows.checked_mul(row_bytes).is_none_or(|bytes| bytes > i64::MAX as u64) {
            return Err(malformed(&format!("no file can hold the shape {shape:?}")));
        }
        let row_shape = row_shape.iter().map(|&len| len as usize).collect();
        let row_bytes = row_bytes as usize;
        Ok(Layout { start, rows, row_bytes, row_shape, element_bytes, encoding })
    }

    /// Checks that the elements can be read as `A`s, and also returns the stored size of one.
    fn encoding<A: Element>(&self) -> Result<(Encoding, usize)> {
        let descr = &self.descr;
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let half = code == "f2" && A::FROM_HALF.is_some();
        if code == A::CODE || half {
            let big_endian =
                descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
            let encoding = Encoding { big_endian, half, fortran: self.fortran };
            return Ok((encoding, if half { 2 } else { size_of::<A>() }));
        }
        let advice = match rust_type(code) {
            Some(found) => format!("read them as `{found}`, and convert them in `map`"),
            None => "convert them with `astype` to integers, float32, float64 or bool".to_owned(),
        };
        let wanted = type_name::<A>();
        Err(Error::invalid(format!("the elements are {descr:?}, not `{wanted}`: {advice}")))
    }
}
