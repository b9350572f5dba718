//! From decoded pixels to the end of the output array: resizing, flipping and normalising in one pass.

use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedCroppedImage, TypedImage, TypedImageRef},
    pixels::{U8, U8x3, U8x4},
};

use super::{
    mapping::{Axis, Mapping},
    pixels::{Pixels, room},
    vectors::with_wide_vectors,
};
use crate::{BoxError, Error, Result};

/// How samples are written: as `sample * scale + bias`, with a value for each channel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Output {
    pub(super) scale: [f32; 4],
    pub(super) bias: [f32; 4],
    pub(super) channels_first: bool,
}

impl Output {
    /// Samples from 0 to 255, pixel by pixel.
    pub(super) const PLAIN: Self = Self { scale: [1.0; 4], bias: [0.0; 4], channels_first: false };
}

pub(super) fn to_u8(source: Pixels<'_>, mapping: &Mapping, output: &Output, out: &mut Vec<u8>) {
    if mapping.is_exact() && !mapping.columns.flipped && !output.channels_first {
        let region = mapping.region();
        return region.rows.for_each(|y| out.extend_from_slice(source.row(y, &region.columns)));
    }
    render(source, mapping, output, out, round_to_u8);
}

/// Adding 2^23 leaves the rounded value in the low bits. Unlike a cast, this vectorises.
pub(super) fn round_to_u8(sample: f32) -> u8 {
    (sample + 8_388_608.0).to_bits() as u8
}

pub(super) fn to_f32(source: Pixels<'_>, mapping: &Mapping, output: &Output, out: &mut Vec<f32>) {
    render(source, mapping, output, out, |sample| sample);
}

fn render<T: Copy + Default>(
    source: Pixels<'_>,
    mapping: &Mapping,
    output: &Output,
    out: &mut Vec<T>,
    cast: impl Fn(f32) -> T,
) {
    match source.depth {
        1 => bilinear::<T, 1>(source, mapping, output, out, cast),
        3 => bilinear::<T, 3>(source, mapping, output, out, cast),
        _ => bilinear::<T, 4>(source, mapping, output, out, cast),
    }
}

/// Blends the four pixels around each centre, as `tf.image.resize` does. Every operation is a plain
/// IEEE one, so all processors give the same bits.
fn bilinear<T: Copy + Default, const DEPTH: usize>(
    source: Pixels<'_>,
    mapping: &Mapping,
    output: &Output,
    out: &mut Vec<T>,
    cast: impl Fn(f32) -> T,
) {
    let (region, (height, width)) = (mapping.region(), mapping.size());
    let taps: Vec<_> = mapping.columns.taps().map(|(x, weight)| (x * DEPTH, weight)).collect();
    let mut blended = vec![0.0; region.columns.len() * DEPTH + 2 * LANES];
    let mut line = vec![0.0; width * DEPTH + LANES];
    let start = out.len();
    if output.channels_first {
        out.resize(start + height * width * DEPTH, T::default());
    }

    for (index, (y, weight)) in mapping.rows.taps().enumerate() {
        let y = region.rows.start + y;
        let [above, below] = [y, (y + 1).min(region.rows.end - 1)];
        let [above, below] = [above, below].map(|y| source.row(y, &region.columns));
        blend_rows(above, below, weight, &mut blended);
        blend_columns::<DEPTH>(&blended, &taps, output, &mut line);
        if output.channels_first {
            for (channel, plane) in out[start..].chunks_mut(height * width).enumerate() {
                let row = plane[index * width..][..width].iter_mut();
                let pixels = line.as_chunks::<DEPTH>().0;
                row.zip(pixels).for_each(|(out, pixel)| *out = cast(pixel[channel]));
            }
        } else {
            out.extend(line[..width * DEPTH].iter().map(|&sample| cast(sample)));
        }
    }
}

fn blend_rows(above: &[u8], below: &[u8], weight: f32, out: &mut [f32]) {
    with_wide_vectors(
        #[inline(always)]
        || {
            for ((out, &above), &below) in out.iter_mut().zip(above).zip(below) {
                *out = f32::from(above) + (f32::from(below) - f32::from(above)) * weight;
            }
        },
    );
}

/// A pixel is one vector of this many samples, whatever its depth. The next pixel overwrites the
/// surplus, and the buffers are padded for the last.
const LANES: usize = 4;

#[inline(never)]
fn blend_columns<const DEPTH: usize>(
    row: &[f32],
    taps: &[(usize, f32)],
    &Output { scale, bias, .. }: &Output,
    out: &mut [f32],
) {
    for (index, &(at, weight)) in taps.iter().enumerate() {
        let pair = &row[at..at + DEPTH + LANES];
        let pixel: [f32; LANES] = std::array::from_fn(|lane| {
            (pair[lane] + (pair[DEPTH + lane] - pair[lane]) * weight) * scale[lane] + bias[lane]
        });
        out[index * DEPTH..index * DEPTH + LANES].copy_from_slice(&pixel);
    }
}

/// Crops and resizes with a filter as wide as the step, as Pillow does. It does not flip.
pub(super) fn antialiased<'b>(
    source: Pixels<'_>,
    mapping: &Mapping,
    resizer: &mut Resizer,
    buffer: &'b mut Vec<u8>,
) -> Result<Pixels<'b>> {
    let (height, width) = mapping.size();
    let out = room(buffer, height * width * source.depth);
    let resized = match source.depth {
        1 => convolve::<U8>(source, mapping, resizer, out),
        3 => convolve::<U8x3>(source, mapping, resizer, out),
        _ => convolve::<U8x4>(source, mapping, resizer, out),
    };
    resized.map_err(|cause| Error::bad_element("cannot resize this image").with_source(cause))?;
    Ok(Pixels::whole(out, source.depth, width))
}

fn convolve<P: PixelTrait>(
    source: Pixels<'_>,
    mapping: &Mapping,
    resizer: &mut Resizer,
    out: &mut [u8],
) -> Result<(), BoxError> {
    let (region, (height, width)) = (mapping.region(), mapping.size());
    let rows = source.data.len() / (source.width * source.depth);
    let held =
        TypedImageRef::<P>::from_buffer(source.width.try_into()?, rows.try_into()?, source.data)?;
    let visible = TypedCroppedImage::from_ref(
        &held,
        (region.columns.start - source.left).try_into()?,
        (region.rows.start - source.top).try_into()?,
        region.columns.len().try_into()?,
        region.rows.len().try_into()?,
    )?;
    // Rounding must not carry the window outside the region.
    let window = |axis: &Axis, within: &std::ops::Range<usize>| {
        let start = (axis.start - within.start as f64).max(0.0);
        (start, (axis.step * axis.len as f64).min(within.len() as f64 - start))
    };
    let (left, across) = window(&mapping.columns, &region.columns);
    let (top, down) = window(&mapping.rows, &region.rows);
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
        .use_alpha(false)
        .crop(left, top, across, down);
    let mut out = TypedImage::<P>::from_buffer(width.try_into()?, height.try_into()?, out)?;
    Ok(resizer.resize_typed(&visible, &mut out, &options)?)
}
