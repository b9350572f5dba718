//! The decompressors, behind one call whose results do not depend on how the input is divided.

use flate2::{Decompress, FlushDecompress, Status};
use liblzma::stream as lzma;

use super::{
    Compression,
    progress::{Fault, MOST_WINDOW_BITS, Progress, WINDOW_TOO_LARGE},
    zstd::Zstd,
};
use crate::{Error, Result};

pub(super) enum Codec {
    Deflate(Box<Decompress>),
    Zstd(Zstd),
    Xz(Box<Xz>),
    Bzip2(bzip2::Decompress),
}

impl Codec {
    /// `None` for a file that is not compressed.
    pub(super) fn new(compression: Compression) -> Result<Option<Self>> {
        Ok(Some(match compression {
            Compression::None => return Ok(None),
            Compression::Gzip => Self::Deflate(Box::new(Decompress::new_gzip(15))),
            Compression::Zlib => Self::Deflate(Box::new(Decompress::new(true))),
            Compression::Zstd => Self::Zstd(Zstd::new()),
            Compression::Xz => Self::Xz(Box::new(Xz::new()?)),
            Compression::Bzip2 => Self::Bzip2(bzip2::Decompress::new(false)),
        }))
    }

    /// After a stream has ended, the next call begins another. `is_last` says that the file ends with `input`.
    pub(super) fn run(&mut self, input: &[u8], output: &mut [u8], is_last: bool) -> Progress {
        match self {
            Self::Zstd(zstd) => zstd.run(input, output),
            Self::Xz(xz) => xz.run(input, output, is_last),
            Self::Deflate(deflate) => {
                let before = [deflate.total_in(), deflate.total_out()];
                let status = deflate.decompress(input, output, FlushDecompress::None);
                let progress = Progress {
                    ended: matches!(status, Ok(Status::StreamEnd)),
                    fault: (status.err())
                        .map(|error| Fault::Damage(error.message().unwrap_or("bad data").into())),
                    ..Progress::between(before, [deflate.total_in(), deflate.total_out()])
                };
                if progress.ended {
                    deflate.reset(true);
                }
                progress
            }
            Self::Bzip2(bzip2) => {
                let before = [bzip2.total_in(), bzip2.total_out()];
                let status = bzip2.decompress(input, output);
                let progress = Progress {
                    ended: matches!(status, Ok(bzip2::Status::StreamEnd)),
                    fault: status.err().map(|error| Fault::Damage(error.to_string())),
                    ..Progress::between(before, [bzip2.total_in(), bzip2.total_out()])
                };
                if progress.ended {
                    *bzip2 = bzip2::Decompress::new(false);
                }
                progress
            }
        }
    }
}

impl Progress {
    /// From a codec's totals of bytes read and written.
    fn between(before: [u64; 2], after: [u64; 2]) -> Self {
        let [read, written] = [0, 1].map(|side| (after[side] - before[side]) as usize);
        Self { read, written, hungry: before == after, ..Self::default() }
    }
}

/// How far liblzma runs past damage depends on the sizes of both its buffers, so it always has its
/// own. It joins streams and skips their padding itself, and so ends only with the file.
pub(super) struct Xz {
    stream: lzma::Stream,
    gathered: Vec<u8>,
    decoded: Vec<u8>,
    given: usize,
    /// What to report once `decoded` has been given.
    outcome: Progress,
}

impl Xz {
    const INPUT: usize = 4 << 10;
    const OUTPUT: usize = 32 << 10;

    fn new() -> Result<Self> {
        let memory = (1 << MOST_WINDOW_BITS) + (1 << 20);
        let stream = lzma::Stream::new_stream_decoder(memory, lzma::CONCATENATED)
            .map_err(|error| Error::from(std::io::Error::from(error)))?;
        let (gathered, decoded) = (Vec::new(), Vec::with_capacity(Self::OUTPUT));
        Ok(Self { stream, gathered, decoded, given: 0, outcome: Progress::default() })
    }

    fn run(&mut self, input: &[u8], output: &mut [u8], is_last: bool) -> Progress {
        let written = output.len().min(self.decoded.len() - self.given);
        if written > 0 {
            output[..written].copy_from_slice(&self.decoded[self.given..][..written]);
            self.given += written;
            return Progress { written, ..Progress::default() };
        }
        if self.outcome.ended || self.outcome.fault.is_some() {
            return std::mem::take(&mut self.outcome);
        }
        let read = input.len().min(Self::INPUT - self.gathered.len());
        self.gathered.extend_from_slice(&input[..read]);
        let action = match self.gathered.len() {
            Self::INPUT => lzma::Action::Run,
            _ if is_last => lzma::Action::Finish,
            _ => return Progress { read, hungry: true, ..Progress::default() },
        };
        let before = self.stream.total_in();
        self.decoded.clear();
        self.given = 0;
        match self.stream.process_vec(&self.gathered, &mut self.decoded, action) {
            Ok(status) => self.outcome.ended = status == lzma::Status::StreamEnd,
            Err(error) => {
                self.outcome.fault = Some(match error {
                    lzma::Error::MemLimit => WINDOW_TOO_LARGE,
                    lzma::Error::Options => Fault::Unsupported("a filter that liblzma lacks"),
                    other => Fault::Damage(other.to_string()),
                });
            }
        }
        let used = self.gathered.drain(..(self.stream.total_in() - before) as usize).len();
        let goes_on = !self.outcome.ended && self.outcome.fault.is_none();
        Progress { read, hungry: goes_on && used + self.decoded.len() == 0, ..Progress::default() }
    }
}
