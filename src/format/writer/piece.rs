//! Encoded records, and how they fill a shard or a row group.

use bytes::Bytes;

/// A number of records, and their bytes before compression.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub(crate) records: u64,
    pub(crate) bytes: u64,
}

/// Records that are ready for an `Encoder`: most often one, and for a table its rows.
pub(crate) trait Piece: Send + Sized + 'static {
    fn extent(&self) -> Extent;

    /// Keeps the records that fit in `room`, and at least one. Returns any others.
    fn split_off(&mut self, _room: Extent) -> Option<Self> {
        None
    }
}

impl Piece for Bytes {
    fn extent(&self) -> Extent {
        Extent { records: 1, bytes: self.len() as u64 }
    }
}

/// Groups records up to a limit. Where a group ends does not depend on how they come in pieces.
pub(crate) struct Filling {
    limit: Extent,
    used: Extent,
}

impl Filling {
    pub(crate) fn new(limit: Extent) -> Self {
        Self { limit, used: Extent::default() }
    }

    /// Takes the first part of `pending` that lies in one group, and says whether it starts a new one.
    pub(crate) fn take<P: Piece>(&mut self, pending: &mut Option<P>) -> Option<(P, bool)> {
        let (mut piece, Self { limit, used }) = (pending.take()?, self);
        let room = Extent {
            records: limit.records.saturating_sub(used.records),
            bytes: limit.bytes.saturating_sub(used.bytes),
        };
        *pending = piece.split_off(room);
        let Extent { records, bytes } = piece.extent();
        let starts_group = used.records > 0 && (records > room.records || bytes > room.bytes);
        let before = if starts_group { Extent::default() } else { *used };
        *used = Extent { records: before.records + records, bytes: before.bytes + bytes };
        Some((piece, starts_group))
    }
}
