use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use super::reindex::reindexed;
use crate::{
    Cardinality::{Exact, Infinite, Unknown},
    Dataset, DatasetExt,
    engine::{Cursor, Flow, Input, Items, Node, Opened, Plan, ReadRows, Run, replay},
};

impl<T: Send + 'static> Dataset<T> {
    /// Pairs the items of two datasets until one of them ends.
    ///
    /// An error on either side takes the place of its pair, so later elements keep their partners.
    /// The function [`zip`](crate::zip) joins more than two.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let pairs = Dataset::range(0..9).zip(Dataset::from_items(['a', 'b']));
    /// assert_eq!(pairs.to_vec().await?, [(0, 'a'), (1, 'b')]);
    /// # Ok(()) });
    /// ```
    pub fn zip<U: Send + 'static>(self, other: impl DatasetExt<U>) -> Dataset<(T, U)> {
        let right = other.into_dataset().into_plan(self.outer_epoch());
        self.then(|left| zip_plans(left, right))
    }
}

fn zip_plans<T: Send + 'static, U: Send + 'static>(left: Plan<T>, right: Plan<U>) -> Plan<(T, U)> {
    let node = Node::new("zip", &[&left.node, &right.node]);
    let node = node.count(|inputs| match (inputs[0], inputs[1]) {
        (Exact(0), _) | (_, Exact(0)) => Exact(0),
        (Exact(left), Exact(right)) => Exact(left.min(right)),
        (Infinite, other) | (other, Infinite) => other,
        _ => Unknown,
    });
    let sides =
        reindexed((0, &left), |_, _| |row| row).zip(reindexed((1, &right), |_, _| |row| row));
    let read_rows = sides.map(|(left, right)| -> Arc<ReadRows<(T, U)>> {
        Arc::new(move |stage, rows| {
            let left = stage.unmetered(left(stage, rows.clone())?);
            Ok(Box::new(zipped(left, stage.unmetered(right(stage, rows)?))))
        })
    });
    let plan = Plan::new(node, move |stage, start| {
        let (left, right) = (stage.open(0, 0, &left, start), stage.open(1, 1, &right, start));
        Ok(Opened::at(start, zipped(left, right)))
    });
    plan.with_rows(read_rows)
}

fn zipped<T: Send, U: Send>(left: Input<T>, right: Input<U>) -> impl Run<(T, U)> {
    let (mut left, mut right, mut waiting) = (Cursor::new(left), Cursor::new(right), None);
    move |cx: &mut Context<'_>, out: &mut Items<(T, U)>, max: usize| {
        for wanted in (1..=max.min(256)).rev() {
            if waiting.is_none() {
                let Poll::Ready(first) = left.poll_next(cx, wanted) else {
                    let _ = right.poll_ready(cx, wanted);
                    return Poll::Pending;
                };
                waiting = first?;
            }
            let second = match waiting {
                Some(_) => ready!(right.poll_next(cx, wanted))?,
                None => None,
            };
            match waiting.take().zip(second) {
                Some((first, second)) => out.push(replay::pair(first, second)),
                None => return Poll::Ready(Ok(Flow::End)),
            }
        }
        Poll::Ready(Ok(Flow::More))
    }
}
