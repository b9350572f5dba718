//! Decompression that is fed block by block, over any number of joined streams.

use bytes::{Buf, Bytes, BytesMut};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{self, Operation};

use super::Compression;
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

enum Codec {
    Deflate(Box<Decompress>),
    Zstd(raw::Decoder<'static>),
}

/// What one call of a codec did.
#[derive(Default)]
struct Progress {
    read: usize,
    written: usize,
    ended: bool,
    fault: Option<String>,
}

impl Inflater {
    /// `None` for a file that is not compressed.
    pub(super) fn new(compression: Compression) -> Result<Option<Self>> {
        let codec = match compression {
            Compression::None => return Ok(None),
            Compression::Gzip => Codec::Deflate(Box::new(Decompress::new_gzip(15))),
            Compression::Zlib => Codec::Deflate(Box::new(Decompress::new(true))),
            Compression::Zstd => Codec::Zstd(raw::Decoder::new()?),
        };
        Ok(Some(Self { compression, codec, inside: false, padding: 0, failure: None }))
    }

    /// Decompresses from the front of `input` into `output`, and returns the bytes written. That is
    /// 0 only when all of `input` has been used and nothing is left to write.
    ///
    /// The bytes that precede an error are the same however the input is divided.
    pub(super) fn inflate(&mut self, input: &mut Bytes, output: &mut BytesMut) -> Result<usize> {
        let mut written = 0;
        while written < output.len() && self.failure.is_none() {
            if !self.inside && !self.begin(input) {
                break;
            }
            let progress = self.codec.run(input, &mut output[written..]);
            input.advance(progress.read);
            written += progress.written;
            if let Some(fault) = progress.fault {
                self.fail(&fault);
            } else if progress.ended {
                self.inside = false;
                if let Codec::Deflate(deflate) = &mut self.codec {
                    deflate.reset(true);
                }
            } else if progress.written == 0 && input.is_empty() && progress.read == 0 {
                // zstd withholds a frame's last byte until its output is taken, so a call that is
                // given input may seem to do nothing. It reports a true stall as an error.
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
            self.fail("zeros stand where the next stream should start");
            return false;
        }
        self.inside = !input.is_empty();
        self.inside
    }

    fn fail(&mut self, fault: &str) {
        let name = self.compression.name();
        self.failure = Some(Error::damaged(format!(
            "the file starts as {name}, but does not decompress ({fault}): copy or write it again"
        )));
    }
}

impl Codec {
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Progress {
        match self {
            Self::Deflate(deflate) => {
                let before = (deflate.total_in(), deflate.total_out());
                let status = deflate.decompress(input, output, FlushDecompress::None);
                Progress {
                    read: (deflate.total_in() - before.0) as usize,
                    written: (deflate.total_out() - before.1) as usize,
                    ended: matches!(status, Ok(Status::StreamEnd)),
                    fault: status.err().map(|error| error.message().unwrap_or("bad data").into()),
                }
            }
            // A call that fails does not say what it wrote, so no call both reads and writes.
            Self::Zstd(zstd) => {
                let status = zstd.run_on_buffers(&[], output).and_then(|flushed| {
                    match flushed.bytes_written == 0 && !input.is_empty() {
                        true => zstd.run_on_buffers(input, &mut []),
                        false => Ok(flushed),
                    }
                });
                match status {
                    Ok(status) => Progress {
                        read: status.bytes_read,
                        written: status.bytes_written,
                        ended: status.remaining == 0,
                        fault: None,
                    },
                    Err(error) => {
                        Progress { fault: Some(error.to_string()), ..Progress::default() }
                    }
                }
            }
        }
    }
}
