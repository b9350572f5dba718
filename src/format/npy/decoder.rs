//! Reads the rows of a `.npy` file in order.

use std::marker::PhantomData;

use super::{Row, header::Layout};
use crate::{
    Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

pub(super) struct Rows<R> {
    limit: usize,
    layout: Option<Layout>,
    row: PhantomData<fn() -> R>,
}

impl<R> Rows<R> {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, layout: None, row: PhantomData }
    }
}

impl<R: Row> Decoder for Rows<R> {
    type Item = R;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<R>) -> Result<usize> {
        let ByteWindow { bytes, offset, last } = window;
        let Some(layout) = &self.layout else {
            self.layout = Layout::parse::<R>(bytes, last, self.limit)?;
            return Ok(self.layout.as_ref().map_or(0, |layout| layout.start as usize));
        };
        let left = layout.end().saturating_sub(offset).min(bytes.len() as u64) as usize;
        let mut used = 0;
        for row in bytes[..left].chunks_exact(layout.row_bytes) {
            out.push(layout.row(row));
            used += row.len();
            if out.is_full() {
                break;
            }
        }
        let size = offset + bytes.len() as u64;
        if used == 0 && (size > layout.end() || (last && size < layout.end())) {
            return Err(layout.misfit(size).with_offset(offset));
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.layout.as_ref().map(|_| Vec::new())
    }
}
