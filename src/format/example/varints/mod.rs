//! Runs of packed varints, decoded a window at a time.
//!
//! Reading one varint after another makes each wait for the length of the last. All decoders
//! here first find every final byte in a window, after which the values are independent.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod narrow;
mod portable;

use self::portable::{HIGH_BITS, squeeze};
use super::wire::Parsed;

/// Appends the values of `run`. After an error, `out` may hold some of them.
#[inline(always)]
pub(super) fn decode(run: &[u8], out: &mut Vec<i64>) -> Parsed<()> {
    match single(run) {
        Some(value) => out.push(value as i64),
        None => return decode_long(run, out),
    }
    Ok(())
}

/// The value of a run that is one short varint, as labels and ids are. Overlapping loads keep
/// most changes of width from being a branch.
#[inline(always)]
fn single(run: &[u8]) -> Option<u64> {
    let length = run.len();
    let word = match length {
        1..=3 => {
            let byte = |at: usize| u64::from(run[at]) << (8 * at);
            byte(0) | byte(length / 2) | byte(length - 1)
        }
        4..=8 => {
            let [low, high] =
                [run.first_chunk()?, run.last_chunk()?].map(|half| u32::from_le_bytes(*half));
            u64::from(low) | u64::from(high) << (8 * (length - 4))
        }
        _ => return None,
    };
    let first_final = (!word & HIGH_BITS).trailing_zeros() as usize / 8;
    (first_final == length - 1).then(|| squeeze(word))
}

fn decode_long(run: &[u8], out: &mut Vec<i64>) -> Parsed<()> {
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = avx512::Avx512::detect() {
        return cpu.decode(run, out);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = avx2::Avx2::detect() {
        let rest = cpu.decode_narrow(run, out);
        return if rest.is_empty() || cpu.decode(rest, out) {
            Ok(())
        } else {
            portable::decode(rest, out)
        };
    }
    portable::decode(run, out)
}

/// The number of values that [`decode`] gives if it succeeds.
pub(super) fn count(run: &[u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = avx512::Avx512::detect() {
        return cpu.count(run);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(count) = avx2::Avx2::detect().and_then(|cpu| cpu.count(run)) {
        return count;
    }
    portable::count(run)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn by_prost(mut run: &[u8]) -> Option<Vec<i64>> {
        let mut values = vec![-7];
        while !run.is_empty() {
            values.push(prost::encoding::decode_varint(&mut run).ok()? as i64);
        }
        Some(values)
    }

    /// `decode` and `count` use vector instructions where the processor has them.
    fn check(run: &[u8]) {
        let expected = by_prost(run);
        for decoder in [decode, decode_long, portable::decode] {
            let mut values = vec![-7];
            assert_eq!(decoder(run, &mut values).ok().map(|()| values), expected);
        }
        let finals = run.iter().filter(|&&byte| byte < 0x80).count();
        assert_eq!((count(run), portable::count(run)), (finals, finals));
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = avx2::Avx2::detect() {
            let mut values = vec![-7];
            let decoded = cpu.decode(run, &mut values);
            assert_eq!(Some(values), if decoded { expected } else { Some(vec![-7]) });
            let mut values = vec![-7];
            let rest = cpu.decode_narrow(run, &mut values);
            assert_eq!(Some(values), by_prost(&run[..run.len() - rest.len()]));
            assert!(cpu.count(run).is_none_or(|count| count == finals));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn values_of_every_width_match_prost(
            values in vec((any::<u64>(), 0..64u32), 0..150),
            least_shift in 0..64u32,
        ) {
            let mut run = Vec::new();
            for (value, shift) in values {
                prost::encoding::encode_varint(value >> shift.max(least_shift), &mut run);
            }
            check(&run);
            check(&run[..run.len() / 2]);
        }

        #[test]
        fn arbitrary_bytes_match_prost(run in vec(any::<u8>(), 0..200)) {
            check(&run);
        }
    }

    #[test]
    fn long_varints_at_every_place_in_a_window() {
        for before in 0..=portable::WINDOW + 1 {
            for continued in [7, 8, 9, 10, 11, 63, 64, 65] {
                for last in [0, 1, 2, 0x7f, 0x80] {
                    check(&[vec![5; before], vec![0xff; continued], vec![last]].concat());
                }
            }
        }
    }
}
