//! The checks that every decoder must pass.

use std::{fmt::Debug, io::Write};

use bytes::Bytes;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Compression, Decoder, decode_all, pump::Pump};
use crate::{ErrorKind, Result, engine::Items};

pub(crate) const COMPRESSIONS: [Compression; 5] =
    [Compression::Gzip, Compression::Zlib, Compression::Zstd, Compression::Xz, Compression::Bzip2];

pub(crate) fn compress(compression: Compression, content: &[u8]) -> Vec<u8> {
    let level = flate2::Compression::default();
    match compression {
        Compression::None => content.to_vec(),
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
            encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
        }
        Compression::Zlib => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), level);
            encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
        }
        Compression::Zstd => zstd::encode_all(content, 1).unwrap(),
        Compression::Xz => liblzma::encode_all(content, 0).unwrap(),
        Compression::Bzip2 => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
        }
    }
}

/// Items are compared as printed, so errors must agree in their message and place.
fn shown<T: Debug>(items: &[Result<T>]) -> Vec<String> {
    items.iter().map(|item| format!("{item:?}")).collect()
}

/// Decodes `file`, and checks that every block size and every resume gives the same items.
///
/// Past 64 bytes, block sizes grow by an eighth at a time.
#[track_caller]
pub(crate) fn check<D: Decoder<Item: Debug>>(make: impl Fn() -> D, file: &[u8]) -> Items<D::Item> {
    let items = decode_all(make(), file, usize::MAX);
    let expected = shown(&items);
    let sizes = std::iter::successors(Some(1), |&n| Some(if n < 64 { n + 1 } else { n + n / 8 }));
    for block in sizes.take_while(|&block| block < file.len()) {
        assert_eq!(shown(&decode_all(make(), file, block)), expected, "in blocks of {block}");
    }
    for block in [3, usize::MAX] {
        check_resumes(&make, file, block, &expected);
    }
    items
}

#[track_caller]
fn check_resumes<D: Decoder<Item: Debug>>(
    make: impl Fn() -> D,
    file: &[u8],
    block: usize,
    expected: &[String],
) {
    let file = Bytes::copy_from_slice(file);
    let (mut pump, mut restarts) = (Pump::new(make(), "input".into()), Vec::new());
    pump.sink.room = 1;
    pump.drain(file.clone(), block, |step| restarts.extend(step.restart));
    for restart in restarts.iter().step_by(restarts.len() / 200 + 1) {
        let mut pump = Pump::new(make(), "input".into());
        if pump.needs_header() {
            pump.feed(Some(file.clone()));
            pump.feed(None);
            let found = (0..=2 * file.len())
                .any(|_| pump.step(block).restart.is_some() || !pump.needs_header());
            assert!(found, "the header was never read");
        }
        pump.jump(restart);
        let mut items = Vec::new();
        pump.drain(file.slice(restart.offset as usize..), 4096, |step| items.extend(step.items));
        assert_eq!(shown(&items), expected[restart.record as usize..], "from {restart:?}");
    }
}

/// Cuts and corrupts a good plain file, as it is and in each compression. Whatever comes of that
/// must not depend on the blocks, and a compressed file that is cut must end in an error.
#[track_caller]
pub(crate) fn mangle<D: Decoder<Item: Debug>>(make: impl Fn() -> D, file: &[u8], seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let good = shown(&decode_all(make(), file, usize::MAX));
    for round in 0..200 {
        let mut changed = file.to_vec();
        for _ in 0..rng.random_range(1..4) {
            corrupt(&mut changed, &mut rng);
        }
        let [whole, parts] = [usize::MAX, rng.random_range(1..100)]
            .map(|block| shown(&decode_all(make(), &changed, block)));
        assert_eq!(parts, whole, "seed {seed}, round {round}: {:?}", Bytes::from(changed));
    }
    for compression in COMPRESSIONS {
        let packed = compress(compression, file);
        assert_eq!(shown(&decode_all(make(), &packed, 7)), good, "{compression:?}");
        for round in 0..10 {
            let case = format!("seed {seed}, {compression:?}, round {round}");
            let cut = &packed[..rng.random_range(magic_len(compression)..packed.len())];
            let items = decode_all(make(), cut, rng.random_range(1..100));
            let last = items.last().and_then(|item| item.as_ref().err());
            assert_eq!(last.map(|error| error.kind()), Some(ErrorKind::DamagedFile), "{case}");
            assert!(good.starts_with(&shown(&items[..items.len() - 1])), "{case}");

            let mut changed = packed.clone();
            corrupt(&mut changed, &mut rng);
            let [whole, parts] = [usize::MAX, rng.random_range(1..100)]
                .map(|block| shown(&decode_all(make(), &changed, block)));
            assert_eq!(parts, whole, "{case}");
        }
    }
}

/// How many bytes it takes to know a compression.
pub(crate) fn magic_len(compression: Compression) -> usize {
    match compression {
        Compression::Xz => 6,
        Compression::Bzip2 => 10,
        _ => 4,
    }
}

fn corrupt(file: &mut Vec<u8>, rng: &mut StdRng) {
    if file.is_empty() {
        return;
    }
    let at = rng.random_range(0..file.len());
    let end = file.len().min(at + rng.random_range(1..9));
    match rng.random_range(0..6) {
        0 => file.truncate(at),
        1 => file[at] ^= 1 << rng.random_range(0..8),
        2 => file[at..end].fill(if rng.random() { 0 } else { 0xff }),
        3 => drop(file.drain(at..end)),
        4 => file.insert(at, file[rng.random_range(0..file.len())]),
        _ => file[at] = rng.random(),
    }
}
