//! One raw or `.npy` file, cut into rows of one length.

use std::{any::type_name, marker::PhantomData, ops::Range};

use bytes::Buf;
use ndarray::Array1;

use super::Token;
use crate::{
    Error, Result,
    format::{
        hive::is_marker,
        npy::vector::Vector,
        reader::{FileRows, refuse_placeholder},
    },
    storage::{File, Gaps},
};

/// Every rank reads this much of every file. It holds a usual `.npy` header and the first tokens.
const HEAD_BYTES: u64 = 256;
/// Any bytes can be tokens, so only a name can tell that a file is one of these.
const PACKED: &[&str] =
    &["7z", "bz2", "gz", "gzip", "lz4", "npz", "parquet", "tar", "tgz", "xz", "zip", "zst", "zstd"];
const INDEXES: &[&str] = &["idx", "index"];
/// The header of llm.c's shards starts with one of these, a version and the number of tokens.
const LLM_C_MAGICS: [u32; 2] = [20_240_520, 20_240_801];
const LLM_C_HEADER_BYTES: u64 = 1024;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) length: u64,
    pub(super) overlap: u64,
    pub(super) header_bytes: u64,
}

pub(super) struct Rows<T> {
    shape: Shape,
    /// Where the tokens lie, up to the end of the file.
    bytes: Range<u64>,
    is_big_endian: bool,
    checksum: u32,
    token: PhantomData<fn() -> T>,
}

impl<T: Token> Rows<T> {
    const WIDTH: u64 = size_of::<T>() as u64;

    pub(super) async fn load(file: &File, shape: Shape) -> Result<Self> {
        let token = PhantomData;
        if is_marker(file).await? {
            return Ok(Self { shape, bytes: 0..0, is_big_endian: false, checksum: 0, token });
        }
        let size = file.load_size().await?;
        let head = file.read_range(0..size.min(HEAD_BYTES)).await?;
        let Vector { start, is_big_endian } = match Vector::find::<T>(file, &head).await? {
            Some(vector) => vector,
            None => {
                Self::check_raw(file.name(), &head, size, shape.header_bytes)?;
                Vector { start: shape.header_bytes, is_big_endian: false }
            }
        };
        let checksum = crc_fast::crc32_iscsi(&head);
        Ok(Self { shape, bytes: start..size, is_big_endian, checksum, token })
    }

    fn check_raw(name: &str, head: &[u8], size: u64, header_bytes: u64) -> Result<()> {
        refuse_placeholder(head)?;
        let extension = name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
        let fault = if PACKED.contains(&&*extension) {
            format!("a .{extension} file is not raw tokens: unpack it, or leave it out of the list")
        } else if INDEXES.contains(&&*extension) {
            "the file is an index: list only the files of tokens".to_owned()
        } else if let Some(width) = llm_c_width(head, size)
            && (header_bytes, Self::WIDTH) != (LLM_C_HEADER_BYTES, width)
        {
            format!(
                "the file has the header of llm.c: read it as `u{}`, with \
                 `tokens::Reader::header_bytes({LLM_C_HEADER_BYTES})`",
                8 * width
            )
        } else if size < header_bytes {
            format!("the file has {size} bytes, and so no header of {header_bytes}")
        } else if !(size - header_bytes).is_multiple_of(Self::WIDTH) {
            format!(
                "{} bytes are no whole number of `{}` tokens: the file is cut short, has another \
                 type, or holds no tokens",
                size - header_bytes,
                type_name::<T>()
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

/// The bytes of a token, if the file has llm.c's header and the size that this states.
fn llm_c_width(mut head: &[u8], size: u64) -> Option<u64> {
    let [magic, _version, count] = [(); 3].map(|()| head.try_get_u32_le().unwrap_or(0));
    let fits = |width: &u64| LLM_C_HEADER_BYTES + u64::from(count) * width == size;
    [2, 4].into_iter().find(fits).filter(|_| LLM_C_MAGICS.contains(&magic))
}

impl<T: Token> FileRows for Rows<T> {
    type Row = Array1<T>;

    const GAPS: Gaps = Gaps::Skip;

    fn len(&self) -> u64 {
        let Shape { length, overlap, .. } = self.shape;
        let tokens = (self.bytes.end - self.bytes.start) / Self::WIDTH;
        tokens.saturating_sub(overlap) / (length - overlap)
    }

    fn locate(&self, row: u64) -> Range<u64> {
        let Shape { length, overlap, .. } = self.shape;
        let start = self.bytes.start + row * (length - overlap) * Self::WIDTH;
        start..start + length * Self::WIDTH
    }

    fn decode(&self, _: &File, _: u64, bytes: &[u8]) -> Result<Array1<T>> {
        Ok(match self.is_big_endian {
            true => T::decode_all::<true>(bytes).collect(),
            false => T::decode_all::<false>(bytes).collect(),
        })
    }

    fn identify(&self) -> (u64, u32) {
        (self.bytes.end, self.checksum)
    }
}
