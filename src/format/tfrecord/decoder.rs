//! Splits a stream of bytes into verified records.

use bytes::Bytes;

use super::frame::{self, Frame, HEADER, OVERHEAD};
use crate::{
    Error, Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

pub(super) struct Records {
    pub(super) limit: usize,
}

impl Decoder for Records {
    type Item = Bytes;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
        let mut used = 0;
        while !out.is_full() {
            let (rest, offset) = (&window.bytes[used..], window.offset + used as u64);
            used += OVERHEAD
                + match frame::parse(rest, self.limit).map_err(|e| e.with_offset(offset))? {
                    Frame::Whole(record) => {
                        out.push_copy(record);
                        record.len()
                    }
                    Frame::Corrupt(length) => {
                        out.push_error(frame::bad_data(length).with_offset(offset));
                        length
                    }
                    Frame::Partial(length) if window.last && !rest.is_empty() => {
                        return Err(cut(rest.len(), length).with_offset(offset));
                    }
                    Frame::Partial(_) => break,
                };
        }
        Ok(used)
    }

    fn is_plain(&self, head: &[u8]) -> bool {
        frame::starts_plain(head)
    }
}

#[cold]
fn cut(found: usize, length: Option<u64>) -> Error {
    let part = match length {
        Some(length) => format!("a record that takes {}", length.saturating_add(OVERHEAD as u64)),
        None => format!("a record's header of {HEADER}"),
    };
    Error::damaged(format!(
        "the file is cut short, {found} bytes into {part}: copy or write it again"
    ))
}
