//! Files that are whole, and yet not what a reader reads.
//!
//! Such a file is not damaged, and skipping it would lose all its data in silence. So its error ends
//! the pass.

use bytes::Buf;

use crate::{Error, Result};

/// Refuses what stands in for a file that was never fetched. `head` is the start of the content.
pub(crate) fn refuse_placeholder(head: &[u8]) -> Result<()> {
    match head.starts_with(b"version https://git-lfs.github.com/spec/") {
        true => Err(Error::invalid("the file is a Git LFS pointer, not data: run `git lfs pull`")),
        false => Ok(()),
    }
}

/// As `refuse_placeholder`, and also the formats that hold other files or need another reader. The
/// caller has found that `head` is not its own format.
pub(crate) fn refuse_foreign(head: &[u8]) -> Result<()> {
    refuse_placeholder(head)?;
    let what = match head {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            "a zip archive, or an Excel workbook or .npz file: unpack it, save it in this format, or \
             read an .npz file with `npy::Reader::array`"
        }
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive: unpack it",
        [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "a RAR archive: unpack it",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "in Parquet: read it with `parquet::read`",
        _ if head.starts_with(b"ARROW1\0\0") => "in Arrow's IPC format: convert it to Parquet",
        _ if head.starts_with(b"\x89HDF\r\n\x1a\n") => "in HDF5: convert it to Parquet or .npy",
        _ if is_tar(head) => "a tar archive: unpack it, or read it with `webdataset::read`",
        _ if head.starts_with(b"\xff\x06\0\0sNaPpY") || is_hadoop_snappy(head) => {
            "compressed with snappy: unpack it, or write it with zstd or gzip"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the file is {what}")))
}

/// One whose first header is wrong is left to be called damaged.
fn is_tar(head: &[u8]) -> bool {
    let Some(block) = head.get(..512) else { return false };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let stored = header.cksum().ok();
    header.set_cksum();
    block[257..].starts_with(b"ustar") && stored == header.cksum().ok()
}

/// It has no magic bytes. A block starts with its length and that of its first chunk when
/// compressed, and the chunk with its own length as a varint.
fn is_hadoop_snappy(mut head: &[u8]) -> bool {
    let (Ok(block), Ok(packed)) = (head.try_get_u32(), head.try_get_u32()) else { return false };
    let (block, packed) = (u64::from(block), u64::from(packed));
    prost::decode_length_delimiter(head).map(|chunk| chunk as u64).is_ok_and(|chunk| {
        // Snappy shrinks a chunk by 32 times at most, and lets it grow by a sixth.
        (1..=block).contains(&chunk)
            && (chunk == block || chunk >= 16 << 10)
            && block < 1 << 24
            && (chunk / 32..=32 + chunk + chunk / 6).contains(&packed)
    })
}
