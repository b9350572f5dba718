use super::in_memory;
use crate::{
    Dataset, Error,
    engine::{Node, Plan},
    tensor::{Field, Slices},
};

/// About how many bytes one poll may copy.
const STEP: usize = 256 << 10;

impl<T: Send + 'static> Dataset<T> {
    /// The rows along axis 0 of an array or a `Vec`, or of nested tuples, maps and structs of them.
    ///
    /// The data is held once, shared by clones and epochs, and each row is copied as it is read.
    /// It has random access. [`Unbatch`](crate::tensor::Unbatch) lists the type of each row.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let examples = Dataset::from_slices((array![[1.0, 2.0], [3.0, 4.0]], vec!["cat", "dog"]));
    /// assert_eq!(examples.to_vec().await?, [(array![1.0, 2.0], "cat"), (array![3.0, 4.0], "dog")]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// If the fields differ in length, the dataset yields only an
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) error, which names each with its length.
    #[doc(alias = "from_tensor_slices")]
    pub fn from_slices(data: impl Slices<Row = T>) -> Self {
        let node = Node::new("from_slices", &[]);
        let len = data.count_rows(Field::default()).and_then(|len| match len {
            0 => Ok(0),
            // If one row can be copied, all can.
            _ => data.copy_row(0, Field::default()).map(|_| len),
        });
        Self::from_plan(match len {
            Ok(len) => {
                let most = STEP / (data.rows_weight() / len.max(1)).max(1);
                let row = move |row| data.copy_row(row as usize, Field::default());
                in_memory(node.params(format!("len={len}")), len as u64, most.max(1), row)
            }
            Err(error) => Plan::failing(node, Error::invalid(error.to_string())),
        })
    }
}
