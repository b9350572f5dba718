//! Counter-based randomness. Seeded orders are a public promise, so nothing here may change.

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The SplitMix64 finaliser: a bijection in which every input bit reaches every output bit.
#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Hashes words in order. Each is scrambled alone first, so that no two can trade values.
pub(crate) fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(GOLDEN, |state, word| {
        scramble(state.rotate_left(23) ^ scramble(word.wrapping_add(GOLDEN))).wrapping_add(GOLDEN)
    })
}

/// Hashes bytes, with the same result on every platform.
pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    let words = bytes.chunks(8).map(|chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        u64::from_le_bytes(word)
    });
    hash(words.chain([bytes.len() as u64]))
}

/// An endless table of random words that can be read in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draws(pub(crate) u64);

impl Draws {
    #[inline]
    pub(crate) fn word(self, position: u64) -> u64 {
        scramble(self.0.wrapping_add(position.wrapping_mul(GOLDEN)))
    }

    /// A number in `0..bound`. The bias is at most `bound / 2^64`.
    #[inline]
    pub(crate) fn below(self, position: u64, bound: u64) -> u64 {
        ((u128::from(self.word(position)) * u128::from(bound)) >> 64) as u64
    }

    /// A number in `[0, 1)`.
    #[inline]
    pub(crate) fn fraction(self, position: u64) -> f64 {
        (self.word(position) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Puts `items` in an order of which all are equally likely.
    pub(crate) fn permute<T>(self, items: &mut [T]) {
        for place in 1..items.len() {
            items.swap(place, self.below(place as u64, place as u64 + 1) as usize);
        }
    }

    /// An unrelated table for each position.
    pub(crate) fn branch(self, position: u64) -> Self {
        Self(hash([self.0, position]))
    }
}
