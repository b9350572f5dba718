//! TFRecord framing, compression and the index, whole against re-chunked.
//!
//! The first byte says whether to repair checksums, and the second is the block size less one.
#![no_main]

use tensorfeed::tfrecord;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [flags, block, file @ ..] = input else { return };
    let mut file = file.to_vec();
    if flags & 1 == 1 {
        repair(&mut file);
    }
    let read = |block| -> Vec<_> {
        let records = tfrecord::fuzz(&file, block).into_iter();
        records.map(|record| record.map_err(|error| format!("{error:?}"))).collect()
    };
    assert_eq!(read(usize::from(*block) + 1), read(usize::MAX));
});

/// No mutation would keep the checksums right, and so get past them.
fn repair(mut file: &mut [u8]) -> Option<()> {
    let checksum = |bytes: &[u8]| {
        crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    loop {
        let length = u64::from_le_bytes(*file.first_chunk()?);
        file.split_off_mut(..12)?[8..].copy_from_slice(&checksum(&length.to_le_bytes()));
        let record = file.split_off_mut(..usize::try_from(length).ok()?)?;
        file.split_off_mut(..4)?.copy_from_slice(&checksum(record));
    }
}
