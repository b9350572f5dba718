//! Decodes the fetched columns of one row group. It does no I/O.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::{
    arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups},
    column::page::PageIterator,
    errors::{ParquetError, Result as ParquetResult},
    file::metadata::{ParquetMetaData, RowGroupMetaData},
};

use super::{contain, damaged, footer::Footer, pages};
use crate::Result;

pub(super) struct Group {
    footer: Arc<Footer>,
    reader: ParquetRecordBatchReader,
    /// The rows that the footer says are still to come.
    left: usize,
}

impl Group {
    /// `columns` holds the ranges that `Footer::locate` gave.
    pub(super) fn open(
        footer: Arc<Footer>,
        index: usize,
        columns: Vec<Bytes>,
        step: usize,
    ) -> Result<Self> {
        let fetched = Fetched { footer: &footer, group: footer.metadata.row_group(index), columns };
        let left = fetched.num_rows();
        let reader = contain(|| {
            let step = step.min(left).max(1);
            ParquetRecordBatchReader::try_new_with_row_groups(&footer.levels, &fetched, step, None)
        })?;
        Ok(Self { footer, reader, left })
    }

    /// The next `step` rows or fewer. After an error, it must not be called again.
    pub(super) fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch =
            contain(|| self.reader.next().map(|b| b?.project(&self.footer.order)).transpose())?;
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
    footer: &'a Footer,
    group: &'a RowGroupMetaData,
    columns: Vec<Bytes>,
}

impl RowGroups for Fetched<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows().try_into().unwrap_or(usize::MAX)
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let place = self.footer.leaves.binary_search(&leaf);
        let place = place.map_err(|_| ParquetError::General("a column was not fetched".into()))?;
        pages::open(self.group.column(leaf), self.columns[place].clone(), self.num_rows())
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.footer.metadata
    }
}
