//! The rows of a NumPy `.npy` file, with random access.

mod decoder;
mod header;
mod row;
mod source;
#[cfg(test)]
mod tests;

pub use self::row::Row;
use crate::{Dataset, storage::File};

/// The rows along axis 0 of the array in `file`, in order.
///
/// `R` is a number or `bool` for an array with one axis, and otherwise an array with one axis
/// fewer than the file's, such as `Array1<f32>` or `ArrayD<u8>`. Its element type must be the
/// file's, in either byte order. [`load_cardinality`](Dataset::load_cardinality) gives the exact
/// count, and a file that is not compressed has random access. It reads ahead and resumes as
/// [`tfrecord::read`](crate::tfrecord::read) does. [`Reader`] has the options.
///
/// # Errors
/// Another element type or number of axes, Fortran order, or rows that are empty or over the limit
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

/// Options for reading.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    max_row_bytes: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self { max_row_bytes: 256 << 20 }
    }

    /// The size of the largest row to accept. The default is 256 MiB.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_row_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a row's size must not be 0");
        self.max_row_bytes = bytes;
        self
    }

    /// As [`read`], with these options.
    pub fn read<R: Row>(&self, file: impl Into<File>) -> Dataset<R> {
        source::dataset(file.into(), self.max_row_bytes)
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
}
