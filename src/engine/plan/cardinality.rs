//! The length of a pass.

/// How many elements a pass has when nothing fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cardinality {
    /// This many.
    Exact(u64),
    /// The pass never ends.
    Infinite,
    /// Only reading the data would tell.
    Unknown,
}

impl Cardinality {
    /// The count, if it is exact.
    pub fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(count) => Some(count),
            _ => None,
        }
    }

    /// Changes an exact count. `None` stands for one that does not fit, and gives `Unknown`.
    pub(crate) fn map(self, change: impl FnOnce(u64) -> Option<u64>) -> Self {
        match self {
            Self::Exact(count) => change(count).map_or(Self::Unknown, Self::Exact),
            other => other,
        }
    }
}
