use bytes::Bytes;

use super::{decoder::Records, encoder::TfRecordFormat, frame, index::Index};
use crate::format::writer::{Encoder, Format};
use crate::{
    ErrorKind,
    format::reader::{
        decode_all,
        harness::{check, mangle},
    },
};

fn decoder() -> Records {
    Records { limit: 1 << 20 }
}

/// Records of these lengths, their file, and its index.
fn sample(lengths: &[usize]) -> (Vec<Bytes>, Vec<u8>, Index) {
    let record = |&len: &usize| (0..len).map(|i| (i + len) as u8).collect();
    let records: Vec<Bytes> = lengths.iter().map(record).collect();
    let format = TfRecordFormat { is_indexed: true, ..TfRecordFormat::default() };
    let mut encoder = format.new_file().unwrap();
    let file = encoder.append(format.encode(records.clone()).unwrap()).unwrap();
    (records, file, Index::parse(&encoder.finish().unwrap().1.unwrap()).unwrap())
}

#[test]
fn records_survive_every_block_size_and_resume() {
    let (records, file, _) = sample(&[0, 1, 0, 0, 7, 300, 5000, 2, 3, 4, 0]);
    assert_eq!(check(decoder, &file).into_iter().map(Result::unwrap).collect::<Vec<_>>(), records);
}

#[test]
fn every_cut_and_every_flipped_bit_names_its_record_and_offset() {
    let (records, file, index) = sample(&[3, 0, 9, 1, 20]);
    for at in 0..file.len() {
        let record = (0..index.len()).find(|&i| index.frame(i).contains(&(at as u64))).unwrap();
        let start = index.frame(record).start;
        let flipped =
            (0..8).map(|bit| [&file[..at], &[file[at] ^ (1 << bit)], &file[at + 1..]].concat());
        for damaged in flipped.chain((at as u64 > start).then(|| file[..at].to_vec())) {
            let mut items = decode_all(decoder(), &damaged, 16);
            let error = items.remove(record).unwrap_err();
            assert_eq!((error.record(), error.offset()), (Some(record as u64), Some(start)));
            let is_framed = damaged.len() == file.len() && at >= start as usize + frame::HEADER;
            let (kind, later) = match is_framed {
                true => (ErrorKind::BadElement, &records[record + 1..]),
                false => (ErrorKind::DamagedFile, &[][..]),
            };
            assert_eq!(error.kind(), kind);
            assert!(items.into_iter().map(Result::unwrap).eq([&records[..record], later].concat()));
        }
    }
}

#[test]
fn a_plain_file_may_start_like_gzip_or_zlib() {
    for len in [35_615, 0x08_8b1f, 0x9c78] {
        let (records, file, _) = sample(&[len]);
        assert_eq!(decode_all(decoder(), &file, 1 << 16).remove(0).unwrap(), records[0]);
    }
}

#[test]
fn a_huge_length_is_refused_or_waited_for_but_never_allocated() {
    let length = (u64::MAX - 3).to_le_bytes();
    let file = [&length[..], &frame::checksum(&length), b"data"].concat();
    for (limit, words) in [(1 << 20, "max_record_bytes"), (usize::MAX, "cut short")] {
        let error = check(|| Records { limit }, &file).remove(0).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn damage_does_not_depend_on_blocks() {
    mangle(decoder, &sample(&[10, 0, 200, 3, 50, 1, 1]).1, 1);
}

#[test]
fn any_damage_to_an_index_is_noticed() {
    let (_, _, index) = sample(&[3, 0, 9]);
    let bytes = index.to_bytes();
    assert_eq!(Index::parse(&bytes).unwrap(), index);
    for at in 0..bytes.len() {
        let flipped = [&bytes[..at], &[bytes[at] ^ 4], &bytes[at + 1..]].concat();
        assert!(Index::parse(&flipped).is_err() && Index::parse(&bytes[..at]).is_err(), "{at}");
    }
    let mut overlapping = Index::default();
    overlapping.push(15, 0);
    assert!(Index::parse(&overlapping.to_bytes()).is_err());
}
