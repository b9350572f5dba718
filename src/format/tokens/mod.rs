//! Files of token ids as one dataset with an exact count and random access.
//!
//! [`read`] cuts raw `.bin` files and one-axis `.npy` files into rows of one length, and
//! [`documents`] reads Megatron's `.bin` and `.idx` pairs. After either, `global_shuffle`, `shard`,
//! `skip` and `take` read only the bytes of the rows that they keep, from any store.

mod megatron;
mod rows;
mod token;

pub use self::token::Token;
use super::reader::indexed;
use crate::{Dataset, Error, Result, ndarray::Array1, storage::File};

/// Rows of `length` tokens from each of `files` in turn. A row never crosses files, and each file's
/// remainder is left out.
///
/// A file that starts as a `.npy` file does must hold one axis of `T`s. Any other is taken for
/// little-endian `T`s from end to end, and is never decompressed. Nothing in such a file says what
/// `T` is, so name the type that wrote it. [`Reader`] has the options.
///
/// # Errors
/// Every row's position rests on the length of each file, so any fault ends the pass before the
/// first row. These are [`InvalidInput`](crate::ErrorKind::InvalidInput): a size that is no whole number of
/// tokens, a `.npy` file of another type, shape or size, or the name of an archive, a compressed
/// file or an index.
///
/// # Panics
/// If `length` is zero.
///
/// ```
/// use tensorfeed::{ndarray::array, prelude::*, tokens};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let pattern = folder.path().join("*.bin");
/// # std::fs::write(folder.path().join("a.bin"), [1u16, 2, 3, 4, 5].map(u16::to_le_bytes).concat())?;
/// let rows = tokens::read::<u16>(Dataset::list_files(pattern), 2); // The file holds 1 to 5.
/// assert_eq!(rows.load_cardinality().await?.exact(), Some(2));
/// assert_eq!(rows.to_vec().await?, [array![1, 2], array![3, 4]]);
/// # Ok(()) });
/// ```
#[track_caller]
#[doc(alias = "memmap", alias = "nanogpt")]
pub fn read<T: Token>(files: Dataset<File>, length: usize) -> Dataset<Array1<T>> {
    Reader::new().read(files, length)
}

/// The documents of Megatron's indexed datasets, each with all its sentences joined.
///
/// `files` lists the `.bin` files, and each one's `.idx` file lies beside it. `T` must be the type
/// that the index states, which is `u16` or, for a vocabulary of 65,500 or more, `i32`. The indexes
/// are read before the first document, and take 8 bytes of memory for each.
///
/// # Errors
/// An index that is missing, is of another type or does not fit its `.bin` file ends the pass before
/// the first document.
///
/// ```no_run
/// use tensorfeed::{Packing, prelude::*, tokens};
///
/// let documents = tokens::documents::<u16>(Dataset::list_files("corpus/*_text_document.bin"));
/// let batches = documents.global_shuffle(7).packed_batch(Packing::concatenated(2_048), 8);
/// ```
#[doc(alias = "megatron", alias = "IndexedDataset")]
pub fn documents<T: Token>(files: Dataset<File>) -> Dataset<Array1<T>> {
    indexed(("token_documents", T::CODE.into()), files, |file| async move {
        fatal(&file, megatron::Documents::load(&file).await)
    })
}

/// Options for [`read`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    overlap: usize,
    header_bytes: u64,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self { overlap: 0, header_bytes: 0 }
    }

    /// Starts each row with the last `count` tokens of the one before it in the file. With 1, and
    /// rows one longer than the model's context, no token is lost as a target between two rows.
    ///
    /// ```
    /// use tensorfeed::{ndarray::{array, s}, prelude::*, tokens};
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # std::fs::write(folder.path().join("a.bin"), [1, 2, 3, 4, 5])?;
    /// # let files = Dataset::list_files(folder.path());
    /// let rows = tokens::Reader::new().overlap(1).read::<u8>(files, 3); // The file holds 1 to 5.
    /// let batch = rows.batch(8).to_vec().await?.remove(0);
    /// assert_eq!(batch.slice(s![.., ..-1]), array![[1, 2], [3, 4]]); // inputs
    /// assert_eq!(batch.slice(s![.., 1..]), array![[2, 3], [4, 5]]); // targets
    /// # Ok(()) });
    /// ```
    pub fn overlap(self, count: usize) -> Self {
        Self { overlap: count, ..self }
    }

    /// Leaves out the start of each raw file. The shards of llm.c need 1,024, and are refused
    /// without it.
    ///
    /// ```no_run
    /// use tensorfeed::{prelude::*, tokens};
    ///
    /// let shards = Dataset::list_files("fineweb10B/fineweb_train_*.bin");
    /// let rows = tokens::Reader::new().header_bytes(1_024).read::<u16>(shards, 1_024);
    /// ```
    pub fn header_bytes(self, bytes: u64) -> Self {
        Self { header_bytes: bytes, ..self }
    }

    /// As [`read`], with these options.
    ///
    /// # Panics
    /// If `length` is not above the overlap.
    #[track_caller]
    pub fn read<T: Token>(&self, files: Dataset<File>, length: usize) -> Dataset<Array1<T>> {
        let Self { overlap, header_bytes } = *self;
        assert!(length > overlap, "a row's length must be above {overlap}, but is {length}");
        let params = format!("{}, len={length}, overlap={overlap}, header={header_bytes}", T::CODE);
        let shape = rows::Shape { length: length as u64, overlap: overlap as u64, header_bytes };
        indexed(("tokens", params), files, move |file| async move {
            fatal(&file, rows::Rows::load(&file, shape).await)
        })
    }
}

/// Makes damage end the pass, and names the file in any error.
fn fatal<T>(file: &File, loaded: Result<T>) -> Result<T> {
    loaded.map_err(|error| match error.kind().is_skippable() {
        true => file.blame(Error::invalid("").with_source(error)),
        false => file.blame(error),
    })
}

/// Parses `input` as Megatron's index. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    megatron::fuzz(input);
}
