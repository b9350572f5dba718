//! Folds crops, resizes and flips into one mapping from the output's pixels to the source's.

use std::{iter, ops::Range};

use super::{
    crop::{RandomResizedCrop, anywhere, central},
    pixels::Region,
};
use crate::{ElementRng, Error, Result};

#[derive(Clone, Debug)]
pub(super) enum Step {
    Resize((usize, usize)),
    ResizeShorter(usize),
    CenterCrop((usize, usize)),
    RandomCrop((usize, usize)),
    RandomResizedCrop(RandomResizedCrop),
    Flip,
    RandomFlip,
}

#[derive(Clone, Debug)]
pub(super) struct Mapping {
    pub(super) rows: Axis,
    pub(super) columns: Axis,
}

/// Output pixel `i` covers the source from `start + i * step` to `start + (i + 1) * step`.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub(super) start: f64,
    pub(super) step: f64,
    pub(super) len: usize,
    /// Whether the output then runs backwards.
    pub(super) flipped: bool,
    /// The source pixels that may be blended in: those that the last resize could see.
    visible: Range<usize>,
    /// `start` at the last resize, and the output pixels that crops have since taken from there on.
    resized_from: (f64, usize),
}

impl Mapping {
    pub(super) fn new(
        (height, width): (usize, usize),
        steps: &[Step],
        mut rng: Option<&mut ElementRng>,
    ) -> Result<Self> {
        let mut mapping = Self { rows: Axis::new(height), columns: Axis::new(width) };
        for step in steps {
            mapping.add(step, rng.as_deref_mut())?;
        }
        Ok(mapping)
    }

    fn add(&mut self, step: &Step, rng: Option<&mut ElementRng>) -> Result<()> {
        let (height, width) = self.size();
        match (step, rng) {
            (&Step::Resize(size), _) => self.resize(size),
            (&Step::ResizeShorter(side), _) => {
                let scaled = |len: usize| len.saturating_mul(side) / height.min(width);
                self.resize((scaled(height), scaled(width)));
            }
            (Step::RandomCrop(_) | Step::RandomResizedCrop(_) | Step::RandomFlip, None) => {
                return Err(needs_rng());
            }
            (&(Step::CenterCrop((h, w)) | Step::RandomCrop((h, w))), _)
                if h > height || w > width =>
            {
                return Err(Error::bad_element(format!(
                    "a crop of {h} x {w} does not fit in an image of {height} x {width}: put \
                     `resize_shorter` before it"
                )));
            }
            (&Step::CenterCrop((h, w)), _) => {
                self.crop(Region { rows: central(h, height), columns: central(w, width) });
            }
            (&Step::RandomCrop((h, w)), Some(rng)) => {
                let rows = anywhere(h, height, rng);
                self.crop(Region { rows, columns: anywhere(w, width, rng) });
            }
            (Step::RandomResizedCrop(crop), Some(rng)) => {
                self.crop(crop.draw(height, width, rng));
                self.resize(crop.size);
            }
            (Step::Flip, _) => self.columns.flipped ^= true,
            (Step::RandomFlip, Some(rng)) => self.columns.flipped ^= rng.chance(0.5),
        }
        Ok(())
    }

    fn crop(&mut self, region: Region) {
        self.rows.crop(region.rows);
        self.columns.crop(region.columns);
    }

    fn resize(&mut self, (height, width): (usize, usize)) {
        self.rows.resize(height);
        self.columns.resize(width);
    }

    pub(super) fn size(&self) -> (usize, usize) {
        (self.rows.len, self.columns.len)
    }

    /// Whether each output pixel is a source pixel as it stands.
    pub(super) fn is_exact(&self) -> bool {
        self.rows.is_exact() && self.columns.is_exact()
    }

    /// How many times smaller the source could be and still have a pixel for each of the output's.
    pub(super) fn surplus(&self) -> f64 {
        self.rows.step.min(self.columns.step)
    }

