//! A running mix.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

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

impl<T> Source<T> {
    fn is_open(&self) -> bool {
        matches!(self, Self::Open(_))
    }
}

pub(super) type Size<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// `picker` is told how many items have been made, and how far the picks have come. With a `size`,
/// the weights are shares of that.
pub(super) fn mix<T: Send + 'static>(
    node: Node,
    inputs: Vec<Plan<T>>,
    stop_on_empty: bool,
    size: Option<Size<T>>,
    picker: impl Fn(&StageContext, u64, &Progress) -> Result<Picker> + Send + Sync + 'static,
) -> Dataset<T> {
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        // One input's end says little about that of the mix.
        let stage = stage.with(|stage| stage.end_signal = None);
        let progress = mark.state();
        let picker = picker(&stage, mark.at, &progress)?;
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
            size: size.clone(),
            picks: progress.picks,
            picked: None,
            unstarted: inputs.iter().map(|input| input.node.background).collect(),
            made: mark.at,
            marker,
        };
        Ok(Opened::at(mark.at, mix))
    }))
}

mark_state! { pub(super) struct Progress { picks: u64, balance: Vec<u64> } }

struct Mix<T> {
    inputs: Vec<Source<T>>,
    picker: Picker,
    stop_on_empty: bool,
    size: Option<Size<T>>,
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
            if expected.is_some_and(|Progress { picks, .. }| picks <= self.picks) {
                let fault = match self.size {
                    None => "one of the datasets has another length",
                    Some(_) => "one of the datasets has another length, or elements of other sizes",
                };
                let now = self.mark();
                self.marker.check(fault, |mark| Some(*mark == now))?;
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
                    item.map(|item| self.charge(picked, item)).transpose()?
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

    /// In a mix by size, counts an item that the dataset with this `key` has given. An error or an
    /// empty element counts as 1, so that a run of them cannot hold up the other datasets for ever.
    #[inline]
    fn charge(&mut self, key: usize, item: Result<T>) -> Result<Result<T>> {
        let (Some(size), Picker::Drawn(_, weightings), Source::Open(input)) =
            (&self.size, &mut self.picker, &self.inputs[key])
        else {
            return Ok(item);
        };
        let (size, item) = match item {
            Ok(element) => (size(&element).max(1), Ok(element)),
            Err(error) => {
                (1, Err(self.marker.admit(self.made, (key as u64, input.position() - 1), error)?))
            }
        };
        if let Some(weighting) = weightings.last_mut() {
            weighting.charge(key, size as f64, |key| self.inputs[key].is_open());
        }
        Ok(item)
    }

    fn poll_pick(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Result<usize>>>> {
        self.reweigh();
        let count = self.inputs.len();
        Poll::Ready(match &mut self.picker {
            Picker::Drawn(draws, weightings) => {
                let (fraction, is_open) =
                    (draws.fraction(self.picks), |key: usize| self.inputs[key].is_open());
                Ok(weightings.last().and_then(|last| last.pick(fraction, is_open)).map(Ok))
            }
            Picker::Given(_) if !self.inputs.iter().any(Source::is_open) => Ok(None),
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
        let balance = match &self.picker {
            Picker::Drawn(_, weightings) => weightings.last().map(|last| last.balance(self.made)),
            Picker::Given(_) => None,
        };
        let progress = Progress { picks: self.picks, balance: balance.unwrap_or_default() };
        Mark::new(self.made, inputs, count + 1, &progress)
    }
}
