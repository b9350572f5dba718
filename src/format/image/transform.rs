//! The public recipe for preparing an image.

use ndarray::{Array2, Array3, ArrayRef3};

use super::{
    Channels, ColorJitter, Float, Geometry, RandomErasing, RandomResizedCrop,
    crop::checked_size,
    encoded::Opening,
    mapping::Step,
    mask::Mask,
    resample::Output,
    run::{Settings, Shape},
    writer::Writer,
};
use crate::{ElementRng, Result};

/// Turns an image into a model's input: an array of `T`, which is `u8` or a [`Float`].
///
/// Crops, resizes and flips apply in the order in which they are added, but run as one step: only
/// the part of a JPEG that they keep is decoded, and the pixels are resampled once. Where both
/// sides shrink by 2, 4 or 8 times or more, a JPEG is decoded at that fraction of its size.
/// Colour jitter, normalising and erasing follow in that order, wherever they are written.
///
/// One value serves any number of threads. Each keeps up to 16 MiB of buffers between calls.
///
/// ```
/// use tensorfeed::{image::{Channels, Transform}, ndarray::Array3};
///
/// let evaluate =
///     Transform::new(Channels::Rgb).resize_shorter(32).center_crop(28, 28).to_f32().channels_first();
/// let white = Array3::from_elem((48, 64, 3), 255);
/// assert_eq!(evaluate.apply(&white)?, Array3::from_elem((3, 28, 28), 1.0));
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Transform<T = u8> {
    pub(super) settings: Settings,
    pub(super) writer: Writer<T>,
}

impl Transform {
    /// A transform that only decodes, to `(height, width, channels)` samples from 0 to 255.
    pub fn new(channels: Channels) -> Self {
        let settings = Settings {
            channels,
            opening: Opening::DEFAULT,
            steps: Vec::new(),
            antialias: false,
            jitters: Vec::new(),
            erasings: Vec::new(),
            output: Output::PLAIN,
        };
        Self { settings, writer: Writer::U8 }
    }

    /// Gives `f32` samples from 0 to 1.
    #[doc(alias("convert_image_dtype", "ToTensor"))]
    pub fn to_f32(self) -> Transform<f32> {
        self.normalize([0.0], [1.0])
    }

    /// Gives `f32` samples of `(sample / 255 - mean) / std`.
    ///
    /// # Panics
    ///
    /// Unless there is one finite value for each channel, or one for all, and `std` is above 0.
    #[track_caller]
    pub fn normalize<const N: usize>(mut self, mean: [f32; N], std: [f32; N]) -> Transform<f32> {
        let (count, output) = (self.settings.channels.count(), &mut self.settings.output);
        assert!(N == 1 || N == count, "{N} means were given for {count} channels");
        assert!(
            mean.iter().chain(&std).all(|x| x.is_finite()) && std.iter().all(|&x| x > 0.0),
            "`mean` and `std` must be finite, and `std` above 0"
        );
        output.scale = std::array::from_fn(|channel| 1.0 / (255.0 * std[channel % N]));
        output.bias = std::array::from_fn(|channel| -mean[channel % N] / std[channel % N]);
        Transform { settings: self.settings, writer: Writer::F32 }
    }
}

impl Transform<f32> {
    /// Rounds each sample to the nearest `f16` or `bf16`, which need the feature `half-2`.
    ///
    /// ```
    /// # #[cfg(feature = "half-2")] {
    /// use half::bf16;
    /// use tensorfeed::{image::{Channels, Transform}, ndarray::array};
    ///
    /// let transform = Transform::new(Channels::Gray).normalize([0.5], [0.5]).cast::<bf16>();
    /// assert_eq!(transform.apply(&array![[[0], [255]]])?, array![[[bf16::NEG_ONE], [bf16::ONE]]]);
    /// # }
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    #[doc(alias("to_f16", "to_bf16", "half", "ToDtype"))]
    pub fn cast<F: Float>(self) -> Transform<F> {
        Transform { settings: self.settings, writer: Writer::rounding() }
    }
}

impl<T> Transform<T> {
    /// Resizes to `height` by `width`, bilinearly, as `tf.image.resize` does.
    ///
    /// # Panics
    ///
    /// If a side is zero.
    #[track_caller]
    pub fn resize(self, height: usize, width: usize) -> Self {
        self.then(Step::Resize(checked_size(height, width)))
    }

    /// Resizes so that the shorter side is `side`. The other keeps its proportion, rounded down.
    ///
    /// # Panics
    ///
    /// If `side` is zero.
    #[track_caller]
    pub fn resize_shorter(self, side: usize) -> Self {
        self.then(Step::ResizeShorter(checked_size(side, side).0))
    }

