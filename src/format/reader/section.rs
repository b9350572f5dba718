//! The part of a file that a decoder reads: all of it, or one member of an archive.

use std::ops::Range;

use bytes::Bytes;

/// Offsets that decoders and marks hold count from its start.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub(crate) bytes: Range<u64>,
    /// What to feed before and after the bytes.
    pub(super) before: Option<Bytes>,
    pub(super) after: Option<Bytes>,
}

impl Section {
    pub(crate) fn whole() -> Self {
        Self::stored(0..u64::MAX)
    }

    pub(crate) fn stored(bytes: Range<u64>) -> Self {
        Self { bytes, before: None, after: None }
    }

    /// A bare deflate stream, as in a zip file. It is framed as gzip, which checks the CRC and the size.
    pub(crate) fn deflated(bytes: Range<u64>, crc: u32, size: u64) -> Self {
        let header = Bytes::from_static(&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
        let trailer = [crc, size as u32].map(u32::to_le_bytes).concat();
        Self { bytes, before: Some(header), after: Some(trailer.into()) }
    }

    pub(crate) fn is_deflated(&self) -> bool {
        self.before.is_some()
    }
}
