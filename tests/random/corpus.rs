//! The files that all cases read: each kind of content, in each format and compression.

use std::{
    fmt, fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use flate2::write::{GzEncoder, ZlibEncoder};
use tensorfeed::tfrecord;

use crate::formats::{Format, Record};

pub(crate) const SHORT: usize = 7;
/// A reader leaves a mark at least every 4,096 records, so these files have some past their start.
const LONG: usize = 4_700;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content {
    Good,
    GoodSingle,
    Empty,
    BadFirst,
    BadMiddle,
    BadLast,
    BadAll,
    CutInRecord,
    CutInHeader,
    CutToNothing,
    /// The compression is whole, and what it holds is cut.
    CutBeforeCompression,
    LongGood,
    /// Bad at both ends, and on both sides of a mark.
    LongBad,
    LongCut,
}

impl Content {
    pub(crate) const WHOLE: [Self; 3] = [Self::Good, Self::GoodSingle, Self::Empty];
    pub(crate) const BAD: [Self; 4] =
        [Self::BadFirst, Self::BadMiddle, Self::BadLast, Self::BadAll];
    pub(crate) const CUT: [Self; 4] =
        [Self::CutInRecord, Self::CutInHeader, Self::CutToNothing, Self::CutBeforeCompression];
    pub(crate) const LONG: [Self; 3] = [Self::LongGood, Self::LongBad, Self::LongCut];

    pub(crate) fn records(self) -> usize {
        match self {
            Self::Empty => 0,
            Self::GoodSingle => 1,
            Self::BadAll => 2,
            Self::LongGood | Self::LongBad | Self::LongCut => LONG,
            _ => SHORT,
        }
    }

    fn is_bad(self, record: usize) -> bool {
        match self {
            Self::BadFirst => record == 0,
            Self::BadMiddle => record == SHORT / 2,
            Self::BadLast => record == SHORT - 1,
            Self::BadAll => true,
            Self::LongBad => [0, 2_000, 4_095, 4_096, 4_300, LONG - 1].contains(&record),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Codec {
    Plain,
    Gzip,
    Zstd,
    Zlib,
}

impl Codec {
    pub(crate) const ALL: [Self; 4] = [Self::Plain, Self::Gzip, Self::Zstd, Self::Zlib];
    /// Long files have only these, because a debug build compresses slowly.
    pub(crate) const OF_LONG_FILES: [Self; 2] = [Self::Plain, Self::Zstd];

    pub(crate) fn compress(self, bytes: &[u8]) -> Vec<u8> {
        let level = flate2::Compression::fast();
        let compressed = match self {
            Self::Plain => Ok(bytes.to_vec()),
            // Two frames, so that a file that is cut still yields its first records.
            Self::Zstd => {
                let (first, second) = bytes.split_at(bytes.len() * 9 / 10);
                zstd::encode_all(first, 1).and_then(|mut frames| {
                    zstd::stream::copy_encode(second, &mut frames, 1).map(|()| frames)
                })
            }
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), level);
                encoder.write_all(bytes).and_then(|()| encoder.finish())
            }
            Self::Zlib => {
                let mut encoder = ZlibEncoder::new(Vec::new(), level);
                encoder.write_all(bytes).and_then(|()| encoder.finish())
            }
        };
        compressed.unwrap()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct FileName {
    pub(crate) content: Content,
    pub(crate) codec: Codec,
}

impl fmt::Debug for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}", self.content, self.codec)
    }
}

impl FileName {
    fn all() -> impl Iterator<Item = Self> {
        let short = [&Content::WHOLE[..], &Content::BAD, &Content::CUT].concat();
        let short = short.into_iter().flat_map(|content| Codec::ALL.map(|codec| (content, codec)));
        let long = Content::LONG.map(|content| Codec::OF_LONG_FILES.map(|codec| (content, codec)));
        short.chain(long.into_iter().flatten()).map(|(content, codec)| Self { content, codec })
    }

    /// No two files of a format have a number in common.
    fn records(self) -> Vec<Record> {
        let first = (self.content as usize * Codec::ALL.len() + self.codec as usize) * 10_000;
        let record = |at| Record { number: (first + at) as i64, is_bad: self.content.is_bad(at) };
        (0..self.content.records()).map(record).collect()
    }

    fn bytes(self, format: Format) -> Vec<u8> {
        let cut = |bytes: Vec<u8>, percent| bytes[..bytes.len() * percent / 100].to_vec();
        let stored = || format.store(&self.records(), self.codec);
        match self.content {
            Content::CutToNothing => Vec::new(),
            Content::CutInHeader => stored()[..9].to_vec(),
            Content::CutInRecord => cut(stored(), 80),
            Content::LongCut => cut(stored(), 96),
            Content::CutBeforeCompression if !format.compresses_itself() => {
                self.codec.compress(&cut(format.store(&self.records(), Codec::Plain), 85))
            }
            Content::CutBeforeCompression => cut(stored(), 85),
            _ => stored(),
        }
    }
}

/// The folder that holds the files.
#[derive(Clone)]
pub(crate) struct Corpus(Arc<Path>);

impl Corpus {
    pub(crate) fn write(folder: &Path) -> Self {
        let corpus = Self(folder.into());
        for &format in Format::ALL {
            fs::create_dir(corpus.folder(format)).unwrap();
            for name in FileName::all() {
                fs::write(corpus.path(format, name), name.bytes(format)).unwrap();
            }
        }
        corpus.index_tfrecords();
        corpus
    }

    pub(crate) fn folder(&self, format: Format) -> PathBuf {
        self.0.join(format!("{format:?}"))
    }

    pub(crate) fn path(&self, format: Format, name: FileName) -> PathBuf {
        self.folder(format).join(format!("{name:?}"))
    }

    /// Only a sound file gets an index, so the damage comes after it.
    fn index_tfrecords(&self) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for name in FileName::all().filter(|name| name.codec == Codec::Plain) {
            let (path, mut sound) = (self.path(Format::TfRecord, name), name.records());
            sound.iter_mut().for_each(|record| record.is_bad = false);
            fs::write(&path, Format::TfRecord.store(&sound, Codec::Plain)).unwrap();
            runtime.block_on(tfrecord::build_index(&path)).unwrap();
            fs::write(&path, name.bytes(Format::TfRecord)).unwrap();
        }
    }
}
