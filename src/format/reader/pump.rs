//! Runs a decoder over the blocks of one file. It does no I/O and never waits.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    ByteWindow, Columns, Decoder, HEAD, Sink,
    buffer::Buffer,
    refuse_foreign, refuse_placeholder,
    unpacker::{Piece, Unpacker},
};
use crate::{Error, Result, engine::Items};

/// The most items that a step makes, which is also the most that a resume decodes in vain.
const MOST_ITEMS: usize = 4096;
/// A stalled window longer than this must grow by half before the decoder scans it again.
const LONG_WINDOW: usize = 64 << 10;

/// A place in a plain file from which a decoder can go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Restart {
    pub(super) record: u64,
    pub(super) offset: u64,
    pub(super) state: Vec<u64>,
}

/// What one step made. It may have no items.
pub(super) struct Step<T> {
    pub(super) items: Items<T>,
    /// About how much memory the items hold.
    pub(super) weight: usize,
    pub(super) restart: Option<Restart>,
    pub(super) then: Then,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Then {
    Step,
    Feed,
    End,
}

pub(super) struct Pump<D: Decoder> {
    decoder: D,
    unpacker: Unpacker,
    buffer: Buffer,
    pub(super) sink: Sink<D::Item>,
    /// Where the window starts in the content.
    offset: u64,
    /// Where it started when items were last handed over.
    weighed: u64,
    /// The length that the window must reach before the decoder is called.
    wanted: usize,
    /// Whether the start of the content has been looked at, or passed over.
    is_identified: bool,
    /// How the content ended. The records before a failure are still decoded.
    ending: Option<Result<()>>,
}

impl<D: Decoder> Pump<D> {
    pub(super) fn new(decoder: D, file: Arc<str>) -> Self {
        Self {
            decoder,
            unpacker: Unpacker::default(),
            buffer: Buffer::default(),
            sink: Sink::new(file, MOST_ITEMS),
            offset: 0,
            weighed: 0,
            wanted: HEAD,
            is_identified: false,
            ending: None,
        }
    }

    /// Makes steps shorter under a budget that would not hold one.
    pub(super) fn within(mut self, memory_bytes: usize) -> Self {
        self.sink.room = (memory_bytes / 64).clamp(1, MOST_ITEMS);
        self
    }

    /// Whether the decoder must see the start of the file before it can `jump`.
    pub(super) fn needs_header(&self) -> bool {
        self.decoder.save().is_none()
    }

    /// As `Decoder::columns`, if the file is plain.
    pub(super) fn columns(&self, size: u64) -> Option<Result<Columns<D::Item>>> {
        self.unpacker.is_plain().then(|| self.decoder.columns(size))?
    }

    /// The bytes that the decoder has been shown and has not used.
    pub(super) fn unused_bytes(&self) -> usize {
        self.buffer.window().len()
    }

    /// Goes to a place that an earlier run gave. The next block must start at its offset.
    pub(super) fn jump(&mut self, restart: &Restart) {
        self.decoder.restore(&restart.state);
        (self.unpacker, self.buffer) = (Unpacker::plain(), Buffer::default());
        (self.offset, self.weighed) = (restart.offset, restart.offset);
        (self.sink.first, self.wanted, self.ending) = (restart.record, 1, None);
        self.is_identified = true;
    }

    /// Takes the next block, or `None` at the end of the file.
    pub(super) fn feed(&mut self, block: Option<Bytes>) {
        self.unpacker.feed(block);
    }

    /// Decodes at most one more piece of `size` bytes. Damage is the last item of the last step.
    pub(super) fn step(&mut self, size: usize) -> Step<D::Item> {
        let mut restart = None;
        let then = self.decode(size, &mut restart).unwrap_or_else(|error| {
            self.sink.push_error(error);
            Then::End
        });
        let items = self.sink.take();
        let mut weight = items.capacity() * size_of::<Result<D::Item>>();
        if !items.is_empty() {
            weight += std::mem::take(&mut self.sink.extra_bytes);
            weight += (self.offset - std::mem::replace(&mut self.weighed, self.offset)) as usize;
        }
        Step { items, weight, restart, then }
    }

    fn identify(&self, head: &[u8]) -> Result<()> {
        match D::TAKES_ANY_BYTES {
            _ if self.decoder.is_plain(head) => Ok(()),
            true => refuse_placeholder(head),
            false => refuse_foreign(head),
        }
    }

