//! One `.bin` file of Megatron's, cut into documents by its `.idx` file.
//!
//! An index is little-endian: `MAGIC`, the version 1 as a `u64`, a byte for the tokens' type, and the
//! numbers of sequences and of document bounds as `u64`s. Each sequence's length in tokens follows
//! as an `i32`, then each one's offset in bytes as an `i64`, and then each bound as an `i64`. The
//! bounds are the number of each document's first sequence, and last the number of sequences.

use std::{any::type_name, marker::PhantomData, ops::Range};

use bytes::Buf;
use ndarray::Array1;

use super::Token;
use crate::{
    Error, ErrorKind, Result,
    engine::task,
    format::{
        hive::is_marker,
        reader::{FileRows, refuse_placeholder},
    },
    storage::{File, Gaps},
};

const MAGIC: &[u8] = b"MMIDIDX\0\0";
const HEADER_BYTES: usize = 34;
/// The types that the codes from 1 on stand for.
const TYPES: [&str; 8] = ["u8", "i8", "i16", "i32", "i64", "f64", "f32", "u16"];

pub(super) struct Documents<T> {
    /// The offset of each document, and then the size of the file.
    bounds: Vec<u64>,
    checksum: u32,
    token: PhantomData<fn() -> T>,
}

impl<T: Token> Documents<T> {
    pub(super) async fn load(file: &File) -> Result<Self> {
        if is_marker(file).await? {
            return Ok(Self { bounds: vec![0], checksum: 0, token: PhantomData });
        }
        let index = file.with_extension("idx");
        if index == *file {
            return Err(Error::invalid("the file is an index: list only the .bin files"));
        }
        let size = file.load_size().await?;
        let index_size = index.load_size().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new(
                ErrorKind::NotFound,
                format!("the file has no index at {index}: read it without one by `tokens::read`"),
            ),
            _ => error,
        })?;
        let head = index.read_range(0..index_size.min(128)).await?;
        let sequences = Self::count_sequences(&head, index_size)
            .map_err(|error| error.with_file(index.path()))?;
        let body = index.read_range(HEADER_BYTES as u64..index_size).await?;
        let parsed = task::offload(move || Self::parse(&body, sequences)).await?;
        let documents = parsed.map_err(|error| error.with_file(index.path()))?;
        let (described, _) = documents.identify();
        if described != size {
            refuse_placeholder(&file.read_range(0..size.min(128)).await?)?;
            return Err(Error::invalid(format!(
                "the file has {size} bytes, but its index describes {described}: it is cut short, \
                 or the index belongs to another file"
            )));
        }
        Ok(documents)
    }

    /// Checks the header of an index of `size` bytes.
    fn count_sequences(head: &[u8], size: u64) -> Result<usize> {
        refuse_placeholder(head)?;
        let fields = head.get(..HEADER_BYTES).and_then(|header| header.strip_prefix(MAGIC));
        let mut fields = fields.ok_or_else(|| {
            Error::invalid("the file is not an index of Megatron's kind `mmap`, the only one read")
        })?;
        let (version, code) = (fields.get_u64_le(), fields.get_u8());
        let (sequences, bounds) = (fields.get_u64_le(), fields.get_u64_le());
        let needed = HEADER_BYTES as u128 + 12 * u128::from(sequences) + 8 * u128::from(bounds);
        Err(Error::invalid(match TYPES.get(usize::from(code).wrapping_sub(1)) {
            _ if version != 1 => format!("the index has version {version}, and only 1 is read"),
            _ if needed != size.into() => format!(
                "the index has {size} bytes, but its counts need {needed}: it is cut short, is \
                 multimodal, or is fairseq's"
            ),
            None => format!("the index has the unknown type {code}"),
            Some(&stored) if stored == type_name::<T>() => return Ok(sequences as usize),
            Some(&stored @ ("i8" | "i16" | "f32" | "f64")) => {
                format!(
                    "the tokens are `{stored}`, which is not read: write them as uint16 or int32"
                )
            }
            Some(stored) => format!(
                "the tokens are `{stored}`, not `{}`: read them as that, and convert them in `map`",
                type_name::<T>()
            ),
        }))
    }

    fn parse(body: &[u8], sequences: usize) -> Result<Self> {
        let (lengths, rest) = body.split_at(4 * sequences);
        let (offsets, bounds) = rest.as_chunks::<8>().0.split_at(sequences);
        let mut end = 0u64;
        for (sequence, (length, offset)) in lengths.as_chunks().0.iter().zip(offsets).enumerate() {
            if u64::from_le_bytes(*offset) != end {
                return Err(Error::invalid(format!(
                    "sequence {sequence} does not start where the one before it ends: the index is \
                     damaged, or has been reordered"
                )));
            }
            end =
                end.saturating_add(u64::from(u32::from_le_bytes(*length)) * size_of::<T>() as u64);
        }
        let mut bounds = Vec::from_iter(bounds.iter().copied().map(u64::from_le_bytes));
        if (bounds.first(), bounds.last()) != (Some(&0), Some(&(sequences as u64)))
            || !bounds.is_sorted()
        {
            return Err(Error::invalid(format!(
                "the index's documents do not cover its {sequences} sequences in order: build it \
                 again, or read the .bin file without it by `tokens::read`"
            )));
        }
        for bound in &mut bounds {
            *bound = offsets.get(*bound as usize).copied().map_or(end, u64::from_le_bytes);
        }
        Ok(Self { bounds, checksum: crc_fast::crc32_iscsi(body), token: PhantomData })
    }
}

impl<T: Token> FileRows for Documents<T> {
    type Row = Array1<T>;

    const GAPS: Gaps = Gaps::Skip;

    fn len(&self) -> u64 {
        self.bounds.len() as u64 - 1
    }

    fn locate(&self, document: u64) -> Range<u64> {
        self.bounds[document as usize]..self.bounds[document as usize + 1]
    }

    fn decode(&self, _: &File, _: u64, bytes: &[u8]) -> Result<Array1<T>> {
        Ok(T::decode_all::<false>(bytes).collect())
    }

    fn identify(&self) -> (u64, u32) {
        (self.bounds[self.bounds.len() - 1], self.checksum)
    }
}

#[cfg(any(test, fuzzing))]
pub(super) fn fuzz(index: &[u8]) {
    let sequences = Documents::<u16>::count_sequences(index, index.len() as u64);
    if let Ok(all) =
        sequences.and_then(|count| Documents::<u16>::parse(&index[HEADER_BYTES..], count))
    {
        assert!(all.bounds[0] == 0 && all.bounds.is_sorted());
        assert!(all.bounds.iter().all(|bound| bound % 2 == 0));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_change_of_a_byte_gives_documents_that_cannot_be() {
        let index = include_bytes!("../../../tests/fixtures/release-2/inputs/megatron.idx");
        for place in 0..index.len() {
            super::fuzz(&index[..place]);
            for bits in [1, 0x80] {
                let mut changed = index.to_vec();
                changed[place] ^= bits;
                super::fuzz(&changed);
            }
        }
    }
}
