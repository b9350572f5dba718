//! Varints through AVX-512 byte permutes: eight values for each round of instructions.

use std::{arch::x86_64::*, sync::LazyLock};

use crate::example::wire::{Malformed, Parsed};

const WINDOW: usize = 64;

/// Proof that the processor has every instruction used here.
#[derive(Clone, Copy)]
pub(super) struct Avx512(());

impl Avx512 {
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        static PRESENT: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vbmi")
                && is_x86_feature_detected!("avx512vbmi2")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt")
                && is_x86_feature_detected!("popcnt")
        });
        PRESENT.then_some(Self(()))
    }

    #[inline]
    pub(super) fn decode(self, run: &[u8], out: &mut Vec<i64>) -> Parsed<()> {
        // SAFETY: `self` exists only if `detect` found the features.
        unsafe { decode(run, out) }
    }

    #[inline]
    pub(super) fn count(self, run: &[u8]) -> usize {
        // SAFETY: `self` exists only if `detect` found the features.
        unsafe { count(run) }
    }
}

/// The first 64 bytes of `run` or all of a shorter one, and a bit for each that ends a varint.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,bmi2")]
fn load(run: &[u8]) -> (__m512i, u64) {
    let present = _bzhi_u64(u64::MAX, run.len().min(WINDOW) as u32);
    // SAFETY: the mask covers only bytes of `run`, and a masked load touches no others.
    let bytes = unsafe { _mm512_maskz_loadu_epi8(present, run.as_ptr().cast()) };
    (bytes, !_mm512_movepi8_mask(bytes) & present)
}

#[target_feature(enable = "avx512f,avx512bw,bmi2,popcnt")]
fn count(run: &[u8]) -> usize {
    let mut total = 0;
    for window in run.chunks(WINDOW) {
        total += load(window).1.count_ones() as usize;
    }
    total
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi2,lzcnt,popcnt")]
fn decode(mut run: &[u8], out: &mut Vec<i64>) -> Parsed<()> {
    const EACH_BYTE: i64 = 0x0101_0101_0101_0101;
    let eight = _mm512_set1_epi8(8);
    // For each byte of a vector: its 64-bit lane, its place in that lane, and its own index.
    let [a, b, c, d, e, f, g, h] = [0, 1, 2, 3, 4, 5, 6, 7].map(|lane| lane * EACH_BYTE);
    let lane = _mm512_setr_epi64(a, b, c, d, e, f, g, h);
    let place = _mm512_set1_epi64(0x0706_0504_0302_0100);
    let index = _mm512_add_epi8(_mm512_slli_epi64::<3>(lane), place);
    let join_bytes = _mm512_set1_epi16(i16::from_le_bytes([1, 128]));
    let join_words = _mm512_set1_epi32(1 | 1 << 30);

    while !run.is_empty() {
        let (bytes, finals) = load(run);
        if finals == 0 {
            return Err(Malformed::Varint);
        }
        let digits = _mm512_and_si512(bytes, _mm512_set1_epi8(0x7f));
        let count = finals.count_ones() as usize;
        let wanted = _bzhi_u64(u64::MAX, count as u32);
        // Byte `i` of these is where value `i` starts and ends in the window.
        let firsts = _mm512_maskz_compress_epi8(finals << 1 | 1, index);
        let lasts = _mm512_maskz_compress_epi8(finals, index);
        let spans = _mm512_sub_epi8(lasts, firsts);
        let any_long = _mm512_mask_cmpge_epu8_mask(wanted, spans, eight) != 0;

        out.reserve(count);
        let target = out.spare_capacity_mut().as_mut_ptr().cast::<i64>();
        let (mut done, mut value_of_lane) = (0, lane);
        while done < count {
            let sources = _mm512_add_epi8(_mm512_permutexvar_epi8(value_of_lane, firsts), place);
            let last = _mm512_permutexvar_epi8(value_of_lane, lasts);
            // Gathers up to eight digits into each lane, and joins them in pairs.
            let gather = |sources| {
                let inside = _mm512_cmple_epu8_mask(sources, last);
                let gathered = _mm512_maskz_permutexvar_epi8(inside, sources, digits);
                _mm512_maddubs_epi16(join_bytes, gathered)
            };
            let halves = _mm512_madd_epi16(gather(sources), join_words);
            let low = _mm512_and_si512(halves, _mm512_set1_epi64(0x0fff_ffff));
            let high = _mm512_slli_epi64::<28>(_mm512_srli_epi64::<32>(halves));
            let mut values = _mm512_or_si512(low, high);
            let lanes = (wanted >> done) as u8;
            if any_long {
                let top = gather(_mm512_add_epi8(sources, eight));
                if _mm512_mask_cmpgt_epu64_mask(lanes, top, _mm512_set1_epi64(0xff)) != 0
                    || _mm512_mask_cmpgt_epu8_mask(wanted, spans, _mm512_set1_epi8(9)) != 0
                {
                    return Err(Malformed::Varint);
                }
                values = _mm512_or_si512(values, _mm512_slli_epi64::<56>(top));
            }
            // SAFETY: `lanes` selects only values below `count`, for which room was reserved.
            unsafe { _mm512_mask_storeu_epi64(target.add(done), lanes, values) };
            done += 8;
            value_of_lane = _mm512_add_epi8(value_of_lane, eight);
        }
        // SAFETY: the loop wrote all `count` values.
        unsafe { out.set_len(out.len() + count) };
        run = &run[WINDOW - finals.leading_zeros() as usize..];
    }
    Ok(())
}
