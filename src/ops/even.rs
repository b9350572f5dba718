//! Gives every rank the same number of elements.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::FutureExt;

use super::{
    interleave::counts::{FileCounts, RankCounts, load_for_pass},
    shard::{ShardDetail, shard_len},
};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{
        Flow, Input, InputSpan, Items, Keys, Mark, Marker, Node, Opened, Plan, Polled, Reliance,
        Run, StageContext, mark_state,
    },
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
        let node = Node::new(name, &[&input.node]).params(params).fallible_if(true);
        let mut node = node.keyed_by(Keys::Rereads).relying_on(Reliance::Count);
        node.warning_if_uncounted = Some(
            "a stage whose count depends on the data follows the one that evens the ranks, so \
             they may take different numbers of steps: even them last",
        );
        let node = node.count(move |_| source.count_with(&steps.rule(&[])));
        Plan::new(node, move |stage, start| {
            let plan = input.clone();
            Ok(Opened::after_loading(stage, move |stage, whole| {
                let (exec, stage) = (&stage.exec, stage.clone());
                let opening = async move {
                    // A count that is unknown for damage is no error to skip: the ranks would differ.
                    let target = (steps.count(&stage, &plan.node).await)
                        .map_err(|e| whole.err().into_iter().fold(e, Error::with_source))?;
                    let (marker, mark) = stage.marker(start);
                    let progress @ Progress { round, .. } = mark.state();
                    let even = Even {
                        target,
                        drops: steps == Steps::Fewest,
                        input: stage.open(
                            round,
                            round.min(1) as usize,
                            &plan,
                            mark.input(round).from,
                        ),
                        progress,
                        made: mark.at,
                        taken: Vec::new(),
                        label,
                        plan,
                        stage,
                        marker,
                    };
                    Ok(Opened::at(mark.at, even))
                };
                Ok(Opened::Later(exec.scope(opening).boxed()))
            }))
        })
    })
}

impl Steps {
    /// The count that a stage has on the rank with the most or the fewest. Every stage keeps their
    /// order. `in_pass` has the counts of interleaves that hold only for one pass.
    fn rule(
        self,
        in_pass: &[(Arc<Node>, RankCounts)],
    ) -> impl Fn(&Node, &[Cardinality]) -> Cardinality {
        move |node, inputs| {
            let by_file = in_pass.iter().find(|(own, _)| std::ptr::eq(&**own, node));
            let by_file =
                by_file.map(|(_, counts)| counts).or_else(|| FileCounts::of(node)?.fixed());
            let ranks = by_file.iter().flat_map(|counts| counts.elements.iter().copied());
            let by_file = if self == Self::Most { ranks.max() } else { ranks.min() };
            match (self, ShardDetail::of(node).map(|shard| shard.share.count)) {
                (Self::Exactly(count), _) => Cardinality::Exact(count),
                (Self::Most, Some(count)) => shard_len(inputs[0], count, 0),
                (Self::Fewest, Some(count)) => shard_len(inputs[0], count, count - 1),
                (_, None) => by_file.map_or_else(|| node.count_from(inputs), Cardinality::Exact),
            }
        }
    }

    async fn count(self, stage: &StageContext, node: &Node) -> Result<u64> {
        if let Self::Exactly(count) = self {
            return Ok(count);
        }
        if node.stages().iter().all(|node| ShardDetail::of(node).is_none()) {
            return Err(Error::invalid(
                "no `shard` comes before this stage, so it cannot know the other ranks' counts: \
                 put it after one, or give the count to `pad_to`",
            ));
        }
        let in_pass = load_for_pass(stage).await?;
        stage.count(node, &self.rule(&in_pass)).exact().ok_or_else(|| {
            Error::invalid(format!(
                "the ranks' counts are not known for `{node}`: shard a source with an exact \
                 cardinality, such as shards with a manifest or an index, give the count to \
                 `pad_to`, or use `repeat_forever` and `take` a fixed number of steps"
            ))
        })
    }
}

mark_state! {
    struct Progress {
        /// Round 0 is the pass. Later rounds read it again for filler.
        round: u64,
        good: u64,
        good_before_round: u64,
    }
}

struct Even<T, U> {
    target: u64,
    drops: bool,
    plan: Plan<T>,
    stage: StageContext,
    input: Input<T>,
    progress: Progress,
    made: u64,
    taken: Items<T>,
    label: fn(T, bool) -> U,
    marker: Marker,
}

impl<T: Send + 'static, U> Run<U> for Even<T, U> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        let (missing, round) =
            (self.target.saturating_sub(self.progress.good), self.progress.round);
        if missing == 0 && (self.drops || round > 0) {
            return Poll::Ready(Ok(Flow::End));
        }
        let first = self.input.position();
        let wanted = missing.clamp(1, max.min(256) as u64) as usize;
        if ready!(self.input.poll_fill(cx, &mut self.taken, wanted))? == 0 {
            return Poll::Ready(if missing == 0 { Ok(Flow::End) } else { self.next_round() });
        }
        for (position, item) in (first..).zip(self.taken.drain(..)) {
            match item {
                Ok(_) if missing == 0 => {
                    return Poll::Ready(Err(Error::invalid(format!(
                        "this rank has more than the {} elements to pad to: raise the count",
                        self.target
                    ))));
                }
                Ok(element) => {
                    self.progress.good += 1;
                    out.push(Ok((self.label)(element, round == 0)));
                }
                Err(error) => {
                    let error = self.marker.admit(self.made, (round, position), error)?;
                    // The first round has reported it.
                    if round > 0 {
                        continue;
                    }
                    out.push(Err(error));
                }
            }
            self.made += 1;
        }
        if self.marker.is_due() {
            let inputs = vec![InputSpan::at(round, self.input.position())];
            self.marker.leave(Mark::new(self.made, inputs, round + 1, &self.progress));
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T: Send + 'static, U> Even<T, U> {
    fn next_round(&mut self) -> Result<Flow> {
        let Progress { round, good, good_before_round } = self.progress;
        let missing = self.target - good;
        if good == good_before_round {
            return Err(Error::invalid(format!(
                "this rank needs {missing} more elements, and has no good one to repeat: use fewer \
                 ranks or more data"
            )));
        }
        if self.drops && round == 0 {
            tracing::warn!(
                "errors have left this rank {missing} elements short of the others, so it repeats \
                 its first ones: `pad_to_even` would mark them"
            );
        }
        self.progress = Progress { round: round + 1, good, good_before_round: good };
        self.input = self.stage.open(round + 1, 1, &self.plan, 0);
        Ok(Flow::More)
    }
}
