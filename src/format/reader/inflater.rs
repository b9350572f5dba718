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
    Zstd(Zstd),
}

/// What one call of a codec did.
#[derive(Default)]
struct Progress {
    read: usize,
    written: usize,
    /// Whether it can do no more without more input.
    hungry: bool,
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
            Compression::Zstd => Codec::Zstd(Zstd::new()?),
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
        let deflate = match self {
            Self::Deflate(deflate) => deflate,
            Self::Zstd(zstd) => return zstd.run(input, output),
        };
        let before = (deflate.total_in(), deflate.total_out());
        let status = deflate.decompress(input, output, FlushDecompress::None);
        Progress {
            read: (deflate.total_in() - before.0) as usize,
            written: (deflate.total_out() - before.1) as usize,
            hungry: (deflate.total_in(), deflate.total_out()) == before,
            ended: matches!(status, Ok(Status::StreamEnd)),
            fault: status.err().map(|error| error.message().unwrap_or("bad data").into()),
        }
    }
}

/// What zstd writes before it finds a fault depends on how its input is divided, and a call that
/// fails does not say what it wrote. So it is given exactly the amounts that it asks for, and no
/// call both reads and writes.
struct Zstd {
    decoder: raw::Decoder<'static>,
    gathered: Vec<u8>,
    wanted: usize,
    flushing: bool,
}

impl Zstd {
    /// No frame is shorter. At a frame's start zstd may ask for more than there is.
    const LEAST_FRAME: usize = 8;
    /// More than any block. Only a frame that is skipped asks for more.
    const MOST_WANTED: usize = 256 << 10;

    fn new() -> Result<Self> {
        let decoder = raw::Decoder::new()?;
        Ok(Self { decoder, gathered: Vec::new(), wanted: Self::LEAST_FRAME, flushing: false })
    }

    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Progress {
        let mut progress = Progress::default();
        let status = if self.flushing {
            self.decoder.run_on_buffers(&[], output)
        } else {
            progress.read = self.wanted.saturating_sub(self.gathered.len()).min(input.len());
            self.gathered.extend_from_slice(&input[..progress.read]);
            if self.gathered.len() < self.wanted {
                return Progress { hungry: true, ..progress };
            }
            self.decoder.run_on_buffers(&self.gathered, &mut [])
        };
        let status = match status {
            Ok(status) => status,
            Err(error) => return Progress { fault: Some(error.to_string()), ..progress },
        };
        let (written, ended) = (status.bytes_written, status.remaining == 0);
        self.gathered.drain(..status.bytes_read);
        self.flushing = !ended && (!self.flushing || written == output.len());
        self.wanted =
            if ended { Self::LEAST_FRAME } else { status.remaining.min(Self::MOST_WANTED) };
        Progress { written, ended, ..progress }
    }
}
