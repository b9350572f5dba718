//! WebP, BMP and GIF, which the image crate decodes whole.

use std::io::{Cursor, ErrorKind};

use image::{
    ImageDecoder, ImageError, ImageResult, Limits,
    codecs::{bmp::BmpDecoder, gif::GifDecoder, webp::WebPDecoder},
};

use super::{
    damaged::damaged,
    pixels::{Pixels, room},
};
use crate::{Error, Result};

/// A GIF's frame can reach beyond the image, and may take this many more bytes.
const MOST_OVERHANG_BYTES: u64 = 16 << 20;

pub(super) struct OtherFormat<'a> {
    pub(super) name: &'static str,
    decoder: Box<dyn ImageDecoder + 'a>,
    pub(super) exif: Option<&'a [u8]>,
}

impl<'a> OtherFormat<'a> {
    pub(super) fn bmp(data: &'a [u8]) -> Result<Self> {
        Self::new("BMP", BmpDecoder::new(Cursor::new(data)))
    }

    pub(super) fn gif(data: &'a [u8]) -> Result<Self> {
        Self::new("GIF", GifDecoder::new(Cursor::new(data)))
    }

    /// The decoder trusts the sizes of chunks and frames, and makes up the end of a cut file.
    pub(super) fn webp(data: &'a [u8]) -> Result<Self> {
        let (_, content, _) = split_chunk(data)?;
        let checked = &data[..8 + content.len()];
        let mut webp = Self::new("WebP", WebPDecoder::new(Cursor::new(checked)))?;
        let mut rest = content.get(4..).unwrap_or_default();
        while rest.len() >= 8 {
            let (name, body, after) = split_chunk(rest)?;
            rest = match (name, body) {
                // A frame of an animation has chunks of its own, after its place and its duration.
                (b"ANMF", _) if body.len() >= 16 => &rest[8 + 16..],
                (b"VP8 ", &[_, _, _, _, _, _, w0, w1, h0, h1, ..]) => {
                    let side = |bytes| usize::from(u16::from_le_bytes(bytes) & 0x3FFF);
                    if side([h0, h1]) > webp.size().0 || side([w0, w1]) > webp.size().1 {
                        return Err(damaged("WebP", "a frame is larger than the image"));
                    }
                    after
                }
                (b"EXIF", _) => {
                    webp.exif.get_or_insert(body);
                    after
                }
                _ => after,
            };
        }
        Ok(webp)
    }

    fn new(name: &'static str, decoder: ImageResult<impl ImageDecoder + 'a>) -> Result<Self> {
        let mut decoder = decoder.map_err(|error| explain(name, error))?;
        if decoder.total_bytes() == 0 {
            return Err(damaged(name, "it gives no size"));
        }
        let mut limits = Limits::no_limits();
        limits.max_alloc = Some(decoder.total_bytes().saturating_add(MOST_OVERHANG_BYTES));
        decoder.set_limits(limits).map_err(|error| explain(name, error))?;
        Ok(Self { name, decoder: Box::new(decoder), exif: None })
    }

    pub(super) fn size(&self) -> (usize, usize) {
        let (width, height) = self.decoder.dimensions();
        (height as usize, width as usize)
    }

    pub(super) fn decode(self, buffer: &mut Vec<u8>) -> Result<Pixels<'_>> {
        let (name, (_, width)) = (self.name, self.size());
        let len = isize::try_from(self.decoder.total_bytes());
        let len = len.map_err(|_| damaged(name, "it is too large"))?;
        let depth = self.decoder.color_type().bytes_per_pixel().into();
        // Pixels that a file skips must not show the last image.
        buffer.clear();
        let data = room(buffer, len as usize);
        self.decoder.read_image_boxed(data).map_err(|error| explain(name, error))?;
        Ok(Pixels::whole(data, depth, width))
    }
}

/// The name and the body of the first RIFF chunk, and what follows its padding.
fn split_chunk(data: &[u8]) -> Result<(&[u8], &[u8], &[u8])> {
    let split = || {
        let (name, rest) = data.split_at_checked(4)?;
        let (len, rest) = rest.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some((name, body, rest.get(body.len() % 2..).unwrap_or_default()))
    };
    split().ok_or_else(|| damaged("WebP", "it is cut short"))
}

fn explain(format: &str, error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            damaged(format, "it is cut short")
        }
        ImageError::Limits(_) => damaged(format, "a frame is larger than the image"),
        ImageError::Unsupported(error) => Error::bad_element(format!(
            "this {format} cannot be read ({error}): convert it to a PNG"
        )),
        error => damaged(format, error),
    }
}
