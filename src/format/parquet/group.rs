//! Decodes the fetched columns of one row group. It does no I/O.

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::{
    arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups},
    column::page::PageIterator,
    errors::{ParquetError, Result as ParquetResult},
    file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData},
};

use super::{
    damage::{contain, damaged},
    footer::ColumnChunk,
    pages,
    projection::Projection,
};
use crate::Result;

pub(super) struct Group<'a> {
    projection: &'a Projection,
    reader: ParquetRecordBatchReader,
    /// The rows that the footer says are still to come.
    left: usize,
}

impl<'a> Group<'a> {
    /// `columns` holds what `Footer::locate` gave, with its bytes.
    pub(super) fn open(
        projection: &'a Projection,
        rows: u64,
        columns: Vec<(ColumnChunk, Bytes)>,
        step: usize,
    ) -> Result<Self> {
        let file = FileMetaData::new(1, 0, None, None, projection.schema.clone(), None);
        let (metadata, left) =
            (ParquetMetaData::new(file, Vec::new()), rows.try_into().unwrap_or(usize::MAX));
        let fetched = Fetched { metadata, leaves: &projection.leaves, rows: left, columns };
        let reader = contain(|| {
            let step = step.min(left).max(1);
            ParquetRecordBatchReader::try_new_with_row_groups(
                &projection.levels,
                &fetched,
                step,
                None,
            )
        })?;
        Ok(Self { projection, reader, left })
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.left == 0
    }

    /// The next `step` rows or fewer. After an error, it must not be called again.
    pub(super) fn next(&mut self) -> Result<Option<RecordBatch>> {
        let arrange = |batch: Result<_, _>| self.projection.arrange(batch?);
        let batch = contain(|| self.reader.next().map(arrange).transpose())?;
        match batch {
            None if self.left == 0 => Ok(None),
            Some(batch) if (1..=self.left).contains(&batch.num_rows()) => {
                self.left -= batch.num_rows();
                Ok(Some(batch))
            }
            _ => Err(damaged("a row group has another number of rows than the footer says")),
        }
    }
}

struct Fetched<'a> {
    metadata: ParquetMetaData,
    leaves: &'a [usize],
    rows: usize,
    columns: Vec<(ColumnChunk, Bytes)>,
}

impl RowGroups for Fetched<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let place = self.leaves.binary_search(&leaf);
        let place = place.map_err(|_| ParquetError::General("a column was not fetched".into()))?;
        let (chunk, bytes) = &self.columns[place];
        let descriptor = self.metadata.file_metadata().schema_descr().column(leaf);
        pages::open(descriptor, chunk, bytes.clone(), self.rows)
    }

    /// Only columns of row numbers need these.
    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}
