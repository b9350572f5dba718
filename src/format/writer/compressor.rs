//! Compresses a file as a whole.

use std::{io::Write, mem::take};

use bytes::Bytes;
use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use liblzma::write::XzEncoder;

use super::Encoder;
use crate::{Compression, Result};

pub(crate) enum Compressor {
    None,
    Gzip(GzEncoder<Vec<u8>>),
    Zlib(ZlibEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Xz(XzEncoder<Vec<u8>>),
    Bzip2(BzEncoder<Vec<u8>>),
}

impl Compressor {
    pub(crate) fn new(compression: Compression) -> Result<Self> {
        let level = flate2::Compression::default();
        Ok(match compression {
            Compression::None => Self::None,
            Compression::Gzip => Self::Gzip(GzEncoder::new(Vec::new(), level)),
            Compression::Zlib => Self::Zlib(ZlibEncoder::new(Vec::new(), level)),
            Compression::Zstd => {
                Self::Zstd(zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?)
            }
            Compression::Xz => Self::Xz(XzEncoder::new(Vec::new(), 6)),
            Compression::Bzip2 => Self::Bzip2(BzEncoder::new(Vec::new(), Default::default())),
        })
    }

    /// The next bytes of the file. Some may be held back.
    pub(crate) fn compress(&mut self, plain: Vec<u8>) -> Result<Vec<u8>> {
        Ok(match self {
            Self::None => plain,
            Self::Gzip(gzip) => gzip.write_all(&plain).map(|()| take(gzip.get_mut()))?,
            Self::Zlib(zlib) => zlib.write_all(&plain).map(|()| take(zlib.get_mut()))?,
            Self::Zstd(zstd) => zstd.write_all(&plain).map(|()| take(zstd.get_mut()))?,
            Self::Xz(xz) => xz.write_all(&plain).map(|()| take(xz.get_mut()))?,
            Self::Bzip2(bzip2) => bzip2.write_all(&plain).map(|()| take(bzip2.get_mut()))?,
        })
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::None => Vec::new(),
            Self::Gzip(gzip) => gzip.finish()?,
            Self::Zlib(zlib) => zlib.finish()?,
            Self::Zstd(zstd) => zstd.finish()?,
            Self::Xz(xz) => xz.finish()?,
            Self::Bzip2(bzip2) => bzip2.finish()?,
        })
    }
}

/// The encoder of a file that is its records end to end, and then some zeros.
pub(crate) struct Joined {
    compressor: Compressor,
    final_zeros: usize,
}

impl Joined {
    pub(crate) fn new(compression: Compression, final_zeros: usize) -> Result<Self> {
        let mut compressor = Compressor::new(compression)?;
        // These records have no checksums of their own, and the other compressions always add one.
        if let Compressor::Zstd(zstd) = &mut compressor {
            zstd.include_checksum(true)?;
        }
        Ok(Self { compressor, final_zeros })
    }
}

impl Encoder for Joined {
    type Piece = Bytes;

    fn append(&mut self, records: Vec<Bytes>) -> Result<Vec<u8>> {
        self.compressor.compress(records.concat())
    }

    fn finish(mut self) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let end = self.compressor.compress(vec![0; self.final_zeros])?;
        Ok(([end, self.compressor.finish()?].concat(), None))
    }
}
