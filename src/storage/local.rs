//! Files on disk. Everything here blocks, and so runs on worker threads.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use tempfile::NamedTempFile;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    File,
    file::{Stamp, Version},
    location::Location,
};
use crate::{Error, ErrorKind, Result, engine::PerProcess};

/// How many files of this process stay open between reads. The rest are opened for each read.
fn kept_open() -> &'static Semaphore {
    static PLACES: PerProcess<Semaphore> = PerProcess::new();
    PLACES.get_or_init(|| Semaphore::new(64))
}

pub(super) fn stamp_of(metadata: &fs::Metadata) -> Stamp {
    let since = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let version = since.map_or(Version::Unknown, |time| Version::Time(time.as_nanos().to_string()));
    Stamp { size: metadata.len(), version }
}

/// An error of the file system, with what to do about it.
pub(super) fn explain(error: io::Error, path: &Path) -> Error {
    let (kind, advice) = match error.kind() {
        io::ErrorKind::NotFound if path.to_string_lossy().contains('*') => (
            ErrorKind::NotFound,
            "a reader takes one file: for a pattern, use `Dataset::list_files` and `interleave`"
                .to_owned(),
        ),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            let start = std::env::current_dir().ok().filter(|_| path.is_relative());
            let start = start.map(|folder| format!(", which starts from {}", folder.display()));
            (ErrorKind::NotFound, format!("check the path{}", start.unwrap_or_default()))
        }
        io::ErrorKind::PermissionDenied => (
            ErrorKind::PermissionDenied,
            "check the permissions of the file and of its folders".to_owned(),
        ),
        _ => (ErrorKind::Io, "the file system failed".to_owned()),
    };
    Error::new(kind, advice).with_source(error).with_file(path.to_string_lossy())
}

fn path_of(file: &File) -> Result<&Path> {
    match file.location()? {
        Location::Local(path) => Ok(path),
        _ => Err(file.blame(Error::invalid("this is not a local file"))),
    }
}

/// Checks that `file` is a regular file within its root, pins it, and returns its size.
pub(super) fn stat(file: &File) -> Result<u64> {
    let path = path_of(file)?;
    file.storage().check_links(path).map_err(|error| file.blame(error))?;
    let metadata = fs::metadata(path).map_err(|error| explain(error, path))?;
    if !metadata.is_file() {
        return Err(file.blame(Error::invalid(if metadata.is_dir() {
            "this is a folder: pass it alone to `list_files`"
        } else {
            "this is a pipe or a device, which cannot be read twice: copy it to a file"
        })));
    }
    file.pin(&stamp_of(&metadata))?;
    Ok(metadata.len())
}

pub(super) fn list_siblings(file: &File, prefix: &str) -> Result<Vec<File>> {
    let (path, mut found) = (path_of(file)?, Vec::new());
    let failed = |error| explain(error, folder_of(path));
    file.storage().check_links(folder_of(path)).map_err(|error| file.blame(error))?;
    let entries = match fs::read_dir(folder_of(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
        entries => entries.map_err(failed)?,
    };
    for entry in entries {
        let name = entry.map_err(failed)?.file_name();
        let sibling = path.with_file_name(&name);
        if name.to_string_lossy().starts_with(prefix)
            && let Some(metadata) = fs::metadata(&sibling).ok().filter(fs::Metadata::is_file)
        {
            let stamp = Some(stamp_of(&metadata));
            found.push(File::at(file.storage(), Location::Local(sibling), stamp));
        }
    }
    Ok(found)
}

pub(super) fn remove(file: &File) -> Result<()> {
    let path = path_of(file)?;
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(explain(error, path)),
        _ => Ok(()),
    }
}

/// Reads one version of a file at any offset.
pub(super) struct Reader {
    file: File,
    kept: Option<(fs::File, SemaphorePermit<'static>)>,
    has_read: bool,
}

impl Reader {
    pub(super) fn new(file: &File) -> Self {
        Self { file: file.clone(), kept: None, has_read: false }
    }

    /// Fills `buffer` as far as the file goes, and returns the number of bytes.
    pub(super) fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        if self.has_read && self.file.size().is_some_and(|size| offset >= size) {
            return Ok(0);
        }
        let path = path_of(&self.file)?;
        let failed = |error| explain(error, path);
        let (handle, permit) = match self.kept.take() {
            Some((handle, permit)) => (handle, Some(permit)),
            None => {
                // Opening a pipe would block, so look first.
                stat(&self.file)?;
                (fs::File::open(path).map_err(failed)?, kept_open().try_acquire().ok())
            }
        };
        let left = self.file.size().unwrap_or(0).saturating_sub(offset);
        let len = left.min(buffer.len() as u64) as usize;
        let read = read_exact_at(&handle, &mut buffer[..len], offset);
        // Checking afterwards also catches a write that overlapped this read.
        self.file.pin(&stamp_of(&handle.metadata().map_err(failed)?))?;
        read.map_err(failed)?;
        self.has_read = true;
        if (len as u64) < left {
            self.kept = permit.map(|permit| (handle, permit));
        }
        Ok(len)
    }
}

#[cfg(unix)]
fn read_exact_at(handle: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(handle, buffer, offset)
}

#[cfg(not(unix))]
fn read_exact_at(mut handle: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    io::Seek::seek(&mut handle, io::SeekFrom::Start(offset))?;
    io::Read::read_exact(&mut handle, buffer)
}

/// A hidden file that takes its name only when it is whole. Dropping it removes it.
pub(super) struct Writer {
    partial: NamedTempFile,
    path: PathBuf,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

impl Writer {
    pub(super) fn create(file: &File) -> Result<Self> {
        let path = path_of(file)?;
        let failed = |error| explain(error, path);
        file.storage().check_links(path).map_err(|error| file.blame(error))?;
        fs::create_dir_all(folder_of(path)).map_err(failed)?;
        // Opened by hand so that it gets the usual permissions, not those of a temporary file.
        let partial = (tempfile::Builder::new().prefix(".tensorfeed-").suffix(".partial"))
            .make_in(folder_of(path), |path| fs::File::create_new(path))
            .map_err(failed)?;
        Ok(Self { partial, path: path.to_owned() })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.partial.write_all(bytes).map_err(|error| explain(error, &self.path))
    }

    pub(super) fn finish(self) -> Result<Stamp> {
        let failed = |error| explain(error, &self.path);
        self.partial.as_file().sync_all().map_err(failed)?;
        let whole = self.partial.persist(&self.path).map_err(|error| failed(error.error))?;
        // This makes the new name durable. Some file systems cannot do it, which loses no data.
        if let Ok(folder) = fs::File::open(folder_of(&self.path)) {
            folder.sync_all().ok();
        }
        Ok(stamp_of(&whole.metadata().map_err(failed)?))
    }
}
