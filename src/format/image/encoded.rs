//! An image whose format and size are known, and whose pixels are not yet decoded.

#[cfg(feature = "turbojpeg")]
use super::turbo::decode as decode_jpeg;
#[cfg(not(feature = "turbojpeg"))]
use super::zune::decode as decode_jpeg;
use super::{
    jpeg::Jpeg,
    orientation::Orientation,
    other_formats::OtherFormat,
    pixels::{Pixels, Region},
    png::Png,
};
use crate::{Error, Result};

/// What holds for every file that a transform opens, be it an image or a mask.
#[derive(Clone, Copy, Debug)]
pub(super) struct Opening {
    pub(super) obeys_exif: bool,
    pub(super) max_pixels: u64,
}

impl Opening {
    pub(super) const DEFAULT: Self = Self { obeys_exif: false, max_pixels: 1 << 28 };

    pub(super) fn orientation(self, exif: Option<&[u8]>) -> Orientation {
        exif.filter(|_| self.obeys_exif).map(Orientation::from_exif).unwrap_or_default()
    }

    pub(super) fn check_size(self, what: &str, (height, width): (usize, usize)) -> Result<()> {
        if (height as u64).saturating_mul(width as u64) <= self.max_pixels {
            return Ok(());
        }
        Err(Error::bad_element(format!(
            "{what} {height} x {width} pixels, and the limit is {}: raise `Transform::max_pixels` \
             if that is meant",
            self.max_pixels
        )))
    }
}

pub(super) enum Encoded<'a> {
    Jpeg(Jpeg<'a>),
    Png(Box<Png<'a>>),
    Other(OtherFormat<'a>),
}

impl<'a> Encoded<'a> {
    pub(super) fn open(data: &'a [u8]) -> Result<Self> {
        let found = match data {
            [0xFF, 0xD8, ..] => return Jpeg::open(data).map(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => return Ok(Self::Png(Box::new(Png::open(data)?))),
            [b'G', b'I', b'F', b'8', ..] => return OtherFormat::gif(data).map(Self::Other),
            [b'B', b'M', ..] => return OtherFormat::bmp(data).map(Self::Other),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
                return OtherFormat::webp(data).map(Self::Other);
            }
            [] => "no data".into(),
            [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => "a TIFF".into(),
            _ if data.get(4..8) == Some(b"ftyp") => "an AVIF, a HEIC or a video".into(),
            _ => format!("data that starts \"{}\"", data[..data.len().min(16)].escape_ascii()),
        };
        Err(Error::bad_element(format!(
            "expected a JPEG, PNG, WebP, BMP or GIF, and found {found}: convert it, or skip it \
             with `ignore_errors`"
        )))
    }

    pub(super) fn size(&self) -> (usize, usize) {
        match self {
            Self::Jpeg(jpeg) => (jpeg.height, jpeg.width),
            Self::Png(png) => png.size(),
            Self::Other(other) => other.size(),
        }
    }

    pub(super) fn exif(&self) -> Option<&[u8]> {
        match self {
            Self::Jpeg(jpeg) => jpeg.exif,
            Self::Png(png) => png.exif(),
            Self::Other(other) => other.exif,
        }
    }

    /// The largest divisor up to `most` by which the decoder itself can shrink this image.
    pub(super) fn shrink(&self, most: f64) -> usize {
        match self {
            Self::Jpeg(_) => [8, 4, 2].into_iter().find(|&by| by as f64 <= most).unwrap_or(1),
            Self::Png(_) | Self::Other(_) => 1,
        }
    }

    /// Decodes at least `region` of the image shrunk by `shrink`.
    pub(super) fn decode<'b>(
        self,
        region: &Region,
        shrink: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Pixels<'b>> {
        match self {
            Self::Jpeg(jpeg) => decode_jpeg(&jpeg, region, shrink, buffer),
            Self::Png(png) => png.decode(buffer),
            Self::Other(other) => other.decode(buffer),
        }
    }
}
