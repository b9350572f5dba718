//! Codecs, byte ranges and readers on a file.

use std::{io, path::PathBuf};

use tempfile::TempDir;
use tensorfeed::{
    Error,
    ErrorKind::{self, BadElement, DamagedFile, InvalidInput, NotFound},
    bytes::{Buf, BytesMut},
    codec::{Decoder, FramedRead, LengthDelimitedCodec, LinesCodec},
    files,
    prelude::*,
    storage::File,
    testing::check_source,
};
use tokio::io::AsyncReadExt;

use crate::{MANY, Work, all, assert_error, assert_resumes_cheaply, failure, outcomes};

/// A number as text, after its length in one byte.
#[derive(Default)]
struct Numbers(Work);

impl Decoder for Numbers {
    type Item = u64;
    type Error = Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> Result<Option<u64>, Error> {
        let end = bytes.first().map(|&len| 1 + usize::from(len));
        let Some(end) = end.filter(|&end| end <= bytes.len()) else { return Ok(None) };
        self.0.add(1);
        let number = String::from_utf8_lossy(&bytes.split_to(end)[1..]).parse();
        number.map(Some).map_err(|e| Error::new(BadElement, "not a number").with_source(e))
    }
}

/// Pairs of a count and a byte, each of which stands for that many of the byte.
#[derive(Default)]
struct Runs {
    left: u8,
    byte: u8,
}

impl Decoder for Runs {
    type Item = u8;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<u8>> {
        if self.left == 0 && bytes.len() >= 2 {
            (self.left, self.byte) = (bytes.get_u8(), bytes.get_u8());
        }
        Ok(self.left.checked_sub(1).map(|left| {
            self.left = left;
            self.byte
        }))
    }
}

fn framed(texts: impl IntoIterator<Item = impl ToString>) -> Vec<u8> {
    let frame = |text: String| [&[text.len() as u8], text.as_bytes()].concat();
    texts.into_iter().flat_map(|text| frame(text.to_string())).collect()
}

fn stored(content: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    std::fs::write(&path, content).unwrap();
    (folder, path)
}

fn zstd(content: &[u8]) -> Vec<u8> {
    zstd::encode_all(content, 1).unwrap()
}

#[tokio::test]
async fn a_length_prefixed_format_passes_the_checker() {
    let plain = [framed(0..20), framed(["x"]), framed(20..30), vec![9, b'1']].concat();
    let expected = (0..20).map(Ok).chain([Err(BadElement)]).chain((20..30).map(Ok));
    let expected = Vec::from_iter(expected.chain([Err(DamagedFile)]));
    for content in [zstd(&plain), plain] {
        let (_folder, path) = stored(content);
        assert_eq!(outcomes(files::frames(&path, Numbers::default)).await, expected);
        check_source(|| files::frames(&path, Numbers::default)).await;
    }
}

#[tokio::test]
async fn a_format_resumes_at_a_byte_offset() {
    let (_folder, path) = stored(framed(0..MANY));
    assert_resumes_cheaply(|work| files::frames(&path, move || Numbers(work.clone()))).await;
}

#[tokio::test]
async fn a_file_that_is_cut_anywhere_in_a_frame_is_damaged() {
    let whole = b"\0\0\0\x02hi\0\0\0\x03you";
    for len in 0..=whole.len() {
        let (_folder, path) = stored(&whole[..len]);
        let frames = outcomes(files::frames(&path, LengthDelimitedCodec::new)).await;
        let mut expected = Vec::new();
        expected.extend((len >= 6).then(|| Ok("hi".into())));
        expected.extend((len == 13).then(|| Ok("you".into())));
        expected.extend((![0, 6, 13].contains(&len)).then_some(Err(DamagedFile)));
        assert_eq!(frames, expected, "{len} bytes");
    }
    let (_folder, path) = stored(&whole[..10]);
    let error = failure(files::frames(&path, LengthDelimitedCodec::new)).await;
    assert_error(&error, DamagedFile, "record 1, byte 6: the file is cut short, 4 bytes into");
}

