//! Makes a Parquet file of record batches.

use std::{mem::take, ops::Range};

use arrow_array::{Array, RecordBatch, cast::AsArray};
use arrow_schema::{DataType, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    file::properties::WriterProperties,
};

use crate::{
    Error, Result,
    format::writer::{Encoder, Extent, Filling, Piece},
};

const MOST_GROUP_ROWS: u64 = 1 << 20;
/// The parquet crate is given this much at a time. It ends pages between calls, so with calls that
/// followed the stream's timing, the same rows would not always give the same bytes.
const STEP: Extent = Extent { records: 1024, bytes: 1 << 20 };

impl Piece for RecordBatch {
    fn extent(&self) -> Extent {
        Extent { records: self.num_rows() as u64, bytes: first_rows_bytes(self, self.num_rows()) }
    }

    fn split_off(&mut self, room: Extent) -> Option<Self> {
        let all = self.num_rows();
        let (mut kept, mut most) = (1, room.records.min(all as u64) as usize);
        while kept < most {
            // Most often all of them fit.
            let rows = if most == all { all } else { (kept + most).div_ceil(2) };
            match first_rows_bytes(self, rows) <= room.bytes {
                true => kept = rows,
                false => most = rows - 1,
            }
        }
        let rest = (kept < all).then(|| self.slice(kept, all - kept))?;
        *self = self.slice(0, kept);
        Some(rest)
    }
}

pub(super) fn first_rows_bytes(batch: &RecordBatch, rows: usize) -> u64 {
    batch.columns().iter().map(|column| plain_bytes(column, 0..rows) as u64).sum()
}

/// About what these values take with no encoding. Those of two ranges add up exactly.
fn plain_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    const LENGTH: usize = 4;
    let narrow = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let wide = |offsets: &[i64]| (offsets[rows.end] - offsets[rows.start]) as usize;
    let content = match array.data_type() {
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter();
            return fields.map(|field| plain_bytes(field, rows.clone())).sum();
        }
        DataType::List(_) => {
            plain_bytes(array.as_list::<i32>().values(), narrow(array.as_list::<i32>().offsets()))
        }
        DataType::Map(..) => {
            plain_bytes(array.as_map().entries(), narrow(array.as_map().offsets()))
        }
        DataType::Utf8 => narrow(array.as_string::<i32>().offsets()).len(),
        DataType::Binary => narrow(array.as_binary::<i32>().offsets()).len(),
        DataType::LargeUtf8 => wide(array.as_string::<i64>().offsets()),
        DataType::LargeBinary => wide(array.as_binary::<i64>().offsets()),
        DataType::FixedSizeBinary(width) => return rows.len() * *width as usize,
        other => return rows.len() * other.primitive_width().unwrap_or(1),
    };
    content + rows.len() * LENGTH
}

pub(super) struct RowGroupEncoder {
    properties: WriterProperties,
    /// That of the first batch, if it is not known before.
    schema: Option<SchemaRef>,
    writer: Option<ArrowWriter<Vec<u8>>>,
    group: Filling,
    step: Filling,
    step_batches: Vec<RecordBatch>,
}

impl RowGroupEncoder {
    pub(super) fn new(
        compression: parquet::basic::Compression,
        group_bytes: u64,
        schema: Option<SchemaRef>,
    ) -> Self {
        let properties = (WriterProperties::builder().set_compression(compression))
            // Lists and maps get the inner names that the format prescribes.
            .set_coerce_types(true)
            .set_max_row_group_row_count(None);
        Self {
            properties: properties.build(),
            schema,
            writer: None,
            group: Filling::new(Extent { records: MOST_GROUP_ROWS, bytes: group_bytes }),
            step: Filling::new(STEP),
            step_batches: Vec::new(),
        }
    }

    /// The writer, once it has been given the rows that were waiting.
    fn end_step(&mut self) -> Result<&mut ArrowWriter<Vec<u8>>> {
        let schema = self.schema.get_or_insert_with(|| Schema::empty().into());
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                // Arrow's own schema would only pass on the wide offsets that tables have.
                let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
                let options = options.with_properties(self.properties.clone());
                ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)
                    .map_err(unfit)?
            }
        };
        let writer = self.writer.insert(writer);
        if !self.step_batches.is_empty() {
            let rows = concat_batches(schema, &take(&mut self.step_batches)).map_err(unfit)?;
            writer.write(&rows).map_err(unfit)?;
        }
        Ok(writer)
    }

    fn end_group(&mut self) -> Result<&mut ArrowWriter<Vec<u8>>> {
        let writer = self.end_step()?;
        // A buffer that doubled its way to this size would leave as much again behind it.
        let bytes = writer.in_progress_size();
        writer.inner_mut().reserve(bytes + bytes / 8);
        writer.flush().map_err(unfit).map(|()| writer)
    }

    fn add_to_group(&mut self, batch: RecordBatch) -> Result<()> {
        let mut pending = Some(batch);
        while let Some((rows, starts_step)) = self.step.take(&mut pending) {
            if starts_step {
                self.end_step()?;
            }
            self.step_batches.push(rows);
        }
        Ok(())
    }
}

impl Encoder for RowGroupEncoder {
    type Piece = RecordBatch;

    fn append(&mut self, batches: Vec<RecordBatch>) -> Result<Vec<u8>> {
        for batch in batches {
            self.schema.get_or_insert_with(|| batch.schema());
            let mut pending = Some(batch);
            while let Some((rows, starts_group)) = self.group.take(&mut pending) {
                if starts_group {
                    self.end_group()?;
                    self.step = Filling::new(STEP);
                }
                self.add_to_group(rows)?;
            }
        }
        Ok(self.writer.as_mut().map(|writer| take(writer.inner_mut())).unwrap_or_default())
    }

    fn finish(mut self) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let writer = self.end_group()?;
        writer.finish().map_err(unfit)?;
        Ok((take(writer.inner_mut()), None))
    }
}

pub(super) fn unfit(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("Parquet cannot hold these rows: {cause}"))
}
