//! The first pass over a batch: where each wanted key lies in each record.
//!
//! The second pass fills one array at a time from this index. It thus knows a padded array's size
//! before writing to it, and the last of two equal keys wins with nothing to undo.

use super::{
    encoded::{self, Encoded, Form},
    keys::Keys,
    message,
    predictor::Predictor,
    value::sealed::Source,
    wire::{Malformed, Parsed},
};
use crate::{
    Error, Result,
    engine::{CACHE_LINE, warm, warm_head},
};

/// For how many records at a time the first pass asks for memory, and for how much of each.
const GROUP: usize = 32;
pub(super) const HEAD_BYTES: usize = 512;

/// The records of one call to a parser.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input<'a> {
    pub(super) records: &'a [Source<'a>],
    /// Whether errors should give a place in a batch.
    pub(super) batch: bool,
    /// Whether the records are `SequenceExample`s.
    pub(super) sequence: bool,
}

impl Input<'_> {
    /// The error for a record of this input.
    #[cold]
    pub(super) fn place(self, record: usize, message: String) -> Error {
        if !self.batch {
            return Error::bad_element(message);
        }
        let message = format!("in a batch of {}, {message}", self.records.len());
        Error::bad_element(message).with_record(record as u64)
    }
}

/// An [`Encoded`] by its place in the record, at half the size.
#[derive(Clone, Copy, Debug)]
struct FeaturePlace {
    start: u32,
    length: u32,
    form: Form,
}

/// One map of every record in a batch.
#[derive(Debug)]
pub struct FeatureIndex<'a> {
    pub(super) input: Input<'a>,
    /// The field of the record that holds the map.
    pub(super) map: u32,
    pub(super) keys: &'a Keys,
    /// A row for each record, with a slot for each key.
    slots: Vec<FeaturePlace>,
}

impl<'a> FeatureIndex<'a> {
    pub(super) fn new(input: Input<'a>, map: u32, keys: &'a Keys) -> Result<Self> {
        let (records, width) = (input.records, keys.len());
        let absent = FeaturePlace { start: 0, length: 0, form: Form::Absent };
        let mut slots = vec![absent; records.len() * width];
        let mut predictor = Predictor::new(keys, map, records.len());
        let mut groups = records.chunks(GROUP);
        warm_ends(groups.next().unwrap_or_default());
        for (index, record) in records.iter().enumerate() {
            if index.is_multiple_of(GROUP) {
                warm_ends(groups.next().unwrap_or_default());
            }
            let row = &mut slots[index * width..][..width];
            if let Err(cause) = locate(record.bytes, map, &mut predictor, row) {
                return Err(
                    input.place(index, message::malformed(record.bytes, input.sequence, cause))
                );
            }
        }
        Ok(Self { input, map, keys, slots })
    }

    /// The number of records.
    pub(super) fn len(&self) -> usize {
        self.input.records.len()
    }

    /// What a record holds under the key with this `number`.
    #[inline(always)]
    pub(super) fn feature(&self, record: usize, number: usize) -> Encoded<'a> {
        let FeaturePlace { start, length, form } = self.slots[record * self.keys.len() + number];
        let bytes = &self.input.records[record].bytes[start as usize..][..length as usize];
        Encoded { form, bytes }
    }
}

#[inline(always)]
fn locate<'a>(
    record: &'a [u8],
    map: u32,
    predictor: &mut Predictor<'a>,
    row: &mut [FeaturePlace],
) -> Parsed<()> {
    u32::try_from(record.len()).map_err(|_| Malformed::Huge)?;
    let mut place = 0;
    encoded::each_entry(
        record,
        map,
        #[inline(always)]
        |entry| {
            if let Some((number, Encoded { form, bytes })) = predictor.read(place, entry)? {
                let start = bytes.as_ptr().addr() - record.as_ptr().addr();
                row[number] =
                    FeaturePlace { start: start as u32, length: bytes.len() as u32, form };
            }
            place += 1;
            Ok(())
        },
    )
}

/// Shuffled records are cold, and lie where the processor cannot guess. Small features come
/// before or after a large one, so the two ends hold most of the keys.
fn warm_ends(records: &[Source<'_>]) {
    // The first touch of a page waits for its address, and only a tight loop overlaps those waits.
    records.iter().for_each(|record| warm(record.bytes.as_ptr()));
    for record in records {
        warm_head(record.bytes, HEAD_BYTES);
        let end = record.bytes.as_ptr_range().end;
        warm(end.wrapping_sub(1));
        // A masked load waits even for the line of the bytes that it leaves out.
        warm(end.wrapping_add(CACHE_LINE - 1));
    }
}
