//! The public recipe for preparing an image.

use std::cell::Cell;

use fast_image_resize::Resizer;
use ndarray::{Array3, ArrayRef3};

use super::{
    Channels, RandomResizedCrop,
    crop::checked_size,
    encoded::Encoded,
    geometry::{Geometry, Step},
    orientation::Orientation,
    pixels::Pixels,
    resample::{self, Output},
};
use crate::{ElementRng, Error, Result};

const MAX_PIXELS: u64 = 1 << 28;
/// A thread frees buffers that one large image has grown beyond this.
const MOST_KEPT_BYTES: usize = 16 << 20;

/// Turns an image into a model's input: an array of `T`, which is `u8` or `f32`.
///
/// Crops, resizes and flips apply in the order in which they are added, but run as one step: only
/// the part of a JPEG that they keep is decoded, and the pixels are resampled once. Where both
/// sides shrink by 2, 4 or 8 times or more, a JPEG is decoded at that fraction of its size.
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
    channels: Channels,
    steps: Vec<Step>,
    antialias: bool,
    obeys_exif: bool,
    max_pixels: u64,
    output: Output,
    render: fn(Pixels<'_>, &Geometry, &Output, &mut Vec<T>),
}

impl Transform {
    /// A transform that only decodes, to `(height, width, channels)` samples from 0 to 255.
    pub fn new(channels: Channels) -> Self {
        Self {
            channels,
            steps: Vec::new(),
            antialias: false,
            obeys_exif: false,
            max_pixels: MAX_PIXELS,
            output: Output { scale: [1.0; 4], bias: [0.0; 4], channels_first: false },
            render: resample::to_u8,
        }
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
    pub fn normalize<const N: usize>(self, mean: [f32; N], std: [f32; N]) -> Transform<f32> {
        let Self { channels, steps, antialias, obeys_exif, max_pixels, mut output, .. } = self;
        let count = channels.count();
        assert!(N == 1 || N == count, "{N} means were given for {count} channels");
        assert!(
            mean.iter().chain(&std).all(|x| x.is_finite()) && std.iter().all(|&x| x > 0.0),
            "`mean` and `std` must be finite, and `std` above 0"
        );
        output.scale = std::array::from_fn(|channel| 1.0 / (255.0 * std[channel % N]));
        output.bias = std::array::from_fn(|channel| -mean[channel % N] / std[channel % N]);
        let render = resample::to_f32;
        Transform { channels, steps, antialias, obeys_exif, max_pixels, output, render }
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

    /// Shrinks by averaging all the pixels that an output pixel covers, as Pillow and torchvision
    /// do. It is slower, and rounds to whole samples before normalising.
    pub fn antialias(self) -> Self {
        Self { antialias: true, ..self }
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
    pub fn exif_orientation(self) -> Self {
        Self { obeys_exif: true, ..self }
    }

    /// Gives arrays of `(channels, height, width)`.
    #[doc(alias("chw", "nchw"))]
    pub fn channels_first(mut self) -> Self {
        self.output.channels_first = true;
        self
    }

    /// Refuses an image, or a result, of more pixels than this: 268,435,456 unless set.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_pixels(self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on pixels must be at least 1");
        Self { max_pixels: limit as u64, ..self }
    }

    /// Decodes a JPEG, PNG, WebP, BMP or GIF, and transforms it.
    ///
    /// # Errors
    ///
    /// A bad element, if the image is of another format, cut short, damaged, over
    /// [`max_pixels`](Self::max_pixels) or smaller than a crop. `InvalidInput`, if a step is
    /// random: use [`decode_with`](Self::decode_with).
    pub fn decode(&self, encoded: &[u8]) -> Result<Array3<T>> {
        as_array(|out| self.run_encoded(encoded, None, out))
    }

    /// As [`decode`](Self::decode), with random steps drawing from `rng`.
    pub fn decode_with(&self, encoded: &[u8], rng: &mut ElementRng) -> Result<Array3<T>> {
        as_array(|out| self.run_encoded(encoded, Some(rng), out))
    }

    /// Transforms pixels of `(height, width, channels)`: grey, grey and alpha, RGB or RGBA.
    ///
    /// # Errors
    ///
    /// A bad element, if the array is empty, has another number of channels, is over
    /// [`max_pixels`](Self::max_pixels) or is smaller than a crop. `InvalidInput`, if a step is
    /// random: use [`apply_with`](Self::apply_with).
    pub fn apply(&self, pixels: &ArrayRef3<u8>) -> Result<Array3<T>> {
        self.run_decoded(pixels, None)
    }

    /// As [`apply`](Self::apply), with random steps drawing from `rng`. Clones of one generator
    /// give images of one size the same crop and flip.
    pub fn apply_with(&self, pixels: &ArrayRef3<u8>, rng: &mut ElementRng) -> Result<Array3<T>> {
        self.run_decoded(pixels, Some(rng))
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Appends the samples to `out`.
    pub(super) fn run_encoded(
        &self,
        encoded: &[u8],
        rng: Option<&mut ElementRng>,
        out: &mut Vec<T>,
    ) -> Result<Shape> {
        let image = Encoded::open(encoded)?;
        let orientation =
            if self.obeys_exif { image.orientation() } else { Orientation::default() };
        let (height, width) = orientation.upright_size(image.size());
        let mut geometry = self.plan((height, width), rng)?;
        let shrink = image.shrink(geometry.surplus());
        geometry.shrink_source(shrink, orientation.padding((height, width), shrink));
        let (region, size) = (geometry.region(), (height.div_ceil(shrink), width.div_ceil(shrink)));
        with_buffers(|decoded, turned, buffers| {
            let stored = image.decode(&orientation.stored(&region, size), shrink, decoded)?;
            self.finish(orientation.turn(stored, &region, size, turned), geometry, buffers, out)
        })
    }

    fn run_decoded(
        &self,
        image: &ArrayRef3<u8>,
        rng: Option<&mut ElementRng>,
    ) -> Result<Array3<T>> {
        let (height, width, depth) = image.dim();
        let image = image.as_standard_layout();
        let Some(data) = image.as_slice().filter(|data| !data.is_empty() && depth <= 4) else {
            return Err(Error::bad_element(format!(
                "expected an image of (height, width, 1 to 4 channels), and found the shape \
                 ({height}, {width}, {depth})"
            )));
        };
        let geometry = self.plan((height, width), rng)?;
        let pixels = Pixels::whole(data, depth, width);
        as_array(|out| with_buffers(|_, _, buffers| self.finish(pixels, geometry, buffers, out)))
    }

    fn plan(&self, size: (usize, usize), rng: Option<&mut ElementRng>) -> Result<Geometry> {
        let check = |what, (height, width): (usize, usize)| {
            if (height as u64).saturating_mul(width as u64) <= self.max_pixels {
                return Ok(());
            }
            Err(Error::bad_element(format!(
                "{what} {height} x {width} pixels, and the limit is {}: raise \
                 `Transform::max_pixels` if that is meant",
                self.max_pixels
            )))
        };
        check("this image has", size)?;
        let geometry = Geometry::new(size, &self.steps, rng)?;
        check("resized, this image would have", geometry.size())?;
        Ok(geometry)
    }

    fn finish(
        &self,
        pixels: Pixels<'_>,
        mut geometry: Geometry,
        Buffers { converted, resized, resizer }: &mut Buffers,
        out: &mut Vec<T>,
    ) -> Result<Shape> {
        let mut pixels = pixels.convert(&geometry.region(), self.channels, converted);
        // An image that is only enlarged has nothing to average.
        if self.antialias && geometry.rows.step.max(geometry.columns.step) > 1.0 {
            pixels = resample::antialiased(pixels, &geometry, resizer, resized)?;
            geometry = geometry.only_flip();
        }
        let ((height, width), depth) = (geometry.size(), pixels.depth);
        let shape = if self.output.channels_first {
            (depth, height, width)
        } else {
            (height, width, depth)
        };
        out.reserve_exact(height * width * depth);
        (self.render)(pixels, &geometry, &self.output, out);
        Ok(shape)
    }
}

pub(super) type Shape = (usize, usize, usize);

fn as_array<T>(write: impl FnOnce(&mut Vec<T>) -> Result<Shape>) -> Result<Array3<T>> {
    let mut samples = Vec::new();
    let shape = write(&mut samples)?;
    Ok(Array3::from_shape_vec(shape, samples).expect("a sample for each place"))
}

#[derive(Default)]
struct Buffers {
    converted: Vec<u8>,
    resized: Vec<u8>,
    resizer: Resizer,
}

/// Lends out this thread's buffers: one to decode into, one to turn into, and the rest.
fn with_buffers<R>(work: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>, &mut Buffers) -> R) -> R {
    thread_local!(static KEPT: Cell<(Vec<u8>, Vec<u8>, Buffers)> = Cell::default());
    let (mut decoded, mut turned, mut buffers) = KEPT.take();
    let result = work(&mut decoded, &mut turned, &mut buffers);
    let Buffers { converted, resized, resizer } = &buffers;
    let bytes = decoded.len() + turned.len() + converted.len() + resized.len();
    if bytes + resizer.size_of_internal_buffers() <= MOST_KEPT_BYTES {
        KEPT.set((decoded, turned, buffers));
    }
    result
}