#[tokio::test]
async fn a_frame_over_the_limit_names_the_option() {
    let (_folder, path) = stored("short\n".to_owned() + &"x".repeat(1 << 20));
    let lines = |limit| files::Reader::new().max_frame_bytes(limit).frames(&path, LinesCodec::new);
    assert_eq!(all(lines(1 << 20).map(|line| line.len())).await, [5, 1 << 20]);
    assert_error(&failure(lines((1 << 20) - 1)).await, DamagedFile, "max_frame_bytes");
    assert_eq!(failure(lines(5)).await.record(), Some(0));
}

#[tokio::test]
async fn a_codec_does_not_see_the_header_or_the_footer() {
    let (_folder, path) = stored([b"HEAD", &framed(0..9)[..], b"END"].concat());
    let reader = files::Reader::new().header_bytes(4).footer_bytes(3);
    assert_eq!(all(reader.frames(&path, Numbers::default)).await, Vec::from_iter(0..9));
    let (_folder, path) = stored("HEADEN");
    assert_error(&failure(reader.frames(&path, Numbers::default)).await, DamagedFile, "shorter");
}

#[tokio::test]
async fn a_codec_with_state_is_replayed_or_refused() {
    let (_folder, path) = stored([3, b'a', 1, b'b', 2, b'c']);
    assert_eq!(all(files::stateful_frames(&path, Runs::default)).await, b"aaabcc");
    check_source(|| files::stateful_frames(&path, Runs::default)).await;
    let refusal = failure(files::frames(&path, Runs::default)).await;
    assert_error(&refusal, InvalidInput, "files::stateful_frames");

    // Far enough into the file for a reader to have left marks.
    let (_folder, path) = stored(Vec::from_iter((0..9_000).flat_map(|n| [7, n as u8])));
    let runs = || files::stateful_frames(&path, Runs::default);
    let mut running = runs();
    for _ in 0..50_001 {
        running.try_next().await.unwrap();
    }
    let resumed = runs().resume(&running.checkpoint().unwrap()).await.unwrap();
    assert_eq!(all(resumed).await, all(running).await);
}

#[tokio::test]
#[should_panic(expected = "at 1")]
async fn the_checker_finds_a_codec_that_remembers_earlier_frames() {
    struct Deltas(u8);

    impl Decoder for Deltas {
        type Item = u8;
        type Error = io::Error;

        fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<u8>> {
            let Ok(delta) = bytes.try_get_u8() else { return Ok(None) };
            self.0 += delta;
            Ok(Some(self.0))
        }
    }

    let (_folder, path) = stored([1; 9]);
    check_source(|| files::frames(&path, || Deltas(0))).await;
}

#[tokio::test]
async fn a_reader_gives_the_content_and_ranges_give_what_is_stored() {
    let content = framed(0..50_000);
    let packed = zstd(&content);
    let (_folder, path) = stored(&packed);
    let (file, mut read) = (File::from(&path), Vec::new());
    file.buf_reader().read_to_end(&mut read).await.unwrap();
    assert!(read == content);
    read.clear();
    files::Reader::new().raw().buf_reader(&file).read_to_end(&mut read).await.unwrap();
    assert!(read == packed);
    assert_eq!(file.read_range(3..9).await.unwrap(), packed[3..9]);
    let beyond = file.read_range(0..file.load_size().await.unwrap() + 1).await;
    assert_eq!(beyond.unwrap_err().kind(), DamagedFile);
}

#[tokio::test]
async fn a_missing_file_behind_a_reader_cannot_be_skipped() {
    let (_folder, path) = stored("");
    let missing = File::from(path.with_extension("gone"));
    let error = missing.buf_reader().read_u8().await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    let frames = move |_| FramedRead::new(missing.buf_reader(), LengthDelimitedCodec::new());
    let seen: Vec<Result<_, ErrorKind>> =
        outcomes(Dataset::try_from_fn(frames).ignore_errors()).await;
    assert_eq!(seen, [Err(NotFound)]);

    let wrapped =
        Dataset::once(()).try_map(|()| Err::<(), _>(io::Error::other(Error::new(NotFound, ""))));
    assert_eq!(outcomes(wrapped).await, [Err(BadElement)], "a user's own wrapping stays theirs");
}
