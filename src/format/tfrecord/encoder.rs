//! Frames, indexes and compresses records.

use bytes::Bytes;

use super::{Compression, frame, index::Index};
use crate::{
    Error, Result,
    format::writer::{Compressor, Encoder, Extent, Format, Piece},
};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TfRecordFormat {
    pub(super) compression: Compression,
    pub(super) is_indexed: bool,
}

impl Format for TfRecordFormat {
    type Element = Bytes;
    type Encoder = Frames;

    fn extensions(&self) -> (&'static str, &'static str) {
        ("tfrecord", self.compression.extension())
    }

    fn is_indexed(&self) -> bool {
        self.is_indexed
    }

    fn admit(&mut self, record: &Bytes) -> Result<Option<usize>> {
        Ok(Some(record.len()))
    }

    fn encode(&self, records: Vec<Bytes>) -> Result<Vec<Record>, (usize, Error)> {
        Ok(records.into_iter().map(Record).collect())
    }

    fn new_file(&self) -> Result<Frames> {
        if self.is_indexed && self.compression != Compression::None {
            return Err(super::index::compressed(self.compression));
        }
        let compressor = Compressor::new(self.compression)?;
        Ok(Frames { compressor, index: self.is_indexed.then(Index::default) })
    }
}

pub(super) struct Record(pub(super) Bytes);

impl Piece for Record {
    fn extent(&self) -> Extent {
        Extent { records: 1, bytes: (self.0.len() + frame::OVERHEAD) as u64 }
    }
}

pub(super) struct Frames {
    compressor: Compressor,
    index: Option<Index>,
}

impl Encoder for Frames {
    type Piece = Record;

    fn append(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        let mut frames =
            Vec::with_capacity(records.iter().map(|r| r.extent().bytes as usize).sum());
        for Record(record) in records {
            frame::append(&record, &mut frames);
            if let Some(index) = &mut self.index {
                index.push(record.len() + frame::OVERHEAD, frame::tag(&frames));
            }
        }
        self.compressor.compress(frames)
    }

    fn finish(self) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        Ok((self.compressor.finish()?, self.index.as_ref().map(Index::to_bytes)))
    }
}
