//! Varints of up to eight bytes, with AVX2.
//!
//! The first pass stores each one's bytes as a word, and the second squeezes four words at a time.

use std::arch::x86_64::{_mm256_loadu_si256, _mm256_movemask_epi8};

use super::portable::{HIGH_BITS, squeeze};

pub(super) const WINDOW: usize = 32;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        let has_bits = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2");
        (has_bits && is_x86_feature_detected!("popcnt") && is_x86_feature_detected!("avx2"))
            .then_some(Self(()))
    }

    /// Returns false, and leaves `out` as it was, for a run that is short, damaged or has a longer varint.
    #[inline]
    pub(super) fn decode(self, run: &[u8], out: &mut Vec<i64>) -> bool {
        // SAFETY: `self` proves that the processor has the features.
        run.len() >= WINDOW && unsafe { decode(run, out) }
    }

    /// `None` for a short run.
    #[inline]
    pub(super) fn count(self, run: &[u8]) -> Option<usize> {
        // SAFETY: `self` proves that the processor has the features.
        (run.len() >= WINDOW).then(|| unsafe { count(run) })
    }
}

/// A bit for each final byte in the window at `at`, which may lie past the end of `run`.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub(super) fn finals(run: &[u8], at: usize) -> u32 {
    let from = at.min(run.len() - WINDOW);
    let window = &run[from..][..WINDOW];
    // SAFETY: the window has the 32 bytes that are loaded.
    let bytes = unsafe { _mm256_loadu_si256(window.as_ptr().cast()) };
    (u64::from(!_mm256_movemask_epi8(bytes) as u32) >> (at - from).min(WINDOW)) as u32
}

#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn count(run: &[u8]) -> usize {
    (0..run.len()).step_by(WINDOW).map(|at| finals(run, at).count_ones() as usize).sum()
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn decode(run: &[u8], out: &mut Vec<i64>) -> bool {
    let (before, last_word) = (out.len(), run.len() - 8);
    let (mut start, mut widths) = (0, 0);
    for at in (0..run.len()).step_by(WINDOW) {
        let mut finals = finals(run, at);
        let word = |_| {
            let (from, last) = (start.min(last_word), at + finals.trailing_zeros() as usize);
            let bytes = u64::from_le_bytes(std::array::from_fn(|i| run[from..][..8][i]))
                >> (8 * (start - from) % 64);
            let ends = !bytes & HIGH_BITS;
            (widths, start, finals) = (widths | (last - start), last + 1, finals & (finals - 1));
            (bytes & (ends ^ ends.wrapping_sub(1))) as i64
        };
        out.extend((0..self::finals(run, at).count_ones()).map(word));
    }
    if widths >= 8 || start < run.len() {
        out.truncate(before);
        return false;
    }
    out[before..].iter_mut().for_each(|word| *word = squeeze(*word as u64) as i64);
    true
}
