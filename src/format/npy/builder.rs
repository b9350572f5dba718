//! The settings of the `.npy` reader.

/// Options for reading.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    pub(super) array: Option<String>,
    pub(super) max_row_bytes: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self { array: None, max_row_bytes: 256 << 20 }
    }

    /// Reads the array of this name from an `.npz` file. It has random access unless it is compressed.
    ///
    /// ```
    /// use tensorfeed::{ndarray::{Array1, array}, npy, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// # let file = "tests/fixtures/ordinary/arrays.npz";
    /// // numpy.savez(file, x=features, y=labels)
    /// let features = npy::Reader::new().array("x").read::<Array1<f64>>(file);
    /// let labels = npy::Reader::new().array("y").read::<i64>(file);
    /// assert_eq!(features.zip(labels).to_vec().await?[2], (array![1., 1.25], 2));
    /// # Ok(()) });
    /// ```
    #[doc(alias = "npz")]
    pub fn array(self, name: impl Into<String>) -> Self {
        Self { array: Some(name.into()), ..self }
    }

    /// The size of the largest row to accept. The default is 256 MiB. A compressed array in Fortran
    /// order is held whole, so the limit is on all of it.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_row_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a row's size must not be 0");
        self.max_row_bytes = bytes;
        self
    }
}
