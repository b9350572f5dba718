use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use futures::FutureExt;

use super::{
    ByteWindow, Compression, Decoder, Sink, decode_all,
    harness::{COMPRESSIONS, check, compress, magic_len},
    read,
};
use crate::{Dataset, DatasetExt, ErrorKind, Result, storage::File};

/// Emits every `size` bytes as their offset, and notes how far it has got.
#[derive(Clone, Default)]
struct Offsets {
    size: usize,
    reached: Arc<AtomicU64>,
}

impl Decoder for Offsets {
    type Item = u64;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<u64>) -> Result<usize> {
        assert!(!window.bytes.starts_with(b"panic"), "planted");
        if window.bytes.len() < self.size {
            return Ok(0);
        }
        self.reached.fetch_add(self.size as u64, SeqCst);
        out.push(window.offset);
        Ok(self.size)
    }
}

fn offsets(size: usize) -> Offsets {
    Offsets { size, ..Offsets::default() }
}

/// The number of bytes in a file's content, or the kind of its error.
fn length(file: &[u8]) -> Result<usize, ErrorKind> {
    let items = check(|| offsets(1), file).into_iter().collect::<Result<Vec<_>>>();
    items.map(|items| items.len()).map_err(|error| error.kind())
}

#[test]
fn joined_and_empty_streams_are_all_read() {
    for compression in COMPRESSIONS {
        let parts = [&b""[..], b"abc", b"", b"de", b""].map(|part| compress(compression, part));
        assert_eq!(length(&parts.concat()), Ok(5), "{compression:?}");
    }
    let skippable = [&b"\x50\x2a\x4d\x18\x01\0\0\0x"[..], &compress(Compression::Zstd, b"abc")];
    assert_eq!(length(&skippable.concat()), Ok(3));
}

#[test]
fn odd_zstd_frames_do_not_depend_on_blocks() {
    let shorter_than_declared = [&b"\x28\xb5\x2f\xfd\x20\x91\x89\0\0"[..], &[1; 17]].concat();
    assert_eq!(length(&shorter_than_declared), Err(ErrorKind::DamagedFile));
    let empty_skippable = b"\x50\x2a\x4d\x18\0\0\0\0";
    assert_eq!(
        length(&[&compress(Compression::Zstd, b"abc")[..], empty_skippable].concat()),
        Ok(3)
    );
}

#[test]
fn a_stream_that_is_cut_anywhere_is_an_error() {
    for compression in COMPRESSIONS {
        let one = compress(compression, b"abc");
        let two = one.repeat(2);
        for len in (magic_len(compression)..two.len()).filter(|&len| len != one.len()) {
            assert_eq!(length(&two[..len]), Err(ErrorKind::DamagedFile), "{compression:?} {len}");
        }
    }
}

#[test]
fn only_short_padding_may_follow_a_stream() {
    for compression in COMPRESSIONS {
        let packed = compress(compression, b"abc");
        let followed = |rest: &[u8]| length(&[&packed, rest].concat());
        assert_eq!(followed(&[0; 700]), Ok(3));
        assert_eq!(followed(&[0; 10_241]), Err(ErrorKind::DamagedFile));
        assert_eq!(followed(b"garbage"), Err(ErrorKind::DamagedFile));
        assert_eq!(followed(&[&[0][..], &packed].concat()), Err(ErrorKind::DamagedFile));
    }
}

#[test]
fn what_precedes_damage_in_a_long_stream_does_not_depend_on_blocks() {
    let content: Vec<u8> = (0..400_000u64).map(|i| (i * i * i % 1_000_003 % 16) as u8).collect();
    for compression in COMPRESSIONS {
        let mut packed = compress(compression, &content);
        assert_eq!(decode_all(offsets(1000), &packed, 5000).iter().flatten().count(), 400);
        let middle = packed.len() * 3 / 4;
        packed[middle..].fill(0xff);
        let [a, b] = [333, usize::MAX].map(|block| decode_all(offsets(1000), &packed, block));
        assert!(a.len() > 100 && a.last().unwrap().is_err(), "{compression:?}");
        assert_eq!(format!("{a:?}"), format!("{b:?}"));
    }
}

#[test]
fn text_that_starts_like_zlib_is_plain_and_every_level_of_zlib_is_not() {
    for text in ["x^2,y\n1,2\n", "X\tY\n1\t2\n", "HK", "80,1\n", "x é", "BZh9 is a word"] {
        assert_eq!(length(text.as_bytes()), Ok(text.len()), "{text}");
    }
    for level in 0..=9 {
        let mut packed = Vec::new();
        let mut zlib =
            flate2::read::ZlibEncoder::new(&b"abcdef"[..], flate2::Compression::new(level));
        std::io::copy(&mut zlib, &mut packed).unwrap();
        assert_eq!(length(&packed), Ok(6), "level {level}");
    }
}

