//! The compressions that files come in, and how to tell them by their first bytes.

use flate2::{Decompress, FlushDecompress};

use crate::{Error, Result};

/// How many of a file's first bytes decide its compression.
pub(crate) const HEAD: usize = 512;

/// How a file is compressed: as a whole, or page by page in Parquet. Only writers are told, since
/// readers find it by content.
///
/// ```
/// let writer = tensorfeed::jsonl::Writer::new().compression(tensorfeed::Compression::Zstd);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// Not compressed. Only such a file can be indexed, or resumed without reading it again.
    #[default]
    None,
    /// TensorFlow's `"GZIP"`.
    Gzip,
    /// TensorFlow's `"ZLIB"`.
    Zlib,
    /// Zstandard, which is much faster than gzip. TensorFlow cannot read it.
    Zstd,
    /// xz, which is small and slow. TensorFlow cannot read it.
    Xz,
    /// bzip2, which is slower still. TensorFlow cannot read it.
    Bzip2,
}

impl Compression {
    /// The compression of a file that starts with `head`.
    pub(crate) fn detect(head: &[u8]) -> Result<Self> {
        Ok(match head {
            [0x1f, 0x8b] | [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ if is_zlib(head) => Self::Zlib,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // Text can start with "BZh", so a block or the end of an empty stream must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Self::Bzip2
            }
            [0x04, 0x22, 0x4d, 0x18, ..] => {
                return Err(Error::invalid(
                    "the file is compressed with lz4: unpack it, or compress it with zstd",
                ));
            }
            _ => Self::None,
        })
    }

    /// What a writer adds to the name of a file that is compressed so.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zlib => ".zlib",
            Self::Zstd => ".zst",
            Self::Xz => ".xz",
            Self::Bzip2 => ".bz2",
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "plain",
            Self::Gzip => "gzip",
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
        }
    }
}

fn is_zlib(head: &[u8]) -> bool {
    let [method, flags, ..] = *head else { return false };
    if method == 0x78 && matches!(flags, 0x01 | 0x9c | 0xda) {
        return true;
    }
    // The rarer headers are also how text can start, such as "x^", "HK" or "X\t".
    let is_header = method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31);
    let is_utf8 = || str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    let is_text = || is_utf8() && head.iter().all(|&byte| byte >= b'\t');
    let inflates =
        || Decompress::new(true).decompress(head, &mut [0; 4096], FlushDecompress::None).is_ok();
    is_header && !is_text() && inflates()
}
