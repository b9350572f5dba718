//! Varints with plain 64-bit arithmetic, which every processor has.

use crate::example::wire::{self, Malformed, Parsed};

pub(super) const WINDOW: usize = 64;
pub(super) const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

#[inline]
pub(super) fn count(run: &[u8]) -> usize {
    // Sums of bytes vectorise best, and these cannot overflow.
    let in_part = |part: &[u8]| part.iter().map(|&byte| u8::from(byte < 0x80)).sum::<u8>();
    run.chunks(224).map(|part| usize::from(in_part(part))).sum()
}

#[inline(always)]
pub(super) fn decode(mut run: &[u8], out: &mut Vec<i64>) -> Parsed<()> {
    // Eight bytes can be loaded from any start in the window.
    let (mut padded, mut values) = ([0; WINDOW + 8], [0; WINDOW]);
    while !run.is_empty() {
        let length = run.len().min(WINDOW);
        let window = run.first_chunk().unwrap_or_else(|| {
            padded[..length].copy_from_slice(&run[..length]);
            &padded
        });
        let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|i| window[at % WINDOW + i]));
        let mut finals = (0..WINDOW).step_by(8).fold(0, |finals, at| {
            finals | ((!word(at) & HIGH_BITS).wrapping_mul(0x0002_0408_1020_4081) >> 56) << at
        });
        finals &= u64::MAX >> (WINDOW - length);
        if finals == 0 {
            return Err(Malformed::Varint);
        }
        let used = WINDOW - finals.leading_zeros() as usize;
        let (mut start, mut count) = (0, 0);
        while finals != 0 {
            let (first, last) = (start, finals.trailing_zeros() as usize);
            finals &= finals - 1;
            values[count % WINDOW] = match last - first {
                ..8 => squeeze(word(first) & u64::MAX >> (56 - 8 * (last - first))),
                _ => wire::varint(&mut &window[first..]).map_err(|_| Malformed::Varint)?,
            } as i64;
            (start, count) = (last + 1, count + 1);
        }
        out.extend_from_slice(&values[..count]);
        run = &run[used..];
    }
    Ok(())
}

/// Joins the low seven bits of each byte.
#[inline(always)]
pub(super) fn squeeze(word: u64) -> u64 {
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word >> 32) << 28
}
