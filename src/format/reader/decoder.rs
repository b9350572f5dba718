//! What a file format implements. A decoder does no I/O, so it gets every store, compression and
//! resume from the driver.

use std::sync::Arc;

use bytes::Bytes;

use super::Columns;
use crate::{
    Error, Result,
    engine::{Items, Recycler},
};

/// Turns the bytes of one file into records. It runs on a blocking thread.
pub(crate) trait Decoder: Send + 'static {
    type Item: Send + 'static;

    /// Whether a file may hold anything, an archive included, so that only a placeholder is refused.
    const TAKES_ANY_BYTES: bool = false;

    /// Decodes from the front of `window` until `out` is full or the bytes run out, and returns
    /// the number of bytes used. The next window starts right after those.
    ///
    /// A call that uses no byte and emits nothing asks for more: the next window is longer, and
    /// a long one grows by half, so scanning an unfinished record again is cheap. The decoder must enforce
    /// its own limit on that growth. If the window is the last, such a call ends the file, and
    /// bytes left unused are reported as a file cut short.
    ///
    /// An `Err` ends the file after what has been emitted; it is usually [`Error::damaged`]. The
    /// driver adds the file, and the record unless the error has a record or a line. The output
    /// must not depend on where the windows end.
    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Self::Item>) -> Result<usize>;

    /// What `restore` needs to go on from the first unused byte, or `None` if that is impossible
    /// here, as in the middle of a record. Checkpoints store it, so keep it to a few words.
    ///
    /// A decoder that needs the file's header returns `None` until it has read that. A resume then
    /// feeds it the start of the file, and drops what it emits, until it returns `Some`.
    fn save(&self) -> Option<Vec<u64>> {
        Some(Vec::new())
    }

    /// Takes up a state from `save`, and forgets any record that it had begun.
    fn restore(&mut self, _state: &[u64]) {}

    /// Whether the file is in this format, even if it starts as a compression or another format does.
    /// `head` is its first 512 bytes, or all of a shorter file.
    fn is_plain(&self, _head: &[u8]) -> bool {
        false
    }

    /// Where the records lie, once a header has shown that they are stored by column in a file with
    /// `size` bytes. The driver then gathers those of a plain file itself.
    fn columns(&self, _size: u64) -> Option<Result<Columns<Self::Item>>> {
        None
    }

    /// Lets a format whose files can start with any bytes say how to turn decompression off.
    fn explain_compression(&self, error: Error) -> Error {
        error
    }
}

/// The bytes that a decoder has not used yet, after any decompression.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ByteWindow<'a> {
    /// Empty only if `last` is set.
    pub(crate) bytes: &'a [u8],
    /// Where `bytes` starts in the file.
    pub(crate) offset: u64,
    /// Whether the file ends where `bytes` does.
    pub(crate) last: bool,
}

/// Where a decoder puts its records.
pub(crate) struct Sink<T> {
    pub(super) items: Items<T>,
    /// The number of the first of `items` in the file.
    pub(super) first: u64,
    pub(super) room: usize,
    /// Memory that `items` hold beyond the bytes that were used for them.
    pub(super) extra_bytes: usize,
    file: Arc<str>,
    recycler: Option<Arc<Recycler<{ 4 << 20 }>>>,
}

impl<T> Sink<T> {
    pub(super) fn new(file: Arc<str>, room: usize) -> Self {
        Self { items: Vec::new(), first: 0, room, extra_bytes: 0, file, recycler: None }
    }

    /// Hands over the items so far.
    pub(super) fn take(&mut self) -> Items<T> {
        if self.items.is_empty() {
            return Vec::new();
        }
        self.first = self.record();
        let next = Vec::with_capacity(self.items.len() * 9 / 8);
        std::mem::replace(&mut self.items, next)
    }

    /// The name of the file, for items that report errors of their own later.
    pub(crate) fn file(&self) -> &Arc<str> {
        &self.file
    }

    /// Whether the decoder should return, at the next place where it can.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.items.len() >= self.room
    }

    /// The number that the next item has in its file, counted from 0.
    #[inline]
    pub(crate) fn record(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        self.items.push(Ok(item));
    }

    /// Emits an item that holds `bytes`, although the decoder used none for it.
    pub(crate) fn push_weighed(&mut self, item: T, bytes: usize) {
        self.extra_bytes += bytes;
        self.push(item);
    }

    /// Emits a bad element, after which the file goes on. The driver adds the place, as for `Err`.
    #[cold]
    pub(crate) fn push_error(&mut self, error: Error) {
        let placed = error.record().is_some() || error.line().is_some();
        let error = if placed { error } else { error.with_record(self.record()) };
        self.items.push(Err(error.with_file(&*self.file)));
    }
}

impl Sink<Bytes> {
    /// Emits a copy, so that whoever holds the record keeps no block alive.
    pub(crate) fn push_copy(&mut self, record: &[u8]) {
        let copy = self.join(&[record], record.len());
        self.push(copy);
    }

    /// As `push_copy` for each, until the sink is full. It takes no record that it does not emit.
    ///
    /// Each buffer costs locks and atomic operations, so up to eight short records share one of 2 KiB.
    #[inline]
    pub(crate) fn push_copies<'a>(&mut self, mut next: impl FnMut() -> Option<&'a [u8]>) {
        let (mut group, mut count, mut bytes) = ([&[][..]; 8], 0, 0);
        while self.items.len() + count < self.room
            && let Some(record) = next()
        {
            if count == group.len() || (count > 0 && bytes + record.len() > 2048) {
                self.push_group(&group[..count], bytes);
                (count, bytes) = (0, 0);
            }
            (group[count], count, bytes) = (record, count + 1, bytes + record.len());
        }
        self.push_group(&group[..count], bytes);
    }

    fn push_group(&mut self, records: &[&[u8]], bytes: usize) {
        let Some((_, earlier)) = records.split_last() else { return };
        let mut rest = self.join(records, bytes);
        self.items.extend(earlier.iter().map(|record| Ok(rest.split_to(record.len()))));
        self.push(rest);
    }

    /// Records are freed on other threads, which would contend for the allocator's lock. So buffers
    /// are reused, in sizes that are an eighth apart.
    fn join(&mut self, records: &[&[u8]], bytes: usize) -> Bytes {
        if !(256..=32 << 10).contains(&bytes) {
            return records.concat().into();
        }
        let recycler = self.recycler.get_or_insert_with(Recycler::current);
        let mut buffer = recycler.empty(bytes.next_multiple_of(1 << (bytes.ilog2() - 3)));
        records.iter().for_each(|record| buffer.extend_from_slice(record));
        recycler.lend(buffer)
    }
}
