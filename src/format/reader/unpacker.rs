//! Turns a file's blocks as stored into pieces of its content.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use super::{Compression, compression::HEAD, inflater::Inflater};
use crate::Result;

#[derive(Default)]
pub(super) struct Unpacker {
    blocks: VecDeque<Bytes>,
    closed: bool,
    /// Unknown until the head of the file has arrived.
    compression: Option<Compression>,
    inflater: Option<Inflater>,
    /// The last decompressed piece, whose memory serves again once the decoder is done with it.
    spare: Bytes,
}

/// The content of `stored`, or `None` as soon as that is longer than `limit`.
pub(crate) fn decompress(stored: Bytes, limit: usize) -> Result<Option<Bytes>> {
    let (mut unpacker, mut content) = (Unpacker::default(), Vec::new());
    let size = stored.len().saturating_mul(4).clamp(1 << 10, 64 << 10);
    unpacker.feed(Some(stored));
    unpacker.feed(None);
    while let Piece::Bytes(piece) = unpacker.next(size, |_| false)? {
        if piece.len() > limit - content.len() {
            return Ok(None);
        }
        content.extend_from_slice(&piece);
    }
    Ok(Some(content.into_boxed_slice().into()))
}

pub(super) enum Piece {
    Bytes(Bytes),
    /// Another block is needed.
    Hungry,
    End,
}

impl Unpacker {
    /// For the middle of a file that is known not to be compressed.
    pub(super) fn plain() -> Self {
        Self { compression: Some(Compression::None), ..Self::default() }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.compression == Some(Compression::None)
    }

    /// Takes the next block, or `None` at the end of the file.
    pub(super) fn feed(&mut self, block: Option<Bytes>) {
        self.closed = block.is_none();
        self.blocks.extend(block.filter(|block| !block.is_empty()));
    }

    /// The next 1 to `size` bytes of content. `is_plain` can overrule the magic bytes.
    pub(super) fn next(&mut self, size: usize, is_plain: impl Fn(&[u8]) -> bool) -> Result<Piece> {
        if self.compression.is_none() {
            let head: Vec<u8> = self.blocks.iter().flatten().copied().take(HEAD).collect();
            if head.len() < HEAD && !self.closed {
                return Ok(Piece::Hungry);
            }
            let found =
                if is_plain(&head) { Compression::None } else { Compression::detect(&head)? };
            (self.compression, self.inflater) = (Some(found), Inflater::new(found)?);
        }
        loop {
            let mut block = self.blocks.pop_front().unwrap_or_default();
            let piece = match &mut self.inflater {
                None => block.split_to(size.min(block.len())),
                Some(inflater) => {
                    let is_last = self.closed && self.blocks.is_empty();
                    let mut output = BytesMut::from(std::mem::take(&mut self.spare));
                    output.resize(size, 0);
                    let written = inflater.inflate(&mut block, &mut output, is_last)?;
                    self.spare = output.freeze();
                    self.spare.slice(..written)
                }
            };
            if !block.is_empty() {
                self.blocks.push_front(block);
            }
            match (piece.is_empty(), self.blocks.is_empty(), self.closed) {
                (false, _, _) => return Ok(Piece::Bytes(piece)),
                (true, false, _) => {}
                (true, true, false) => return Ok(Piece::Hungry),
                (true, true, true) => {
                    self.inflater.as_ref().map_or(Ok(()), Inflater::finish)?;
                    return Ok(Piece::End);
                }
            }
        }
    }
}
