//! A running mix.

use std::task::{Context, Poll, ready};

use super::picker::Picker;
use crate::{
    Dataset, Error, Result,
    engine::{
        Cursor, Flow, InputSpan, Items, Mark, Marker, Node, Opened, Plan, Polled, Run,
        StageContext, mark_state,
    },
};

pub(crate) const MIX_HAS_ENDED: &str = "this pass over a mix had been read to its end, so its new weights and corpora count from the next";

enum Source<T> {
    Open(Cursor<T>),
    /// It has no weight, and stands at this position.
    Retired(u64),
    /// It has been picked after its end.
    Ended,
}

/// `picker` is told how many items have been made, and how many picks used.
pub(super) fn mix<T: Send + 'static>(
    node: Node,
    inputs: Vec<Plan<T>>,
    stop_on_empty: bool,
    picker: impl Fn(&StageContext, u64, u64) -> Result<Picker> + Send + Sync + 'static,
) -> Dataset<T> {
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        // One input's end says little about that of the mix.
        let stage = stage.with(|stage| stage.end_signal = None);
        let Progress { picks } = mark.state();
        let picker = picker(&stage, mark.at, picks)?;
        let open = |(key, input)| match mark.input(key as u64).from {
            _ if mark.has_finished(key as u64) => Source::Ended,
            start if picker.may_pick(key) => {
                Source::Open(Cursor::new(stage.open(key as u64, key, input, start)))
            }
            start => {
                // An input with no log would count as read to its end.
                stage.log.input(key as u64);
                Source::Retired(start)
            }
        };
        let mix = Mix {
            inputs: inputs.iter().enumerate().map(open).collect(),
            picker,
            stop_on_empty,
            picks,
            picked: None,
            unstarted: inputs.iter().map(|input| input.node.background).collect(),
            made: mark.at,
            marker,
        };
        Ok(Opened::at(mark.at, mix))
    }))
}

mark_state! { struct Progress { picks: u64 } }

struct Mix<T> {
    inputs: Vec<Source<T>>,
    picker: Picker,
    stop_on_empty: bool,
    picks: u64,
    /// A pick whose dataset was not ready. It is not yet counted.
    picked: Option<usize>,
    /// For each input, whether a first poll would start background work.
    unstarted: Vec<bool>,
    made: u64,
    marker: Marker,
}

impl<T: Send> Run<T> for Mix<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        for (input, is_background) in self.inputs.iter_mut().zip(self.unstarted.drain(..)) {
            if let (Source::Open(input), true) = (input, is_background) {
                let _ = input.poll_ready(cx, 1);
            }
        }
        if self.marker.is_due() {
            self.marker.leave(self.mark());
        }
        let share = max.min(256).div_ceil(self.inputs.len().max(1));
        for _ in 0..max.min(256) {
            let expected = self.marker.expected().map(Mark::state);
            if expected.is_some_and(|Progress { picks }| picks <= self.picks) {
                let now = self.mark();
                self.marker
                    .check("one of the datasets has another length", |mark| Some(*mark == now))?;
            }
            let picked = match self.picked {
                Some(picked) => Some(Ok(picked)),
                None => ready!(self.poll_pick(cx))?,
            };
            let item = match picked {
                None => return self.end(),
                Some(Err(error)) => Some(Err(error)),
                Some(Ok(picked)) => {
                    self.picked = Some(picked);
                    let item = match &mut self.inputs[picked] {
                        Source::Open(input) => ready!(input.poll_next(cx, share))?,
                        _ => None,
                    };
                    if item.is_none() {
                        self.inputs[picked] = Source::Ended;
                    }
                    item
                }
            };
            if item.is_none() && self.stop_on_empty {
                return self.end();
            }
            (self.picks, self.picked) = (self.picks + 1, None);
            self.made += u64::from(item.is_some());
            out.extend(item);
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Mix<T> {
    fn end(&self) -> Polled {
        if matches!(&self.picker, Picker::Drawn(_, weightings) if weightings.len() > 1) {
            tracing::warn!("{MIX_HAS_ENDED}");
        }
        Poll::Ready(Ok(Flow::End))
    }

    /// Goes on to the next weights if they are due, and lets go of datasets that have none left.
    fn reweigh(&mut self) {
        let Picker::Drawn(_, weightings) = &mut self.picker else { return };
        if weightings.pop_if(|weighting| weighting.until <= self.made).is_some() {
            for (key, source) in self.inputs.iter_mut().enumerate() {
                if let (Source::Open(input), false) = (&source, self.picker.may_pick(key)) {
                    *source = Source::Retired(input.position());
                }
            }
        }
    }

    fn poll_pick(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Result<usize>>>> {
        self.reweigh();
        let (count, is_open) = (self.inputs.len(), |input: &_| matches!(input, Source::Open(_)));
        Poll::Ready(match &mut self.picker {
            Picker::Drawn(draws, weightings) => {
                let weights = weightings.last().map_or(&[][..], |last| &last.weights);
                let mut live = weights.iter().filter(|(key, _)| is_open(&self.inputs[*key]));
                let total: f64 = live.clone().map(|(_, weight)| weight).sum();
                let mut left = draws.fraction(self.picks) * total;
                let picked = live.clone().find(|(_, weight)| {
                    left -= weight;
                    left < 0.0
                });
                Ok(picked.or_else(|| live.next_back()).map(|(key, _)| Ok(*key)))
            }
            Picker::Given(_) if !self.inputs.iter().any(is_open) => Ok(None),
            Picker::Given(indexes) => match ready!(indexes.poll_next(cx, 1))? {
                Some(Ok(index)) if index >= count => Err(Error::invalid(format!(
                    "choice {} is {index}, but there are {count} datasets, counted from 0",
                    self.picks
                ))),
                Some(Err(error)) => {
                    let place = (count as u64, self.picks);
                    Ok(Some(Err(self.marker.admit(self.made, place, error)?)))
                }
                picked => Ok(picked),
            },
        })
    }

    fn mark(&self) -> Mark {
        let count = self.inputs.len() as u64;
        let held = (0..).zip(&self.inputs).filter_map(|(key, input)| match input {
            Source::Open(input) => Some(InputSpan::at(key, input.position())),
            Source::Retired(position) => Some(InputSpan::at(key, *position)),
            Source::Ended => None,
        });
        let inputs = held.chain([InputSpan::at(count, self.picks)]).collect();
        Mark::new(self.made, inputs, count + 1, &Progress { picks: self.picks })
    }
}