    /// Keeps the central `height` by `width` pixels. A smaller image is a bad element.
    ///
    /// # Panics
    ///
    /// If a side is zero.
    #[track_caller]
    #[doc(alias("central_crop", "centre_crop"))]
    pub fn center_crop(self, height: usize, width: usize) -> Self {
        self.then(Step::CenterCrop(checked_size(height, width)))
    }

    /// Keeps `height` by `width` pixels from a random place. A smaller image is a bad element.
    ///
    /// # Panics
    ///
    /// If a side is zero.
    #[track_caller]
    pub fn random_crop(self, height: usize, width: usize) -> Self {
        self.then(Step::RandomCrop(checked_size(height, width)))
    }

    /// Keeps a part of random area and shape, and resizes it.
    #[doc(alias("sample_distorted_bounding_box", "decode_and_crop_jpeg"))]
    pub fn random_resized_crop(self, crop: RandomResizedCrop) -> Self {
        self.then(Step::RandomResizedCrop(crop))
    }

    /// Swaps left and right.
    #[doc(alias = "flip_left_right")]
    pub fn flip(self) -> Self {
        self.then(Step::Flip)
    }

    /// Swaps left and right in half of the images.
    #[doc(alias = "random_flip_left_right")]
    pub fn random_flip(self) -> Self {
        self.then(Step::RandomFlip)
    }

