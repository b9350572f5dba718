//! Frames and compresses records. It does no I/O, and runs on a blocking thread.

use std::{io::Write, mem::take};

use bytes::Bytes;
use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use liblzma::write::XzEncoder;

use super::{Compression, frame, index::Index};
use crate::Result;

pub(super) struct Encoder {
    codec: Codec,
    index: Option<Index>,
}

enum Codec {
    None,
    Gzip(GzEncoder<Vec<u8>>),
    Zlib(ZlibEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Xz(XzEncoder<Vec<u8>>),
    Bzip2(BzEncoder<Vec<u8>>),
}

impl Encoder {
    pub(super) fn new(compression: Compression, index: bool) -> Result<Self> {
        let level = flate2::Compression::default();
        let codec = match compression {
            Compression::None => Codec::None,
            Compression::Gzip => Codec::Gzip(GzEncoder::new(Vec::new(), level)),
            Compression::Zlib => Codec::Zlib(ZlibEncoder::new(Vec::new(), level)),
            Compression::Zstd => {
                Codec::Zstd(zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?)
            }
            Compression::Xz => Codec::Xz(XzEncoder::new(Vec::new(), 6)),
            Compression::Bzip2 => Codec::Bzip2(BzEncoder::new(Vec::new(), Default::default())),
        };
        Ok(Self { codec, index: index.then(Index::default) })
    }

    /// The next bytes of the file. A compressor may hold some back.
    pub(super) fn encode(&mut self, records: &[Bytes]) -> Result<Vec<u8>> {
        let mut frames =
            Vec::with_capacity(records.iter().map(|r| r.len() + frame::OVERHEAD).sum());
        for record in records {
            frame::append(record, &mut frames);
            if let Some(index) = &mut self.index {
                index.push(record.len() + frame::OVERHEAD, frame::tag(&frames));
            }
        }
        Ok(match &mut self.codec {
            Codec::None => frames,
            Codec::Gzip(gzip) => gzip.write_all(&frames).map(|()| take(gzip.get_mut()))?,
            Codec::Zlib(zlib) => zlib.write_all(&frames).map(|()| take(zlib.get_mut()))?,
            Codec::Zstd(zstd) => zstd.write_all(&frames).map(|()| take(zstd.get_mut()))?,
            Codec::Xz(xz) => xz.write_all(&frames).map(|()| take(xz.get_mut()))?,
            Codec::Bzip2(bzip2) => bzip2.write_all(&frames).map(|()| take(bzip2.get_mut()))?,
        })
    }

    /// The last bytes of the file, and its index.
    pub(super) fn finish(self) -> Result<(Vec<u8>, Option<Index>)> {
        let rest = match self.codec {
            Codec::None => Vec::new(),
            Codec::Gzip(gzip) => gzip.finish()?,
            Codec::Zlib(zlib) => zlib.finish()?,
            Codec::Zstd(zstd) => zstd.finish()?,
            Codec::Xz(xz) => xz.finish()?,
            Codec::Bzip2(bzip2) => bzip2.finish()?,
        };
        Ok((rest, self.index))
    }
}
