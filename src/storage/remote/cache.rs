//! Blocks of remote files, kept on disk.
//!
//! Format 1 lives in the subfolder `blocks-v1`. Each entry is a file named `<key>-<index>`, which
//! holds one block and then a little-endian CRC-64/NVME of that name and the block. So an entry that
//! a crash left damaged is a miss, and readers need no lock and writers no fsync. Writers take turns
//! through a lock on the file `usage`, which the system releases when a process dies. That file
//! holds a total that is never too low.

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use crc_fast::{CrcAlgorithm::Crc64Nvme, Digest};
use tokio::sync::Mutex;

use super::connections::Server;
use crate::{
    Result,
    engine::{random, task},
    storage::{File, location::Location},
};

pub(super) const BLOCK: u64 = 1 << 20;
const CHECKSUM: u64 = 8;
const USAGE: &str = "usage";
const PARTIAL: &str = "partial";
/// How often a writer tries for the lock, a millisecond apart. Its holder may have been suspended.
const LOCK_TRIES: u32 = 200;

/// A hash of one version of one file. It is all that the disk learns about a URL.
#[derive(Clone, Copy)]
pub(super) struct Key(u64, u64);

impl Key {
    /// `None` for a file whose server tells no version.
    pub(super) fn of(file: &File, server: &Server) -> Option<Self> {
        let stamp = file.stamp().filter(|stamp| !stamp.version.text().is_empty())?;
        let place = match (server, file.location().ok()?) {
            (Server::Bucket(bucket), _) => bucket.identity(),
            (Server::Hub(hub), _) => hub.identity(),
            (_, Location::Web(url)) => lasting_query(url),
            _ => return None,
        };
        let text = format!("{}\n{place}\n{}\n{}", file.path(), stamp.size, stamp.version.text());
        Some(Self(random::hash_bytes(text.as_bytes()), checksum(&text, &[])))
    }

    fn entry(self, index: u64) -> String {
        format!("{:016x}{:016x}-{index}", self.0, self.1)
    }
}

/// The parameters that may pick the file. A signature's differ each time that a URL is signed.
fn lasting_query(url: &str) -> String {
    let query = url.split_once('?').unwrap_or_default().1;
    let signed = query.to_ascii_lowercase().contains("signature=") || query.contains("sig=");
    let signs = |parameter: &str| {
        let name = parameter.split('=').next().unwrap_or_default().to_ascii_lowercase();
        let names = ["signature", "expires", "policy", "sig", "se", "st", "skt", "ske"];
        name.starts_with("x-amz-") || name.starts_with("x-goog-") || names.contains(&&*name)
    };
    query.split('&').filter(|parameter| !(signed && signs(parameter))).collect::<Vec<_>>().join("&")
}

fn checksum(name: &str, block: &[u8]) -> u64 {
    let mut digest = Digest::new(Crc64Nvme);
    digest.update(name.as_bytes());
    digest.update(block);
    digest.finalize()
}

/// What a file of this length takes on most file systems.
fn footprint(len: u64) -> u64 {
    len.next_multiple_of(4096)
}

pub(in crate::storage) struct Cache {
    folder: PathBuf,
    limit: u64,
    opened: SystemTime,
    /// Makes this process's writers wait here, and not each on a thread.
    turn: Mutex<()>,
    /// Whether the last writer never got the lock, so that the next should not wait for it.
    locked_out: AtomicBool,
    warned: AtomicBool,
}

impl Cache {
    pub(in crate::storage) fn new(folder: &Path, limit: u64) -> Arc<Self> {
        Arc::new(Self {
            folder: folder.join("blocks-v1"),
            limit,
            opened: SystemTime::now(),
            turn: Mutex::new(()),
            locked_out: AtomicBool::new(false),
            warned: AtomicBool::new(false),
        })
    }

