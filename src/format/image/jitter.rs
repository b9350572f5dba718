//! Random changes of colour. Seeded results are a public promise, so neither draws nor arithmetic may change.

use std::ops::RangeInclusive;

use crate::ElementRng;

const WHITE: f32 = 255.0;
/// The weights of red, green and blue in grey, as torchvision has them.
const GRAY: [f32; 3] = [0.2989, 0.587, 0.114];

/// Ranges of colour changes, for [`Transform::color_jitter`](super::Transform::color_jitter).
///
/// Each image gets a uniform draw from each range, and the changes apply in a random order, with the
/// arithmetic that torchvision uses for floats. Alpha stays as it is. A grey image has no saturation or
/// hue.
///
/// ```
/// use tensorfeed::{ElementRng, image::{Channels, ColorJitter, Transform}, ndarray::array};
///
/// let jitter = ColorJitter::new().brightness(0.5..=0.5).hue(0.5..=0.5);
/// let jitter = jitter.contrast(1.0..=1.0).saturation(1.0..=1.0); // 1 changes nothing.
/// let transform = Transform::new(Channels::Rgb).color_jitter(jitter);
/// let dark_cyan = transform.apply_with(&array![[[200, 0, 0]]], &mut ElementRng::from_seed(7))?;
/// assert_eq!(dark_cyan, array![[[0, 100, 100]]]);
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ColorJitter {
    brightness: RangeInclusive<f64>,
    contrast: RangeInclusive<f64>,
    saturation: RangeInclusive<f64>,
    hue: RangeInclusive<f64>,
}

default_is_new!(ColorJitter);

impl ColorJitter {
    /// A jitter that changes nothing yet.
    pub fn new() -> Self {
        Self::from(0.0)
    }

    /// The factor on each sample, such as `0.6..=1.4`. 0 gives black.
    ///
    /// # Panics
    ///
    /// Unless `0 <= start <= end`, and both are finite.
    #[track_caller]
    pub fn brightness(self, factor: RangeInclusive<f64>) -> Self {
        Self { brightness: checked_factor(factor), ..self }
    }

    /// The factor on each sample's distance from the image's mean grey.
    ///
    /// # Panics
    ///
    /// Unless `0 <= start <= end`, and both are finite.
    #[track_caller]
    pub fn contrast(self, factor: RangeInclusive<f64>) -> Self {
        Self { contrast: checked_factor(factor), ..self }
    }

    /// The factor on each sample's distance from its pixel's grey.
    ///
    /// # Panics
    ///
    /// Unless `0 <= start <= end`, and both are finite.
    #[track_caller]
    pub fn saturation(self, factor: RangeInclusive<f64>) -> Self {
        Self { saturation: checked_factor(factor), ..self }
    }

    /// The turn of the colour wheel. A third takes red to green.
    ///
    /// # Panics
    ///
    /// Unless `-0.5 <= start <= end <= 0.5`.
    #[track_caller]
    pub fn hue(self, turn: RangeInclusive<f64>) -> Self {
        let (low, high) = turn.clone().into_inner();
        assert!(
            -0.5 <= low && low <= high && high <= 0.5,
            "a hue must be a range within -0.5..=0.5"
        );
        Self { hue: turn, ..self }
    }

    pub(super) fn draw(&self, rng: &mut ElementRng) -> impl Iterator<Item = Adjustment> {
        let mut draw = |range: &RangeInclusive<f64>| {
            (range.start() + (range.end() - range.start()) * rng.fraction()) as f32
        };
        let mut adjustments = [
            Adjustment::Brightness(draw(&self.brightness)),
            Adjustment::Contrast(draw(&self.contrast)),
            Adjustment::Saturation(draw(&self.saturation)),
            Adjustment::Hue(draw(&self.hue)),
        ];
        for last in (1..adjustments.len()).rev() {
            adjustments.swap(last, rng.below(last as u64 + 1) as usize);
        }
        adjustments.into_iter().filter(|adjustment| !adjustment.changes_nothing())
    }
}

#[track_caller]
fn checked_factor(factor: RangeInclusive<f64>) -> RangeInclusive<f64> {
    let (low, high) = factor.clone().into_inner();
    let is_valid = 0.0 <= low && low <= high && high <= f32::MAX.into();
    assert!(is_valid, "a factor must be a finite range from 0 up");
    factor
}

