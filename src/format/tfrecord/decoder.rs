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
            let mut frame = Ok(Frame::Partial(None));
            out.push_copies(|| {
                frame = frame::parse(&window.bytes[used..], self.limit);
                let Ok(Frame::Whole(record)) = frame else { return None };
                used += OVERHEAD + record.len();
                Some(record)
            });
            let (left, offset) = (window.bytes.len() - used, window.offset + used as u64);
            match frame.map_err(|error| error.with_offset(offset))? {
                Frame::Corrupt(length) => {
                    out.push_error(frame::bad_data(length).with_offset(offset));
                    used += OVERHEAD + length;
                }
                Frame::Partial(length) if window.last && left > 0 => {
                    return Err(cut(left, length).with_offset(offset));
                }
                Frame::Whole(_) | Frame::Partial(_) => break,
            }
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
