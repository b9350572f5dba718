//! A tokio codec as a decoder.

use bytes::BytesMut;
use tokio_util::codec;

use super::{Reader, suggest_raw};
use crate::{
    BoxError, Error, ErrorKind, Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

/// The codec is given this much at a time, since a frame that it splits off keeps its buffer alive.
const HELPING: usize = 8 << 10;

/// Bytes count as used only up to the end of a frame, so every window starts where a new codec could.
pub(super) struct Frames<C> {
    codec: C,
    options: Reader,
    is_stateful: bool,
    buffer: BytesMut,
    /// The offset up to which the file has been put into `buffer`.
    fed: u64,
    /// Whether the codec has asked for more since it was last given any.
    is_hungry: bool,
    has_ended: bool,
}

impl<C> Frames<C> {
    pub(super) fn new(codec: C, options: Reader, is_stateful: bool) -> Self {
        let (buffer, fed, is_hungry, has_ended) = (BytesMut::new(), 0, true, false);
        Self { codec, options, is_stateful, buffer, fed, is_hungry, has_ended }
    }

    /// The offset up to which the codec has taken bytes.
    fn taken(&self) -> u64 {
        self.fed.saturating_sub(self.buffer.len() as u64)
    }

    fn check_length(&self, len: u64) -> Result<()> {
        let limit = self.options.max_frame_bytes;
        match len <= limit as u64 {
            true => Ok(()),
            false => Err(Error::damaged(format!(
                "a frame has more than {limit} bytes: check the codec, or raise \
                 `files::Reader::max_frame_bytes`"
            ))),
        }
    }
}

impl<C> Frames<C>
where
    C: codec::Decoder<Error: Into<BoxError>>,
{
    /// The item that begins at `start`, or `None` if `body` has no more. `body` begins there too.
    fn next(&mut self, start: u64, body: &[u8], last: bool) -> Result<Option<Result<C::Item>>> {
        self.fed = self.fed.max(start);
        while !self.has_ended {
            let unfed = body.get((self.fed - start) as usize..).unwrap_or_default();
            if self.is_hungry && (!unfed.is_empty() || !last) {
                self.check_length(self.fed - start)?;
                // A codec may scan a long frame again each time.
                let helping = &unfed[..unfed.len().min(HELPING.max(self.buffer.len() / 2))];
                if helping.is_empty() {
                    break;
                }
                self.buffer.extend_from_slice(helping);
                (self.fed, self.is_hungry) = (self.fed + helping.len() as u64, false);
            }
            let (is_end, before) = (self.is_hungry, self.taken());
            let decoded = match is_end {
                true => self
                    .check_length(self.fed - start)
                    .map(|()| self.codec.decode_eof(&mut self.buffer))?,
                false => self.codec.decode(&mut self.buffer),
            };
            let len = self.taken().saturating_sub(start);
            self.check_length(len)?;
            match decoded.map_err(from_codec) {
                Ok(None) if is_end => {
                    // A codec that has taken a frame's header may say nothing of its missing body.
                    let is_whole = self.buffer.is_empty() && (len == 0 || self.taken() > before);
                    self.has_ended = true;
                    return is_whole.then_some(None).ok_or_else(|| cut(self.fed - start));
                }
                Ok(None) => self.is_hungry = self.taken() == before,
                Ok(Some(_)) if len == 0 && !self.is_stateful && !is_end => {
                    return Err(keeps_state());
                }
                Ok(Some(frame)) => return Ok(Some(Ok(frame))),
                Err(Ok(ours)) if ours.kind() == ErrorKind::BadElement && len > 0 => {
                    return Ok(Some(Err(ours)));
                }
                // The default `decode_eof` makes an I/O error of bytes that are left.
                Err(Ok(ours))
                    if ours.kind() != ErrorKind::BadElement
                        && !(is_end && ours.kind() == ErrorKind::Io) =>
                {
                    return Err(ours);
                }
                Err(failure) => {
                    let damage = if is_end { cut(self.fed - start) } else { Error::damaged("") };
                    return Err(damage.with_source(failure.map_or_else(|other| other, Into::into)));
                }
            }
        }
        Ok(None)
    }
}

impl<C> Decoder for Frames<C>
where
    C: codec::Decoder<Item: Send + 'static, Error: Into<BoxError>> + Send + 'static,
{
    type Item = C::Item;

    const TAKES_ANY_BYTES: bool = true;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<C::Item>) -> Result<usize> {
        let ByteWindow { bytes, offset, last } = window;
        let Reader { header_bytes: header, footer_bytes: footer, .. } = self.options;
        let mut used = header.saturating_sub(offset).min(bytes.len() as u64) as usize;
        let end = bytes.len().saturating_sub(footer).max(used);
        if last
            && !self.has_ended
            && (offset + (used as u64) < header || bytes.len() - end < footer)
        {
            return Err(Error::damaged("the file is shorter than its header and footer"));
        }
        while !out.is_full() {
            let start = offset + used as u64;
            match self.next(start, &bytes[used..end], last).map_err(|e| e.with_offset(start))? {
                Some(Ok(frame)) => out.push(frame),
                Some(Err(error)) => out.push_error(error.with_offset(start)),
                None if self.has_ended => return Ok(bytes.len()),
                None => break,
            }
            used = used.max(self.taken().saturating_sub(offset) as usize);
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        (!self.is_stateful).then(Vec::new)
    }

    fn is_plain(&self, _: &[u8]) -> bool {
        self.options.raw
    }

    fn explain_compression(&self, error: Error) -> Error {
        suggest_raw(error)
    }
}

/// A codec's error: one of ours, which chooses its own kind, or any other.
fn from_codec(error: impl Into<BoxError>) -> Result<Error, BoxError> {
    Error::within(error.into()).map(Error::unclaimed)
}

fn cut(len: u64) -> Error {
    Error::damaged(format!(
        "the file is cut short, {len} bytes into a frame: copy it again, or if those are no frame, \
         have the codec take them in `decode_eof`"
    ))
}

fn keeps_state() -> Error {
    Error::invalid(
        "the codec gave a frame without taking a byte, so it keeps state that a resume would \
         lose: read it with `files::stateful_frames`",
    )
}