/// Brightness, contrast and saturation from `1 - amount`, or 0 if that is more, to `1 + amount`.
///
/// # Panics
///
/// Unless `amount` is finite and at least 0.
impl From<f64> for ColorJitter {
    #[track_caller]
    fn from(amount: f64) -> Self {
        let factor = checked_factor((1.0 - amount).max(0.0)..=1.0 + amount);
        let (brightness, contrast) = (factor.clone(), factor.clone());
        Self { brightness, contrast, saturation: factor, hue: 0.0..=0.0 }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Adjustment {
    Brightness(f32),
    Contrast(f32),
    Saturation(f32),
    Hue(f32),
}

impl Adjustment {
    fn changes_nothing(self) -> bool {
        matches!(
            self,
            Self::Brightness(1.0) | Self::Contrast(1.0) | Self::Saturation(1.0) | Self::Hue(0.0)
        )
    }

    /// `planes` are grey, RGB or RGBA, with samples from 0 to 255.
    #[inline(always)]
    pub(super) fn apply(self, planes: &mut [&mut [f32]]) {
        let colors = planes.len().min(3);
        match (self, &mut planes[..colors]) {
            (Self::Brightness(factor), planes) => scale_all(planes, 0.0, factor),
            (Self::Contrast(factor), planes) => {
                let mean = match planes {
                    [r, g, b] => gray([mean(r), mean(g), mean(b)]),
                    _ => mean(planes[0]),
                };
                scale_all(planes, mean, factor);
            }
            (Self::Saturation(factor), [r, g, b]) => map_pixels([r, g, b], |[r, g, b]| {
                let gray = gray([r, g, b]);
                [scale(r, gray, factor), scale(g, gray, factor), scale(b, gray, factor)]
            }),
            (Self::Hue(turn), [r, g, b]) => {
                let sixths = 6.0 * if turn < 0.0 { turn + 1.0 } else { turn };
                map_pixels([r, g, b], |pixel| turn_hue(pixel, sixths));
            }
            (Self::Saturation(_) | Self::Hue(_), _) => {}
        }
    }
}

#[inline(always)]
fn scale_all(planes: &mut [&mut [f32]], from: f32, factor: f32) {
    for plane in planes {
        for sample in plane.iter_mut() {
            *sample = scale(*sample, from, factor);
        }
    }
}

#[inline(always)]
fn map_pixels([r, g, b]: [&mut [f32]; 3], change: impl Fn([f32; 3]) -> [f32; 3]) {
    for ((r, g), b) in r.iter_mut().zip(g).zip(b) {
        [*r, *g, *b] = change([*r, *g, *b]);
    }
}

/// Multiplies the distance of `sample` from `from`.
fn scale(sample: f32, from: f32, factor: f32) -> f32 {
    min(max(from + (sample - from) * factor, 0.0), WHITE)
}

fn gray([r, g, b]: [f32; 3]) -> f32 {
    GRAY[0] * r + GRAY[1] * g + GRAY[2] * b
}

/// Adds in a fixed order that vectorises, and in parts that are too short to lose digits.
fn mean(plane: &[f32]) -> f32 {
    let sums = plane.chunks(1024).map(|part| {
        let ((vectors, rest), mut lanes) = (part.as_chunks::<16>(), [0.0; 16]);
        for vector in vectors {
            lanes.iter_mut().zip(vector).for_each(|(lane, sample)| *lane += sample);
        }
        f64::from(lanes.iter().chain(rest).sum::<f32>())
    });
    (sums.sum::<f64>() / plane.len() as f64) as f32
}

/// Goes through HSV, to turn by 0 to 6 `sixths` of the wheel. The hue is kept multiplied by the
/// chroma, which saves a division and needs no special case for grey.
#[inline(always)]
fn turn_hue([r, g, b]: [f32; 3], sixths: f32) -> [f32; 3] {
    let value = max(max(r, g), b);
    let chroma = value - min(min(r, g), b);
    let (near_red, near_green, near_blue) = (g - b, b - r + 2.0 * chroma, r - g + 4.0 * chroma);
    let others = if value == g { near_green } else { near_blue };
    let hue = if value == r { near_red } else { others } + sixths * chroma;
    // From -1 to 5 sixths, with red at 0, green at 2 and blue at 4.
    let hue = hue - if hue >= 5.0 * chroma { 6.0 * chroma } else { 0.0 };
    // A channel is full within one sixth of its own hue, and fades over the next.
    let channel = |distance: f32| value - min(max(distance - chroma, 0.0), chroma);
    [
        channel(min(hue.abs(), 6.0 * chroma - hue)),
        channel((hue - 2.0 * chroma).abs()),
        channel(min((hue - 4.0 * chroma).abs(), hue + 2.0 * chroma)),
    ]
}

/// One instruction, which `f32::min` is not, since that looks out for NaN.
fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
