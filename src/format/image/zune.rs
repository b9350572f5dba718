//! JPEG decoding in pure Rust. It stops after the last row that is needed.

use zune_jpeg::{
    JpegDecoder, JpegScale, ScanlineReadStatus,
    errors::DecodeErrors,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use super::{
    damaged::damaged,
    jpeg::{Jpeg, MOST_SCANS},
    pixels::{Pixels, Region, room},
};
use crate::Result;

pub(super) fn decode<'b>(
    jpeg: &Jpeg<'_>,
    region: &Region,
    shrink: usize,
    buffer: &'b mut Vec<u8>,
) -> Result<Pixels<'b>> {
    let (colors, depth) = match jpeg.components {
        1 => (ColorSpace::Luma, 1),
        // The decoder's own conversion takes all inks to be inverted.
        4 if !jpeg.has_adobe_marker => (ColorSpace::CMYK, 4),
        _ => (ColorSpace::RGB, 3),
    };
    let scale = match shrink {
        2 => Some(JpegScale::Half),
        4 => Some(JpegScale::Quarter),
        8 => Some(JpegScale::Eighth),
        _ => None,
    };
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(jpeg.width)
        .set_max_height(jpeg.height)
        .jpeg_set_max_scans(MOST_SCANS)
        .jpeg_set_out_colorspace(colors)
        .jpeg_set_scale(scale);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&*jpeg.data), options);
    decoder.decode_headers().map_err(explain)?;
    let (height, width) = (jpeg.height.div_ceil(shrink), jpeg.width.div_ceil(shrink));
    let stride = width * depth;
    if decoder.output_dimensions() != Some((width, height))
        || decoder.output_buffer_size() != Some(height * stride)
    {
        return Err(damaged("JPEG", "its headers disagree about its size"));
    }

    let data = room(buffer, height * stride);
    if scale.is_some() || region.rows.end == height {
        decoder.decode_into(data).map_err(explain)?;
    } else {
        let (mut session, mut done) = (decoder.scanline_output(), 0);
        while done < region.rows.end {
            match session.read_scanlines(&mut data[done * stride..], stride).map_err(explain)? {
                ScanlineReadStatus::RowsProcessed { rows: rows @ 1.. } => done += rows,
                _ => return Err(damaged("JPEG", format!("its pixels end at row {done}"))),
            }
        }
    }
    if colors == ColorSpace::CMYK {
        jpeg.convert_inks(data);
    }
    Ok(Pixels::whole(data, depth, width))
}

fn explain(error: DecodeErrors) -> crate::Error {
    damaged("JPEG", error.to_string().trim())
}
