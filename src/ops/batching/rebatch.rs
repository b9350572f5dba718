//! `rebatch`.
//!
//! Checkpoints store it as an `unbatch` and a `batch`. Those stages pass only the places of rows,
//! and each run of them is copied at once.

use std::sync::Arc;

use super::{
    Batch, batch,
    group::grouped,
    offload::{Reach, offload},
    piece::{Piece, SharedBatch, regroup},
    unbatch::{spread, unbatch},
};
use crate::{
    Dataset,
    engine::{Node, Variable},
    tensor::{BatchOf, Unbatch},
};

type Place<B> = (Arc<SharedBatch<B>>, usize);

pub(crate) fn rebatch<B: Unbatch + BatchOf<B::Row>>(
    dataset: Dataset<B>,
    size: Batch,
) -> Dataset<B> {
    // Rows that are plain values move just as fast. A timeout makes groups of any size.
    if !(B::copies_rows() && B::copies()) || size.timeout.is_some() {
        return batch("rebatch", unbatch(dataset), size);
    }
    dataset.then(|input| {
        let rows = input.node.rows.clone();
        let by_rows =
            batch::<_, B>("rebatch", unbatch(Dataset::from_plan(input.clone())), size.clone());
        let share = |batch| Ok(SharedBatch::new(batch));
        let node = Node::new("copy_rows", &[&input.node]);
        let shared = offload(node, input, Reach::Next, |_| 0, share);
        let node = Node::new("unbatch", &[&shared.node]).counting(rows.clone());
        let places = spread(node, shared, |batch| {
            batch.map(|batch| (0..batch.len).map(move |row| (batch.clone(), row)))
        });
        let groups = grouped("gather", places, &size, |places| Ok(pieces(places)));
        let node = Node::new("rebatch", &[&groups.node]).params(size.describe());
        let mut node = node.varying(Variable::NamedBatchSize);
        node.rows = rows.filter(|_| !size.drop_remainder);
        let weigh = |group: &Vec<Piece<B>>| group.iter().map(Piece::weight).sum();
        let join = move |group| Ok(regroup(group, size.size, |spans| vec![spans])?.remove(0));
        let mut plan = offload(node, groups, Reach::Next, weigh, join);
        // Pieces are cut for groups of one size.
        let (by_rows, by_runs) = (by_rows.plan.open, plan.open);
        plan.open = Arc::new(move |stage, start| match stage.changes.has_batch_sizes() {
            true => by_rows(stage, start),
            false => by_runs(stage, start),
        });
        plan
    })
}

fn pieces<B>(places: Vec<Place<B>>) -> Vec<Piece<B>> {
    let runs = places.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0));
    runs.map(|run| Piece { batch: run[0].0.clone(), rows: run[0].1..run[0].1 + run.len() })
        .collect()
}
