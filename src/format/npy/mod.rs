//! The rows of a NumPy array in a `.npy` or `.npz` file, with random access.

mod archive;
mod builder;
mod decoder;
mod header;
mod row;
mod source;
#[cfg(test)]
mod tests;
pub(super) mod vector;

pub use self::{builder::Reader, row::Row};
use super::reader::{Compression, HEAD, refuse_placeholder};
use crate::{Dataset, Error, Result, storage::File};

/// The rows along axis 0 of the array in `file`, in order.
///
/// `R` is a number or `bool` for an array with one axis, and otherwise an array with one axis
/// fewer than the file's, such as `Array1<f32>` or `ArrayD<u8>`. Its element type must be the
/// file's, in either byte order, or `f32` or `f64` for float16. The feature `half-2` adds `f16`, and
/// `bf16` for the type `V2`, as which NumPy saves bfloat16. Rows have the standard layout, even
/// from a file in Fortran order. [`load_cardinality`](Dataset::load_cardinality) gives the exact
/// count, and a file that is not compressed has random access. It reads ahead and resumes as
/// [`tfrecord::read`](crate::tfrecord::read) does. [`Reader`] has the options, and reads `.npz`
/// files.
///
/// # Errors
/// Another element type or number of axes, or rows that are empty or over the limit
/// end the pass with [`InvalidInput`](crate::ErrorKind::InvalidInput). A malformed header, or data
/// of another length than it states, is a [`DamagedFile`](crate::ErrorKind::DamagedFile).
///
/// ```
/// use tensorfeed::{ndarray::{Array1, array}, npy, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let (x, y) = (folder.path().join("x.npy"), folder.path().join("y.npy"));
/// ndarray_npy::write_npy(&x, &array![[1f32, 2.], [3., 4.]])?;
/// ndarray_npy::write_npy(&y, &array![7i64, 8])?;
///
/// let pairs = npy::read::<Array1<f32>>(&x).zip(npy::read::<i64>(&y));
/// assert_eq!(pairs.to_vec().await?, [(array![1., 2.], 7), (array![3., 4.], 8)]);
/// # Ok(()) });
/// ```
#[doc(alias = "numpy")]
pub fn read<R: Row>(file: impl Into<File>) -> Dataset<R> {
    Reader::new().read(file)
}

/// The whole array in the bytes of a `.npy` file, such as a field of a tar sample.
///
/// `R` has as many axes as the array, so one with none is a number. Elements are as in [`read`].
///
/// # Errors
/// Malformed bytes are a [bad element](crate::ErrorKind::BadElement). Another element type or number
/// of axes, an `.npz` file, or compressed bytes are [`InvalidInput`](crate::ErrorKind::InvalidInput).
///
/// ```
/// use tensorfeed::{ndarray::{Array1, array}, npy, prelude::*, webdataset};
/// # tensorfeed::__doctest(async {
/// # let shard = "tests/fixtures/ordinary/fields.tar";
/// let vectors = webdataset::read(shard)
///     .try_map(|sample| sample.decode("npy", |bytes| npy::decode::<Array1<f64>>(bytes)));
/// assert_eq!(vectors.to_vec().await?, [array![0., 0.25], array![0.5, 0.75]]);
/// # Ok(()) });
/// ```
pub fn decode<R: Row>(bytes: &[u8]) -> Result<R> {
    refuse_placeholder(bytes)?;
    if archive::is_zip(bytes) {
        return Err(Error::invalid("this is an .npz file: store each array as its own .npy file"));
    } else if Compression::detect(&bytes[..bytes.len().min(HEAD)])? != Compression::None {
        return Err(Error::invalid(
            "the array is compressed: decompress it first, as `Sample::decompressed` does",
        ));
    }
    header::decode(bytes).map_err(|error| match error.kind().is_skippable() {
        true => Error::bad_element("").with_source(error),
        false => error,
    })
}

impl Reader {
    /// As [`read`], with these options.
    pub fn read<R: Row>(&self, file: impl Into<File>) -> Dataset<R> {
        source::dataset(file.into(), self.clone())
    }
}

/// Runs the decoder on `input` for a few types of row. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    use super::reader::compare_blocks;
    let block = input.len() as u8 % 61;
    compare_blocks(|| decoder::Rows::<ndarray::ArrayD<f32>>::new(1 << 16), input, block);
    compare_blocks(|| decoder::Rows::<ndarray::Array2<u8>>::new(1 << 16), input, block);
    compare_blocks(|| decoder::Rows::<i64>::new(1 << 16), input, block);
    _ = decode::<ndarray::ArrayD<f32>>(input);
}
