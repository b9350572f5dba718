//! Rows of different lengths in one buffer.

use std::iter::once;

use ndarray::{Array, Array1, ArrayD, Dimension};

use super::{
    BatchOf, CollateRagged, Field, Regrouping, RowSpan, Slices, Unbatch,
    buffer::{filled, into_values, reserve, volume},
    collate::always,
    regroup,
};
use crate::{Error, Result};

/// Rows of different lengths, stored as one run of values and the places where rows start.
///
/// Row `i` runs from `row_splits()[i]` to `row_splits()[i + 1]`. Rows may hold rows in turn, with
/// one list of splits for each level, and each entry of the last level may be a dense block of
/// [`inner_shape`](Self::inner_shape).
///
/// ```
/// use tensorfeed::{ndarray::array, tensor::Ragged};
///
/// let ragged = Ragged::from_iter([vec![1, 2, 3], vec![], vec![4]]);
/// assert_eq!(ragged.values(), [1, 2, 3, 4]);
/// assert_eq!(ragged.row_splits(), [0, 3, 3, 4]);
/// assert_eq!(ragged.row(2), [4]);
/// assert_eq!(ragged.to_dense(0)?, array![[1, 2, 3], [0, 0, 0], [4, 0, 0]].into_dyn());
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "RaggedTensor")]
pub struct Ragged<T> {
    values: Vec<T>,
    /// Outermost first. There is at least one level, and each starts with 0.
    splits: Vec<Vec<usize>>,
    inner_shape: Vec<usize>,
}

impl<T> Ragged<T> {
    /// Divides axis 0 of `values` into rows. Any further axes become the inner shape.
    ///
    /// # Errors
    /// Unless `row_splits` starts at 0, never falls, and ends at the length of axis 0.
    #[doc(alias = "from_row_splits")]
    pub fn new<D: Dimension>(values: Array<T, D>, row_splits: Vec<usize>) -> Result<Self> {
        let Some((&len, inner_shape)) = values.shape().split_first() else {
            return Err(Error::bad_element("a scalar has no axis to divide into rows"));
        };
        check_splits(&row_splits, len)?;
        let inner_shape = inner_shape.to_vec();
        Ok(Self { values: into_values(values), splits: vec![row_splits], inner_shape })
    }

    /// Adds an outer level, whose rows are runs of the present rows.
    ///
    /// ```
    /// # use tensorfeed::tensor::Ragged;
    /// let sentences = Ragged::from_iter([vec![1, 2], vec![3], vec![4]]);
    /// let documents = sentences.nest(vec![0, 2, 3])?;
    /// assert_eq!(documents.nested_row_splits(), [vec![0, 2, 3], vec![0, 2, 3, 4]]);
    /// assert_eq!(documents.row(0), [1, 2, 3]);
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `row_splits` starts at 0, never falls, and ends at the present number of rows.
    #[doc(alias = "from_nested_row_splits")]
    pub fn nest(mut self, row_splits: Vec<usize>) -> Result<Self> {
        check_splits(&row_splits, self.len())?;
        self.splits.insert(0, row_splits);
        Ok(self)
    }

    /// The number of outermost rows.
    #[doc(alias = "nrows")]
    pub fn len(&self) -> usize {
        self.row_splits().len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All the values, in row-major order.
    #[doc(alias = "flat_values")]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All the values, without a copy.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// Where each outermost row starts in the next level, and where the last one ends.
    pub fn row_splits(&self) -> &[usize] {
        &self.splits[0]
    }

    /// The splits of every level, outermost first.
    pub fn nested_row_splits(&self) -> &[Vec<usize>] {
        &self.splits
    }

    /// The length of each outermost row.
    pub fn row_lengths(&self) -> impl ExactSizeIterator<Item = usize> + '_ {
        lengths(self.row_splits())
    }

    /// The shape of one entry of the innermost rows. It is empty if they hold single values.
    pub fn inner_shape(&self) -> &[usize] {
        &self.inner_shape
    }

    /// All the values under one outermost row.
    ///
    /// # Panics
    /// If there is no such row.
    #[track_caller]
    pub fn row(&self, index: usize) -> &[T] {
        assert!(index < self.len(), "row {index} was asked for, but there are {}", self.len());
        let offset = |row| self.splits.iter().fold(row, |at, splits| splits[at]) * self.block();
        &self.values[offset(index)..offset(index + 1)]
    }

