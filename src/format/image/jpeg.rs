//! A walk over a JPEG's markers, so that both decoders accept and refuse the same files.
//!
//! A decoder stops after the last row of a crop. Without this walk, whether a cut file is an error
//! would depend on where the crop fell.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use super::damaged::damaged;
use crate::{Error, Result};

/// Encoders write about ten. Each costs a pass over the whole image, however short it is.
pub(super) const MOST_SCANS: usize = 256;
/// A block of 64 pixels takes at least a bit, and subsampling may stretch it over four times that.
const MOST_PIXELS_PER_BYTE: usize = 64 * 8 * 4;

const BASELINE: u8 = 0xC0;
const PROGRESSIVE: u8 = 0xC2;
const END_OF_IMAGE: u8 = 0xD9;
const START_OF_SCAN: u8 = 0xDA;
const JFIF: u8 = 0xE0;
const EXIF: u8 = 0xE1;
const ADOBE: u8 = 0xEE;

pub(super) struct Jpeg<'a> {
    /// The file, with the harmless flaws that cameras leave put right. A decoder can then be
    /// strict, where a lenient one would also fill damaged parts with grey.
    pub(super) data: Cow<'a, [u8]>,
    pub(super) height: usize,
    pub(super) width: usize,
    /// 1 for grey, 3 for colour and 4 for CMYK.
    pub(super) components: usize,
    /// Whether Adobe's marker says that CMYK is stored inverted, so that 255 is no ink.
    pub(super) has_adobe_marker: bool,
    pub(super) exif: Option<&'a [u8]>,
    progressive: bool,
    /// For each component, the coefficients whose last bits a later scan must still bring.
    rough: BTreeMap<u8, u64>,
}

impl<'a> Jpeg<'a> {
    pub(super) fn open(data: &'a [u8]) -> Result<Self> {
        let mut jpeg = Self {
            data: data.into(),
            height: 0,
            width: 0,
            components: 0,
            has_adobe_marker: false,
            exif: None,
            progressive: false,
            rough: BTreeMap::new(),
        };
        let cut = || damaged("JPEG", format!("it is cut short after {} bytes", data.len()));
        let (mut at, mut scans, mut in_scan) = (2, 0, false);
        loop {
            let (start, marker) = next_marker(data, at).ok_or_else(cut)?;
            if !in_scan && start > at {
                // Any number of these may stand before a marker.
                jpeg.data.to_mut()[at..start].fill(0xFF);
            }
            if marker == END_OF_IMAGE {
                break;
            }
            let length = data.get(start + 2..start + 4).ok_or_else(cut)?;
            let body = start + 4..start + 2 + word(length[0], length[1]);
            if body.end < body.start {
                return Err(damaged("JPEG", format!("the segment at byte {start} has no length")));
            }
            jpeg.read_segment(marker, data.get(body.clone()).ok_or_else(cut)?, &body)?;
            (at, in_scan) = (body.end, marker == START_OF_SCAN);
            scans += usize::from(in_scan);
        }
        let Self { height, width, .. } = jpeg;
        let cause = match scans {
            _ if height == 0 || width == 0 => "it gives no size".into(),
            0 => "it holds no pixels".into(),
            _ if jpeg.rough.values().any(|&left| left != 0) => {
                format!("it is cut short after {scans} of its progressive scans")
            }
            _ if scans > MOST_SCANS => {
                format!("it has {scans} scans, and {MOST_SCANS} is the most")
            }
            _ if height * width / MOST_PIXELS_PER_BYTE > data.len() => {
                format!("{} bytes cannot hold {height} x {width} pixels", data.len())
            }
            _ => return Ok(jpeg),
        };
        Err(damaged("JPEG", cause))
    }

    /// Turns decoded CMYK pixels into RGBA.
    pub(super) fn convert_inks(&self, pixels: &mut [u8]) {
        for pixel in pixels.as_chunks_mut::<4>().0 {
            let [c, m, y, k] = if self.has_adobe_marker { *pixel } else { pixel.map(|ink| !ink) };
            let light = |ink: u8| ((u16::from(ink) * u16::from(k) + 127) / 255) as u8;
            *pixel = [light(c), light(m), light(y), 255];
        }
    }

    fn read_segment(&mut self, marker: u8, body: &'a [u8], place: &Range<usize>) -> Result<()> {
        match (marker, body) {
            (BASELINE..=PROGRESSIVE, _) if self.components != 0 => {
                return Err(damaged("JPEG", "it has two frame headers"));
            }
            (BASELINE..=PROGRESSIVE, &[8, h1, h0, w1, w0, components @ (1 | 3 | 4), ..]) => {
                (self.height, self.width) = (word(h1, h0), word(w1, w0));
                (self.components, self.progressive) = (components.into(), marker == PROGRESSIVE);
            }
            (BASELINE..=PROGRESSIVE, [12, ..]) => return Err(unsupported("12-bit samples")),
            (BASELINE..=PROGRESSIVE, _) => {
                return Err(damaged("JPEG", "its frame header is invalid"));
            }
            (0xC3 | 0xC5..=0xC7, _) => return Err(unsupported("lossless or hierarchical coding")),
            (0xC9..=0xCF, _) => return Err(unsupported("arithmetic coding")),
            (JFIF, [b'J', b'F', b'I', b'F', 0, version, ..]) if *version != 1 => {
                self.data.to_mut()[place.start + 5] = 1;
            }
            (EXIF, [b'E', b'x', b'i', b'f', 0, 0, ..]) => self.exif = self.exif.or(Some(body)),
            (ADOBE, [b'A', b'd', b'o', b'b', b'e', _, _, _, _, _, _, _, ..]) => {
                self.has_adobe_marker = true;
            }
            // Only a progressive scan has a choice of coefficients.
            (START_OF_SCAN, &[_, .., a, b, c]) if !self.progressive && [a, b, c] != [0, 63, 0] => {
                self.data.to_mut()[place.end - 3..place.end].copy_from_slice(&[0, 63, 0]);
            }
            (START_OF_SCAN, &[_, ref components @ .., first @ ..64, last @ ..64, bits])
                if self.progressive =>
            {
                let band = (u64::MAX << first) & (u64::MAX >> (63 - last));
                for &id in components.iter().step_by(2) {
                    let rough = self.rough.entry(id).or_default();
                    *rough = if bits & 15 == 0 { *rough & !band } else { *rough | band };
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The position and code of the next marker that starts a segment or ends the image.
fn next_marker(data: &[u8], from: usize) -> Option<(usize, u8)> {
    memchr::memchr_iter(0xFF, &data[from..]).find_map(|offset| {
        match *data.get(from + offset + 1)? {
            // An escaped byte, a restart within a scan, or padding.
            0x00 | 0xD0..=0xD7 | 0xFF => None,
            marker => Some((from + offset, marker)),
        }
    })
}

fn word(high: u8, low: u8) -> usize {
    u16::from_be_bytes([high, low]).into()
}

fn unsupported(what: &str) -> Error {
    Error::bad_element(format!(
        "this JPEG uses {what}, which cannot be read: convert it to a baseline JPEG or a PNG"
    ))
}
