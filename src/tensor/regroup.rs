//! Says which rows of some batches go into which new ones, and moves the values of lists and arrays.

use std::ops::Range;

use ndarray::{Array, Dimension};

use super::{
    Field,
    buffer::{into_values, reserve, shaped},
};
use crate::{Result, engine::warm_head};

/// For how many spans ahead the values are asked into the cache.
const WARMED_AHEAD: usize = 8;

/// Consecutive rows of one of several batches.
#[derive(Clone, Debug)]
pub struct RowSpan {
    pub(crate) part: usize,
    pub(crate) rows: Range<usize>,
}

/// For each new batch, the rows that it is made of. Every row is in exactly one span.
pub type Regrouping = [Vec<RowSpan>];

pub(crate) fn row_count(spans: &[RowSpan]) -> usize {
    spans.iter().map(|span| span.rows.len()).sum()
}

/// Whether one batch stays as it is.
fn is_identity(order: &Regrouping) -> bool {
    matches!(order, [spans] if spans.len() == 1)
}

pub(super) fn lists<T>(parts: Vec<Vec<T>>, order: &Regrouping) -> Vec<Vec<T>> {
    if is_identity(order) {
        return parts;
    }
    let optional = |part: Vec<T>| part.into_iter().map(Some).collect();
    let mut parts: Vec<Vec<_>> = parts.into_iter().map(optional).collect();
    let list = |spans: &Vec<RowSpan>| {
        let mut values = Vec::with_capacity(row_count(spans));
        for RowSpan { part, rows } in spans {
            let taken = parts[*part][rows.clone()].iter_mut();
            values.extend(taken.map(|value| value.take().expect("a row is in one span")));
        }
        values
    };
    order.iter().map(list).collect()
}

pub(super) fn arrays<T: Clone, D: Dimension>(
    parts: Vec<Array<T, D>>,
    order: &Regrouping,
    field: Field<'_>,
) -> Result<Vec<Array<T, D>>> {
    let mut shape = parts[0].raw_dim();
    if let Some(other) = parts.iter().find(|part| part.shape()[1..] != shape.slice()[1..]) {
        return Err(field.bad(format!(
            "rows of shape {:?} and of shape {:?} cannot share a batch: give them one shape, or \
             use `unbatch` and `padded_batch`",
            &shape.slice()[1..],
            &other.shape()[1..]
        )));
    }
    let width: usize = shape.slice()[1..].iter().product();
    let mut parts: Vec<_> = parts.into_iter().map(into_values).collect();
    if is_identity(order) {
        return Ok(vec![shaped(shape, parts.remove(0))]);
    }
    let array = |spans: &Vec<RowSpan>| {
        shape[0] = row_count(spans);
        let mut values = reserve(shape.slice()).map_err(|error| field.bad(error))?;
        let run =
            |span: &RowSpan| &parts[span.part][span.rows.start * width..span.rows.end * width];
        for (place, span) in spans.iter().enumerate() {
            spans.get(place + WARMED_AHEAD).inspect(|later| warm_head(run(later), 256));
            values.extend_from_slice(run(span));
        }
        Ok(shaped(shape.clone(), values))
    };
    order.iter().map(array).collect()
}
