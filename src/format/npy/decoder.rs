//! Reads the rows of a `.npy` file in order.

use super::{Row, archive::is_zip, header::Layout};
use crate::{
    Error, Result,
    format::reader::{ByteWindow, Columns, Decoder, Sink},
};

pub(super) struct Rows<R> {
    limit: usize,
    layout: Option<Layout>,
    /// For an array that is stored by column, with the number of rows that have been emitted.
    by_column: Option<(Columns<R>, u64)>,
}

impl<R> Rows<R> {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, layout: None, by_column: None }
    }
}

impl<R: Row> Decoder for Rows<R> {
    type Item = R;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<R>) -> Result<usize> {
        let ByteWindow { bytes, offset, last } = window;
        let Some(layout) = &self.layout else {
            self.layout = Layout::parse::<R>(bytes, last, self.limit)?;
            let by_column = self.layout.as_ref().filter(|layout| layout.is_by_column());
            self.by_column = by_column.map(|layout| (layout.columns(), 0));
            return Ok(self.layout.as_ref().map_or(0, |layout| layout.start as usize));
        };
        let size = offset + bytes.len() as u64;
        let is_misfit = size > layout.end() || (last && size < layout.end());
        // The first row ends near the end of the array, so a compressed one stays in the window.
        if let Some((columns, emitted)) = &mut self.by_column {
            check_held_whole(layout, self.limit)?;
            if is_misfit {
                return Err(layout.misfit(size).with_offset(offset));
            } else if last && *emitted < layout.rows {
                out.push_weighed(columns.row(bytes, *emitted as usize), layout.row_bytes);
                *emitted += 1;
            }
            return Ok(if *emitted == layout.rows { bytes.len() } else { 0 });
        }
        let left = layout.end().saturating_sub(offset).min(bytes.len() as u64) as usize;
        let mut used = 0;
        for row in bytes[..left].chunks_exact(layout.row_bytes) {
            out.push(layout.row(row));
            used += row.len();
            if out.is_full() {
                break;
            }
        }
        if used == 0 && is_misfit {
            return Err(layout.misfit(size).with_offset(offset));
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        (self.layout.is_some() && self.by_column.is_none()).then(Vec::new)
    }

    fn columns(&self, size: u64) -> Option<Result<Columns<R>>> {
        let layout = self.layout.as_ref().filter(|layout| layout.is_by_column())?;
        Some(if size == layout.end() { Ok(layout.columns()) } else { Err(layout.misfit(size)) })
    }

    /// The header's parser says how to read an `.npz` file.
    fn is_plain(&self, head: &[u8]) -> bool {
        is_zip(head)
    }
}

fn check_held_whole(layout: &Layout, limit: usize) -> Result<()> {
    match layout.end() - layout.start {
        bytes if bytes > limit as u64 => Err(Error::invalid(format!(
            "a compressed array in Fortran order is held whole, and this one has {bytes} bytes: \
             decompress it, save `numpy.ascontiguousarray(array)`, or raise the limit of {limit} \
             with `npy::Reader::max_row_bytes`"
        ))),
        _ => Ok(()),
    }
}
