//! Changes the innermost arrays of nested columns, of which there is one for each stored column.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ListArray, MapArray, RecordBatch, StructArray, cast::AsArray, new_empty_array,
};
use arrow_schema::{DataType, FieldRef, Fields};

/// Replaces each leaf, in the order of the file's columns, with an array of its length and nulls.
pub(super) fn map_leaves(
    batch: RecordBatch,
    mut change: impl FnMut(&ArrayRef) -> ArrayRef,
) -> RecordBatch {
    map_fields(&batch.into(), &mut change).into()
}

/// The type of each leaf in the order of `map_leaves`, with the names of the structs' fields that
/// lead to it.
pub(super) fn leaf_types(fields: &[FieldRef]) -> Vec<(String, DataType)> {
    fn visit(name: String, data_type: &DataType, leaves: &mut Vec<(String, DataType)>) {
        match data_type {
            DataType::List(items) | DataType::Map(items, _) => {
                visit(name, items.data_type(), leaves)
            }
            DataType::Struct(fields) => {
                for field in fields {
                    visit(format!("{name}.{}", field.name()), field.data_type(), leaves);
                }
            }
            leaf => leaves.push((name, leaf.clone())),
        }
    }

    let mut leaves = Vec::new();
    fields.iter().for_each(|field| visit(field.name().clone(), field.data_type(), &mut leaves));
    leaves
}

/// `fields` with 64-bit offsets for text and bytes, so that a table may hold more than 2 GiB.
pub(super) fn with_wide_offsets(fields: Fields) -> Fields {
    let mut widen = |leaf: &ArrayRef| match leaf.data_type() {
        DataType::Utf8 => new_empty_array(&DataType::LargeUtf8),
        DataType::Binary => new_empty_array(&DataType::LargeBinary),
        _ => leaf.clone(),
    };
    map_fields(&StructArray::new_null(fields, 0), &mut widen).into_parts().0
}

/// The reverse, for each array that fits. Only offsets are copied.
#[cfg(feature = "arrow-60")]
pub(super) fn with_narrow_offsets(batch: RecordBatch) -> RecordBatch {
    use arrow_array::{GenericByteArray, types::*};

    fn narrow<Wide: ByteArrayType<Offset = i64>, Narrow: ByteArrayType<Offset = i32>>(
        leaf: &ArrayRef,
    ) -> Option<ArrayRef> {
        let wide = leaf.as_bytes_opt::<Wide>()?;
        let (first, last) = (wide.offsets()[0], wide.offsets()[wide.len()]);
        let len = i32::try_from(last - first).ok()?;
        let offsets = wide.offsets().iter().map(|offset| (offset - first) as i32).collect();
        Some(Arc::new(GenericByteArray::<Narrow>::new(
            arrow_buffer::OffsetBuffer::new(offsets),
            wide.values().slice_with_length(first as usize, len as usize),
            wide.nulls().cloned(),
        )))
    }

    map_leaves(batch, |leaf| {
        narrow::<LargeUtf8Type, Utf8Type>(leaf)
            .or_else(|| narrow::<LargeBinaryType, BinaryType>(leaf))
            .unwrap_or_else(|| leaf.clone())
    })
}

type Change<'a> = &'a mut dyn FnMut(&ArrayRef) -> ArrayRef;

fn map_fields(array: &StructArray, change: Change<'_>) -> StructArray {
    let columns: Vec<_> = array.columns().iter().map(|column| map(column, change)).collect();
    let fields = array.fields().iter().zip(&columns).map(|(field, column)| retyped(field, column));
    let (fields, nulls) = (fields.collect(), array.nulls().cloned());
    StructArray::try_new_with_length(fields, columns, nulls, array.len()).expect("the same shape")
}

fn map(array: &ArrayRef, change: Change<'_>) -> ArrayRef {
    match array.data_type() {
        DataType::Struct(_) => Arc::new(map_fields(array.as_struct(), change)),
        DataType::List(_) => {
            let (field, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = map(&items, change);
            Arc::new(ListArray::new(retyped(&field, &items), offsets, items, nulls))
        }
        DataType::Map(..) => {
            let (field, offsets, entries, nulls, sorted) = array.as_map().clone().into_parts();
            let entries = map_fields(&entries, change);
            Arc::new(MapArray::new(retyped(&field, &entries), offsets, entries, nulls, sorted))
        }
        _ => change(array),
    }
}

fn retyped(field: &FieldRef, array: &dyn Array) -> FieldRef {
    Arc::new((**field).clone().with_data_type(array.data_type().clone()))
}
