//! Images with all 16 bits of their samples.

use ndarray::{Array3, Ix3};
use png::Transformations;

use super::{
    Channels, Transform,
    encoded::{Encoded, Opening},
    pixels::luma,
    png::Png,
};
use crate::{
    Result,
    tensor::buffer::{reserve, shaped},
};

/// As [`decode`](super::decode), with samples from 0 to 65,535, so that a 16-bit PNG loses nothing.
///
/// The samples of any other image are multiplied by 257, so that white stays white.
/// [`decode_mask`](super::decode_mask) never scales.
///
/// ```
/// use tensorfeed::{image::{self, Channels}, ndarray::array};
///
/// # let png = std::fs::read("tests/fixtures/ordinary/depth.png")?;
/// let samples = image::decode_u16(&png, Channels::Gray)?;
/// assert_eq!(samples, array![[[0], [7], [200]], [[255], [1234], [4095]]]);
/// # Ok::<(), tensorfeed::BoxError>(())
/// ```
///
/// # Errors
///
/// As [`decode`](super::decode).
#[doc(alias = "uint16")]
pub fn decode_u16(encoded: &[u8], channels: Channels) -> Result<Array3<u16>> {
    if !matches!(Encoded::open(encoded)?, Encoded::Png(png) if png.stored_as().1 == 16) {
        let narrow = Transform::new(channels).decode(encoded)?;
        return Ok(narrow.mapv(|sample| u16::from(sample) * 257));
    }
    let png = Png::open_with(encoded, Transformations::EXPAND)?;
    let ((height, width), depth) = (png.size(), channels.count());
    Opening::DEFAULT.check_size("this image has", (height, width))?;
    let mut buffer = Vec::new();
    let stored = png.decode(&mut buffer)?;
    let mut samples = reserve(&[height, width, depth])?;
    for pixel in stored.data.as_chunks().0.chunks(stored.depth) {
        let rgba = match *pixel {
            [v] => [v, v, v, [255; 2]],
            [v, alpha] => [v, v, v, alpha],
            [r, g, b] => [r, g, b, [255; 2]],
            _ => [pixel[0], pixel[1], pixel[2], pixel[3]],
        };
        let rgba = rgba.map(u16::from_be_bytes);
        match channels {
            Channels::Gray => samples.push(luma(rgba) as u16),
            Channels::Rgb | Channels::Rgba => samples.extend(&rgba[..depth]),
        }
    }
    Ok(shaped(Ix3(height, width, depth), samples))
}
