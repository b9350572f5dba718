//! Mixes the images of a batch, and their labels. Seeded results are a public promise, so no draw may change.

use std::fmt::Display;

use ndarray::{Array2, Array4, ArrayRef1, Ix2, s};

use super::{Float, crop::power};
use crate::{
    ElementRng, Error, Result,
    tensor::buffer::{reserve, shaped},
};

/// Blends each image of a batch with the one before it, and the first with the last, as torchvision does.
///
/// One weight is drawn for the batch, which should be shuffled. The layout of the images does not matter.
///
/// ```
/// use tensorfeed::{ElementRng, image::MixUp, ndarray::{Array4, array}};
///
/// let black_and_white = Array4::from_shape_fn((2, 8, 8, 3), |(image, ..)| image as f32);
/// let mixup = MixUp::new(10).alpha(0.2);
/// let (images, targets) = mixup.apply_with(black_and_white, &array![3, 5], &mut ElementRng::from_seed(7))?;
/// assert_eq!(targets.dim(), (2, 10));
/// assert_eq!(targets[[0, 5]], images[[0, 0, 0, 0]]); // The share of white.
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct MixUp(Mixing);

impl MixUp {
    /// For labels from 0 up to but without `classes`.
    ///
    /// # Panics
    ///
    /// If `classes` is zero.
    #[track_caller]
    pub fn new(classes: usize) -> Self {
        assert!(classes > 0, "there must be at least one class");
        Self(Mixing { classes, alpha: 1.0 })
    }

    /// The weight comes from Beta(`alpha`, `alpha`). It is 1 unless set, and less mixes less.
    ///
    /// # Panics
    ///
    /// Unless `alpha` is finite and above 0.
    #[track_caller]
    pub fn alpha(self, alpha: f64) -> Self {
        Self(self.0.with_alpha(alpha))
    }

    /// The mixed images, and targets of `(images, classes)` with each class's share in each image.
    ///
    /// # Errors
    ///
    /// A bad element, if a label is no class. `InvalidInput`, unless there is a label for each image.
    pub fn apply_with<F: Float, L: Copy + Display + TryInto<usize>>(
        &self,
        mut images: Array4<F>,
        labels: &ArrayRef1<L>,
        rng: &mut ElementRng,
    ) -> Result<(Array4<F>, Array2<f32>)> {
        let weight = self.0.draw_weight(rng);
        let targets = self.0.targets(images.dim().0, labels, weight)?;
        if images.is_empty() {
            return Ok((images, targets));
        } else if !images.is_standard_layout() {
            images = images.as_standard_layout().into_owned();
        }
        let len = images.len() / labels.len();
        let samples = images.as_slice_mut().expect("the layout is standard");
        // From the end, so that each image is blended with one that is still as it came.
        let last = samples[samples.len() - len..].to_vec();
        let mut backwards = samples.chunks_mut(len).rev().peekable();
        while let Some(image) = backwards.next() {
            blend(image, backwards.peek().map_or(&last[..], |before| before), weight);
        }
        Ok((images, targets))
    }
}

fn blend<F: Float>(image: &mut [F], other: &[F], weight: f64) {
    const AT_ONCE: usize = 512;
    let (weight, rest) = (weight as f32, (1.0 - weight) as f32);
    let mut buffers = [[0.0; AT_ONCE]; 2];
    for (image, other) in image.chunks_mut(AT_ONCE).zip(other.chunks(AT_ONCE)) {
        let [own, added] = buffers.each_mut().map(|buffer| &mut buffer[..image.len()]);
        F::widen(image, own);
        F::widen(other, added);
        own.iter_mut().zip(added).for_each(|(own, added)| *own = *own * weight + *added * rest);
        F::narrow(own, image);
    }
}

/// Gives each image of a batch a rectangle of the one before it, and the first one of the last, as
/// torchvision does.
///
/// One rectangle is drawn for the batch, which should be shuffled. The samples may have any type.
///
/// ```
/// use tensorfeed::{ElementRng, image::CutMix, ndarray::{Array4, Axis, array}};
///
/// let black_and_white = Array4::from_shape_fn((2, 3, 8, 8), |(image, ..)| image as f32);
/// let cutmix = CutMix::new(10).alpha(1.0).channels_first();
/// let (images, targets) = cutmix.apply_with(black_and_white, &array![3, 5], &mut ElementRng::from_seed(7))?;
/// assert_eq!(Some(targets[[0, 5]]), images.index_axis(Axis(0), 0).mean()); // The share of white.
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CutMix {
    mixing: Mixing,
    channels_first: bool,
}

impl CutMix {
    /// For labels from 0 up to but without `classes`, and images of `(height, width, channels)`.
    ///
    /// # Panics
    ///
    /// If `classes` is zero.
    #[track_caller]
    pub fn new(classes: usize) -> Self {
        Self { mixing: MixUp::new(classes).0, channels_first: false }
    }

