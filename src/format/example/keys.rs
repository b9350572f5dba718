//! The keys that a schema asks for, and the search for them.

use foldhash::HashMap;

/// Numbers the distinct keys of a schema, from 0.
#[derive(Clone, Debug, Default)]
pub struct Keys(HashMap<Box<[u8]>, usize>);

impl Keys {
    pub(super) fn insert(&mut self, key: &str) {
        let next = self.0.len();
        self.0.entry(key.as_bytes().into()).or_insert(next);
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn find(&self, key: &[u8]) -> Option<usize> {
        self.0.get(key).copied()
    }
}
