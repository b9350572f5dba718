//! What a format tells the writer. None of it does any I/O.

use super::Piece;
use crate::{Error, Result, storage::File};

pub(super) const INDEX_AFFIXES: (&str, &str) = (".", ".index");

/// No wildcard matches a name that starts with a dot.
pub(crate) fn index_of(file: &File) -> File {
    file.sibling(INDEX_AFFIXES.0, INDEX_AFFIXES.1)
}

/// One write's settings, and what it has seen. Workers have clones.
pub(crate) trait Format: Clone + Send + Sync + 'static {
    type Element: Send + 'static;
    type Encoder: Encoder;

    /// That of the files' names, and any that follows it for their compression.
    fn extensions(&self) -> (&'static str, &'static str);

    /// Whether its encoder gives an index.
    fn is_indexed(&self) -> bool {
        false
    }

    fn records_in(_element: &Self::Element) -> u64 {
        1
    }

    /// Sees each element in order, on the polling task. Returns about its bytes, if that is cheap.
    fn admit(&mut self, element: &Self::Element) -> Result<Option<usize>>;

    /// Runs on workers, for several batches at once. An error comes with its element's place.
    fn encode(&self, batch: Vec<Self::Element>) -> Result<Pieces<Self>, (usize, Error)>;

    fn new_file(&self) -> Result<Self::Encoder>;
}

pub(super) type Pieces<F> = Vec<<<F as Format>::Encoder as Encoder>::Piece>;

/// Makes the bytes of one file. It runs on a worker.
pub(crate) trait Encoder: Send + 'static {
    type Piece: Piece;

    /// The next bytes of the file. It may hold some back.
    fn append(&mut self, pieces: Vec<Self::Piece>) -> Result<Vec<u8>>;

    /// The last bytes of the file, and any index to store beside it.
    fn finish(self) -> Result<(Vec<u8>, Option<Vec<u8>>)>;
}
