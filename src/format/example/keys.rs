//! The keys that a schema asks for, and the search for them.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, Hasher},
};

/// Numbers the distinct keys of a schema, from 0.
#[derive(Clone, Debug, Default)]
pub struct Keys(HashMap<Box<[u8]>, usize, BuildHasherDefault<KeyHasher>>);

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

/// Records only look keys up and never add one, so they cannot flood the table, and the hash can
/// be a cheap one.
#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        let (words, tail) = bytes.as_chunks();
        for word in words {
            self.write_u64(u64::from_le_bytes(*word));
        }
        self.write_u64(tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn write_usize(&mut self, length: usize) {
        self.0 ^= length as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
