//! Decodes a whole batch into one array.

use ndarray::{Array3, Array4, Ix4};

use super::Transform;
use crate::{
    ElementRng, Error, Result,
    tensor::buffer::{reserve, shaped},
};

impl<T: Copy> Transform<T> {
    /// As [`decode`](Self::decode) for each of `images`, stacked along a new first axis.
    ///
    /// This is faster than `batch` after a map of single images, because each is placed while it is
    /// still in the processor's cache. But one bad image fails the whole batch.
    ///
    /// # Errors
    /// The first image's that fails, with its place in the batch as the record. Also if the results
    /// differ in shape.
    pub fn decode_batch(&self, images: &[impl AsRef<[u8]>]) -> Result<Array4<T>> {
        stack(images, |image| self.decode(image))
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
        stack(images, |image| self.decode_with(image, rng))
    }
}

fn stack<T: Copy>(
    images: &[impl AsRef<[u8]>],
    mut decode: impl FnMut(&[u8]) -> Result<Array3<T>>,
) -> Result<Array4<T>> {
    let (mut values, mut shape) = (Vec::new(), (0, 0, 0));
    for (index, image) in (0..).zip(images) {
        let image = decode(image.as_ref()).map_err(|error| error.with_record(index))?;
        if index == 0 {
            shape = image.dim();
            values = reserve(&[images.len(), shape.0, shape.1, shape.2])?;
        } else if image.dim() != shape {
            let message = format!(
                "this image has the shape {:?}, and the first of its batch {shape:?}: end the \
                 transform with a resize or a crop",
                image.dim()
            );
            return Err(Error::bad_element(message).with_record(index));
        }
        values.extend_from_slice(image.as_slice().expect("a decoded image is contiguous"));
    }
    Ok(shaped(Ix4(images.len(), shape.0, shape.1, shape.2), values))
}
