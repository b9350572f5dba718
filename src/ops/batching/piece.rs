//! Rows of a batch that has not been cut yet, so that the cut can be made on a worker.

use std::{
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use crate::{
    Result,
    engine::lock,
    tensor::{Field, RowSpan, Unbatch},
};

/// A batch that the first taker of a piece cuts for all.
pub(super) struct SharedBatch<B> {
    pub(super) len: usize,
    bytes: usize,
    whole: Mutex<Option<B>>,
    /// Each with the number of its first row.
    pieces: OnceLock<Result<Vec<(usize, Mutex<Option<B>>)>>>,
}

impl<B: Unbatch> SharedBatch<B> {
    pub(super) fn new(batch: B) -> Result<Arc<Self>> {
        let (len, bytes) = (batch.count_rows(Field::default())?, batch.rows_weight());
        Ok(Arc::new(Self { len, bytes, whole: Mutex::new(Some(batch)), pieces: OnceLock::new() }))
    }

    fn cut(&self, phase: usize, period: usize) -> Result<Vec<(usize, Mutex<Option<B>>)>> {
        let cuts = (phase..self.len).step_by(period).filter(|&cut| cut > 0);
        let starts: Vec<_> = [0].into_iter().chain(cuts).collect();
        let ranges = starts.iter().zip(starts[1..].iter().chain([&self.len]));
        let order: Vec<_> = ranges.map(|(&a, &b)| vec![RowSpan { part: 0, rows: a..b }]).collect();
        let pieces = B::regroup(vec![take(&self.whole)], &order, Field::default())?;
        Ok(starts.into_iter().zip(pieces.into_iter().map(|piece| Some(piece).into())).collect())
    }
}

fn take<B>(slot: &Mutex<Option<B>>) -> B {
    lock(slot).take().expect("each row is in one piece")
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
            return Ok(take(&batch.whole));
        }
        // A group ends wherever a piece ends inside its batch, which tells where all the others do.
        let cut = if rows.end < batch.len { rows.end } else { rows.start };
        let pieces = batch.pieces.get_or_init(|| batch.cut(cut % group_size, group_size));
        let pieces = pieces.as_ref().map_err(Clone::clone)?;
        Ok(take(&pieces[pieces.partition_point(|(start, _)| *start < rows.start)].1))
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
