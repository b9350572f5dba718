//! Finds an array in an `.npz` file, which is a zip archive of `.npy` files.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::Bytes;
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
    result::ZipError,
};

use crate::{
    Error, Result,
    engine::task,
    format::reader::{HEAD, Section, refuse_foreign},
    storage::File,
};

/// The directory ends the file. The first read holds the longest comment, and 1,000 arrays besides.
const FIRST_TAIL_BYTES: u64 = 128 << 10;
const MOST_DIRECTORY_BYTES: u64 = 64 << 20;
/// How many of the arrays an error lists.
const MOST_LISTED: usize = 20;
/// The fixed part of the header before each member.
const MEMBER_HEADER_BYTES: u64 = 30;

pub(super) fn is_zip(head: &[u8]) -> bool {
    matches!(head, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

/// Where the array of this name lies.
pub(super) async fn locate(file: &File, name: &str) -> Result<Section> {
    let size = file.load_size().await?;
    let archive = read_directory(file, size).await?;
    let index = archive.index_for_name(&format!("{name}.npy")).or(archive.index_for_name(name));
    let Some(index) = index else {
        let names = archive.file_names().flatten().take(MOST_LISTED);
        let names = Vec::from_iter(names.map(|name| name.trim_end_matches(".npy").to_owned()));
        return Err(Error::invalid(format!("there is no array {name:?}: choose among {names:?}")));
    };
    let member = archive.by_index_data(index).map_err(damaged)?;
    let is_stored = member.compression() == CompressionMethod::STORE;
    if member.encrypted() || !(is_stored || member.compression() == CompressionMethod::DEFLATE) {
        return Err(Error::invalid(format!(
            "the array {name:?} is encrypted, or compressed otherwise than with deflate: unpack it, \
             or save it with `numpy.savez_compressed`"
        )));
    }
    let header = member.header_start()..member.header_start().saturating_add(MEMBER_HEADER_BYTES);
    let [b'P', b'K', 3, 4, .., n0, n1, e0, e1] = file.read_range(header.clone()).await?[..] else {
        return Err(damaged("a member's header is missing"));
    };
    let [name_len, extra_len] = [[n0, n1], [e0, e1]].map(u16::from_le_bytes).map(u64::from);
    let start = header.end + name_len + extra_len;
    match start..start.saturating_add(member.compressed_size()) {
        bytes if bytes.end > size => Err(damaged("a member ends after the file does")),
        bytes if is_stored => Ok(Section::stored(bytes)),
        bytes => Ok(Section::deflated(bytes, member.crc32(), member.size())),
    }
}

/// The zip crate cannot wait for a store, so it is given a longer tail until it misses nothing.
async fn read_directory(file: &File, size: u64) -> Result<ZipArchive<Tail>> {
    let mut start = size.saturating_sub(FIRST_TAIL_BYTES);
    loop {
        let tail = Tail { bytes: file.read_range(start..size).await?, start, position: 0 };
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let error = match task::offload(move || ZipArchive::with_config(config, tail)).await? {
            Ok(archive) => return Ok(archive),
            Err(error) => error,
        };
        let missed = match &error {
            ZipError::Io(error) => error.get_ref().and_then(|error| error.downcast_ref::<Missed>()),
            _ => None,
        };
        let Some(&Missed(offset)) = missed else { return Err(explain(file, size, error).await?) };
        if size - offset > MOST_DIRECTORY_BYTES {
            return Err(Error::invalid(
                "the archive's directory takes more than 64 MiB: save fewer arrays in each file",
            ));
        }
        start = offset.min(start.saturating_sub(size - start));
    }
}

/// Tells a damaged archive from a file that is none.
async fn explain(file: &File, size: u64, error: ZipError) -> Result<Error> {
    let head = file.read_range(0..size.min(HEAD as u64)).await?;
    if head.len() >= 4 && !is_zip(&head) {
        refuse_foreign(&head)?;
        return Ok(Error::invalid(
            "the file is not a zip archive, as an .npz file is: unpack it if it is compressed, or \
             leave out `npy::Reader::array` if it is a .npy file",
        ));
    }
    Ok(match error {
        ZipError::UnsupportedArchive(what) => {
            Error::invalid(format!("the zip archive cannot be read ({what}): unpack it"))
        }
        error => damaged(error),
    })
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::damaged(format!("the .npz file is cut short or corrupt ({cause}): copy it again"))
}

/// The end of a file, from `start` on.
struct Tail {
    bytes: Bytes,
    start: u64,
    position: u64,
}

/// The error for a read at this offset, which lies before the tail.
#[derive(Debug)]
struct Missed(u64);

impl std::error::Error for Missed {}

impl std::fmt::Display for Missed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "byte {} has not been read", self.0)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let within = self.position.checked_sub(self.start);
        let within = within.ok_or_else(|| io::Error::other(Missed(self.position)))?;
        let len = (&self.bytes[within.min(self.bytes.len() as u64) as usize..]).read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for Tail {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => (self.start + self.bytes.len() as u64).checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
