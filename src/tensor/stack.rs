//! Copies arrays into one with a further axis, padding them if asked. Each value is written once.

use ndarray::{Array, Array1, Array2, ArrayView, Dimension};

use super::{
    BatchOf, Field, Padding,
    buffer::{reserve, shaped},
};
use crate::Result;

impl<T: Clone + Send + 'static, D: Dimension + 'static> BatchOf<Array<T, D>>
    for Array<T, D::Larger>
{
    copies!(|item: &Array<T, D>| item.len() * size_of::<T>());

    fn join(items: Vec<Array<T, D>>, field: Field<'_>) -> Result<Self> {
        stack(items, |item| item.view(), field)
    }
}

impl<T: Clone + Send + 'static> BatchOf<Vec<T>> for Array2<T> {
    copies!(|item: &Vec<T>| size_of_val(item.as_slice()));

    fn join(items: Vec<Vec<T>>, field: Field<'_>) -> Result<Self> {
        stack(items, |item| ArrayView::from(item.as_slice()), field)
    }
}

impl<T: Clone + Send + 'static, D: Dimension + 'static> BatchOf<Array<T, D>>
    for (Array<T, D::Larger>, Array1<i64>)
{
    copies!(|item: &Array<T, D>| item.len() * size_of::<T>());

    fn join(items: Vec<Array<T, D>>, field: Field<'_>) -> Result<Self> {
        let length = |item: &Array<T, D>| item.shape().first().map_or(1, |&len| len as i64);
        let lengths = items.iter().map(length).collect();
        Ok((stack(items, |item| item.view(), field)?, lengths))
    }
}

impl<T: Clone + Send + 'static> BatchOf<Vec<T>> for (Array2<T>, Array1<i64>) {
    copies!(|item: &Vec<T>| size_of_val(item.as_slice()));

    fn join(items: Vec<Vec<T>>, field: Field<'_>) -> Result<Self> {
        let lengths = items.iter().map(|item| item.len() as i64).collect();
        Ok((<Array2<T> as BatchOf<Vec<T>>>::join(items, field)?, lengths))
    }
}

fn stack<A, T: Clone + 'static, D: Dimension>(
    items: Vec<A>,
    view: impl Fn(&A) -> ArrayView<'_, T, D>,
    field: Field<'_>,
) -> Result<Array<T, D::Larger>> {
    field.expect_leaf()?;
    let shapes = items.iter().map(|item| view(item).raw_dim());
    let (target, pad) = match field.padding() {
        Some(padding) => {
            let target = padded_shape(shapes, padding, field)?;
            let pad = (target.ndim() > 0).then(|| padding.typed_value::<T>()).transpose();
            (target, pad.map_err(|message| field.invalid(message))?)
        }
        None => (equal_shape(shapes, field)?, None),
    };
    let mut shape = D::Larger::zeros(target.ndim() + 1);
    shape[0] = items.len();
    shape.slice_mut()[1..].copy_from_slice(target.slice());

    let mut values = reserve(shape.slice()).map_err(|error| field.bad(error))?;
    // Each element is freed as soon as it is copied, so the batch is never held twice.
    for item in items {
        match &pad {
            Some(pad) => append_padded(&mut values, view(&item), target.slice(), pad),
            None => append(&mut values, view(&item)),
        }
    }
    Ok(shaped(shape, values))
}

fn equal_shape<D: Dimension>(mut shapes: impl Iterator<Item = D>, field: Field<'_>) -> Result<D> {
    let first = shapes.next().unwrap_or_default();
    match (1..).zip(shapes).find(|(_, shape)| *shape != first) {
        Some((index, other)) => Err(field.bad(format!(
            "element 0 of the batch has shape {:?} and element {index} has shape {:?}: give them \
             one shape, or use `padded_batch` or `ragged_batch`",
            first.slice(),
            other.slice()
        ))),
        None => Ok(first),
    }
}

fn padded_shape<D: Dimension>(
    shapes: impl Iterator<Item = D> + Clone,
    padding: &Padding,
    field: Field<'_>,
) -> Result<D> {
    let first = shapes.clone().next().unwrap_or_default();
    let mut target = first.clone();
    for (index, shape) in shapes.clone().enumerate() {
        if shape.ndim() != first.ndim() {
            return Err(field.bad(format!(
                "element 0 of the batch has shape {:?} and element {index} has shape {:?}: \
                 padding cannot add an axis",
                first.slice(),
                shape.slice()
            )));
        }
        for (longest, &len) in target.slice_mut().iter_mut().zip(shape.slice()) {
            *longest = len.max(*longest);
        }
    }
    if first.ndim() > 0 && padding.rank() > first.ndim() {
        return Err(field.invalid(format!(
            "the padding names {} axes, but the elements have {}: give this field its own with \
             `Padding::field`",
            padding.rank(),
            first.ndim()
        )));
    }
    for (axis, len) in target.slice_mut().iter_mut().enumerate() {
        let padded = padding.padded_len(axis, *len);
        if padded < *len
            && let Some((index, shape)) = shapes.clone().enumerate().find(|(_, s)| s[axis] > padded)
        {
            return Err(field.bad(format!(
                "element {index} of the batch has shape {:?}, but axis {axis} is padded to \
                 {padded}: truncate or filter the elements first, or pad to more",
                shape.slice()
            )));
        }
        *len = padded;
    }
    Ok(target)
}

#[inline]
fn append<T: Clone, D: Dimension>(values: &mut Vec<T>, array: ArrayView<'_, T, D>) {
    match array.as_slice() {
        Some(slice) => values.extend_from_slice(slice),
        // `for_each` runs along the last axis in a tight loop, which `extend` would not.
        None => array.iter().for_each(|value| values.push(value.clone())),
    }
}

fn append_padded<T: Clone, D: Dimension>(
    values: &mut Vec<T>,
    array: ArrayView<'_, T, D>,
    target: &[usize],
    pad: &T,
) {
    let end = values.len() + target.iter().product::<usize>();
    if array.is_empty() || array.shape()[1..] == target[1..] {
        append(values, array);
    } else {
        for part in array.into_dyn().outer_iter() {
            append_padded(values, part, &target[1..], pad);
        }
    }
    values.resize(end, pad.clone());
}
