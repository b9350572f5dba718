//! Gives every rank the same number of elements.

use std::{
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use super::shard::shard_len;
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{
        Context, Flow, Held, Input, Items, Mark, Marker, Node, Opened, Plan, Polled, Run, deferred,
        disagreement,
    },
    error::Replay,
};

/// How many good elements every rank yields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Steps {
    /// As many as the smallest shard has. The rest are dropped.
    Fewest,
    /// As many as the largest shard has.
    Most,
    Exactly(u64),
}

/// `label` is told whether an element is real, and not filler.
pub(crate) fn even<T: Send + 'static, U: Send + 'static>(
    input: Dataset<T>,
    steps: Steps,
    label: fn(T, bool) -> U,
) -> Dataset<U> {
    input.then(|input| {
        let (name, params) = match steps {
            Steps::Fewest => ("drop_to_even", String::new()),
            Steps::Most => ("pad_to_even", String::new()),
            Steps::Exactly(count) => ("pad_to", count.to_string()),
        };
        let source = input.node.clone();
        let mut node = Node::new(name, &[&input.node]).params(params).fallible_if(true);
        node.evened = true;
        Plan::new(node.count(move |_| steps.of(&source)), move |cx, start| {
            let (marker, mark) = cx.marker(start);
            let (cx, plan, at) = (cx.clone(), input.clone(), mark.at);
            let opening = async move {
                plan.node.load().await?;
                let round = mark.word(0);
                let even: Box<dyn Run<U>> = Box::new(Even {
                    target: steps.count(&plan.node)?,
                    drops: steps == Steps::Fewest,
                    input: cx.open(round, round.min(1) as usize, &plan, mark.input(round).from),
                    round,
                    good: mark.word(1),
                    good_before_round: mark.word(2),
                    made: mark.at,
                    taken: Vec::new(),
                    label,
                    plan,
                    cx,
                    marker,
                });
                Ok(even)
            };
            Ok(Opened::at(at, deferred(opening)))
        })
    })
}

impl Steps {
    /// The count that `node` has on the first or the last rank. Every stage keeps their order.
    fn of(self, node: &Node) -> Cardinality {
        let inputs: Vec<_> = node.inputs.iter().map(|input| self.of(input)).collect();
        match (self, node.shards) {
            (Self::Exactly(count), _) => Cardinality::Exact(count),
            (Self::Most, Some((count, _))) => shard_len(inputs[0], count, 0),
            (Self::Fewest, Some((count, _))) => shard_len(inputs[0], count, count - 1),
            (_, None) => node.count_from(&inputs),
        }
    }

    fn count(self, node: &Arc<Node>) -> Result<u64> {
        if !matches!(self, Self::Exactly(_)) && node.stages().iter().all(|n| n.shards.is_none()) {
            return Err(Error::invalid(
                "no `shard` comes before this stage, so it cannot know the other ranks' counts: \
                 put it after one, or give the count to `pad_to`",
            ));
        }
        self.of(node).exact().ok_or_else(|| {
            Error::invalid(format!(
                "the ranks' counts are not known for `{node}`: shard a source with an exact \
                 cardinality, such as indexed TFRecord files, give the count to `pad_to`, or \
                 use `repeat_forever` and `take` a fixed number of steps"
            ))
        })
    }
}

/// Round 0 is the pass. Later rounds read it again for filler.
struct Even<T, U> {
    target: u64,
    drops: bool,
    plan: Plan<T>,
    cx: Context,
    input: Input<T>,
    round: u64,
    good: u64,
    good_before_round: u64,
    made: u64,
    taken: Items<T>,
    label: fn(T, bool) -> U,
    marker: Marker,
}

impl<T: Send, U> Run<U> for Even<T, U> {
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<U>, max: usize) -> Polled {
        let missing = self.target.saturating_sub(self.good);
        if missing == 0 && (self.drops || self.round > 0) {
            return Poll::Ready(Ok(Flow::End));
        }
        let wanted = missing.clamp(1, max.min(256) as u64) as usize;
        if ready!(self.input.poll_fill(cx, &mut self.taken, wanted))? == 0 {
            return Poll::Ready(if missing == 0 { Ok(Flow::End) } else { self.next_round() });
        }
        for item in self.taken.drain(..) {
            match item {
                Ok(_) if missing == 0 => {
                    return Poll::Ready(Err(Error::invalid(format!(
                        "this rank has more than the {} elements to pad to: raise the count",
                        self.target
                    ))));
                }
                Ok(element) => {
                    self.good += 1;
                    out.push(Ok((self.label)(element, self.round == 0)));
                }
                Err(error)
                    if self.made < self.marker.horizon && error.replay() != Replay::Consistent =>
                {
                    let error =
                        disagreement("an element that was good has failed").with_source(error);
                    return Poll::Ready(Err(error));
                }
                // The first round has reported it.
                Err(_) if self.round > 0 => continue,
                Err(error) => out.push(Err(error)),
            }
            self.made += 1;
        }
        if self.marker.is_due() {
            self.marker.leave(Mark {
                at: self.made,
                inputs: vec![Held::at(self.round, self.input.position())],
                next_key: self.round + 1,
                state: vec![self.round, self.good, self.good_before_round],
            });
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T, U> Even<T, U> {
    fn next_round(&mut self) -> Result<Flow> {
        let missing = self.target - self.good;
        if self.good == self.good_before_round {
            return Err(Error::invalid(format!(
                "this rank needs {missing} more elements, and has no good one to repeat: use fewer \
                 ranks or more data"
            )));
        }
        if self.drops && self.round == 0 {
            tracing::warn!(
                "errors have left this rank {missing} elements short of the others, so it repeats \
                 its first ones: `pad_to_even` would mark them"
            );
        }
        (self.round, self.good_before_round) = (self.round + 1, self.good);
        self.input = self.cx.open(self.round, 1, &self.plan, 0);
        Ok(Flow::More)
    }
}
