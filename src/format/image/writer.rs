//! Writes resampled pixels as samples of the result's type, with the effects that were drawn.

use super::{
    Float,
    jitter::Adjustment,
    mapping::Mapping,
    pixels::{Pixels, Region},
    resample::{self, Output},
    vectors::with_wide_vectors,
};

/// So many pixels are converted at a time, and stay in the nearest cache meanwhile.
const PIXELS_AT_ONCE: usize = 256;

/// What was drawn for one image besides its geometry.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) adjustments: Vec<Adjustment>,
    pub(super) erased: Vec<Region>,
}

type Render<T> = fn(Pixels<'_>, &Mapping, &Output, &mut Vec<T>);

#[derive(Clone, Debug)]
pub(super) struct Writer<T> {
    /// Resamples straight into the result, for an image that has no effects.
    direct: Option<Render<T>>,
    append: fn(&[f32], &mut Vec<T>),
}

impl Writer<u8> {
    pub(super) const U8: Self = Self {
        direct: Some(resample::to_u8),
        append: |samples, out| out.extend(samples.iter().copied().map(resample::round_to_u8)),
    };
}

impl Writer<f32> {
    pub(super) const F32: Self = Self {
        direct: Some(resample::to_f32),
        append: |samples, out| out.extend_from_slice(samples),
    };
}

impl<F: Float> Writer<F> {
    pub(super) fn rounding() -> Self {
        let append = |samples: &[f32], out: &mut Vec<F>| {
            let start = out.len();
            out.resize(start + samples.len(), F::default());
            F::narrow(samples, &mut out[start..]);
        };
        Self { direct: None, append }
    }
}

impl<T> Writer<T> {
    /// Effects work on `planes`, one for each channel, so that a vector holds several pixels.
    pub(super) fn write(
        &self,
        pixels: Pixels<'_>,
        mapping: &Mapping,
        Effects { adjustments, erased }: &Effects,
        output: &Output,
        planes: &mut Vec<f32>,
        out: &mut Vec<T>,
    ) {
        if let Some(direct) = self.direct.filter(|_| adjustments.is_empty() && erased.is_empty()) {
            return direct(pixels, mapping, output, out);
        }
        let (height, width) = mapping.size();
        planes.clear();
        resample::to_f32(
            pixels,
            mapping,
            &Output { channels_first: true, ..Output::PLAIN },
            planes,
        );
        let mut planes: Vec<_> = planes.chunks_mut(height * width).collect();
        for adjustment in adjustments {
            with_wide_vectors(
                #[inline(always)]
                || adjustment.apply(&mut planes),
            );
        }
        for ((plane, scale), bias) in planes.iter_mut().zip(output.scale).zip(output.bias) {
            with_wide_vectors(|| {
                plane.iter_mut().for_each(|sample| *sample = *sample * scale + bias)
            });
            for Region { rows, columns } in erased {
                rows.clone().for_each(|y| plane[y * width..][columns.clone()].fill(0.0));
            }
        }
        match &planes[..] {
            [r, g, b] if !output.channels_first => self.interleave([r, g, b], out),
            [r, g, b, alpha] if !output.channels_first => self.interleave([r, g, b, alpha], out),
            _ => planes.iter().for_each(|plane| self.interleave([plane], out)),
        }
    }

    fn interleave<const DEPTH: usize>(&self, planes: [&[f32]; DEPTH], out: &mut Vec<T>) {
        let (mut pixels, len) = ([[0.0; DEPTH]; PIXELS_AT_ONCE], planes[0].len());
        for start in (0..len).step_by(PIXELS_AT_ONCE) {
            let pixels = &mut pixels[..PIXELS_AT_ONCE.min(len - start)];
            with_wide_vectors(
                #[inline(always)]
                || {
                    let parts = planes.map(|plane| &plane[start..][..pixels.len()]);
                    for (index, pixel) in pixels.iter_mut().enumerate() {
                        *pixel = std::array::from_fn(|channel| parts[channel][index]);
                    }
                },
            );
            (self.append)(pixels.as_flattened(), out);
        }
    }
}
