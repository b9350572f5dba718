//! The index of one file: where each record ends.
//!
//! Format 1, all little-endian: the 8 bytes of `MAGIC`, the version as a `u32`, one `u64` for each
//! record, and the masked CRC-32C of all that. An entry's low 48 bits are the offset at which the
//! record's frame ends, and its high 16 are the first two bytes of the record's checksum. The last
//! end is the file's size. Size and checksums tie the index to the contents, wherever they move.

use std::ops::Range;

use super::{
    decoder::Records,
    frame::{self, OVERHEAD},
};
use crate::{
    Error, ErrorKind, Result,
    engine::{random, task},
    format::{
        hive::is_marker,
        reader::{self, Compression, HEAD},
        writer::index_of,
    },
    storage::{File, Upload},
};

const MAGIC: &[u8; 8] = b"TFRINDEX";
const VERSION: u32 = 1;
const END_BITS: u32 = 48;
const REBUILD: &str = "build it again with `tfrecord::build_index`";

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Index(Vec<u64>);

impl Index {
    /// Adds the frame that comes next in the file.
    pub(super) fn push(&mut self, frame_len: usize, tag: u16) {
        self.0.push((self.file_size() + frame_len as u64) | (u64::from(tag) << END_BITS));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn file_size(&self) -> u64 {
        self.0.last().copied().map_or(0, end)
    }

    /// The bytes of a record's frame.
    pub(super) fn frame(&self, record: usize) -> Range<u64> {
        record.checked_sub(1).map_or(0, |before| end(self.0[before]))..end(self.0[record])
    }

    /// The `frame::tag` that the record had when it was indexed.
    pub(super) fn tag(&self, record: usize) -> u16 {
        (self.0[record] >> END_BITS) as u16
    }

    pub(super) fn checksum(&self) -> u32 {
        // An odd step samples a long index, whose offsets each depend on all records before.
        random::hash(self.0.iter().copied().step_by((self.len() / 4096) | 1)) as u32
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        bytes.extend(self.0.iter().flat_map(|entry| entry.to_le_bytes()));
        bytes.extend(frame::checksum(&bytes));
        bytes
    }

    /// Its errors end the pass: without the index, every later record would change its position.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let refuse = |what: &str| Error::invalid(format!("{what}: {REBUILD}"));
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| refuse("this is not an index"))?;
        let damaged = || refuse("the index is damaged");
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(Error::invalid(format!(
                "the index has format {version}, and this release reads format {VERSION}: upgrade \
                 tensorfeed, or {REBUILD}"
            )));
        }
        let (entries, stored) = rest.split_last_chunk::<4>().ok_or_else(damaged)?;
        let (entries, stray) = entries.as_chunks();
        let index = Self(entries.iter().copied().map(u64::from_le_bytes).collect());
        let sound = stray.is_empty()
            && frame::checksum(&bytes[..bytes.len() - stored.len()]) == *stored
            && (0..index.len()).map(|i| index.frame(i)).all(|f| f.start + OVERHEAD as u64 <= f.end);
        sound.then_some(index).ok_or_else(damaged)
    }

    /// Loads the index of `file`, and checks it against the file's size.
    pub(super) async fn load(file: &File) -> Result<Self> {
        if is_marker(file).await? {
            return Ok(Self::default());
        }
        let (size, place) = (file.load_size().await?, index_of(file));
        let missing = |error: Error| match error.kind() {
            ErrorKind::NotFound => Error::new(
                ErrorKind::NotFound,
                format!("the file has no index at {place}: make one with `tfrecord::build_index`"),
            )
            .with_file(file.path()),
            ErrorKind::DamagedFile => stale(file, "is too large for it"),
            _ => error,
        };
        // An entry is half the size of the smallest frame. The rest is slack for a stale index.
        let bytes = place.read_all(size / 2 + (1 << 20)).await.map_err(missing)?;
        let index = task::offload(move || Self::parse(&bytes)).await?;
        let index = index.map_err(|error| error.with_file(place.path()))?;
        match index.file_size() {
            indexed if indexed == size => Ok(index),
            indexed => Err(stale(file, &format!("was built for {indexed} bytes, not {size}"))),
        }
    }
}

fn end(entry: u64) -> u64 {
    entry & ((1 << END_BITS) - 1)
}

pub(super) fn stale(file: &File, how: &str) -> Error {
    let message = format!("the file has changed, and its index {how}: {REBUILD}");
    Error::new(ErrorKind::Changed, message).with_file(file.path())
}

pub(super) fn compressed(compression: Compression) -> Error {
    Error::invalid(format!(
        "a {} file has no random access, and so no index: write it without compression",
        compression.name()
    ))
}

pub(super) async fn build(file: File, limit: usize) -> Result<u64> {
    let head = file.read_range(0..file.load_size().await?.min(HEAD as u64)).await?;
    if !frame::starts_plain(&head)
        && let Ok(compression) = Compression::detect(&head)
        && compression != Compression::None
    {
        return Err(compressed(compression).with_file(file.path()));
    }
    let mut records =
        reader::read("tfrecord", String::new(), file.clone(), move || Records { limit });
    let mut index = Index::default();
    while let Some(record) = records.try_next().await? {
        index.push(record.len() + OVERHEAD, frame::tag(&frame::checksum(&record)));
    }
    let count = index.len() as u64;
    let bytes = task::offload(move || index.to_bytes()).await?;
    Upload::whole(&index_of(&file), bytes.into()).await.map(|_| count)
}