#[test]
fn a_stream_that_needs_what_is_not_supported_is_not_called_damaged() {
    let zstd = |descriptor: &[u8]| [b"\x28\xb5\x2f\xfd", descriptor, b"\x09\0\0a"].concat();
    assert_eq!(length(&zstd(b"\0\xa8")), Ok(1), "a window of 2 GiB");
    let mut xz = compress(Compression::Xz, b"abc");
    xz[16] = 40;
    let checksum = crc_fast::crc32_iso_hdlc(&xz[12..20]);
    xz[20..24].copy_from_slice(&checksum.to_le_bytes());
    let cases = [
        (zstd(b"\0\xa9"), "more than 2 GiB"),
        (zstd(b"\x01\x50\x07"), "a dictionary"),
        (xz, "more than 2 GiB"),
        (b"\x04\x22\x4d\x18\x60".to_vec(), "lz4"),
    ];
    for (file, cause) in cases {
        let error = check(|| offsets(1), &file).remove(0).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause),
            "{error:?}"
        );
    }
}

#[test]
fn records_longer_than_many_blocks_are_joined() {
    let items = decode_all(offsets(300_000), &vec![1; 900_001], 4096);
    assert_eq!(items.iter().flatten().collect::<Vec<_>>(), [&0, &300_000, &600_000]);
    assert_eq!(items[3].as_ref().unwrap_err().offset(), Some(900_000));
}

fn stored(content: &[u8]) -> (tempfile::TempDir, File) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, content).unwrap();
    (folder, path.into())
}

fn dataset(file: &File, decoder: &Offsets) -> Dataset<u64> {
    let decoder = decoder.clone();
    read("test", String::new(), file.clone(), move || decoder.clone())
}

/// A paused clock moves only once no blocking thread is at work.
async fn until_idle() {
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
}

#[tokio::test(start_paused = true)]
async fn reading_starts_at_the_first_poll_goes_on_within_its_bound_and_stops_on_drop() {
    let ((_folder, file), decoder) = (stored(&vec![1; 8 << 20]), offsets(1024));
    let mut items = dataset(&file, &decoder);
    until_idle().await;
    assert_eq!(decoder.reached.load(SeqCst), 0);

    items.next().now_or_never();
    until_idle().await;
    let reached = decoder.reached.load(SeqCst);
    assert!((1 << 19..=3 << 19).contains(&reached), "{reached}");

    drop(items);
    until_idle().await;
    assert_eq!(Arc::strong_count(&decoder.reached), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wide_interleave_shares_one_bound() {
    let ((_folder, file), decoder) = (stored(&vec![1; 2 << 20]), offsets(1024));
    let inner = dataset(&file, &decoder);
    let mut items = Dataset::range(0..300).interleave(300, move |_| inner.clone());
    for _ in 0..300 {
        items.try_next().await.unwrap();
    }
    until_idle().await;
    let reached = decoder.reached.load(SeqCst);
    assert!(reached < 80 << 20, "{reached}");
}

#[tokio::test(start_paused = true)]
async fn a_resume_decodes_little_of_what_came_before() {
    let ((_folder, file), decoder) = (stored(&vec![1; 8 << 20]), offsets(1024));
    let mut items = dataset(&file, &decoder);
    for _ in 0..8000 {
        items.try_next().await.unwrap();
    }
    let again = offsets(1024);
    let resumed = dataset(&file, &again).resume(&items.checkpoint().unwrap()).await.unwrap();
    assert_eq!(resumed.to_vec().await.unwrap(), items.to_vec().await.unwrap());
    assert!(again.reached.load(SeqCst) < 1 << 20);
}

#[tokio::test]
#[should_panic = "planted"]
async fn a_panic_in_a_decoder_reaches_the_consumer() {
    let (_folder, file) = stored(b"panic");
    dataset(&file, &offsets(1)).next().await;
}

#[test]
fn a_runtime_that_is_missing_or_shuts_down_is_an_error() {
    let (_folder, file) = stored(&vec![1; 4 << 20]);
    let finish = |items: Dataset<u64>| futures::executor::block_on(items.to_vec()).unwrap_err();
    assert_eq!(finish(dataset(&file, &offsets(1024))).kind(), ErrorKind::Runtime);

    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut items = dataset(&file, &offsets(1024));
    runtime.block_on(items.try_next()).unwrap();
    drop(runtime);
    assert_eq!(finish(items).kind(), ErrorKind::Runtime);
}
