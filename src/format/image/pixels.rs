//! Decoded pixels, and conversion to the channels that were asked for.

use std::ops::Range;

/// The channels of a decoded image, whatever its file holds.
///
/// Palettes are looked up, CMYK becomes RGB, and 16-bit samples keep their high byte except in
/// [`decode_u16`](super::decode_u16). An alpha channel that is not asked for is dropped, not blended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// One channel. Colour becomes 0.299 R + 0.587 G + 0.114 B.
    Gray,
    /// Red, green and blue.
    Rgb,
    /// Red, green, blue and alpha, which is 255 where the file has none.
    Rgba,
}

impl Channels {
    pub(super) fn count(self) -> usize {
        match self {
            Self::Gray => 1,
            Self::Rgb => 3,
            Self::Rgba => 4,
        }
    }
}

/// A rectangle of an image. It is never empty.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

/// The part of an image that is in memory, row after row.
#[derive(Clone, Copy)]
pub(super) struct Pixels<'a> {
    pub(super) data: &'a [u8],
    /// Samples in a pixel: grey, grey and alpha, RGB, or RGBA.
    pub(super) depth: usize,
    pub(super) width: usize,
    /// Where the first pixel lies in the whole image.
    pub(super) top: usize,
    pub(super) left: usize,
}

impl<'a> Pixels<'a> {
    pub(super) fn whole(data: &'a [u8], depth: usize, width: usize) -> Self {
        Self { data, depth, width, top: 0, left: 0 }
    }

    /// Pixels that cover exactly `region`.
    pub(super) fn of(region: &Region, data: &'a [u8], depth: usize) -> Self {
        let Region { rows, columns } = region;
        Self { data, depth, width: columns.len(), top: rows.start, left: columns.start }
    }

    /// Some of one row, in the coordinates of the whole image.
    #[inline]
    pub(super) fn row(&self, y: usize, columns: &Range<usize>) -> &'a [u8] {
        let first = (y - self.top) * self.width + columns.start - self.left;
        &self.data[first * self.depth..][..columns.len() * self.depth]
    }

    /// At least `region` of these pixels, with `channels`.
    pub(super) fn convert(self, region: &Region, channels: Channels, out: &'a mut Vec<u8>) -> Self {
        let depth = channels.count();
        if self.depth == depth {
            return self;
        }
        let out = room(out, region.rows.len() * region.columns.len() * depth);
        for (y, out) in region.rows.clone().zip(out.chunks_mut(region.columns.len() * depth)) {
            let row = self.row(y, &region.columns);
            match self.depth {
                1 => convert_row(row, channels, out, |[v]| [v, v, v, 255]),
                2 => convert_row(row, channels, out, |[v, alpha]| [v, v, v, alpha]),
                3 => convert_row(row, channels, out, |[r, g, b]| [r, g, b, 255]),
                _ => convert_row(row, channels, out, |rgba| rgba),
            }
        }
        Self::of(region, out, depth)
    }
}

fn convert_row<const N: usize>(
    row: &[u8],
    channels: Channels,
    out: &mut [u8],
    to_rgba: impl Fn([u8; N]) -> [u8; 4],
) {
    let row = row.as_chunks().0.iter().map(|&pixel| to_rgba(pixel));
    match channels {
        Channels::Gray => row.zip(out).for_each(|(rgba, out)| *out = luma(rgba) as u8),
        Channels::Rgb => {
            row.zip(out.as_chunks_mut().0).for_each(|([r, g, b, _], out)| *out = [r, g, b]);
        }
        Channels::Rgba => row.zip(out.as_chunks_mut().0).for_each(|(rgba, out)| *out = rgba),
    }
}

/// For samples of up to 16 bits. The weights add up to 65,536, so grey stays as it is.
pub(super) fn luma(rgba: [impl Into<u32>; 4]) -> u32 {
    let [r, g, b, _] = rgba.map(Into::into);
    (19_595 * r + 38_470 * g + 7_471 * b + 32_768) >> 16
}

/// `len` bytes of a reused buffer, which hold whatever was there before.
pub(super) fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}
