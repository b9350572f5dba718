//! A user's stateful stage, as a machine.

use std::{cell::Cell, time::Instant};

use serde::{Serialize, de::DeserializeOwned};

use super::map::MOVE_TO_WORKERS;
use crate::{
    BoxError, Cardinality, Dataset, Error, Pass, Result,
    engine::{Encoded, Flow, Items, Machine, Node, Plan, Restart, Words, open_machine},
};

/// A stage of your own that keeps state between elements. Add it with
/// [`stage`](crate::DatasetExt::stage).
///
/// It runs on the polling task, so it should not block. What it yields must follow from its
/// elements and its [`Pass`] alone. An error in its input is yielded at once, and it does not see it.
///
/// ```
/// use tensorfeed::{BoxError, Stage, prelude::*};
///
/// /// Counts runs of equal numbers.
/// #[derive(Default)]
/// struct Runs(Option<(i64, u64)>);
///
/// impl Stage<i64> for Runs {
///     type Output = (i64, u64);
///     type State = Option<(i64, u64)>;
///
///     fn push(&mut self, number: i64, out: &mut Vec<(i64, u64)>) -> Result<(), BoxError> {
///         out.extend(self.0.take_if(|run| run.0 != number));
///         self.0.get_or_insert((number, 0)).1 += 1;
///         Ok(())
///     }
///
///     fn flush(&mut self, out: &mut Vec<(i64, u64)>) -> Result<(), BoxError> {
///         out.extend(self.0.take());
///         Ok(())
///     }
///
///     fn save(&self) -> Option<Self::State> {
///         Some(self.0)
///     }
///
///     fn restore(&mut self, state: Self::State) {
///         self.0 = state;
///     }
/// }
///
/// # tensorfeed::__doctest(async {
/// let runs = Dataset::from_items([7, 7, 3]).stage("runs", |_| Runs::default());
/// assert_eq!(runs.to_vec().await?, [(7, 2), (3, 1)]);
/// # Ok(()) });
/// ```
pub trait Stage<T>: Send + 'static {
    /// What it yields.
    type Output: Send + 'static;

    /// What a checkpoint holds of it. Up to 512 are in memory at a time, so keep it small.
    ///
    /// It is stored as MessagePack, in which `Some(None)` and `Some(())` come back as `None`, as in JSON.
    type State: Serialize + DeserializeOwned;

    /// Takes an element, and adds any number of outputs to `out`, which is empty.
    ///
    /// # Errors
    /// An error is yielded after those outputs. It is a bad element and the stage goes on, unless
    /// it is an [`Error`] of another kind.
    fn push(&mut self, element: T, out: &mut Vec<Self::Output>) -> Result<(), BoxError>;

    /// Adds what it still holds to `out`, once the input has ended.
    ///
    /// # Errors
    /// As for [`push`](Self::push).
    fn flush(&mut self, out: &mut Vec<Self::Output>) -> Result<(), BoxError> {
        let _ = out;
        Ok(())
    }

    /// All that it needs to go on after the last element, or `None` if it cannot say just now,
    /// as while it holds elements that it cannot store.
    ///
    /// It is asked now and then, and after each element until it answers. A resume goes on from
    /// the last answer, so a stage that never gives one reads its pass again from the start.
    fn save(&self) -> Option<Self::State>;

    /// Takes up a state from [`save`](Self::save). It is called on a new stage, before any element.
    fn restore(&mut self, state: Self::State);
}

pub(crate) fn stage<T: Send + 'static, S: Stage<T>>(
    input: Dataset<T>,
    name: &str,
    make: impl Fn(Pass) -> S + Send + Sync + 'static,
) -> Dataset<S::Output> {
    input.then(|input| {
        let node = Node::new("stage", &[&input.node]).params(name).advice(MOVE_TO_WORKERS);
        // It may flush outputs even for an empty input.
        let node = node.uncounted().count(|_| Cardinality::Unknown);
        staged(node.fallible_if(true), input, make)
    })
}

pub(super) fn staged<T: Send + 'static, S: Stage<T>>(
    node: Node,
    input: Plan<T>,
    make: impl Fn(Pass) -> S + Send + Sync + 'static,
) -> Plan<S::Output> {
    Plan::new(node, move |context, start| {
        let mut restored = Ok(());
        let opened = open_machine(context, &input, start, |context, mark| {
            let mut stage = make(Pass::of(context));
            if let Some(state) = mark.state::<Option<Encoded>>() {
                restored = state.decode().map(|state| stage.restore(state));
            }
            Staged { stage, outputs: Vec::new(), next_save: Cell::default() }
        });
        restored.map(|()| opened).map_err(|error| {
            let advice = "the checkpoint holds another type of state: restore the stage's `State`";
            Error::checkpoint(advice).with_source(error)
        })
    })
}

struct Staged<S, U> {
    stage: S,
    outputs: Vec<U>,
    /// After a save, the next waits for this position or this time, so that a large state stays a
    /// small part of the work.
    next_save: Cell<(u64, Option<Instant>)>,
}

impl<S, U> Staged<S, U> {
    #[inline]
    fn emit(&mut self, outcome: Result<(), BoxError>, out: &mut Items<U>) {
        out.extend(self.outputs.drain(..).map(Ok));
        if let Err(error) = outcome {
            out.push(Err(Error::from_user(error)));
        }
    }
}

impl<T, S: Stage<T>> Machine<T> for Staged<S, S::Output> {
    type Out = S::Output;

    const RESTARTS_RARELY: bool = true;

    #[inline]
    fn accept(&mut self, _: u64, element: T, out: &mut Items<S::Output>) {
        let outcome = self.stage.push(element, &mut self.outputs);
        self.emit(outcome, out);
    }

    fn finish(&mut self, _: u64, out: &mut Items<S::Output>) -> Flow {
        let outcome = self.stage.flush(&mut self.outputs);
        self.emit(outcome, out);
        Flow::End
    }

    #[inline]
    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        let (position, time) = self.next_save.get();
        if read < position && time.is_none_or(|time| Instant::now() < time) {
            return None;
        }
        let (state, began) = (self.stage.save()?, Instant::now());
        let state = Encoded::new(&state).inspect_err(|error| {
            tracing::warn!("a resume will replay a stage whose state cannot be stored: {error}");
            self.next_save.set((u64::MAX, None));
        });
        let (state, pause) = (state.ok()?, began.elapsed() * 32);
        self.next_save.set((read + state.0.len() as u64 / 8, Some(began + pause)));
        Some(Restart { from: read, state: Some(state) })
    }
}