    /// The values under each outermost row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// The smallest dense array that holds every row, with `pad` after the short ones.
    ///
    /// # Errors
    /// If that array does not fit in memory.
    #[doc(alias = "to_tensor")]
    pub fn to_dense(&self, pad: T) -> Result<ArrayD<T>>
    where
        T: Clone,
    {
        let widths = self.splits.iter().map(|splits| lengths(splits).max().unwrap_or(0));
        let shape: Vec<_> =
            once(self.len()).chain(widths).chain(self.inner_shape.iter().copied()).collect();
        let mut dense = filled(&shape, pad)?;
        let Some(slots) = dense.as_slice_mut() else { unreachable!("a new array is contiguous") };

        // The place of each row of a level among that level's rows in the dense array.
        let mut places: Vec<usize> = (0..self.len()).collect();
        let levels = self.splits.len();
        for (splits, width) in self.splits[..levels - 1].iter().zip(&shape[1..]) {
            let rows = places.iter().zip(lengths(splits));
            places = rows.flat_map(|(place, len)| place * width..place * width + len).collect();
        }
        let block = self.block();
        for (place, ends) in places.iter().zip(self.splits[levels - 1].windows(2)) {
            let row = &self.values[ends[0] * block..ends[1] * block];
            slots[place * shape[levels] * block..][..row.len()].clone_from_slice(row);
        }
        Ok(dense)
    }

    /// The number of values in one entry of the innermost rows.
    fn block(&self) -> usize {
        volume(&self.inner_shape).unwrap_or(0)
    }
}

/// No rows.
impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self { values: Vec::new(), splits: vec![vec![0]], inner_shape: Vec::new() }
    }
}

/// One row from each item.
impl<T, R: IntoIterator<Item = T>> FromIterator<R> for Ragged<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut ragged = Self::default();
        for row in rows {
            ragged.values.extend(row);
            ragged.splits[0].push(ragged.values.len());
        }
        ragged
    }
}

always! { [T: Send + 'static] Ragged<T> => Self; }

impl<T: Send + 'static> CollateRagged for Vec<T> {
    type Batch = Ragged<T>;
}

impl<T: Send + 'static, D: Dimension + 'static> CollateRagged for Array<T, D> {
    type Batch = Ragged<T>;
}

impl<T: Send + 'static> BatchOf<Vec<T>> for Ragged<T> {
    copies!(|item: &Vec<T>| size_of_val(item.as_slice()));

    fn join(items: Vec<Vec<T>>, field: Field<'_>) -> Result<Self> {
        let rows = items.into_iter().map(Array::from_vec).collect();
        <Self as BatchOf<Array1<T>>>::join(rows, field)
    }
}

impl<T: Send + 'static, D: Dimension> BatchOf<Array<T, D>> for Ragged<T> {
    copies!(|item: &Array<T, D>| item.len() * size_of::<T>());

    fn join(items: Vec<Array<T, D>>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf()?;
        let first = items.first().map_or(&[0][..], |item| item.shape());
        let Some(inner_shape) = first.get(1..).map(<[usize]>::to_vec) else {
            return Err(field.bad("an array of shape [] cannot be a row: give it an axis"));
        };
        let fits = |item: &Array<T, D>| item.shape().get(1..) == Some(&inner_shape);
        if let Some(index) = items.iter().position(|item| !fits(item)) {
            return Err(field.bad(format!(
                "element 0 of the batch has shape {first:?} and element {index} has shape {:?}, \
                 but only the first axis may differ: use `padded_batch` or `chunks`",
                items[index].shape()
            )));
        }
        let mut values = room(items.iter().map(|item| item.len()), field)?;
        let mut splits = Vec::with_capacity(items.len() + 1);
        splits.push(0);
        for item in items {
            extend_splits(&mut splits, &item.shape()[..1], field)?;
            values.append(&mut into_values(item));
        }
        Ok(Self { values, splits: vec![splits], inner_shape })
    }
}

