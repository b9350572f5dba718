//! Decodes a whole batch into one array.

use ndarray::{Array4, Ix4};

use super::{Transform, run::Shape};
use crate::{
    ElementRng, Error, Result,
    tensor::buffer::{reserve, shaped},
};

impl<T: Copy> Transform<T> {
    /// As [`decode`](Self::decode) for each of `images`, stacked along a new first axis.
    ///
    /// This is faster than `batch` after a map of single images, because each is written straight
    /// into the batch. But one bad image fails the whole batch.
    ///
    /// # Errors
    /// The first image's that fails, with its place in the batch as the record. Also if the results
    /// differ in shape.
    pub fn decode_batch(&self, images: &[impl AsRef<[u8]>]) -> Result<Array4<T>> {
        stack(images, |image, out| Ok(self.settings.run_encoded(&self.writer, image, None, out)?.0))
    }

    /// As [`decode_batch`](Self::decode_batch), with each image's draws taken from `rng` in turn.
    ///
    /// # Errors
    /// As `decode_batch`.
    pub fn decode_batch_with(
        &self,
        images: &[impl AsRef<[u8]>],
        rng: &mut ElementRng,
    ) -> Result<Array4<T>> {
        stack(images, |image, out| {
            Ok(self.settings.run_encoded(&self.writer, image, Some(rng), out)?.0)
        })
    }
}

fn stack<T: Copy>(
    images: &[impl AsRef<[u8]>],
    mut decode: impl FnMut(&[u8], &mut Vec<T>) -> Result<Shape>,
) -> Result<Array4<T>> {
    let (mut values, mut shape) = (Vec::new(), (0, 0, 0));
    for (index, image) in (0..).zip(images) {
        let own = decode(image.as_ref(), &mut values).map_err(|error| error.with_record(index))?;
        if index == 0 {
            shape = own;
            let all = reserve(&[images.len(), shape.0, shape.1, shape.2])?;
            let first = std::mem::replace(&mut values, all);
            values.extend(first);
        } else if own != shape {
            let message = format!(
                "this image has the shape {own:?}, and the first of its batch {shape:?}: end the \
                 transform with a resize or a crop"
            );
            return Err(Error::bad_element(message).with_record(index));
        }
    }
    Ok(shaped(Ix4(images.len(), shape.0, shape.1, shape.2), values))
}