    /// Changes colours at random. A number is how far brightness, contrast and saturation may each
    /// stray from 1, and [`ColorJitter`] has the other choices.
    ///
    /// ```
    /// use tensorfeed::{ElementRng, image::{Channels, Transform}, ndarray::array};
    ///
    /// let jitter = Transform::new(Channels::Rgb).color_jitter(0.4);
    /// let gray = jitter.apply_with(&array![[[100, 100, 100]]], &mut ElementRng::from_seed(7))?;
    /// assert!(gray.iter().all(|sample| (60..=140).contains(sample)));
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If a number is negative or not finite.
    #[track_caller]
    #[doc(alias(
        "colour_jitter",
        "random_brightness",
        "random_contrast",
        "random_saturation",
        "random_hue"
    ))]
    pub fn color_jitter(mut self, jitter: impl Into<ColorJitter>) -> Self {
        self.settings.jitters.push(jitter.into());
        self
    }

    /// Sets a random rectangle of the result to 0, which after [`normalize`](Transform::normalize) is
    /// the mean colour. A number is the probability, and [`RandomErasing`] has the other choices.
    ///
    /// ```
    /// use tensorfeed::{ElementRng, image::{Channels, Transform}, ndarray::Array3};
    ///
    /// let (erase, white) = (Transform::new(Channels::Gray).random_erasing(1.0), Array3::from_elem((9, 9, 1), 255));
    /// assert!(erase.apply_with(&white, &mut ElementRng::from_seed(7))?.iter().any(|&sample| sample == 0));
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If a number is not from 0 to 1.
    #[track_caller]
    #[doc(alias = "cutout")]
    pub fn random_erasing(mut self, erasing: impl Into<RandomErasing>) -> Self {
        self.settings.erasings.push(erasing.into());
        self
    }

    /// Shrinks by averaging all the pixels that an output pixel covers, as Pillow and torchvision
    /// do. It is slower, and rounds to whole samples before normalising.
    pub fn antialias(mut self) -> Self {
        self.settings.antialias = true;
        self
    }

    /// Turns and mirrors a JPEG, PNG or WebP as its EXIF orientation says, before any other step.
    /// An image with no valid orientation stays as it is, and so does an array.
    ///
    /// ```
    /// use tensorfeed::image::{self, Channels, Transform};
    ///
    /// # let photo = std::fs::read("tests/fixtures/ordinary/turned.jpg")?;
    /// let upright = Transform::new(Channels::Rgb).exif_orientation();
    /// assert_eq!(image::size(&photo)?, (4, 8));
    /// assert_eq!(upright.decode(&photo)?.dim(), (8, 4, 3));
    /// # Ok::<(), tensorfeed::BoxError>(())
    /// ```
    #[doc(alias("exif_transpose", "auto_orient", "apply_exif_orientation"))]
    pub fn exif_orientation(mut self) -> Self {
        self.settings.opening.obeys_exif = true;
        self
    }

    /// Gives arrays of `(channels, height, width)`.
    #[doc(alias("chw", "nchw"))]
    pub fn channels_first(mut self) -> Self {
        self.settings.output.channels_first = true;
        self
    }

    /// Refuses an image, or a result, of more pixels than this: 268,435,456 unless set.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_pixels(mut self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on pixels must be at least 1");
        self.settings.opening.max_pixels = limit as u64;
        self
    }

    /// Decodes a JPEG, PNG, WebP, BMP or GIF, and transforms it.
    ///
    /// # Errors
    ///
    /// A bad element, if the image is of another format, cut short, damaged, over
    /// [`max_pixels`](Self::max_pixels) or smaller than a crop. `InvalidInput`, if a step is
    /// random: use [`decode_with`](Self::decode_with).
    pub fn decode(&self, encoded: &[u8]) -> Result<Array3<T>> {
        Ok(self.decode_with_geometry(encoded, None)?.0)
    }

    /// As [`decode`](Self::decode), with random steps drawing from `rng`.
    pub fn decode_with(&self, encoded: &[u8], rng: &mut ElementRng) -> Result<Array3<T>> {
        Ok(self.decode_with_geometry(encoded, Some(rng))?.0)
    }

    /// Transforms pixels of `(height, width, channels)`: grey, grey and alpha, RGB or RGBA.
    ///
    /// # Errors
    ///
    /// A bad element, if the array is empty, has another number of channels, is over
    /// [`max_pixels`](Self::max_pixels) or is smaller than a crop. `InvalidInput`, if a step is
    /// random: use [`apply_with`](Self::apply_with).
    pub fn apply(&self, pixels: &ArrayRef3<u8>) -> Result<Array3<T>> {
        Ok(self.apply_with_geometry(pixels, None)?.0)
    }

    /// As [`apply`](Self::apply), with random steps drawing from `rng`. Clones of one generator
    /// give images of one size the same crop and flip. That would blend the classes of a mask, so
    /// for one use [`apply_with_geometry`](Self::apply_with_geometry).
    pub fn apply_with(&self, pixels: &ArrayRef3<u8>, rng: &mut ElementRng) -> Result<Array3<T>> {
        Ok(self.apply_with_geometry(pixels, Some(rng))?.0)
    }

    /// As [`decode`](Self::decode), or [`decode_with`](Self::decode_with) if there is an `rng`. It also
    /// gives the crops, resizes and flips that it made, for the image's masks and boxes. [`Geometry`]
    /// has an example.
    #[doc(alias("segmentation", "detection"))]
    pub fn decode_with_geometry(
        &self,
        encoded: &[u8],
        rng: Option<&mut ElementRng>,
    ) -> Result<(Array3<T>, Geometry)> {
        as_array(|out| self.settings.run_encoded(&self.writer, encoded, rng, out))
    }

    /// As [`decode_with_geometry`](Self::decode_with_geometry), for pixels that [`apply`](Self::apply)
    /// takes. [`Geometry::apply_boxes`] has an example.
    pub fn apply_with_geometry(
        &self,
        pixels: &ArrayRef3<u8>,
        rng: Option<&mut ElementRng>,
    ) -> Result<(Array3<T>, Geometry)> {
        as_array(|out| self.settings.run_decoded(&self.writer, pixels, rng, out))
    }

    /// Crops, resizes and flips a mask that has no image, as [`Geometry::decode_mask`] does one that has.
    ///
    /// ```
    /// use tensorfeed::{image::{Channels, Transform}, ndarray::array};
    ///
    /// # let png = std::fs::read("tests/fixtures/ordinary/palette_mask.png")?;
    /// let classes = Transform::new(Channels::Gray).resize(2, 3).decode_mask::<u8>(&png)?;
    /// assert_eq!(classes, array![[0, 1, 2], [15, 20, 255]]);
    /// # Ok::<(), tensorfeed::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`image::decode_mask`](super::decode_mask), and a bad element if the mask is smaller than a
    /// crop. `InvalidInput`, if a crop or a flip is random.
    pub fn decode_mask<M: TryFrom<u16>>(&self, encoded: &[u8]) -> Result<Array2<M>> {
        let Settings { opening, steps, .. } = &self.settings;
        let mask = Mask::open(encoded, *opening)?;
        let geometry = Geometry::draw(mask.size(), steps, *opening, None)?;
        geometry.sample_file(mask)
    }

    fn then(mut self, step: Step) -> Self {
        self.settings.steps.push(step);
        self
    }
}

fn as_array<T>(
    write: impl FnOnce(&mut Vec<T>) -> Result<(Shape, Geometry)>,
) -> Result<(Array3<T>, Geometry)> {
    let mut samples = Vec::new();
    let (shape, geometry) = write(&mut samples)?;
    Ok((Array3::from_shape_vec(shape, samples).expect("a sample for each place"), geometry))
}
