//! The choice of a rectangle to erase. Seeded results are a public promise, so no draw may change.

use std::ops::{Range, RangeInclusive};

use super::{
    crop::{checked_area, checked_ratio, draw_rectangle},
    pixels::Region,
};
use crate::ElementRng;

/// The rectangles that [`Transform::random_erasing`](super::Transform::random_erasing) sets to 0.
///
/// The area is uniform and the ratio is log-uniform, as in torchvision. If ten tries give no rectangle
/// that is both lower and narrower than the image, nothing is erased.
///
/// ```
/// use tensorfeed::{ElementRng, image::{Channels, RandomErasing, Transform}, ndarray::Array3};
///
/// let square = RandomErasing::new(1.0).area(0.25..=0.25).ratio(1.0..=1.0);
/// let transform = Transform::new(Channels::Gray).random_erasing(square);
/// let erased = transform.apply_with(&Array3::ones((8, 8, 1)), &mut ElementRng::from_seed(7))?;
/// assert_eq!(erased.sum(), 48);
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RandomErasing {
    probability: f64,
    area: Range<f64>,
    ratio: Range<f64>,
}

impl RandomErasing {
    /// Erases in this share of the images.
    ///
    /// # Panics
    ///
    /// Unless `probability` is from 0 to 1.
    #[track_caller]
    pub fn new(probability: f64) -> Self {
        assert!((0.0..=1.0).contains(&probability), "a probability must be from 0 to 1");
        Self { probability, area: 0.02..0.33, ratio: 0.3..3.3 }
    }

    /// The share of the result that a rectangle covers: `0.02..=0.33` unless set.
    ///
    /// # Panics
    ///
    /// Unless `0 < start <= end <= 1`.
    #[track_caller]
    #[doc(alias = "scale")]
    pub fn area(self, area: RangeInclusive<f64>) -> Self {
        Self { area: checked_area(area), ..self }
    }

    /// A rectangle's width divided by its height: `0.3..=3.3` unless set.
    ///
    /// # Panics
    ///
    /// Unless `0 < start <= end`, and both are finite.
    #[track_caller]
    pub fn ratio(self, ratio: RangeInclusive<f64>) -> Self {
        Self { ratio: checked_ratio(ratio), ..self }
    }

    pub(super) fn draw(&self, size: (usize, usize), rng: &mut ElementRng) -> Option<Region> {
        if !rng.chance(self.probability) {
            return None;
        }
        draw_rectangle(&self.area, &self.ratio, size, (size.0 - 1, size.1 - 1), rng)
    }
}

impl From<f64> for RandomErasing {
    #[track_caller]
    fn from(probability: f64) -> Self {
        Self::new(probability)
    }
}
