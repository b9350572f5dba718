//! How each format stores numbered records, and reads them back as numbers.

use tensorfeed::{
    codec::{LengthDelimitedCodec, LinesCodec},
    csv, files, jsonl, npy,
    prelude::*,
    storage::File,
    text, tfrecord, webdataset,
};

use crate::corpus::Codec;

const FIXED_HEADER: &[u8; 12] = b"fixed header";
/// A long file is then several pieces of `files::stream`.
const RAW_RECORD_BYTES: usize = 64;

/// A format that cannot tell a bad record stores a good one.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) number: i64,
    pub(crate) is_bad: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Text,
    TfRecord,
    Csv,
    Jsonl,
    WebDataset,
    Npy,
    FixedLength,
    WholeFile,
    Stream,
    Frames,
    StatefulFrames,
    #[cfg(feature = "parquet")]
    ParquetTables,
    #[cfg(feature = "parquet")]
    ParquetRows,
}

impl Format {
    pub(crate) const ALL: &[Self] = &[
        Self::Text,
        Self::TfRecord,
        Self::Csv,
        Self::Jsonl,
        Self::WebDataset,
        Self::Npy,
        Self::FixedLength,
        Self::WholeFile,
        Self::Stream,
        Self::Frames,
        Self::StatefulFrames,
        #[cfg(feature = "parquet")]
        Self::ParquetTables,
        #[cfg(feature = "parquet")]
        Self::ParquetRows,
    ];

    pub(crate) fn read(self, file: impl Into<File>) -> Dataset<i64> {
        match self {
            Self::Text => text::read(file).map(number),
            Self::TfRecord => tfrecord::read(file).map(number),
            Self::Csv => csv::read(file).try_map(|row| row.get(0).map(number)),
            Self::Jsonl => jsonl::read(file),
            Self::WebDataset => webdataset::read(file).map(|sample| number(sample.key())),
            // No map follows, so that the next stage has random access.
            Self::Npy => npy::read(file),
            Self::FixedLength => {
                let reader = files::Reader::new().header_bytes(FIXED_HEADER.len() as u64);
                reader.records(file, 8).map(number)
            }
            Self::WholeFile => files::read(file).map(|all| number(&all) + all.len() as i64),
            Self::Stream => files::stream(file).map(|piece| number(&piece) + piece.len() as i64),
            Self::Frames => files::frames(file, LengthDelimitedCodec::new).map(number),
            Self::StatefulFrames => files::stateful_frames(file, LinesCodec::new).map(number),
            #[cfg(feature = "parquet")]
            Self::ParquetTables => (tensorfeed::parquet::Reader::new().batch_size(2).read(file))
                .try_map(|table| table.array::<i64>("number").map(|numbers| numbers.sum())),
            #[cfg(feature = "parquet")]
            Self::ParquetRows => tensorfeed::parquet::read_as(file).map(|(number,)| number),
        }
    }

    /// Whether compression is a part of the format, and not applied to the whole file.
    pub(crate) fn compresses_itself(self) -> bool {
        #[cfg(feature = "parquet")]
        if matches!(self, Self::ParquetTables | Self::ParquetRows) {
            return true;
        }
        false
    }

    pub(crate) fn store(self, records: &[Record], codec: Codec) -> Vec<u8> {
        let joined = |header: &[u8], encode: fn(Record) -> Vec<u8>| {
            header.iter().copied().chain(records.iter().copied().flat_map(encode)).collect()
        };
        let plain: Vec<u8> = match self {
            Self::Frames => joined(b"", |record| [&[0, 0, 0, 8], &digits(record)[..]].concat()),
            Self::Text | Self::StatefulFrames => joined(b"", |record| line(record, "")),
            Self::TfRecord => joined(b"", tfrecord_frame),
            Self::Csv => joined(b"number,name\n", |record| line(record, ",row")),
            Self::Jsonl => joined(b"", |record| line(record, "")),
            Self::WebDataset => tar(records),
            Self::Npy => joined(&npy_header(records.len()), |r| r.number.to_le_bytes().into()),
            Self::FixedLength => joined(FIXED_HEADER, digits),
            Self::WholeFile | Self::Stream => {
                joined(b"", |record| digits(record).repeat(RAW_RECORD_BYTES / 8))
            }
            #[cfg(feature = "parquet")]
            Self::ParquetTables | Self::ParquetRows => return parquet_file(records, codec),
        };
        codec.compress(&plain)
    }
}

/// The number that `bytes` start with. A record that is cut gives a part of it.
pub(crate) fn number(bytes: impl AsRef<[u8]>) -> i64 {
    let digits = bytes.as_ref().iter().take(8).take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
}

fn digits(record: Record) -> Vec<u8> {
    format!("{:08}", record.number).into()
}

/// A bad line is not UTF-8.
fn line(record: Record, rest: &str) -> Vec<u8> {
    let end: &[u8] = if record.is_bad { b"\xff\n" } else { b"\n" };
    [format!("{}{rest}", record.number).as_bytes(), end].concat()
}

/// A bad record does not match its checksum.
fn tfrecord_frame(record: Record) -> Vec<u8> {
    let checksum = |bytes: &[u8]| {
        crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    let (length, mut data) = (8u64.to_le_bytes(), digits(record));
    let of_data = checksum(&data);
    data[0] ^= u8::from(record.is_bad);
    [&length[..], &checksum(&length), &data, &of_data].concat()
}

/// A bad sample has its field twice.
fn tar(records: &[Record]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for record in records {
        for _ in 0..=usize::from(record.is_bad) {
            let (mut header, name) = (tar::Header::new_ustar(), format!("{}.txt", record.number));
            header.set_size(0);
            archive.append_data(&mut header, name, std::io::empty()).unwrap();
        }
    }
    archive.into_inner().unwrap()
}

fn npy_header(rows: usize) -> Vec<u8> {
    let layout = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({rows},), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{layout:<117}\n").as_bytes()].concat()
}

/// A bad row is null. Row groups are of an odd size, so that tables span them.
#[cfg(feature = "parquet")]
fn parquet_file(records: &[Record], codec: Codec) -> Vec<u8> {
    use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

    let numbers = records.iter().map(|record| (!record.is_bad).then_some(record.number));
    let column: ArrayRef = std::sync::Arc::new(Int64Array::from_iter(numbers));
    let batch = RecordBatch::try_from_iter_with_nullable([("number", column, true)]).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some((records.len() / 3) | 1))
        .set_compression(match codec {
            Codec::Plain => Compression::UNCOMPRESSED,
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::Zstd => Compression::ZSTD(Default::default()),
            // Parquet has no zlib.
            Codec::Zlib => Compression::SNAPPY,
        });
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}
