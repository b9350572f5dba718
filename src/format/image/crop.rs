//! The choice of a random crop. Seeded crops are a public promise, so nothing here may change.

use std::ops::{Range, RangeInclusive};

use super::pixels::Region;
use crate::ElementRng;

/// A crop of random area and shape, resized to a fixed size, for
/// [`Transform::random_resized_crop`](super::Transform::random_resized_crop).
///
/// The area is uniform and the ratio is log-uniform, as in torchvision. If ten tries give no crop
/// that fits, the largest central one with an allowed ratio is taken. A seed gives the same crop on
/// every platform and in every release.
#[derive(Clone, Debug)]
#[must_use]
pub struct RandomResizedCrop {
    pub(super) size: (usize, usize),
    area: Range<f64>,
    ratio: Range<f64>,
}

impl RandomResizedCrop {
    /// Crops that become `height` by `width` pixels.
    ///
    /// # Panics
    ///
    /// If a side is zero.
    #[track_caller]
    pub fn new(height: usize, width: usize) -> Self {
        Self { size: checked_size(height, width), area: 0.08..1.0, ratio: 0.75..4.0 / 3.0 }
    }

    /// The share of the image that a crop covers: `0.08..=1.0` unless set.
    ///
    /// # Panics
    ///
    /// Unless `0 < start <= end <= 1`.
    #[track_caller]
    #[doc(alias("area_range", "scale"))]
    pub fn area(self, area: RangeInclusive<f64>) -> Self {
        Self { area: checked_area(area), ..self }
    }

    /// A crop's width divided by its height: 3/4 to 4/3 unless set.
    ///
    /// # Panics
    ///
    /// Unless `0 < start <= end`, and both are finite.
    #[track_caller]
    #[doc(alias = "aspect_ratio_range")]
    pub fn ratio(self, ratio: RangeInclusive<f64>) -> Self {
        Self { ratio: checked_ratio(ratio), ..self }
    }

    pub(super) fn draw(&self, height: usize, width: usize, rng: &mut ElementRng) -> Region {
        let Self { area, ratio, .. } = self;
        let size = (height, width);
        if let Some(region) = draw_rectangle(area, ratio, size, size, rng) {
            return region;
        }
        let h = ((width as f64 / ratio.start).round() as usize).clamp(1, height);
        let w = ((height as f64 * ratio.end).round() as usize).clamp(1, width);
        Region { rows: central(h, height), columns: central(w, width) }
    }
}

/// Tries ten times for a rectangle of at most `largest`, with a uniform share of the image's area and a
/// log-uniform ratio of width to height.
pub(super) fn draw_rectangle(
    area: &Range<f64>,
    ratio: &Range<f64>,
    (height, width): (usize, usize),
    largest: (usize, usize),
    rng: &mut ElementRng,
) -> Option<Region> {
    (0..10).find_map(|_| {
        let share = area.start + (area.end - area.start) * rng.fraction();
        let pixels = height as f64 * width as f64 * share;
        let ratio = ratio.start * power(ratio.end / ratio.start, rng.next_u64());
        let [h, w] = [pixels / ratio, pixels * ratio].map(|side| side.sqrt().round() as usize);
        ((1..=largest.0).contains(&h) && (1..=largest.1).contains(&w))
            .then(|| Region { rows: anywhere(h, height, rng), columns: anywhere(w, width, rng) })
    })
}

/// `base` to the power of `bits / 2^64`. Square roots are the same everywhere, and `powf` is not.
pub(super) fn power(base: f64, bits: u64) -> f64 {
    let (mut root, mut product) = (base, 1.0);
    for bit in (40..64).rev() {
        root = root.sqrt();
        product *= if bits >> bit & 1 == 1 { root } else { 1.0 };
    }
    product
}

pub(super) fn anywhere(len: usize, within: usize, rng: &mut ElementRng) -> Range<usize> {
    let start = rng.below((within - len) as u64 + 1) as usize;
    start..start + len
}

pub(super) fn central(len: usize, within: usize) -> Range<usize> {
    let start = (within - len) / 2;
    start..start + len
}

#[track_caller]
pub(super) fn checked_size(height: usize, width: usize) -> (usize, usize) {
    assert!(height > 0 && width > 0, "an image's height and width must be at least 1");
    (height, width)
}

#[track_caller]
pub(super) fn checked_area(area: RangeInclusive<f64>) -> Range<f64> {
    let (low, high) = area.into_inner();
    assert!(0.0 < low && low <= high && high <= 1.0, "an area must be above 0 and at most 1");
    low..high
}

#[track_caller]
pub(super) fn checked_ratio(ratio: RangeInclusive<f64>) -> Range<f64> {
    let (low, high) = ratio.into_inner();
    assert!(0.0 < low && low <= high && high.is_finite(), "a ratio must be a range above 0");
    low..high
}