    /// The rectangle's share of the area, before it is clipped, comes from Beta(`alpha`, `alpha`). It
    /// is 1 unless set.
    ///
    /// # Panics
    ///
    /// Unless `alpha` is finite and above 0.
    #[track_caller]
    pub fn alpha(self, alpha: f64) -> Self {
        Self { mixing: self.mixing.with_alpha(alpha), ..self }
    }

    /// Takes images of `(channels, height, width)`.
    pub fn channels_first(self) -> Self {
        Self { channels_first: true, ..self }
    }

    /// The mixed images, and targets of `(images, classes)` with each class's share of each image's area.
    ///
    /// # Errors
    ///
    /// As [`MixUp::apply_with`]. Also `InvalidInput` if the images have over 4 channels and would have
    /// at most 4 in the other layout.
    pub fn apply_with<T: Clone, L: Copy + Display + TryInto<usize>>(
        &self,
        mut images: Array4<T>,
        labels: &ArrayRef1<L>,
        rng: &mut ElementRng,
    ) -> Result<(Array4<T>, Array2<f32>)> {
        let (shape @ (count, first, _, last), weight) =
            (images.dim(), self.mixing.draw_weight(rng));
        let (axes, other_channels, advice) = match self.channels_first {
            true => ([0, 2, 3, 1], last, "leave out"),
            false => ([0, 1, 2, 3], first, "add"),
        };
        let mut pixels = images.view_mut().permuted_axes(axes);
        let (_, height, width, channels) = pixels.dim();
        if channels > 4 && other_channels <= 4 {
            return Err(Error::invalid(format!(
                "a batch of the shape {shape:?} would have {channels} channels: {advice} \
                 `CutMix::channels_first`"
            )));
        } else if pixels.is_empty() {
            return Ok((images, self.mixing.targets(count, labels, 1.0)?));
        }
        let [rows, columns] = [height, width].map(|len| {
            let centre = rng.below(len as u64) as usize;
            let reach = (0.5 * (1.0 - weight).sqrt() * len as f64) as usize;
            centre.saturating_sub(reach)..len.min(centre + reach)
        });
        let kept = 1.0 - (rows.len() * columns.len()) as f64 / (height * width) as f64;
        let targets = self.mixing.targets(count, labels, kept)?;
        let mut patches = pixels.slice_mut(s![.., rows, columns, ..]);
        // Swapping neighbours from the end moves each patch on by one, and the last to the front.
        for index in (1..count).rev() {
            let (mut before, mut own) =
                patches.multi_slice_mut((s![index - 1, .., .., ..], s![index, .., .., ..]));
            ndarray::Zip::from(&mut before).and(&mut own).for_each(std::mem::swap);
        }
        Ok((images, targets))
    }
}

#[derive(Clone, Copy, Debug)]
struct Mixing {
    classes: usize,
    alpha: f64,
}

impl Mixing {
    #[track_caller]
    fn with_alpha(self, alpha: f64) -> Self {
        assert!(alpha > 0.0 && alpha.is_finite(), "`alpha` must be finite and above 0");
        Self { alpha, ..self }
    }

    /// A draw from Beta(alpha, alpha) by the polar method, which here needs only square roots, and so is
    /// the same on every platform.
    fn draw_weight(self, rng: &mut ElementRng) -> f64 {
        loop {
            let [x, y] = [(); 2].map(|()| 2.0 * rng.fraction() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && x != 0.0 {
                let shrunk = any_power(square, 1.0 / self.alpha);
                let along = x * x * (1.0 - shrunk);
                return 0.5 + 0.5 * (along / (along + square * shrunk)).sqrt().copysign(x);
            }
        }
    }

    /// Each image has `weight` of its own class, and the rest of the class of the one before.
    fn targets<L: Copy + Display + TryInto<usize>>(
        self,
        images: usize,
        labels: &ArrayRef1<L>,
        weight: f64,
    ) -> Result<Array2<f32>> {
        let classes = self.classes;
        if labels.len() != images {
            let message = format!("there are {} labels for {images} images", labels.len());
            return Err(Error::invalid(message));
        }
        let mut shares =
            reserve(&[images, classes]).map_err(|error| Error::invalid(error.to_string()))?;
        shares.resize(images * classes, 0.0);
        let mut targets = shaped(Ix2(images, classes), shares);
        for (index, &label) in labels.iter().enumerate() {
            let class =
                label.try_into().ok().filter(|&class| class < classes).ok_or_else(|| {
                    let message = format!(
                        "the label {label} is none of the {classes} classes, which count from 0"
                    );
                    Error::bad_element(message).with_record(index as u64)
                })?;
            targets[[index, class]] += weight as f32;
            targets[[(index + 1) % images, class]] += (1.0 - weight) as f32;
        }
        Ok(targets)
    }
}

/// `base`, which is below 1, to a power above 0. Unlike `powf` and `powi`, it is the same everywhere.
fn any_power(base: f64, exponent: f64) -> f64 {
    let whole = (0..u64::BITS).rev().fold(1.0, |product, bit| {
        product * product * if (exponent as u64) >> bit & 1 == 1 { base } else { 1.0 }
    });
    whole * power(base, (exponent.fract() * u64::MAX as f64) as u64)
}
