//! The choice of a rectangle to erase. Seeded results are a public promise, so no draw may change.

use std::ops::{Range, RangeInclusive};

use super::{crop::draw_rectangle, pixels::Region};
use crate::{ElementRng, Error, Result};

/// The rectangles that [`Transform::random_erasing`](super::Transform::random_erasing) sets to 0.
///
/// The area is uniform and the ratio is log-uniform, as in torchvision. If ten tries give no rectangle
/// that is both lower and narrower than the image, nothing is erased. A setting that is out of bounds
/// makes the transform fail with `InvalidInput`.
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
    /// Erases in this share of the images, from 0 to 1.
    pub fn new(probability: f64) -> Self {
        Self { probability, area: 0.02..0.33, ratio: 0.3..3.3 }
    }

    /// The share of the result that a rectangle covers, above 0 and at most 1: `0.02..=0.33` unless set.
    #[doc(alias = "scale")]
    pub fn area(self, area: RangeInclusive<f64>) -> Self {
        Self { area: *area.start()..*area.end(), ..self }
    }

    /// A rectangle's width divided by its height, above 0: `0.3..=3.3` unless set.
    pub fn ratio(self, ratio: RangeInclusive<f64>) -> Self {
        Self { ratio: *ratio.start()..*ratio.end(), ..self }
    }

    pub(super) fn draw(
        &self,
        size: (usize, usize),
        rng: &mut ElementRng,
    ) -> Result<Option<Region>> {
        let Self { probability, area, ratio } = self;
        let rises = |&Range { start, end }, most| 0.0 < start && start <= end && end <= most;
        let fault = if !(0.0..=1.0).contains(probability) {
            format!("probability {probability}: give one from 0 to 1")
        } else if !rises(area, 1.0) {
            format!("area {}..={}: give a rising range above 0 and up to 1", area.start, area.end)
        } else if !rises(ratio, f64::MAX) {
            format!("ratio {}..={}: give a rising, finite range above 0", ratio.start, ratio.end)
        } else if rng.chance(*probability) {
            return Ok(draw_rectangle(area, ratio, size, (size.0 - 1, size.1 - 1), rng));
        } else {
            return Ok(None);
        };
        Err(Error::invalid(format!("`random_erasing` has the {fault}")))
    }
}

impl From<f64> for RandomErasing {
    fn from(probability: f64) -> Self {
        Self::new(probability)
    }
}
