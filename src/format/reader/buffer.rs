//! Shows a decoder its unused bytes as one slice, and copies only what crosses a seam.

use bytes::{Buf, Bytes};

/// The least that is copied from a piece to finish a record that began in an earlier one.
const LEAST_BORROWED: usize = 4096;

#[derive(Default)]
pub(super) struct Buffer {
    /// Bytes from earlier pieces, then the first `borrowed` bytes of `piece`. Empty between seams.
    seam: Vec<u8>,
    seam_used: usize,
    piece: Bytes,
    borrowed: usize,
}

impl Buffer {
    pub(super) fn window(&self) -> &[u8] {
        if self.seam.is_empty() { &self.piece } else { &self.seam[self.seam_used..] }
    }

    pub(super) fn consume(&mut self, count: usize) {
        if self.seam.is_empty() {
            return self.piece.advance(count);
        }
        self.seam_used += count;
        let left = self.seam.len() - self.seam_used;
        if left <= self.borrowed {
            self.piece.advance(self.borrowed - left);
            (self.seam, self.seam_used, self.borrowed) = (Vec::new(), 0, 0);
        }
    }

    /// Makes the window longer. If that takes another piece, lets go of this one and returns false.
    pub(super) fn widen(&mut self) -> bool {
        self.seam.drain(..std::mem::take(&mut self.seam_used));
        let rest = &self.piece[self.borrowed..];
        if self.seam.is_empty() || rest.is_empty() {
            self.seam.extend_from_slice(rest);
            (self.piece, self.borrowed) = (Bytes::new(), 0);
            return false;
        }
        let more = self.seam.len().max(LEAST_BORROWED).min(rest.len());
        self.seam.extend_from_slice(&rest[..more]);
        self.borrowed += more;
        true
    }

    /// Adds a piece, after `widen` has asked for one.
    pub(super) fn push(&mut self, piece: Bytes) {
        self.piece = piece;
        if !self.seam.is_empty() {
            self.widen();
        }
    }
}
