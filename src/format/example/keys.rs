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

/// Remembers the key at each place of the last record, since one writer keeps to one order.
pub(super) struct Predictor<'a> {
    keys: &'a Keys,
    last: Vec<(&'a [u8], Option<usize>)>,
    capacity: usize,
}

impl<'a> Predictor<'a> {
    /// A record with more entries than this has the rest looked up each time.
    const MAX_PLACES: usize = 4096;

    pub(super) fn new(keys: &'a Keys, records: usize) -> Self {
        Self { keys, last: Vec::new(), capacity: if records > 1 { Self::MAX_PLACES } else { 0 } }
    }

    /// The number of `key`, which is entry `place` of its record. Places must come in order.
    #[inline(always)]
    pub(super) fn find(&mut self, place: usize, key: &'a [u8]) -> Option<usize> {
        match self.last.get(place) {
            Some(&(guess, number)) if same(guess, key) => number,
            _ => self.learn(place, key),
        }
    }

    #[inline(never)]
    fn learn(&mut self, place: usize, key: &'a [u8]) -> Option<usize> {
        let number = self.keys.find(key);
        if let Some(guess) = self.last.get_mut(place) {
            *guess = (key, number);
        } else if place < self.capacity {
            self.last.push((key, number));
        }
        number
    }
}

/// `a == b`, without a call to `memcmp` for keys of usual lengths.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            4..=8 => ends::<4>(a, b),
            2..=3 => ends::<2>(a, b),
            0..=1 => a.first() == b.first(),
            9..=16 => ends::<8>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn keys_that_differ_in_any_one_byte_differ() {
        for length in 0..40 {
            let key = vec![b'k'; length];
            assert!(same(&key, &key.clone()));
            assert!(!same(&key, &vec![b'k'; length + 1]));
            for place in 0..length {
                let mut other = key.clone();
                other[place] = b'x';
                assert!(!same(&key, &other), "byte {place} of {length}");
            }
        }
    }
}
