//! Runs a transform: draws its steps, decodes what they need, and hands the pixels to the writer.

use std::cell::Cell;

use fast_image_resize::Resizer;
use ndarray::ArrayRef3;

use super::{
    Channels, ColorJitter, Geometry, RandomErasing,
    encoded::{Encoded, Opening},
    mapping::{Mapping, Step, needs_rng},
    pixels::Pixels,
    resample::{self, Output},
    writer::{Effects, Writer},
};
use crate::{ElementRng, Error, Result};

/// A thread frees buffers that one large image has grown beyond this.
const MOST_KEPT_BYTES: usize = 16 << 20;

pub(super) type Shape = (usize, usize, usize);

/// All that does not depend on the type of the samples.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) channels: Channels,
    pub(super) opening: Opening,
    pub(super) steps: Vec<Step>,
    pub(super) antialias: bool,
    pub(super) jitters: Vec<ColorJitter>,
    pub(super) erasings: Vec<RandomErasing>,
    pub(super) output: Output,
}

impl Settings {
    /// Appends the samples to `out`.
    pub(super) fn run_encoded<T>(
        &self,
        writer: &Writer<T>,
        encoded: &[u8],
        rng: Option<&mut ElementRng>,
        out: &mut Vec<T>,
    ) -> Result<(Shape, Geometry)> {
        let image = Encoded::open(encoded)?;
        let orientation = self.opening.orientation(image.exif());
        let (height, width) = orientation.upright_size(image.size());
        let (geometry, effects) = self.draw((height, width), rng)?;
        let mut mapping = geometry.mapping.clone();
        let shrink = image.shrink(mapping.surplus());
        mapping.shrink_source(shrink, orientation.padding((height, width), shrink));
        let (region, size) = (mapping.region(), (height.div_ceil(shrink), width.div_ceil(shrink)));
        with_buffers(|decoded, turned, buffers| {
            let stored = image.decode(&orientation.stored(&region, size), shrink, decoded)?;
            let pixels = orientation.turn(stored, &region, size, turned);
            Ok((self.finish(writer, pixels, mapping, &effects, buffers, out)?, geometry))
        })
    }

    /// Appends the samples to `out`.
    pub(super) fn run_decoded<T>(
        &self,
        writer: &Writer<T>,
        image: &ArrayRef3<u8>,
        rng: Option<&mut ElementRng>,
        out: &mut Vec<T>,
    ) -> Result<(Shape, Geometry)> {
        let (height, width, depth) = image.dim();
        let image = image.as_standard_layout();
        let Some(data) = image.as_slice().filter(|data| !data.is_empty() && depth <= 4) else {
            return Err(Error::bad_element(format!(
                "expected an image of (height, width, 1 to 4 channels), and found the shape \
                 ({height}, {width}, {depth})"
            )));
        };
        let (geometry, effects) = self.draw((height, width), rng)?;
        let (pixels, mapping) = (Pixels::whole(data, depth, width), geometry.mapping.clone());
        with_buffers(|_, _, buffers| {
            Ok((self.finish(writer, pixels, mapping, &effects, buffers, out)?, geometry))
        })
    }

    fn finish<T>(
        &self,
        writer: &Writer<T>,
        pixels: Pixels<'_>,
        mut mapping: Mapping,
        effects: &Effects,
        Buffers { converted, resized, resizer, planes }: &mut Buffers,
        out: &mut Vec<T>,
    ) -> Result<Shape> {
        let Self { channels, antialias, ref output, .. } = *self;
        let mut pixels = pixels.convert(&mapping.region(), channels, converted);
        // An image that is only enlarged has nothing to average.
        if antialias && mapping.rows.step.max(mapping.columns.step) > 1.0 {
            pixels = resample::antialiased(pixels, &mapping, resizer, resized)?;
            mapping = mapping.only_flip();
        }
        let ((height, width), depth) = (mapping.size(), pixels.depth);
        out.reserve_exact(height * width * depth);
        writer.write(pixels, &mapping, effects, output, planes, out);
        Ok(if output.channels_first { (depth, height, width) } else { (height, width, depth) })
    }

    /// Seeded results are a public promise, so the order of these draws may not change.
    fn draw(
        &self,
        size: (usize, usize),
        mut rng: Option<&mut ElementRng>,
    ) -> Result<(Geometry, Effects)> {
        let geometry = Geometry::draw(size, &self.steps, self.opening, rng.as_deref_mut())?;
        let mut effects = Effects::default();
        for jitter in &self.jitters {
            effects.adjustments.extend(jitter.draw(rng.as_deref_mut().ok_or_else(needs_rng)?));
        }
        for erasing in &self.erasings {
            let rng = rng.as_deref_mut().ok_or_else(needs_rng)?;
            effects.erased.extend(erasing.draw(geometry.mapping.size(), rng));
        }
        Ok((geometry, effects))
    }
}

#[derive(Default)]
struct Buffers {
    converted: Vec<u8>,
    resized: Vec<u8>,
    resizer: Resizer,
    planes: Vec<f32>,
}

/// Lends out this thread's buffers: one to decode into, one to turn into, and the rest.
fn with_buffers<R>(work: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>, &mut Buffers) -> R) -> R {
    thread_local!(static KEPT: Cell<(Vec<u8>, Vec<u8>, Buffers)> = Cell::default());
    let (mut decoded, mut turned, mut buffers) = KEPT.take();
    let result = work(&mut decoded, &mut turned, &mut buffers);
    let Buffers { converted, resized, resizer, planes } = &buffers;
    let bytes = decoded.len() + turned.len() + converted.len() + resized.len();
    if bytes + planes.capacity() * size_of::<f32>() + resizer.size_of_internal_buffers()
        <= MOST_KEPT_BYTES
    {
        KEPT.set((decoded, turned, buffers));
    }
    result
}
