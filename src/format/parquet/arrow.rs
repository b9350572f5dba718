//! Tables as record batches of Arrow 60, and back.

use arrow_array::{RecordBatch, new_empty_array};
use arrow_schema::DataType;

use super::{
    Table,
    encoder::first_rows_bytes,
    leaves::{leaf_types, with_narrow_offsets},
    origins::Origins,
    projection::places,
    value::each_cell,
};
use crate::{Error, Result};

impl Table {
    /// The same rows as a record batch of Arrow 60, without a copy of their values.
    ///
    /// Its types follow from the Parquet schema alone, so a dictionary column comes as its values.
    /// Over 2 GiB of text or bytes come as a large array, a column from folders as a dictionary of
    /// text, and a time that its unit cannot hold as the nearer end of the unit's range.
    pub fn into_arrow_60(self) -> RecordBatch {
        with_narrow_offsets(self.batch)
    }

    /// The rows of a record batch of Arrow 60, without a copy, to be written or regrouped.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    ///
    /// let ids: ArrayRef = Arc::new(Int64Array::from(vec![4, 5]));
    /// let table = tensorfeed::parquet::Table::from_arrow_60(RecordBatch::try_from_iter([("id", ids)])?)?;
    /// assert_eq!(table.array::<u8>("id")?.to_vec(), [4, 5]);
    /// # tensorfeed::ok(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` for a type that [`into_arrow_60`](Self::into_arrow_60) never gives, such as a
    /// large list, a view or a union.
    pub fn from_arrow_60(batch: RecordBatch) -> Result<Self> {
        let fields = batch.schema_ref().fields();
        if let Some((name, leaf)) = leaf_types(fields).iter().find(|(_, leaf)| !is_known(leaf)) {
            let message = format!("a table cannot hold the column `{name}` as {leaf}: cast it");
            return Err(Error::invalid(message));
        }
        let rows = batch.num_rows();
        Ok(Self {
            places: places(fields.iter().map(|field| field.name().as_str())).into(),
            origins: Origins::Consecutive { file: "a record batch".into(), first: 0 },
            row_bytes: first_rows_bytes(&batch, rows) as usize / rows.max(1),
            batch,
        })
    }
}

fn is_known(leaf: &DataType) -> bool {
    match leaf {
        DataType::Dictionary(keys, values) => {
            **keys == DataType::Int32 && **values == DataType::Utf8
        }
        _ => each_cell::<()>(&new_empty_array(leaf), 0..0, |_| Ok(())).is_some(),
    }
}
