//! Maps are joined and taken apart key by key.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    hash::{BuildHasher, Hash},
};

use super::{
    BatchOf, Collate, CollatePadded, CollateRagged, Field, Regrouping, Slices, Unbatch,
    field::spell_all,
};
use crate::{Error, Result};

macro_rules! maps {
    ($Map:ident<K, V $(, $S:ident)?> where $($bounds:tt)*) => {
        impl<K, V: Collate $(, $S)?> Collate for $Map<K, V $(, $S)?> where $($bounds)* {
            type Batch = $Map<K, V::Batch $(, $S)?>;
        }

        impl<K, V: CollatePadded $(, $S)?> CollatePadded for $Map<K, V $(, $S)?> where $($bounds)* {
            type Batch = $Map<K, V::Batch $(, $S)?>;
            type WithLengths = $Map<K, V::WithLengths $(, $S)?>;
        }

        impl<K, V: CollateRagged $(, $S)?> CollateRagged for $Map<K, V $(, $S)?> where $($bounds)* {
            type Batch = $Map<K, V::Batch $(, $S)?>;
        }

        impl<K, V, B: BatchOf<V> $(, $S)?> BatchOf<$Map<K, V $(, $S)?>> for $Map<K, B $(, $S)?>
        where
            $($bounds)*
        {
            fn copies() -> bool {
                true
            }

            fn weight(item: &$Map<K, V $(, $S)?>) -> usize {
                item.values().map(|value| size_of::<(K, V)>() + B::weight(value)).sum()
            }

            fn join(items: Vec<$Map<K, V $(, $S)?>>, field: Field<'_>) -> Result<Self> {
                let keys = items.first().into_iter().flat_map(|first| first.keys());
                let mut columns: $Map<K, Vec<V> $(, $S)?> =
                    keys.map(|key| (key.clone(), Vec::with_capacity(items.len()))).collect();
                field.expect_names(columns.keys())?;
                for (index, item) in items.into_iter().enumerate() {
                    if item.len() != columns.len() {
                        return Err(other_keys(columns.keys(), index, item.keys(), field));
                    }
                    let mut entries = item.into_iter();
                    while let Some((key, value)) = entries.next() {
                        let Some(column) = columns.get_mut(&key) else {
                            let seen = columns.iter().filter(|(_, column)| column.len() > index);
                            let unseen = entries.map(|(key, _)| key).chain([key]);
                            let found = seen.map(|(key, _)| key.clone()).chain(unseen);
                            return Err(other_keys(columns.keys(), index, found, field));
                        };
                        column.push(value);
                    }
                }
                all(columns.into_iter().map(|(key, column)| {
                    B::join(column, field.child(&key)).map(|batch| (key, batch))
                }))
            }
        }

        impl<K, B: Unbatch $(, $S)?> Unbatch for $Map<K, B $(, $S)?> where $($bounds)* {
            type Row = $Map<K, B::Row $(, $S)?>;

            fn rows_weight(&self) -> usize {
                let entries = |column: &B| column.count_rows(Field::default()).unwrap_or(0);
                let weights = self.values().flat_map(|column| {
                    [column.rows_weight(), entries(column).saturating_mul(size_of::<(K, B::Row)>())]
                });
                weights.fold(0, usize::saturating_add)
            }

            fn count_rows(&self, field: Field<'_>) -> Result<usize> {
                let lengths = self.iter().map(|(key, column)| {
                    column.count_rows(field.child(key)).map(|len| (key, len))
                });
                field.common_len(all::<_, Vec<_>>(lengths)?)
            }

            fn into_rows(self, field: Field<'_>) -> Result<Vec<Self::Row>> {
                let mut columns: Vec<_> = all(self.into_iter().map(|(key, column)| {
                    column.into_rows(field.child(&key)).map(|rows| (key, rows.into_iter()))
                }))?;
                let len = columns.first().map_or(0, |(_, rows)| rows.len());
                let row = |_| {
                    let entries = columns.iter_mut();
                    entries.filter_map(|(key, rows)| Some((key.clone(), rows.next()?))).collect()
                };
                Ok((0..len).map(row).collect())
            }

            fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
                let columns: $Map<K, Vec<B> $(, $S)?> = BatchOf::join(parts, field)?;
                let columns: $Map<K, Vec<B> $(, $S)?> = all(columns.into_iter().map(|(key, parts)| {
                    B::regroup(parts, order, field.child(&key)).map(|batches| (key, batches))
                }))?;
                columns.into_rows(field)
            }
        }

        impl<K: Sync, B: Slices $(, $S: Sync)?> Slices for $Map<K, B $(, $S)?> where $($bounds)* {
            fn copy_row(&self, index: usize, field: Field<'_>) -> Result<Self::Row> {
                all(self.iter().map(|(key, column)| {
                    column.copy_row(index, field.child(key)).map(|row| (key.clone(), row))
                }))
            }
        }
    };
}

maps!(BTreeMap<K, V> where K: Clone + Debug + Ord + Send + 'static);
maps!(HashMap<K, V, S> where
    K: Clone + Debug + Eq + Hash + Send + 'static,
    S: BuildHasher + Default + Send + 'static
);

/// All the entries, or an error that does not depend on their order, and so not on a hasher.
fn all<T, C: FromIterator<T>>(entries: impl Iterator<Item = Result<T>>) -> Result<C> {
    let mut errors = Vec::new();
    let all = entries.filter_map(|entry| entry.map_err(|error| errors.push(error)).ok()).collect();
    let rank = |error: &Error| (error.kind().is_skippable(), error.to_string());
    errors.into_iter().min_by_key(rank).map_or(Ok(all), Err)
}

fn other_keys(
    first: impl Iterator<Item: Debug>,
    index: usize,
    other: impl Iterator<Item: Debug>,
    field: Field<'_>,
) -> Error {
    field.bad(format!(
        "element 0 of the batch has the keys {:?} and element {index} has {:?}: give them all the \
         same keys",
        spell_all(first),
        spell_all(other)
    ))
}
