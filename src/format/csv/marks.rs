//! Which decimal mark each column has.

/// The marks that some cells show beyond doubt, as `1,5` does and `1,500` does not.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shown {
    pub(super) point: bool,
    pub(super) comma: bool,
}

/// How the marks in one column's numbers are read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    /// The mark that is decimal even in `1.234` or `1,234`, if that is known.
    pub(super) sure: Option<u8>,
    /// Whether each mark is accepted where it cannot be a thousands separator.
    pub(super) point: bool,
    pub(super) comma: bool,
}

impl Marks {
    pub(super) fn only(mark: u8) -> Self {
        Self { sure: Some(mark), point: mark == b'.', comma: mark == b',' }
    }

    /// For a column that shows `own`, in a file that shows `all`.
    ///
    /// Another column may hold text that looks like numbers, as the tags `1,2` do. So it can cast
    /// doubt on a mark, or bear out the comma that semicolons suggest, and never chooses one.
    pub(super) fn infer(delimiter: u8, own: Shown, all: Shown) -> Self {
        // Semicolons come from countries in which a point separates thousands.
        let is_european = delimiter == b';';
        let sure = match (own.point, own.comma) {
            (false, true) if all.point && delimiter == b',' => {
                return Self { sure: None, point: true, comma: false };
            }
            (false, true) => Some(b','),
            (false, false) if all.comma && !all.point => is_european.then_some(b','),
            (false, false) | (true, true) if is_european => None,
            _ => Some(b'.'),
        };
        Self { sure, point: true, comma: sure != Some(b'.') || delimiter != b',' }
    }
}
