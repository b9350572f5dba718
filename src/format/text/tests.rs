//! Lines at every block size, and resumed after each.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{Reader, fuzz};
use crate::format::reader::{Compression, harness};

/// Each line, or the kind and line number of an error.
#[track_caller]
fn read(reader: &Reader, file: impl AsRef<[u8]>) -> Vec<String> {
    let items = harness::check(|| reader.decoder(), file.as_ref());
    let show = |error: crate::Error| format!("{:?} at {}", error.kind(), error.line().unwrap_or(0));
    items.into_iter().map(|item| item.unwrap_or_else(show)).collect()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn only_line_ends_split() {
    let lines = read(&Reader::new(), "\u{FEFF}a\u{2028}b\x0c\u{85}\n\n c\r\nd\re\0\nlast");
    assert_eq!(lines, ["a\u{2028}b\x0c\u{85}", "", " c", "d\re\0", "last"]);
    assert_eq!(read(&Reader::new(), "\n"), [""]);
    assert!(read(&Reader::new(), "").is_empty());
    assert!(read(&Reader::new(), "\u{FEFF}").is_empty());
}

#[test]
fn every_line_end_in_every_unicode_form() {
    // U+0A0D and U+0D0A have the bytes of line ends in UTF-16.
    let lines = ["ab", "", "\u{0A0D}\u{0D0A}\u{0A00}\u{0100}é👩", "z"];
    for ending in ["\n", "\r\n", "\r"] {
        for (mark, last) in [("", ""), ("\u{FEFF}", ending), ("", ending)] {
            let text = format!("{mark}{}{last}", lines.join(ending));
            for file in
                [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.into()]
            {
                assert_eq!(read(&Reader::new(), file), lines);
            }
        }
    }
}

#[test]
fn a_lone_cr_can_be_decided_either_way() {
    assert_eq!(read(&Reader::new().cr_ends_line(true), "a\rb\nc\r\n"), ["a", "b", "c"]);
    assert_eq!(read(&Reader::new().cr_ends_line(false), "a\rb\r"), ["a\rb\r"]);
}

#[test]
fn other_encodings_are_refused_until_named() {
    assert_eq!(read(&Reader::new(), b"one\ncaf\xe9\nthree"), ["one", "BadElement at 2", "three"]);
    assert_eq!(read(&Reader::new().encoding("cp1252"), b"caf\xe9 \x80\n"), ["café €"]);
    assert_eq!(read(&Reader::new().encoding("Shift_JIS"), b"\x95\x5c\r\n"), ["表"]);
    assert_eq!(read(&Reader::new().encoding("latin-1"), "\u{FEFF}é"), ["é"]);
    assert_eq!(read(&Reader::new().encoding("klingon"), "a"), ["InvalidInput at 0"]);
    assert_eq!(read(&Reader::new(), b"\xff\xfe\0\0a\0\0\0"), ["DamagedFile at 1"]);
    assert_eq!(read(&Reader::new(), b"\xff\xfea\0\n\0b"), ["a", "BadElement at 2"]);
}

#[test]
fn skipped_lines_keep_their_numbers() {
    let reader = Reader::new().skip_lines(2).skip_blank_lines();
    assert_eq!(read(&reader, b"\xff!\ntitle\na\n \t\n\xff\n\n"), ["a", "BadElement at 5"]);
    assert!(read(&reader, "only").is_empty());
}

#[test]
fn the_limit_is_exact() {
    let reader = Reader::new().max_line_bytes(4);
    assert_eq!(read(&reader, "abcd\r\nabcde\nab\n"), ["abcd", "DamagedFile at 2"]);
    assert_eq!(read(&reader, "a".repeat(40)), ["DamagedFile at 1"]);
}

#[test]
fn a_long_first_line_is_reported_before_later_damage_in_any_blocks() {
    let reader = Reader::new().skip_lines(1).max_line_bytes(20);
    let text = format!("{}\rb", "a".repeat(40));
    for content in [utf16(&text, u16::to_le_bytes), text.into()] {
        let file = harness::compress(Compression::Gzip, &content);
        assert_eq!(read(&reader, &file[..file.len() - 1]), ["DamagedFile at 1"]);
    }
    // The input with which the fuzzer found that this depended on the blocks.
    let found = "81021f8b08000032000002037bbf7b0000efbbbf636166c3a9e2000a0065000a00640d04007f7262\
                 da00f6008f000026";
    fuzz(&hex::decode(found).unwrap());
}

#[test]
fn cut_and_corrupt_files() {
    let text = "\u{FEFF}first line\r\n\r\ncafé 👩\nlast";
    for (seed, file) in (0..).zip([utf16(text, u16::to_le_bytes), text.into()]) {
        harness::mangle(|| Reader::new().max_line_bytes(30).decoder(), &file, seed);
    }
}

#[test]
fn random_bytes_under_random_settings() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..2000 {
        let mut input = vec![rng.random(), rng.random_range(0..8)];
        input.extend(
            (0..rng.random_range(0..60))
                .filter_map(|_| b"\0\0\r\naab\xff\xfe\xd8".choose(&mut rng)),
        );
        fuzz(&input);
    }
}