    pub(super) async fn get(
        self: &Arc<Self>,
        key: Key,
        index: u64,
        len: u64,
    ) -> Result<Option<Bytes>> {
        let this = self.clone();
        task::offload(move || this.read(&key.entry(index), len as usize)).await
    }

    /// Fails only if the runtime is gone: a cache that cannot be written costs nothing but speed.
    pub(super) async fn put(self: &Arc<Self>, key: Key, index: u64, block: Bytes) -> Result<()> {
        let (this, _turn) = (self.clone(), self.turn.lock().await);
        if let Err(error) = task::offload(move || this.write(&key.entry(index), &block)).await?
            && !self.warned.swap(true, Relaxed)
        {
            let folder = self.folder.display();
            tracing::warn!(%folder, %error, "the cache cannot be written, so files will be fetched again");
        }
        Ok(())
    }

    fn read(&self, name: &str, len: usize) -> Option<Bytes> {
        let mut entry = fs::File::open(self.folder.join(name)).ok()?;
        let mut bytes = vec![0; len + CHECKSUM as usize];
        entry.read_exact(&mut bytes).ok()?;
        let (block, stored) = bytes.split_at(len);
        if stored != checksum(name, block).to_le_bytes() {
            return None;
        }
        // Eviction goes by this time. Another user's entry cannot be touched, which does no harm.
        entry.set_modified(SystemTime::now()).ok();
        bytes.truncate(len);
        Some(bytes.into())
    }

    fn write(&self, name: &str, block: &[u8]) -> io::Result<()> {
        let needed = footprint(block.len() as u64 + CHECKSUM);
        if needed > self.limit {
            return Ok(());
        }
        let Some(mut usage) = self.lock()? else { return Ok(()) };
        let mut total = [0; 8];
        let total = usage.read_exact(&mut total).ok().map(|()| u64::from_le_bytes(total));
        let total = match total.filter(|&total| total <= self.limit - needed) {
            Some(total) => total,
            None => self.evict(self.limit - needed)?,
        };
        usage.rewind()?;
        usage.write_all(&(total + needed).to_le_bytes())?;

        let mut partial = fs::File::create(self.folder.join(PARTIAL))?;
        partial.write_all(block)?;
        partial.write_all(&checksum(name, block).to_le_bytes())?;
        // The system's own clock for files is coarser than `opened`.
        partial.set_modified(SystemTime::now())?;
        fs::rename(self.folder.join(PARTIAL), self.folder.join(name))
    }

    fn lock(&self) -> io::Result<Option<fs::File>> {
        fs::create_dir_all(&self.folder)?;
        let mut options = fs::File::options();
        let usage = options.read(true).write(true).create(true).open(self.folder.join(USAGE))?;
        for _ in 0..if self.locked_out.load(Relaxed) { 1 } else { LOCK_TRIES } {
            match usage.try_lock() {
                Ok(()) => {
                    self.locked_out.store(false, Relaxed);
                    return Ok(Some(usage));
                }
                Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
        self.locked_out.store(true, Relaxed);
        Ok(None)
    }

    /// Brings the true total down to `most`, and returns it.
    ///
    /// Entries that this run has not used go first, the oldest first. The others go in random
    /// order, since epochs over more data than fits would never find what was used last.
    fn evict(&self, most: u64) -> io::Result<u64> {
        let (mut entries, order) = (Vec::new(), RandomState::new());
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if let Some(metadata) = entry.metadata().ok().filter(|m| m.is_file() && name != USAGE) {
                let used = metadata.modified()?.min(self.opened);
                entries.push((used, order.hash_one(&name), footprint(metadata.len()), name));
            }
        }
        let mut total: u64 = entries.iter().map(|entry| entry.2).sum();
        // Going a little further spares the next writers this scan.
        let target = if total > most - most / 32 { most - most / 16 } else { most };
        entries.sort_unstable();
        for (_, _, size, name) in entries {
            if total <= target {
                break;
            }
            match fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => total -= size,
            }
        }
        Ok(total)
    }
}
