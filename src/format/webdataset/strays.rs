//! Notices a member that lies apart from the rest of its sample.
//!
//! Remembering every key would make memory and checkpoints grow with the file. An archive that is
//! sorted by extension, or not at all, comes back to its first keys, and one that is only slightly
//! out of order to its latest, so those are enough to tell that it was packed wrongly.

use crate::engine::random::hash_bytes;

/// How many of the first samples are remembered, and how many of the latest.
const KEPT: usize = 4;

/// For each sample, a hash of its key and a bit for each of its fields.
#[derive(Default)]
pub(super) struct Strays(Vec<[u64; 2]>);

fn bit(field: &str) -> u64 {
    1 << (hash_bytes(field.as_bytes()) % 64)
}

impl Strays {
    pub(super) fn remember<'a>(&mut self, key: &[u8], fields: impl Iterator<Item = &'a str>) {
        if self.0.len() >= 2 * KEPT {
            self.0.remove(KEPT);
        }
        self.0.push([hash_bytes(key), fields.fold(0, |bits, field| bits | bit(field))]);
    }

    /// Whether an earlier sample had this key and lacked this field. A whole sample may repeat.
    pub(super) fn is_stray(&self, key: &[u8], field: &str) -> bool {
        let key = hash_bytes(key);
        self.0.iter().any(|&[seen, fields]| seen == key && fields & bit(field) == 0)
    }

    pub(super) fn words(&self) -> &[u64] {
        self.0.as_flattened()
    }

    pub(super) fn from_words(words: &[u64]) -> Self {
        Self(words.as_chunks().0.to_vec())
    }
}
