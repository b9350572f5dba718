//! Decompression that is fed block by block, over any number of joined streams.

use bytes::{Buf, Bytes, BytesMut};

use super::{Compression, codecs::Codec, progress::Fault};
use crate::{Error, Result};

/// bsdtar pads its compressed output with zeros to a multiple of this. A longer run of zeros is
/// more likely to be data that a crash lost.
const MOST_PADDING: usize = 10_240;

pub(super) struct Inflater {
    compression: Compression,
    codec: Codec,
    /// Whether a stream has begun and not ended.
    inside: bool,
    padding: usize,
    /// An error that comes after the bytes returned last.
    failure: Option<Error>,
}

impl Inflater {
    /// `None` for a file that is not compressed.
    pub(super) fn new(compression: Compression) -> Result<Option<Self>> {
        let new = |codec| Self { compression, codec, inside: false, padding: 0, failure: None };
        Ok(Codec::new(compression)?.map(new))
    }

    /// Decompresses from the front of `input` into `output`, and returns the bytes written. That is
    /// 0 only when all of `input` has been used and nothing is left to write.
    ///
    /// The bytes that precede an error are the same however the input is divided.
    pub(super) fn inflate(
        &mut self,
        input: &mut Bytes,
        output: &mut BytesMut,
        is_last: bool,
    ) -> Result<usize> {
        let mut written = 0;
        while written < output.len() && self.failure.is_none() {
            if !self.inside && !self.begin(input) {
                break;
            }
            let progress = self.codec.run(input, &mut output[written..], is_last);
            input.advance(progress.read);
            written += progress.written;
            if let Some(fault) = progress.fault {
                self.fail(fault);
            } else if progress.ended {
                self.inside = false;
            } else if progress.hungry {
                break;
            }
        }
        match &self.failure {
            Some(error) if written == 0 => Err(error.clone()),
            _ => Ok(written),
        }
    }

    /// Checks that the file may end here.
    pub(super) fn finish(&self) -> Result<()> {
        if self.inside {
            return Err(Error::damaged(format!(
                "the {} stream is cut short: copy or write the file again",
                self.compression.name()
            )));
        }
        Ok(())
    }

    /// Skips padding, and returns whether another stream begins.
    fn begin(&mut self, input: &mut Bytes) -> bool {
        let zeros = input.iter().take_while(|&&byte| byte == 0).count();
        input.advance(zeros);
        self.padding += zeros;
        if self.padding > MOST_PADDING || (self.padding > 0 && !input.is_empty()) {
            self.fail(Fault::Damage("zeros stand where the next stream should start".into()));
            return false;
        }
        self.inside = !input.is_empty();
        self.inside
    }

    fn fail(&mut self, fault: Fault) {
        let name = self.compression.name();
        self.failure = Some(match fault {
            Fault::Damage(fault) => Error::damaged(format!(
                "the file starts as {name}, but does not decompress ({fault}): copy or write it again"
            )),
            Fault::Unsupported(need) => Error::invalid(format!(
                "the {name} stream needs {need}: unpack it, or compress it with the usual settings"
            )),
        });
    }
}
