//! PNG decoding.

use std::io::{Cursor, ErrorKind};

use png::{ColorType, Decoder, DecodingError, Reader, Transformations};

use super::{
    damaged::damaged,
    pixels::{Pixels, room},
};
use crate::{Error, Result};

/// Deflate shrinks by at most 1,032 to 1, and a pixel takes at least a bit.
const MOST_PIXELS_PER_BYTE: u64 = 1032 * 8;

pub(super) struct Png<'a>(Reader<Cursor<&'a [u8]>>);

impl<'a> Png<'a> {
    pub(super) fn open(data: &'a [u8]) -> Result<Self> {
        Self::open_with(data, Transformations::normalize_to_color8())
    }

    /// Unless `conversion` leaves 8 bits in a sample, the decoded pixels' data must be unpacked.
    pub(super) fn open_with(data: &'a [u8], conversion: Transformations) -> Result<Self> {
        let mut decoder = Decoder::new(Cursor::new(data));
        decoder.set_transformations(conversion);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let png = Self(decoder.read_info().map_err(explain)?);
        let (height, width) = png.size();
        if height as u64 * width as u64 / MOST_PIXELS_PER_BYTE > data.len() as u64 {
            let cause = format!("{} bytes cannot hold {height} x {width} pixels", data.len());
            return Err(damaged("PNG", cause));
        }
        Ok(png)
    }

    pub(super) fn size(&self) -> (usize, usize) {
        (self.0.info().height as usize, self.0.info().width as usize)
    }

    /// What a stored pixel holds, and the bits in each of its samples.
    pub(super) fn stored_as(&self) -> (ColorType, usize) {
        (self.0.info().color_type, self.0.info().bit_depth as usize)
    }

    pub(super) fn exif(&self) -> Option<&[u8]> {
        self.0.info().exif_metadata.as_deref()
    }

    /// The transparent grey of an image with under 8 bits, scaled to 8. Only its low bits count, and
    /// the png crate compares all: Pillow writes 255 for white in a 1-bit image.
    fn transparent_gray(&self) -> Option<u8> {
        let info = self.0.info();
        let white = u8::MAX >> 8u8.checked_sub(info.bit_depth as u8).filter(|&spare| spare > 0)?;
        let stored = info.trns.as_deref().filter(|_| info.color_type == ColorType::Grayscale)?;
        Some((stored.first()? & white) * (255 / white))
    }

    pub(super) fn decode(mut self, buffer: &mut Vec<u8>) -> Result<Pixels<'_>> {
        let len = self.0.output_buffer_size().ok_or_else(|| damaged("PNG", "it is too large"))?;
        let (size, data) = (self.size(), room(buffer, len));
        let frame = self.0.next_frame(data).map_err(explain)?;
        if (frame.height as usize, frame.width as usize) != size {
            return Err(damaged("PNG", "its first frame is smaller than the image"));
        }
        self.0.finish().map_err(explain)?;
        if let Some(gray) = self.transparent_gray().filter(|_| frame.color_type.samples() == 2) {
            let pixels = data.as_chunks_mut::<2>().0.iter_mut();
            pixels.filter(|pixel| pixel[0] == gray).for_each(|pixel| pixel[1] = 0);
        }
        Ok(Pixels::whole(data, frame.color_type.samples(), size.1))
    }
}

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            damaged("PNG", "it is cut short")
        }
        error => damaged("PNG", error),
    }
}
