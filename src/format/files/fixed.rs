//! Cuts a file into parts of one size.

use bytes::Bytes;

use super::suggest_raw;
use crate::{
    Error, Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

/// Whole records between a header and a footer.
pub(super) struct Fixed {
    size: usize,
    header: u64,
    footer: usize,
    raw: bool,
    ended: bool,
}

impl Fixed {
    pub(super) fn new(size: usize, header: u64, footer: usize, raw: bool) -> Self {
        Self { size, header, footer, raw, ended: false }
    }

    fn misfit(&self, total: u64) -> Error {
        let Self { size, header, footer, .. } = self;
        Error::damaged(format!(
            "{total} bytes are not a header of {header}, whole records of {size} and a footer of \
             {footer}: check those sizes, or copy the file again"
        ))
    }
}

impl Decoder for Fixed {
    type Item = Bytes;

    const TAKES_ANY_BYTES: bool = true;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
        let ByteWindow { bytes, offset, last } = window;
        let total = offset + bytes.len() as u64;
        let mut used = self.header.saturating_sub(offset).min(bytes.len() as u64) as usize;
        let body = &bytes[used..bytes.len().saturating_sub(self.footer).max(used)];
        let mut records = body.chunks_exact(self.size);
        out.push_copies(|| records.next().inspect(|record| used += record.len()));
        if used > 0 || !last || self.ended {
            return Ok(used);
        }
        if offset < self.header || bytes.len() != self.footer {
            return Err(self.misfit(total).with_offset(offset));
        }
        self.ended = true;
        Ok(self.footer)
    }

    fn is_plain(&self, _: &[u8]) -> bool {
        self.raw
    }

    fn explain_compression(&self, error: Error) -> Error {
        suggest_raw(error)
    }
}

/// All of a file. The pieces have one size, so that a position means the same on every store.
pub(super) struct Pieces {
    pub(super) size: usize,
    pub(super) raw: bool,
}

impl Decoder for Pieces {
    type Item = Bytes;

    const TAKES_ANY_BYTES: bool = true;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
        let len = window.bytes.len().min(self.size);
        if len == 0 || (len < self.size && !window.last) {
            return Ok(0);
        }
        out.push_copy(&window.bytes[..len]);
        Ok(len)
    }

    fn is_plain(&self, _: &[u8]) -> bool {
        self.raw
    }

    fn explain_compression(&self, error: Error) -> Error {
        suggest_raw(error)
    }
}
