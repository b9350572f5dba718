//! A contact sheet: small copies of images, in rows.

use tensorfeed::{
    image::{self, Channels, Transform},
    ndarray::{Array3, s},
};

use crate::{
    Result,
    value::{Misfit, Value},
};

/// The longer side of each copy, and the space around it.
const SIDE: usize = 128;
const MARGIN: usize = 2;
const MOST_IMAGES: usize = 1024;
const BACKGROUND: u8 = 32;

#[derive(Default)]
pub(crate) struct Sheet(Vec<Array3<u8>>);

impl Sheet {
    /// Takes every binary value that starts as an image does.
    pub(crate) fn add_images_of(&mut self, record: &Value) -> Result {
        let added = record.each_leaf(&mut |leaf| {
            let Value::Bytes(encoded) = leaf else { return Ok(()) };
            let Ok((height, width)) = image::size(encoded) else { return Ok(()) };
            if self.0.len() == MOST_IMAGES {
                return Err(Misfit::new(format!("a sheet holds {MOST_IMAGES} images: lower -n")));
            }
            let scaled = |side: usize| (side * SIDE / height.max(width).max(1)).max(1);
            let shrink = Transform::new(Channels::Rgb).resize(scaled(height), scaled(width));
            let copy = shrink.antialias().decode(encoded);
            self.0.push(copy.map_err(|error| Misfit::new(error.to_string()))?);
            Ok(())
        });
        Ok(added.map_err(|misfit| misfit.to_string())?)
    }

    pub(crate) fn into_png(self) -> Result<Vec<u8>> {
        if self.0.is_empty() {
            return Err(
                "these records hold no JPEG, PNG, WebP, GIF or BMP image for a sheet".into()
            );
        }
        let (columns, cell) = ((self.0.len() - 1).isqrt() + 1, SIDE + 2 * MARGIN);
        let (height, width) = (self.0.len().div_ceil(columns) * cell, columns * cell);
        let mut pixels = Array3::from_elem((height, width, 3), BACKGROUND);
        for (place, copy) in self.0.iter().enumerate() {
            let (high, wide, _) = copy.dim();
            let top = place / columns * cell + (cell - high) / 2;
            let left = place % columns * cell + (cell - wide) / 2;
            pixels.slice_mut(s![top..top + high, left..left + wide, ..]).assign(copy);
        }
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels.into_raw_vec_and_offset().0)?;
        writer.finish()?;
        Ok(file)
    }
}
