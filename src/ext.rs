//! The combinators that any fallible stream gains.

use futures::{Stream, TryStreamExt};

use crate::{BoxError, Dataset, Result, source};

mod sealed {
    pub trait Sealed<T> {}
}

impl<T, E, S: Stream<Item = Result<T, E>>> sealed::Sealed<T> for S {}

impl<T, E, S> DatasetExt<T> for S
where
    T: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<T, E>> + Send + 'static,
{
    fn into_dataset(self) -> Dataset<T> {
        source::one_pass(self)
    }
}

/// The combinators of tf.data, for a [`Dataset`] and for any other stream of `Result`s.
///
/// Another stream gives a dataset with one pass, and its errors are bad elements. The trait is sealed.
pub trait DatasetExt<T: Send + 'static>: sealed::Sealed<T> + Sized {
    /// A dataset as it is, or any other stream as a dataset with one pass.
    fn into_dataset(self) -> Dataset<T>;

    /// All the elements, or the first error.
    fn to_vec(self) -> impl Future<Output = Result<Vec<T>>> + Send + 'static {
        self.into_dataset().try_collect()
    }
}