impl<T: Send + 'static> BatchOf<Self> for Ragged<T> {
    copies!(|item: &Self| size_of_val(item.values()));

    fn join(items: Vec<Self>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf()?;
        let form = |item: &Self| (item.splits.len(), item.inner_shape.clone());
        let (levels, inner_shape) = items.first().map_or((1, Vec::new()), form);
        let differs = |item: &Self| item.splits.len() != levels || item.inner_shape != inner_shape;
        if let Some(index) = items.iter().position(differs) {
            let (other_levels, other_shape) = form(&items[index]);
            return Err(field.bad(format!(
                "element 0 of the batch has {levels} ragged levels over shape {inner_shape:?} and \
                 element {index} has {other_levels} over {other_shape:?}: use `chunks`"
            )));
        }
        let mut values = room(items.iter().map(|item| item.values.len()), field)?;
        let mut splits = vec![vec![0]; levels + 1];
        for mut item in items {
            extend_splits(&mut splits[0], &[item.len()], field)?;
            for (joined, own) in splits[1..].iter_mut().zip(&item.splits) {
                extend_splits(joined, &own[1..], field)?;
            }
            values.append(&mut item.values);
        }
        Ok(Self { values, splits, inner_shape })
    }
}

impl<T: Send + 'static> Unbatch for Ragged<T> {
    type Row = Vec<T>;

    fn rows_weight(&self) -> usize {
        size_of_val(self.values())
    }

    fn count_rows(&self, field: Field<'_>) -> Result<usize> {
        if self.splits.len() == 1 && self.inner_shape.is_empty() {
            return Ok(self.len());
        }
        Err(field.bad(format!(
            "a row of {} ragged levels over shape {:?} is no plain `Vec`: use `to_dense` or `rows`",
            self.splits.len(),
            self.inner_shape
        )))
    }

    fn into_rows(self, _: Field<'_>) -> Result<Vec<Vec<T>>> {
        let mut values = self.values.into_iter();
        Ok(lengths(&self.splits[0]).map(|len| values.by_ref().take(len).collect()).collect())
    }

    fn regroup(parts: Vec<Self>, order: &Regrouping, _: Field<'_>) -> Result<Vec<Self>> {
        let (values, splits): (_, Vec<_>) =
            parts.into_iter().map(|mut part| (part.values, part.splits.remove(0))).unzip();
        let ends = |span: &RowSpan| &splits[span.part][span.rows.start..=span.rows.end];
        let of_values =
            |span: &RowSpan| RowSpan { rows: ends(span)[0]..ends(span)[span.rows.len()], ..*span };
        let value_order: Vec<_> =
            order.iter().map(|spans| spans.iter().map(of_values).collect()).collect();
        let ragged = |(values, spans): (_, &Vec<RowSpan>)| {
            let mut splits = vec![0];
            for len in spans.iter().flat_map(|span| lengths(ends(span))) {
                splits.push(splits[splits.len() - 1] + len);
            }
            Self { values, splits: vec![splits], inner_shape: Vec::new() }
        };
        Ok(regroup::lists(values, &value_order).into_iter().zip(order).map(ragged).collect())
    }
}

impl<T: Clone + Send + Sync + 'static> Slices for Ragged<T> {
    fn copy_row(&self, index: usize, _: Field<'_>) -> Result<Vec<T>> {
        Ok(self.row(index).to_vec())
    }
}

/// Room for the values of all `parts`.
fn room<T>(parts: impl Iterator<Item = usize>, field: Field<'_>) -> Result<Vec<T>> {
    reserve(&[parts.fold(0, usize::saturating_add)]).map_err(|error| field.bad(error))
}

/// Appends rows that have these `ends`, counted from the end of the last row.
fn extend_splits(splits: &mut Vec<usize>, ends: &[usize], field: Field<'_>) -> Result<()> {
    let base = splits.last().copied().unwrap_or(0);
    for &end in ends {
        splits.push(base.checked_add(end).ok_or_else(|| field.bad("too many rows to count"))?);
    }
    Ok(())
}

fn lengths(splits: &[usize]) -> impl ExactSizeIterator<Item = usize> + '_ {
    splits.windows(2).map(|ends| ends[1] - ends[0])
}

fn check_splits(splits: &[usize], len: usize) -> Result<()> {
    let fault = match (splits, splits.windows(2).find(|ends| ends[0] > ends[1])) {
        ([], _) => "there are none".to_owned(),
        ([first, ..], _) if *first != 0 => format!("they start at {first}"),
        (_, Some(ends)) => format!("they fall from {} to {}", ends[0], ends[1]),
        ([.., last], _) if *last != len => format!("they end at {last}"),
        _ => return Ok(()),
    };
    Err(Error::bad_element(format!("row splits must rise from 0 to {len}, but {fault}")))
}
