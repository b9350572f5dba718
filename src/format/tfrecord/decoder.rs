//! Splits a stream of bytes into verified records.

use bytes::Bytes;

use super::frame::{self, Frame, HEADER, OVERHEAD};
use crate::{
    Error, Result,
    format::reader::{ByteWindow, Decoder, RUN, Sink},
};

pub(super) struct Records {
    pub(super) limit: usize,
}

impl Decoder for Records {
    type Item = Bytes;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
        let mut used = 0;
        'runs: while !out.is_full() {
            let mut run = [&[][..]; RUN];
            for count in 0..RUN {
                match next(window, used, self.limit) {
                    Ok(Frame::Whole(record)) => {
                        run[count] = record;
                        used += record.len() + OVERHEAD;
                    }
                    other => {
                        out.push_copies(&run[..count]);
                        let Frame::Corrupt(length) = other? else { return Ok(used) };
                        out.push_error(
                            frame::bad_data(length).with_offset(window.offset + used as u64),
                        );
                        used += length + OVERHEAD;
                        continue 'runs;
                    }
                }
            }
            out.push_copies(&run);
        }
        Ok(used)
    }

    fn is_plain(&self, head: &[u8]) -> bool {
        frame::starts_plain(head)
    }
}

/// The frame that starts `at` bytes into the window.
#[inline]
pub(super) fn next(window: ByteWindow<'_>, at: usize, limit: usize) -> Result<Frame<'_>> {
    let rest = &window.bytes[at..];
    let error = match frame::parse(rest, limit) {
        Ok(Frame::Partial(length)) if window.last && !rest.is_empty() => cut(rest.len(), length),
        Ok(frame) => return Ok(frame),
        Err(error) => error,
    };
    Err(error.with_offset(window.offset + at as u64))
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
