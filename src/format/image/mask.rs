//! Reads the numbers that a PNG stores, without taking them for colours.

use ndarray::Array2;
use png::{ColorType, Transformations};

use super::{
    encoded::{Encoded, Opening},
    orientation::Orientation,
    png::Png,
};
use crate::{Error, Result};

/// A mask whose size is known, and whose values are not yet decoded.
pub(super) struct Mask<'a> {
    png: Png<'a>,
    orientation: Orientation,
}

impl<'a> Mask<'a> {
    pub(super) fn open(data: &'a [u8], opening: Opening) -> Result<Self> {
        let (found, advice) = match Encoded::open(data)? {
            Encoded::Jpeg(_) => {
                ("JPEG", "its compression has changed the values, so get the original")
            }
            Encoded::Other(other) => (other.name, "convert it to one"),
            Encoded::Png(png) => match png.stored_as().0 {
                ColorType::Grayscale | ColorType::Indexed => {
                    let orientation = opening.orientation(png.exif());
                    let png = Png::open_with(data, Transformations::IDENTITY)?;
                    return Ok(Self { png, orientation });
                }
                ColorType::GrayscaleAlpha => ("PNG with an alpha channel", "save it without"),
                ColorType::Rgb | ColorType::Rgba => (
                    "PNG in colour",
                    "read it with `image::decode`, look up each colour's class, and pass those to \
                     `Geometry::apply_mask`",
                ),
            },
        };
        Err(Error::bad_element(format!(
            "a mask must be a grey or palette PNG, and this is a {found}: {advice}"
        )))
    }

    pub(super) fn size(&self) -> (usize, usize) {
        self.orientation.upright_size(self.png.size())
    }

    pub(super) fn decode(self) -> Result<Array2<u16>> {
        let ((height, width), (_, bits)) = (self.png.size(), self.png.stored_as());
        let mut buffer = Vec::new();
        let stored = self.png.decode(&mut buffer)?.data;
        let mut values = Vec::with_capacity(height * width);
        // Each row starts a new byte, and fills its bytes from the high end.
        for row in stored.chunks((width * bits).div_ceil(8)) {
            match bits {
                16 => values.extend(row.as_chunks().0.iter().copied().map(u16::from_be_bytes)),
                8 => values.extend(row.iter().copied().map(u16::from)),
                _ => values.extend((0..width).map(|x| {
                    let at = x * bits;
                    u16::from(row[at / 8] << (at % 8) >> (8 - bits))
                })),
            }
        }
        let values = Array2::from_shape_vec((height, width), values);
        Ok(self.orientation.turn_array(values.expect("a value for each pixel")))
    }
}
