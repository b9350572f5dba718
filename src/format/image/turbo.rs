//! JPEG decoding with libjpeg-turbo, which can leave out the rows and columns around a crop.

use std::ffi::{CStr, c_int};

use turbojpeg_sys as tj;

use super::{
    damaged::damaged,
    jpeg::Jpeg,
    pixels::{Pixels, Region, room},
};
use crate::{Error, ErrorKind, Result};

/// The width of a block of pixels, for each kind of subsampling that TurboJPEG can crop.
const BLOCK_WIDTHS: [usize; 7] = [8, 16, 16, 8, 8, 32, 8];

pub(super) fn decode<'b>(
    jpeg: &Jpeg<'_>,
    region: &Region,
    shrink: usize,
    buffer: &'b mut Vec<u8>,
) -> Result<Pixels<'b>> {
    // A used decoder would lend the last image's tables to a file that lacks its own, and the
    // result would depend on the thread.
    let decoder = Decoder::new()?;
    let (input, input_len) = (jpeg.data.as_ptr(), jpeg.data.len() as tj::size_t);
    // SAFETY: the handle is live, and the pointer and length are those of one slice.
    decoder.check(unsafe { tj::tj3DecompressHeader(decoder.0, input, input_len) })?;
    let size = [tj::TJPARAM_TJPARAM_JPEGHEIGHT, tj::TJPARAM_TJPARAM_JPEGWIDTH];
    if size.map(|side| decoder.get(side)) != [Some(jpeg.height), Some(jpeg.width)] {
        return Err(damaged("JPEG", "its headers disagree about its size"));
    }
    let factor = tj::tjscalingfactor { num: 1, denom: shrink as c_int };
    // SAFETY: the handle is live.
    decoder.check(unsafe { tj::tj3SetScalingFactor(decoder.0, factor) })?;
    let region = decoder.crop(region, jpeg, shrink)?;

    let (format, depth) = match jpeg.components {
        1 => (tj::TJPF_TJPF_GRAY, 1),
        3 => (tj::TJPF_TJPF_RGB, 3),
        _ => (tj::TJPF_TJPF_CMYK, 4),
    };
    let stride = region.columns.len() * depth;
    let data = room(buffer, region.rows.len() * stride);
    // SAFETY: the decoder writes the rows and columns of `region`, which is either its cropping
    // region or the whole scaled image, whose size was checked above. `data` holds exactly those.
    decoder.check(unsafe {
        tj::tj3Decompress8(decoder.0, input, input_len, data.as_mut_ptr(), stride as c_int, format)
    })?;
    if format == tj::TJPF_TJPF_CMYK {
        jpeg.convert_inks(data);
    }
    Ok(Pixels::of(&region, data, depth))
}

struct Decoder(tj::tjhandle);

impl Decoder {
    fn new() -> Result<Self> {
        // SAFETY: the call has no preconditions.
        let handle = unsafe { tj::tj3Init(tj::TJINIT_TJINIT_DECOMPRESS as c_int) };
        if handle.is_null() {
            return Err(Error::new(ErrorKind::Io, "there is no memory for a JPEG decoder"));
        }
        let decoder = Self(handle);
        let keep_profile = tj::TJPARAM_TJPARAM_SAVEMARKERS as c_int;
        // SAFETY: the handle is live.
        decoder.check(unsafe { tj::tj3Set(handle, keep_profile, 0) })?;
        Ok(decoder)
    }

    fn get(&self, parameter: tj::TJPARAM) -> Option<usize> {
        // SAFETY: the handle is live.
        unsafe { tj::tj3Get(self.0, parameter as c_int) }.try_into().ok()
    }

    /// Limits decoding to little more than `wanted`, and returns what will be decoded.
    fn crop(&self, wanted: &Region, jpeg: &Jpeg<'_>, shrink: usize) -> Result<Region> {
        let (height, width) = (jpeg.height.div_ceil(shrink), jpeg.width.div_ceil(shrink));
        let subsampling = self.get(tj::TJPARAM_TJPARAM_SUBSAMP);
        let block = subsampling.and_then(|kind| BLOCK_WIDTHS.get(kind));
        // With four components, the kind of subsampling does not settle a block's width.
        let Some(block) = block.filter(|_| jpeg.components != 4).map(|block| block / shrink) else {
            return Ok(Region { rows: 0..height, columns: 0..width });
        };
        // Colour is interpolated from neighbours, so a margin keeps the edges as in a full decode.
        let left = wanted.columns.start.saturating_sub(4) / block * block;
        let region =
            Region { rows: wanted.rows.clone(), columns: left..width.min(wanted.columns.end + 4) };
        let [x, y, w, h] = [left, region.rows.start, region.columns.len(), region.rows.len()]
            .map(|number| number as c_int);
        // SAFETY: the handle is live, and the library refuses a region outside the image.
        self.check(unsafe { tj::tj3SetCroppingRegion(self.0, tj::tjregion { x, y, w, h }) })?;
        Ok(region)
    }

    /// Warnings count as errors, because most mean that part of the image was made up.
    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the handle is live, and its message is a C string that outlives this function.
        let message = unsafe { CStr::from_ptr(tj::tj3GetErrorStr(self.0)) }.to_string_lossy();
        // Padding after the last pixel. Only the first warning is kept, so this one hides no other.
        if message.ends_with("extraneous bytes before marker 0xd9") {
            return Ok(());
        }
        Err(damaged("JPEG", message))
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { tj::tj3Destroy(self.0) }
    }
}
