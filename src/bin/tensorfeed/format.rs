//! The formats that the command reads, and how to tell them.

use serde::de::IgnoredAny;
use tensorfeed::{
    Dataset, DatasetExt, Error, ErrorKind, Result, files, image, storage::File, tfrecord,
    webdataset,
};

use crate::readers::Readers;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Tfrecord,
    Parquet,
    Jsonl,
    /// WebDataset shards
    #[value(alias = "webdataset")]
    Tar,
    /// Also TSV
    #[value(alias = "tsv")]
    Csv,
    /// Each file is one record
    Image,
    /// One JSON array of the records. Only this option chooses it
    JsonArray,
    /// Each line is a record. Only this option chooses it
    Text,
}

impl Format {
    /// Trusts a checksum or magic bytes first, then the name, and then the look of the text.
    pub(crate) async fn detect(file: &File) -> Result<Self> {
        // This decompresses. Damage is left for the format's own reader, which can say more about it.
        let (mut head, mut blocks) = (Vec::new(), files::stream(file));
        while head.len() < 512 {
            match blocks.next().await {
                Some(Ok(block)) => head.extend(block.iter().take(512 - head.len())),
                Some(Err(error)) if !error.kind().is_skippable() => return Err(error),
                _ => break,
            }
        }
        drop(blocks);
        let is_binary =
            head.contains(&0) && !matches!(head[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        if head.contains(&0) && matches!(tfrecord::read(file).next().await, Some(Ok(_))) {
            return Ok(Self::Tfrecord);
        }
        let by_look = match head.iter().find(|byte| byte.is_ascii_graphic()) {
            _ if is_binary => Some(Self::Tfrecord),
            Some(b'{' | b'[') => Some(Self::Jsonl),
            // Taken for CSV, plain text would lose its first line as a header.
            Some(_) if !head.iter().any(|byte| b",;\t|".contains(byte)) => None,
            _ => Some(Self::Csv),
        };
        Self::by_magic(&head).or_else(|| Self::by_name(file.name())).or(by_look).ok_or_else(|| {
            let message = "neither the name nor the text shows the format: pass --format";
            Error::new(ErrorKind::InvalidInput, message).with_file(file.path())
        })
    }

    fn by_magic(head: &[u8]) -> Option<Self> {
        let has =
            |at: usize, magic: &[u8]| head.get(at..).is_some_and(|end| end.starts_with(magic));
        let images: [&[u8]; 4] = [b"\xFF\xD8\xFF", b"\x89PNG", b"GIF87a", b"GIF89a"];
        match () {
            () if has(257, b"ustar") && head.contains(&0) => Some(Self::Tar),
            () if has(0, b"PAR1\x15") => Some(Self::Parquet),
            () if has(0, b"RIFF") && has(8, b"WEBP") => Some(Self::Image),
            () => images.iter().any(|magic| has(0, magic)).then_some(Self::Image),
        }
    }

    fn by_name(name: &str) -> Option<Self> {
        name.to_lowercase().rsplit(['.', '-']).find_map(|part| match part {
            "tfrecord" | "tfrecords" | "tfrec" => Some(Self::Tfrecord),
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "tar" | "tgz" => Some(Self::Tar),
            "parquet" => Some(Self::Parquet),
            "jpg" | "jpeg" | "png" | "gif" | "webp" | "bmp" => Some(Self::Image),
            _ => None,
        })
    }

    /// Decodes a file as a training job would, and yields how many records each element has.
    pub(crate) fn decode(self, file: File, readers: &Readers) -> Dataset<u64> {
        match self {
            Self::Tfrecord => tfrecord::read(file).map(|_| 1),
            Self::Parquet => readers.parquet.read(file).map(|table| table.len() as u64),
            Self::Jsonl => readers.jsonl.read::<IgnoredAny>(file).map(|_| 1),
            Self::Tar => webdataset::read(file).map(|_| 1),
            Self::Csv => readers.csv.read(file).map(|_| 1),
            Self::JsonArray => readers.jsonl.clone().array().read::<IgnoredAny>(file).map(|_| 1),
            Self::Text => readers.text.read(file).map(|_| 1),
            Self::Image => files::read(&file).try_par_map(tensorfeed::Auto, move |encoded| {
                let pixels = image::decode(&encoded, image::Channels::Rgb);
                pixels.map(|_| 1).map_err(|error| error.with_file(file.path()))
            }),
        }
    }
}
