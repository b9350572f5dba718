//! The file of a disk cache. docs/operators.md describes its format. Every call here blocks.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use bytes::Buf;
use crc_fast::crc32_iscsi;
use tempfile::NamedTempFile;

const MAGIC: &[u8; 4] = b"TFCA";
const FORMAT: u32 = 1;
const HEADER: u64 = 16;
const FRAME: u64 = 24;
const PARTIAL: &str = ".tfcache-partial";

pub(super) fn path(folder: &Path, key: u64) -> PathBuf {
    folder.join(format!("{key:016x}.tfcache"))
}

fn header(key: u64) -> Vec<u8> {
    [&MAGIC[..], &FORMAT.to_le_bytes(), &key.to_le_bytes()].concat()
}

/// What comes before a block. The last one has no block, and counts all the elements.
struct Frame {
    len: u64,
    count: u64,
    checksum: u32,
}

impl Frame {
    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        let [len, count] = [self.len, self.count].map(u64::to_le_bytes);
        let fields = [&len[..], &count, &self.checksum.to_le_bytes()].concat();
        file.write_all(&[&fields[..], &crc32_iscsi(&fields).to_le_bytes()].concat())
    }

    fn read(file: &mut File) -> io::Result<Self> {
        let mut bytes = [0; FRAME as usize];
        file.read_exact(&mut bytes)?;
        let mut rest = &bytes[..];
        let frame =
            Self { len: rest.get_u64_le(), count: rest.get_u64_le(), checksum: rest.get_u32_le() };
        require(crc32_iscsi(&bytes[..20]) == rest.get_u32_le(), "a frame's checksum is wrong")?;
        Ok(frame)
    }
}

fn require(holds: bool, fault: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidData, fault)) }
}

pub(super) fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
}

/// Writes under a name of its own, which is removed on a drop.
pub(super) struct Writer {
    file: NamedTempFile,
    target: PathBuf,
    count: u64,
}

impl Writer {
    pub(super) fn create(folder: &Path, key: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        remove_orphans(folder);
        let mut builder = tempfile::Builder::new();
        // The usual permissions, so that a cache can be shared as any other file can.
        let create = |path: &Path| File::create_new(path);
        let mut file = builder.prefix(".").suffix(PARTIAL).make_in(folder, create)?;
        // Where locks do not work, no other process can take this one for an orphan either.
        let _ = file.as_file().lock();
        file.write_all(&header(key))?;
        Ok(Self { file, target: path(folder, key), count: 0 })
    }

    pub(super) fn append(&mut self, block: &[u8], count: u64) -> io::Result<()> {
        Frame { len: block.len() as u64, count, checksum: crc32_iscsi(block) }
            .write(&mut self.file)?;
        self.count += count;
        self.file.write_all(block)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        Frame { len: 0, count: self.count, checksum: 0 }.write(&mut self.file)?;
        self.file.as_file().sync_all()?;
        self.file.persist(&self.target).map(drop).map_err(|failure| failure.error)
    }
}

/// Removes what killed writers have left. A live one locks its file before it writes to it.
fn remove_orphans(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.to_string_lossy().ends_with(PARTIAL)) {
        if let Ok(file) = File::options().write(true).open(&path)
            && file.metadata().is_ok_and(|metadata| metadata.len() > 0)
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}

pub(super) struct Reader {
    file: File,
    size: u64,
    /// The number of elements in the whole file.
    pub(super) count: u64,
    /// The number of elements in the blocks that have been passed.
    position: u64,
}

/// Encoded elements, and the position of the first.
pub(super) struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) first: u64,
    pub(super) count: u64,
}

impl Reader {
    pub(super) fn open(folder: &Path, key: u64) -> io::Result<Self> {
        let mut file = File::open(path(folder, key))?;
        let size = file.metadata()?.len();
        require(size >= HEADER + FRAME, "it is cut short")?;
        file.seek(SeekFrom::Start(size - FRAME))?;
        let last = Frame::read(&mut file)?;
        require(last.len == 0, "it is cut short")?;
        let mut start = [0; HEADER as usize];
        file.rewind()?;
        file.read_exact(&mut start)?;
        require(start[..] == header(key), "its header is not that of this cache in format 1")?;
        Ok(Self { file, size, count: last.count, position: 0 })
    }

    /// The next block that has an element at or after `start`.
    pub(super) fn next(&mut self, start: u64) -> io::Result<Option<Block>> {
        loop {
            let Frame { len, count, checksum } = Frame::read(&mut self.file)?;
            if len == 0 {
                return require(self.position == self.count, "blocks are missing").map(|()| None);
            }
            require(len < self.size && count <= len, "a block is longer than the file")?;
            let first = self.position;
            self.position += count;
            if self.position <= start {
                self.file.seek_relative(len as i64)?;
                continue;
            }
            let mut bytes = Vec::with_capacity(len as usize);
            (&mut self.file).take(len).read_to_end(&mut bytes)?;
            require(crc32_iscsi(&bytes) == checksum, "a block's checksum is wrong")?;
            return Ok(Some(Block { bytes, first, count }));
        }
    }
}
