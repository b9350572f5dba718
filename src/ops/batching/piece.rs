//! Rows of a batch that has not been cut yet, so that the cut can be made on a worker.

use std::{
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use crate::{
    Error, Result,
    engine::{disagreement, lock},
    tensor::{Field, RowSpan, Unbatch, buffer::reserve},
};

/// Each with the number of its first row.
type Pieces<B> = Vec<(usize, Mutex<Option<B>>)>;

/// A batch that the first taker of a piece cuts for all.
pub(super) struct SharedBatch<B> {
    pub(super) len: usize,
    bytes: usize,
    whole: Mutex<Option<B>>,
    pieces: OnceLock<Result<Pieces<B>>>,
}

impl<B: Unbatch> SharedBatch<B> {
    pub(super) fn new(batch: B) -> Result<Arc<Self>> {
        let (len, bytes) = (batch.count_rows(Field::default())?, batch.rows_weight());
        // Rows of no width take no memory, so there can be more than their places would fit in.
        if len > 1 << 24 {
            reserve::<[usize; 8]>(&[len])?;
        }
        Ok(Arc::new(Self { len, bytes, whole: Mutex::new(Some(batch)), pieces: OnceLock::new() }))
    }

    fn cut(&self, phase: usize, period: usize) -> Result<Pieces<B>> {
        let cuts = (phase..self.len).step_by(period).filter(|&cut| cut > 0);
        let starts: Vec<_> = [0].into_iter().chain(cuts).collect();
        let ranges = starts.iter().zip(starts[1..].iter().chain([&self.len]));
        let order: Vec<_> = ranges.map(|(&a, &b)| vec![RowSpan { part: 0, rows: a..b }]).collect();
        let pieces = B::regroup(vec![take(&self.whole)?], &order, Field::default())?;
        Ok(starts.into_iter().zip(pieces.into_iter().map(|piece| Some(piece).into())).collect())
    }
}

fn take<B>(slot: &Mutex<Option<B>>) -> Result<B> {
    lock(slot).take().ok_or_else(misaligned)
}

/// A replay can put an old failure in the place of a batch's first row.
fn misaligned() -> Error {
    disagreement("a batch that had failed now has rows")
}

/// The rows that one batch gives to one group. All groups but the last have the same size.
pub(super) struct Piece<B> {
    pub(super) batch: Arc<SharedBatch<B>>,
    pub(super) rows: Range<usize>,
}

impl<B: Unbatch> Piece<B> {
    /// About how many bytes it takes to cut and copy these rows.
    pub(super) fn weight(&self) -> usize {
        let SharedBatch { len, bytes, pieces, .. } = &*self.batch;
        pieces.get().map_or(*bytes, |_| bytes / len * self.rows.len())
    }

    fn into_batch(self, group_size: usize) -> Result<B> {
        let Self { batch, rows } = self;
        if rows.len() == batch.len {
            return take(&batch.whole);
        }
        // A group ends wherever a piece ends inside its batch, which tells where all the others do.
        let cut = if rows.end < batch.len { rows.end } else { rows.start };
        let pieces = batch.pieces.get_or_init(|| batch.cut(cut % group_size, group_size));
        let pieces = pieces.as_ref().map_err(Clone::clone)?;
        let place = pieces.binary_search_by_key(&rows.start, |(start, _)| *start);
        take(&pieces[place.map_err(|_| misaligned())?].1)
    }
}

/// Makes new batches of a group's rows. `arrange` is given a span for each piece.
pub(super) fn regroup<B: Unbatch>(
    group: Vec<Piece<B>>,
    group_size: usize,
    arrange: impl FnOnce(Vec<RowSpan>) -> Vec<Vec<RowSpan>>,
) -> Result<Vec<B>> {
    let span = |(part, piece): (_, &Piece<B>)| RowSpan { part, rows: 0..piece.rows.len() };
    let order = arrange(group.iter().enumerate().map(span).collect());
    let parts = group.into_iter().map(|piece| piece.into_batch(group_size));
    B::regroup(parts.collect::<Result<_>>()?, &order, Field::default())
}
