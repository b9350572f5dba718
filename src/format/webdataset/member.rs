//! Reads the headers that precede one member of a tar file.

use std::ops::Range;

use tar::{EntryType, Header};

use crate::{Error, Result};

pub(super) const BLOCK: usize = 512;
/// Two blocks of zeros end an archive.
pub(super) const END_MARKER: usize = 2 * BLOCK;
pub(super) const CHECKSUM: Range<usize> = 148..156;
/// The most that one member's long names and PAX records may take.
const MOST_HEADER_BYTES: u64 = 1 << 20;

pub(super) struct Member {
    pub(super) path: Vec<u8>,
    pub(super) kind: Kind,
    /// The bytes that all its headers take.
    pub(super) header_len: usize,
    /// The bytes of data, without padding.
    pub(super) size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Link,
    /// A folder, a device or a note about the archive.
    Other,
}

/// The sum of a header's bytes, with spaces in place of the stored sum.
pub(super) fn checksum(block: &[u8; BLOCK], value: impl Fn(u8) -> i64) -> i64 {
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| value(byte)).sum::<i64>();
    sum(block) - sum(&block[CHECKSUM]) + sum(&[b' '; 8])
}

pub(super) fn is_header(block: &[u8; BLOCK]) -> bool {
    // Some old programs summed signed bytes.
    Header::from_byte_slice(block).cksum().map(i64::from).is_ok_and(|stored| {
        stored == checksum(block, i64::from) || stored == checksum(block, |b| (b as i8).into())
    })
}

/// The member whose headers start `bytes`, or `None` if they are not all there.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<Member>> {
    let (mut at, mut path, mut pax_size) = (0, None, None);
    loop {
        let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) else { return Ok(None) };
        if !is_header(block) {
            return Err(broken("a header's checksum is wrong"));
        }
        let header = Header::from_byte_slice(block);
        let size = header.entry_size().map_err(|_| broken("a header's size is not a number"))?;
        at += BLOCK;
        let entry = header.entry_type();
        let kind = match entry {
            EntryType::GNULongName | EntryType::GNULongLink | EntryType::XHeader => {
                if size.saturating_add(at as u64) > MOST_HEADER_BYTES {
                    return Err(broken("a member's headers take more than 1 MiB"));
                }
                let Some(data) = bytes.get(at..at + size as usize) else { return Ok(None) };
                match entry {
                    EntryType::GNULongName => path = data.split(|&byte| byte == 0).next(),
                    EntryType::XHeader => read_pax(data, &mut path, &mut pax_size)?,
                    _ => {}
                }
                at += data.len().next_multiple_of(BLOCK);
                continue;
            }
            EntryType::GNUSparse => return Err(sparse()),
            EntryType::Regular | EntryType::Continuous => Kind::File,
            EntryType::Link | EntryType::Symlink => Kind::Link,
            _ => Kind::Other,
        };
        let path = path.map_or_else(|| header.path_bytes().into_owned(), <[u8]>::to_vec);
        // Some programs give these a size, but no data follows them.
        let is_empty = kind == Kind::Link || entry == EntryType::Directory;
        let size = if is_empty { 0 } else { pax_size.unwrap_or(size) };
        return Ok(Some(Member { path, kind, header_len: at, size }));
    }
}

fn read_pax<'a>(data: &'a [u8], path: &mut Option<&'a [u8]>, size: &mut Option<u64>) -> Result<()> {
    // A record is "LENGTH KEY=VALUE\n". The tar crate splits at newlines, which the binary
    // attributes that macOS stores may hold.
    let malformed = || broken("a PAX record is malformed");
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u64>().ok();
    let mut rest = data;
    while rest.first().is_some_and(|&byte| byte != 0) {
        let space = memchr::memchr(b' ', rest).ok_or_else(malformed)?;
        let len = number(&rest[..space]).and_then(|len| usize::try_from(len).ok());
        let (record, after) =
            len.and_then(|len| rest.split_at_checked(len)).ok_or_else(malformed)?;
        let pair = record.get(space + 1..).and_then(|pair| pair.strip_suffix(b"\n"));
        let pair = pair.ok_or_else(malformed)?;
        if let Some(value) = pair.strip_prefix(b"path=") {
            *path = Some(value);
        } else if let Some(value) = pair.strip_prefix(b"size=") {
            *size = Some(number(value).ok_or_else(malformed)?);
        } else if pair.starts_with(b"GNU.sparse.") {
            return Err(sparse());
        }
        rest = after;
    }
    Ok(())
}

fn broken(what: &str) -> Error {
    Error::damaged(format!(
        "{what}, so the file is corrupt or is not a tar file: check its format, or copy it again"
    ))
}

fn sparse() -> Error {
    Error::damaged("a member is stored as a sparse file: make the archive again without `--sparse`")
}

impl Member {
    /// The key and the field's name, if the member belongs to a sample.
    pub(super) fn place(&self) -> Option<(&[u8], String)> {
        place_of(&self.path).filter(|_| self.kind != Kind::Other)
    }
}

/// The key and the field's name of a file with this path, unless readers skip it.
pub(super) fn place_of(path: &[u8]) -> Option<(&[u8], String)> {
    let name_start = memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1);
    let dot = memchr::memchr(b'.', &path[name_start..]).filter(|&dot| dot > 0)?;
    let top = path.split(|&byte| byte == b'/').next()?;
    let is_metadata = top.len() >= 4 && top.starts_with(b"__") && top.ends_with(b"__");
    let (key, field) = path.split_at(name_start + dot);
    (!is_metadata).then(|| (key, String::from_utf8_lossy(&field[1..]).to_lowercase()))
}
