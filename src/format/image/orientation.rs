//! EXIF orientation. Steps are planned on the upright image, and only the part that they keep is turned.

use std::ops::Range;

use ndarray::{Array2, s};

use super::pixels::{Pixels, Region, room};

/// How to get from the upright image to the stored one: mirror its axes, and then swap them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Orientation {
    reverses_rows: bool,
    reverses_columns: bool,
    transposes: bool,
}

impl Orientation {
    pub(super) fn from_exif(exif: &[u8]) -> Self {
        // A JPEG has this prefix, and some programs copy it into other formats.
        let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
        let code = image::metadata::Orientation::from_exif_chunk(exif).map_or(1, |o| o.to_exif());
        Self {
            reverses_rows: matches!(code, 3 | 4 | 7 | 8),
            reverses_columns: matches!(code, 2 | 3 | 6 | 7),
            transposes: code >= 5,
        }
    }

    pub(super) fn upright_size(self, (height, width): (usize, usize)) -> (usize, usize) {
        if self.transposes { (width, height) } else { (height, width) }
    }

    /// Shrinking pads the stored image at its end. Where an axis is reversed, the upright image of
    /// this size then has so many rows and columns before it.
    pub(super) fn padding(self, (height, width): (usize, usize), shrink: usize) -> (usize, usize) {
        let before = |len: usize, reversed| match reversed {
            true => len.next_multiple_of(shrink) - len,
            false => 0,
        };
        (before(height, self.reverses_rows), before(width, self.reverses_columns))
    }

    /// Where `region` of an upright image of this size is stored.
    pub(super) fn stored(self, region: &Region, (height, width): (usize, usize)) -> Region {
        let mirrored = |range: &Range<usize>, len: usize, reversed| match reversed {
            true => len - range.end..len - range.start,
            false => range.clone(),
        };
        let rows = mirrored(&region.rows, height, self.reverses_rows);
        let columns = mirrored(&region.columns, width, self.reverses_columns);
        if self.transposes {
            Region { rows: columns, columns: rows }
        } else {
            Region { rows, columns }
        }
    }

    /// At least `region` of the upright image of this `size`.
    pub(super) fn turn<'a>(
        self,
        stored: Pixels<'a>,
        region: &Region,
        size: (usize, usize),
        buffer: &'a mut Vec<u8>,
    ) -> Pixels<'a> {
        if self == Self::default() {
            return stored;
        }
        let out = room(buffer, region.rows.len() * region.columns.len() * stored.depth);
        match stored.depth {
            1 => self.copy::<1>(stored, region, size, out),
            2 => self.copy::<2>(stored, region, size, out),
            3 => self.copy::<3>(stored, region, size, out),
            _ => self.copy::<4>(stored, region, size, out),
        }
        Pixels::of(region, out, stored.depth)
    }

    /// The upright form of a whole array.
    pub(super) fn turn_array<T>(self, stored: Array2<T>) -> Array2<T> {
        let [down, across] =
            [self.reverses_rows, self.reverses_columns].map(|back| if back { -1 } else { 1 });
        let turned = if self.transposes { stored.reversed_axes() } else { stored };
        turned.slice_move(s![..;down, ..;across])
    }

    fn copy<const DEPTH: usize>(
        self,
        stored: Pixels<'_>,
        region: &Region,
        (height, width): (usize, usize),
        out: &mut [u8],
    ) {
        let pixels = stored.data.as_chunks::<DEPTH>().0;
        let rows = out.as_chunks_mut::<DEPTH>().0.chunks_mut(region.columns.len());
        for (y, row) in region.rows.clone().zip(rows) {
            let y = if self.reverses_rows { height - 1 - y } else { y };
            for (x, out) in region.columns.clone().zip(row) {
                let x = if self.reverses_columns { width - 1 - x } else { x };
                let (y, x) = if self.transposes { (x, y) } else { (y, x) };
                *out = pixels[(y - stored.top) * stored.width + x - stored.left];
            }
        }
    }
}
