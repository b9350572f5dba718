//! A partly read dataset as the input of a further stage.
//!
//! The log of that pass gets a level of its own, which says how far the dataset had come. The
//! level is obeyed whether or not the plan has the stage, so a checkpoint needs no older one.

use std::sync::{Arc, Mutex};

use super::{Input, Opened, Plan, StageContext};
use crate::{
    Result,
    engine::{
        Continuation, Identity, Keys, Meter, Node, ProcessBound, ResumeLog, Saved, align::CONTINUE,
        lock, with_stack,
    },
};

/// The running stream, which the first reader takes over.
pub(crate) type Live<T> = (Input<T>, Arc<ResumeLog>, Arc<Meter>);

/// The pass that had begun.
pub(crate) struct Begun {
    pub(crate) epoch: u64,
    pub(crate) position: u64,
    pub(crate) saved: Result<Saved>,
}

pub(crate) fn continued<T: Send + 'static>(
    input: Plan<T>,
    begun: Begun,
    live: Option<Live<T>>,
) -> Plan<T> {
    let (begun, live) = (Arc::new(begun), ProcessBound::new(Mutex::new(live)));
    let node = Node::new(CONTINUE, &[&input.node]).params(format!("from={}", begun.position));
    // The count differs between this pass and later ones.
    let mut node = node.count(|inputs| inputs[0].map(|_| None)).seen_as(Identity::Continuation);
    node.detail = Some(begun.clone());
    node.is_continued = true;
    Plan::new(node, move |stage, start| {
        let (is_begun, mut running) = (stage.epoch == begun.epoch, None);
        if stage.log.is_unused() {
            let live = live.get().ok().filter(|_| is_begun && start == 0);
            let log = match live.and_then(|live| lock(live).take()) {
                Some((input, log, meter)) => {
                    stage.exec.meter.input(0, meter.name, || meter);
                    running = Some(input);
                    log
                }
                None if is_begun => ResumeLog::restore(&begun.saved.clone()?),
                None => seed_log(&input.node, stage.epoch)?,
            };
            stage.log.continue_from(log, is_begun.then_some(begun.position));
        }
        let stage = if is_begun { stage.with(StageContext::leave_scope) } else { stage.clone() };
        let open =
            |stage: &StageContext, start| running.unwrap_or_else(|| stage.input(&input, start));
        Ok(Opened::at(start, past_continuation(&stage, start, open)))
    })
}

/// Opens the stage that a log's level of continuation stands for, or just calls `open` if it has none.
pub(super) fn past_continuation<T: Send + 'static>(
    stage: &StageContext,
    start: u64,
    open: impl FnOnce(&StageContext, u64) -> Input<T>,
) -> Input<T> {
    let Some((continuation, offset)) = stage.log.continuation() else { return open(stage, start) };
    let mut below = stage.clone();
    below.set_log(stage.log.input(0));
    if continuation == Continuation::OfThisPass {
        below.leave_scope();
    }
    let level = stage.with(|level| {
        level.node = Arc::new(Node::new(CONTINUE, &[&stage.node]));
        level.exec.meter = level.node.new_meter();
    });
    let open = || Ok(Opened::at(start, open(&below, start.saturating_add(offset))));
    Input::open(&level, open, start)
}

/// The log of a pass that has not begun. It already holds the datasets that the pass will go on with.
pub(crate) fn seed_log(node: &Node, epoch: u64) -> Result<Arc<ResumeLog>> {
    if !node.is_continued {
        return Ok(Arc::default());
    }
    let (epoch, seed) =
        (node.pinned.unwrap_or(epoch), |input, epoch| with_stack(|| seed_log(input, epoch)));
    if let Some(begun) = node.detail.as_ref().and_then(|detail| detail.downcast_ref::<Begun>()) {
        let position = (begun.epoch == epoch).then_some(begun.position);
        let log = match position {
            Some(_) => ResumeLog::restore(&begun.saved.clone()?),
            None => seed(&node.inputs[0], epoch)?,
        };
        return Ok(ResumeLog::unused_continuation(log, position));
    }
    let epoch = match node.keys {
        Keys::Passes { first_epoch } if epoch == 0 => first_epoch,
        Keys::Passes { .. } => u64::MAX,
        _ => epoch,
    };
    let logs = node.inputs.iter().map(|input| seed(input, epoch));
    let mut logs = logs.collect::<Result<Vec<_>>>()?;
    Ok(match node.flat_layout() {
        _ if node.identity == Identity::Unseen => logs.remove(0),
        None if node.is_fold => {
            let pairs = logs.into_iter().reduce(|a, b| ResumeLog::unopened(vec![a, b], None));
            pairs.unwrap_or_default()
        }
        layout => ResumeLog::unopened(logs, layout),
    })
}
