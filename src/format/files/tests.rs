use tokio_util::codec::{LengthDelimitedCodec, LinesCodec};

use super::{Reader, fixed::*, frames::Frames, whole::Whole};
use crate::{
    ErrorKind,
    format::reader::{
        Compression, decode_all,
        harness::{check, compress, mangle},
    },
};

#[test]
fn fixed_records_must_fill_the_space_between_header_and_footer() {
    let file = b"0123456789abcdefghij";
    for (size, header, footer) in [(1, 0, 0), (4, 0, 0), (3, 2, 0), (3, 0, 5), (2, 7, 9)] {
        for len in 0..=file.len() {
            let items = check(|| Fixed::new(size, header as u64, footer, false), &file[..len]);
            let body = file.get(header..len.saturating_sub(footer)).filter(|_| len >= footer);
            let whole: Vec<_> = body.unwrap_or_default().chunks_exact(size).collect();
            assert_eq!(items.iter().flatten().collect::<Vec<_>>(), whole);
            let fits = body.is_some_and(|body| body.len() % size == 0);
            assert_eq!(items.len(), whole.len() + usize::from(!fits), "{len} bytes");
        }
    }
}

#[test]
fn pieces_have_one_size_but_for_the_last() {
    let items = check(|| Pieces { size: 4, raw: false }, b"0123456789");
    assert_eq!(items.into_iter().flatten().collect::<Vec<_>>(), ["0123", "4567", "89"]);
}

fn prefixed(options: Reader) -> impl Fn() -> Frames<LengthDelimitedCodec> {
    let codec = || LengthDelimitedCodec::builder().length_field_length(1).new_codec();
    move || Frames::new(codec(), options.clone(), false)
}

#[test]
fn frames_do_not_depend_on_blocks_wherever_the_file_ends() {
    let file = b"hh\x01a\x00\x03bcd\x02efFFF";
    let options = Reader::new().header_bytes(2).footer_bytes(3);
    for len in 0..=file.len() {
        let items = check(prefixed(options.clone()), &file[..len]);
        let ends = [7, 8, 12, 15];
        assert_eq!(items.iter().flatten().count(), ends.iter().filter(|&&end| end <= len).count());
        assert_eq!(items.iter().all(Result::is_ok), len == 5 || ends.contains(&len), "{len} bytes");
    }
    mangle(prefixed(options.max_frame_bytes(4)), file, 4);
}

#[test]
fn a_codec_sees_the_end_of_the_file() {
    let text = format!("a\n\n{}\r\nlast", "b".repeat(20_000));
    let lines = check(|| Frames::new(LinesCodec::new(), Reader::new(), false), text.as_bytes());
    assert_eq!(Vec::from_iter(lines.iter().flatten().map(String::len)), [1, 0, 20_000, 4]);
}

#[test]
fn bytes_that_only_look_compressed_name_the_option() {
    let file = b"\x78\x9c\xff\xff";
    let error = check(|| Fixed::new(2, 0, 0, false), file).remove(0).unwrap_err();
    assert!(error.to_string().contains("files::Reader::raw"), "{error}");
    assert_eq!(check(|| Fixed::new(2, 0, 0, true), file).iter().flatten().count(), 2);
}

#[test]
fn a_whole_file_is_limited_after_decompression() {
    let file = compress(Compression::Gzip, &[1; 1000]);
    let read = |limit| decode_all(Whole { limit, raw: false }, &file, 64).remove(0);
    assert_eq!(read(1000).unwrap().len(), 1000);
    assert_eq!(read(999).unwrap_err().kind(), ErrorKind::DamagedFile);
}

#[test]
fn damage_does_not_depend_on_blocks() {
    let file: Vec<u8> = (0..203).collect();
    mangle(|| Fixed::new(8, 5, 6, false), &file, 1);
    mangle(|| Pieces { size: 16, raw: false }, &file, 2);
    mangle(|| Whole { limit: 203, raw: false }, &file, 3);
}