    /// Switches to a source that is `by` times smaller, after `padding` rows and columns have been
    /// put before it.
    pub(super) fn shrink_source(&mut self, by: usize, padding: (usize, usize)) {
        for (axis, padding) in [(&mut self.rows, padding.0), (&mut self.columns, padding.1)] {
            axis.start = (axis.start + padding as f64) / by as f64;
            axis.step /= by as f64;
            let Range { start, end } = axis.visible;
            axis.visible = (start + padding) / by..(end + padding).div_ceil(by);
        }
    }

    /// The source pixels that the output depends on.
    pub(super) fn region(&self) -> Region {
        Region { rows: self.rows.needed(), columns: self.columns.needed() }
    }

    /// What is left to do once the source has been cropped and resized.
    pub(super) fn only_flip(&self) -> Self {
        let columns = Axis { flipped: self.columns.flipped, ..Axis::new(self.columns.len) };
        Self { rows: Axis::new(self.rows.len), columns }
    }
}

pub(super) fn needs_rng() -> Error {
    Error::invalid(
        "this transform has a random step: put `with_rng(seed)` before the map, and call \
         `decode_with` or `apply_with`, or `decode_with_geometry` with `Some(rng)`",
    )
}

impl Axis {
    fn new(len: usize) -> Self {
        Self { start: 0.0, step: 1.0, len, flipped: false, visible: 0..len, resized_from: (0.0, 0) }
    }

    fn crop(&mut self, kept: Range<usize>) {
        let skipped = if self.flipped { self.len - kept.end } else { kept.start };
        self.start += skipped as f64 * self.step;
        self.resized_from.1 += skipped;
        self.len = kept.len();
    }

    fn resize(&mut self, len: usize) {
        self.visible = self.covered(0.0);
        self.resized_from = (self.start, 0);
        self.step = self.step * self.len as f64 / len as f64;
        self.len = len;
    }

    fn is_exact(&self) -> bool {
        self.step == 1.0 && self.start.fract() == 0.0
    }

    fn needed(&self) -> Range<usize> {
        self.covered(if self.is_exact() { 0.0 } else { self.step.max(1.0) })
    }

    /// The visible pixels under the output and `margin` beyond it. There is always one.
    fn covered(&self, margin: f64) -> Range<usize> {
        let Range { start: low, end: high } = self.visible;
        let start = ((self.start - margin) as usize).clamp(low, high - 1);
        let end = (self.start + self.len as f64 * self.step + margin).ceil() as usize;
        start..end.clamp(start + 1, high)
    }

    /// For each output pixel: the source pixel at or before its centre, counted from the start of
    /// the region, and the weight of the one after. That weight is 0 at the region's end.
    pub(super) fn taps(&self) -> impl Iterator<Item = (usize, f32)> {
        let needed = self.needed();
        let (first, last) = (needed.start as f64, (needed.end - 1) as f64);
        (0..self.len).map(move |index| {
            let index = if self.flipped { self.len - 1 - index } else { index };
            let centre = self.start + (index as f64 + 0.5) * self.step - 0.5;
            let offset = centre.clamp(first, last) - first;
            let before = offset as usize;
            (before, (offset - before as f64) as f32)
        })
    }

    /// For each output pixel, the source pixel under its centre.
    pub(super) fn nearest(&self) -> Vec<usize> {
        // Many centres lie exactly between two pixels. Adding up steps from where the resize began
        // rounds them as Pillow does, whatever was cropped since. The limit bounds that work.
        let (start, skipped) =
            if self.resized_from.1 < 1 << 20 { self.resized_from } else { (self.start, 0) };
        let first = start.fract() + 0.5 * self.step;
        let centres = iter::successors(Some(first), |centre| Some(centre + self.step));
        let pixel = |centre: f64| (start as usize + centre as usize).min(self.visible.end - 1);
        let mut pixels: Vec<_> = centres.skip(skipped).take(self.len).map(pixel).collect();
        if self.flipped {
            pixels.reverse();
        }
        pixels
    }

    /// Where the part of the source between two edges lies in the output, clipped to that.
    pub(super) fn project(&self, edges: [f32; 2]) -> [f32; 2] {
        let len = self.len as f64;
        let [low, high] =
            edges.map(|at| ((f64::from(at) - self.start) / self.step).clamp(0.0, len));
        if self.flipped { [len - high, len - low] } else { [low, high] }.map(|at| at as f32)
    }
}
