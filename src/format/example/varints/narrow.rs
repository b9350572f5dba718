//! Varints of up to four bytes, such as tokens and ids, four at a time with one shuffle.

use std::arch::x86_64::*;

use super::avx2::{self, Avx2, WINDOW};

/// How many bytes' final bits choose a step.
const SEEN: usize = 12;
const LOADED: usize = 16;
/// The steps that one window of 64 final bits is sure to cover.
const STEPS_IN_WINDOW: usize = 64 / SEEN;

/// How to decode the first varints of some bytes. It has none if the first is too wide.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Step {
    /// The width less one of each value, in two bits.
    widths: u8,
    bytes: u8,
    values: u8,
}

static STEPS: [Step; 1 << SEEN] = {
    let (mut steps, mut finals) = ([Step { widths: 0, bytes: 0, values: 0 }; 1 << SEEN], 0);
    while finals < steps.len() {
        let step = &mut steps[finals];
        while step.values < 4 && (finals >> step.bytes).trailing_zeros() < 4 {
            let more = (finals >> step.bytes).trailing_zeros() as u8;
            step.widths |= more << (2 * step.values);
            (step.bytes, step.values) = (step.bytes + more + 1, step.values + 1);
        }
        finals += 1;
    }
    steps
};

/// For each `widths`, which bytes go to four lanes of 32 bits. A negative place gives zero.
static PLACES: [[i8; LOADED]; 256] = {
    let (mut all, mut widths) = ([[i8::MIN; LOADED]; 256], 0);
    while widths < all.len() {
        let (mut at, mut next) = (0, 0);
        while at < LOADED {
            if at % 4 <= (widths >> (at / 4 * 2)) % 4 {
                (all[widths][at], next) = (next, next + 1);
            }
            at += 1;
        }
        widths += 1;
    }
    all
};

impl Avx2 {
    /// Appends the first values as far as they are narrow, and returns the rest of the run.
    #[inline]
    pub(super) fn decode_narrow<'a>(self, run: &'a [u8], out: &mut Vec<i64>) -> &'a [u8] {
        // SAFETY: `self` proves that the processor has the features.
        if run.len() >= WINDOW { unsafe { decode(run, out) } } else { run }
    }
}

/// Appends the values up to the first that is wider or cut, and returns the rest of `run`, which
/// has at least 32 bytes.
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn decode<'a>(run: &'a [u8], out: &mut Vec<i64>) -> &'a [u8] {
    let (mut at, last_load) = (0, run.len() - LOADED);
    loop {
        let [low, high] = [at, at + 32].map(|at| u64::from(avx2::finals(run, at)));
        let mut finals = low | high << 32;
        for _ in 0..STEPS_IN_WINDOW {
            let Step { widths, bytes, values } = STEPS[finals as usize % STEPS.len()];
            if values == 0 {
                return &run[at..];
            }
            let from = at.min(last_load);
            let lanes = widen(&run[from..][..LOADED], &PLACES[usize::from(widths)], at - from);
            match out.spare_capacity_mut().first_chunk_mut() {
                Some(room) => {
                    *room = lanes.map(std::mem::MaybeUninit::new);
                    // SAFETY: four more values have been written, and a step has no more than that.
                    unsafe { out.set_len(out.len() + usize::from(values)) };
                }
                None => append_last(out, lanes, values),
            }
            (at, finals) = (at + usize::from(bytes), finals >> bytes);
        }
    }
}

#[cold]
fn append_last(out: &mut Vec<i64>, lanes: [i64; 4], values: u8) {
    out.extend_from_slice(&lanes[..values.into()]);
}

/// The four varints at these `places` from `skip` on.
#[inline]
#[target_feature(enable = "avx2")]
fn widen(bytes: &[u8], places: &[i8; LOADED], skip: usize) -> [i64; 4] {
    assert_eq!(bytes.len(), LOADED);
    // SAFETY: both have the 16 bytes that are loaded.
    let [bytes, places] =
        [bytes.as_ptr().cast(), places.as_ptr().cast()].map(|at| unsafe { _mm_loadu_si128(at) });
    let lanes = _mm_shuffle_epi8(bytes, _mm_add_epi8(places, _mm_set1_epi8(skip as i8)));
    let digits = _mm_and_si128(lanes, _mm_set1_epi8(0x7f));
    let pairs = _mm_maddubs_epi16(_mm_set1_epi16(i16::from_le_bytes([1, 1 << 7])), digits);
    let values = _mm_madd_epi16(pairs, _mm_set1_epi32(1 | 1 << 14 << 16));
    // SAFETY: both types are 256 bits, any of which are valid.
    unsafe { std::mem::transmute(_mm256_cvtepu32_epi64(values)) }
}
