//! JPEG, PNG, WebP, BMP and GIF images as arrays: decoding, resizing, augmenting and normalising.
//!
//! [`decode`] gives an image's pixels. A [`Transform`] also prepares them for a model, and decodes
//! no more than it needs. Both keep a core busy, so call them in `try_par_map`. A [`Geometry`]
//! takes masks and boxes along, and [`MixUp`] and [`CutMix`] work on batches.
//!
//! ```no_run
//! use tensorfeed::image::{Channels, RandomResizedCrop, Transform};
//!
//! let train = Transform::new(Channels::Rgb)
//!     .random_resized_crop(RandomResizedCrop::new(224, 224))
//!     .random_flip()
//!     .normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
//!     .channels_first();
//! ```
//!
//! Sizes are `(height, width)`, like the arrays' axes. The format is found from the content. Pixels
//! come as they are stored: colour profiles and gamma are not applied, and EXIF orientation only
//! [on request](Transform::exif_orientation). An animation gives its first frame.

mod batch;
mod crop;
mod damaged;
mod encoded;
mod erasing;
mod float;
mod folders;
mod geometry;
mod jitter;
mod jpeg;
mod mapping;
mod mask;
mod mixing;
mod orientation;
mod other_formats;
mod pixels;
mod png;
mod resample;
mod run;
mod sixteen_bit;
mod transform;
#[cfg(feature = "turbojpeg")]
mod turbo;
mod vectors;
mod writer;
#[cfg(not(feature = "turbojpeg"))]
mod zune;

use ndarray::{Array2, Array3};

pub use self::{
    crop::RandomResizedCrop,
    erasing::RandomErasing,
    float::Float,
    folders::ClassFolders,
    geometry::Geometry,
    jitter::ColorJitter,
    mixing::{CutMix, MixUp},
    pixels::Channels,
    sixteen_bit::decode_u16,
    transform::Transform,
};
use crate::Result;

/// Decodes a JPEG, PNG, WebP, BMP or GIF to an array of `(height, width, channels)`.
///
/// This is `Transform::new(channels).decode(encoded)`; see [`Transform::decode`] for the errors. It
/// gives colours, so read classes with [`decode_mask`].
///
/// ```
/// use tensorfeed::image::{self, Channels};
///
/// # let mut red_png = Vec::new();
/// # let mut encoder = png::Encoder::new(&mut red_png, 3, 2);
/// # encoder.set_color(png::ColorType::Rgb);
/// # encoder.write_header()?.write_image_data(&[255, 0, 0].repeat(6))?;
/// let pixels = image::decode(&red_png, Channels::Gray)?;
/// assert_eq!(pixels.dim(), (2, 3, 1));
/// assert_eq!(pixels[[0, 0, 0]], 76);
/// # Ok::<(), tensorfeed::BoxError>(())
/// ```
#[doc(alias(
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_webp",
    "decode_bmp",
    "decode_gif"
))]
pub fn decode(encoded: &[u8], channels: Channels) -> Result<Array3<u8>> {
    Transform::new(channels).decode(encoded)
}

/// The numbers that a grey or palette PNG stores, such as classes or depths, as `(height, width)`.
///
/// A palette is not looked up, and samples of 1 to 16 bits are not scaled. `M` is any number type,
/// such as `u8`, `u16`, `i64` or `f32`. [`Geometry::decode_mask`] also makes a mask follow its image.
///
/// ```
/// use tensorfeed::{image, ndarray::array};
///
/// # let depth_png = std::fs::read("tests/fixtures/ordinary/depth.png")?;
/// assert_eq!(image::decode_mask::<u16>(&depth_png)?, array![[0, 7, 200], [255, 1234, 4095]]);
/// # Ok::<(), tensorfeed::BoxError>(())
/// ```
///
/// # Errors
///
/// A bad element, if the file is of another format, has colour or alpha channels, is damaged or too
/// large, or holds a value that is no `M`.
#[doc(alias("palette", "label_map", "depth"))]
pub fn decode_mask<M: TryFrom<u16>>(encoded: &[u8]) -> Result<Array2<M>> {
    Transform::new(Channels::Gray).decode_mask(encoded)
}

/// The `(height, width)` of an image as it is stored, without decoding its pixels.
///
/// # Errors
///
/// A bad element, if the data is of another format, its headers are damaged, or it is a cut JPEG
/// or WebP.
#[doc(alias = "extract_jpeg_shape")]
pub fn size(encoded: &[u8]) -> Result<(usize, usize)> {
    encoded::Encoded::open(encoded).map(|image| image.size())
}

/// The entry point for coverage-guided fuzzing. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(data: &[u8]) {
    let whole = Transform::new(Channels::Rgb).max_pixels(1 << 18);
    if let Ok(pixels) = whole.decode(data) {
        assert_eq!(size(data).ok(), Some((pixels.dim().0, pixels.dim().1)));
        _ = decode_u16(data, Channels::Gray);
    }
    let part = whole.exif_orientation().resize_shorter(9).center_crop(5, 5);
    _ = (part.decode(data), part.decode_mask::<u8>(data));
}