    fn decode(&mut self, size: usize, restart: &mut Option<Restart>) -> Result<Then> {
        let mut fetched = false;
        while !self.sink.is_full() && self.sink.extra_bytes < size {
            let len = self.buffer.window().len();
            if len < self.wanted && self.ending.is_none() {
                if self.buffer.widen() {
                    continue;
                }
                if fetched || !self.sink.items.is_empty() {
                    break;
                }
                fetched = true;
                match self.unpacker.next(size, |head| self.decoder.is_plain(head)) {
                    Ok(Piece::Bytes(piece)) => self.buffer.push(piece),
                    Ok(Piece::Hungry) => return Ok(Then::Feed),
                    Ok(Piece::End) => self.ending = Some(Ok(())),
                    Err(error) => self.ending = Some(Err(self.decoder.explain_compression(error))),
                }
                continue;
            }

            if !std::mem::replace(&mut self.is_identified, true) {
                self.identify(&self.buffer.window()[..len.min(HEAD)])?;
                // A short file comes to its end again, so that it can restart before that.
                (self.wanted, self.ending) = (1, None);
                continue;
            }
            let (last, record) = (matches!(self.ending, Some(Ok(()))), self.sink.record());
            let window = ByteWindow { bytes: self.buffer.window(), offset: self.offset, last };
            let used =
                if len > 0 || last { self.decoder.decode(window, &mut self.sink)? } else { 0 };
            if used > 0 || self.sink.record() > record {
                self.buffer.consume(used);
                (self.offset, self.wanted) = (self.offset + used as u64, 1);
                // What a decoder does at the end of a file cannot be taken up again.
                if !last
                    && self.unpacker.is_plain()
                    && let Some(state) = self.decoder.save()
                {
                    let (record, offset) = (self.sink.record(), self.offset);
                    *restart = Some(Restart { record, offset, state });
                }
                continue;
            }
            match self.ending.take() {
                None => self.wanted = len + if len > LONG_WINDOW { len / 2 } else { 1 },
                Some(Ok(())) if len == 0 => return Ok(Then::End),
                Some(Ok(())) => {
                    let message = format!("the file ends {len} bytes into a record: copy it again");
                    return Err(Error::damaged(message).with_offset(self.offset));
                }
                Some(Err(error)) => return Err(error.with_offset(self.offset + len as u64)),
            }
        }
        Ok(Then::Step)
    }
}

/// Decodes a file held in memory, on this thread.
pub(crate) fn decode_bytes<D: Decoder>(decoder: D, name: &str, file: Bytes) -> Items<D::Item> {
    let mut items = Vec::new();
    Pump::new(decoder, name.into()).drain(file, 64 << 10, |step| items.extend(step.items));
    items
}

/// As `decode_bytes`, in blocks of `block` bytes.
#[cfg(any(test, fuzzing))]
pub(crate) fn decode_all<D: Decoder>(decoder: D, file: &[u8], block: usize) -> Items<D::Item> {
    let (mut pump, mut items) = (Pump::new(decoder, "input".into()), Vec::new());
    pump.drain(Bytes::copy_from_slice(file), block.max(1), |step| items.extend(step.items));
    items
}

/// Decodes `file` whole and in blocks of `block + 1` bytes, and panics if the results differ.
#[cfg(any(test, fuzzing))]
pub(crate) fn compare_blocks<D>(make: impl Fn() -> D, file: &[u8], block: u8) -> Items<D::Item>
where
    D: Decoder<Item: std::fmt::Debug>,
{
    let [whole, parts] = [usize::MAX, usize::from(block) + 1].map(|n| decode_all(make(), file, n));
    assert_eq!(format!("{parts:?}"), format!("{whole:?}"));
    whole
}

impl<D: Decoder> Pump<D> {
    /// Feeds `rest`, which is all that is left of the file.
    pub(super) fn drain(
        &mut self,
        mut rest: Bytes,
        block: usize,
        mut take: impl FnMut(Step<D::Item>),
    ) {
        loop {
            let step = self.step(block.min(64 << 10));
            let then = step.then;
            take(step);
            match then {
                Then::Step => {}
                Then::Feed if rest.is_empty() => self.feed(None),
                Then::Feed => self.feed(Some(rest.split_to(block.min(rest.len())))),
                Then::End => return,
            }
        }
    }
}
