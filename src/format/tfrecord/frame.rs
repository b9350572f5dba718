//! The framing of one record: its length, a checksum of that, the data, and a checksum of those.

use crate::{Error, Result};

pub(super) const HEADER: usize = 12;
pub(super) const FOOTER: usize = 4;
/// The bytes that a frame adds to its record.
pub(super) const OVERHEAD: usize = HEADER + FOOTER;

/// CRC-32C, masked as TensorFlow does so that data which holds checksums is still well guarded.
#[inline]
pub(super) fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// The record's length, if the header's checksum holds.
#[inline]
pub(super) fn length(header: &[u8; HEADER]) -> Option<u64> {
    let (length, stored) = header.split_first_chunk::<8>()?;
    (checksum(length) == *stored).then_some(u64::from_le_bytes(*length))
}

/// Whether `head` starts with a good header. A plain file can also start with gzip's magic bytes.
pub(super) fn starts_plain(head: &[u8]) -> bool {
    head.first_chunk().and_then(length).is_some()
}

pub(super) fn append(record: &[u8], out: &mut Vec<u8>) {
    let length = (record.len() as u64).to_le_bytes();
    out.reserve(record.len() + OVERHEAD);
    for part in [&length[..], &checksum(&length), record, &checksum(record)] {
        out.extend_from_slice(part);
    }
}

/// What lies at the front of some bytes.
pub(super) enum Frame<'a> {
    /// A record, with both checksums verified.
    Whole(&'a [u8]),
    /// A record of this length whose data fails its checksum. The next frame can still be found.
    Corrupt(usize),
    /// The start of one, and its length if the header is there.
    Partial(Option<u64>),
}

/// Reads the frame at the front of `bytes`, whose record may have up to `limit` bytes.
#[inline]
pub(super) fn parse(bytes: &[u8], limit: usize) -> Result<Frame<'_>> {
    let Some((header, rest)) = bytes.split_first_chunk() else { return Ok(Frame::Partial(None)) };
    let length = length(header).ok_or_else(bad_header)?;
    if length > limit as u64 {
        return Err(too_long(length, limit));
    }
    let body = rest.split_at_checked(length as usize);
    match body.and_then(|(record, rest)| Some((record, rest.first_chunk::<FOOTER>()?))) {
        Some((record, stored)) if checksum(record) == *stored => Ok(Frame::Whole(record)),
        Some((record, _)) => Ok(Frame::Corrupt(record.len())),
        None => Ok(Frame::Partial(Some(length))),
    }
}

#[cold]
fn bad_header() -> Error {
    Error::damaged(
        "the checksum of the record's length is wrong, so the file is corrupt or is not a TFRecord \
         file: check its format, or copy it again",
    )
}

#[cold]
pub(super) fn bad_data(length: usize) -> Error {
    Error::bad_element(format!(
        "the checksum of the record's {length} bytes is wrong: copy or write the file again"
    ))
}

#[cold]
pub(super) fn too_long(length: u64, limit: usize) -> Error {
    Error::damaged(format!(
        "the record has {length} bytes, and the limit is {limit}: raise it with \
         `tfrecord::Reader::max_record_bytes`"
    ))
}

/// Two bytes of the checksum that ends `frames`, by which an index knows its record again.
pub(super) fn tag(frames: &[u8]) -> u16 {
    frames.last_chunk::<FOOTER>().map_or(0, |&[low, high, ..]| u16::from_le_bytes([low, high]))
}
