//! A partly read dataset as the input of a further stage.

use std::{
    sync::{Arc, Mutex},
    task::Context,
};

use super::{Input, Opened, Plan};
use crate::{
    Result,
    engine::{Items, Meter, Node, ResumeLog, Saved, lock},
};

type Live<T> = (Input<T>, Arc<ResumeLog>, Arc<Meter>);

/// The pass that had begun.
pub(crate) struct Begun<T> {
    pub(crate) epoch: u64,
    pub(crate) position: u64,
    pub(crate) saved: Result<Saved>,
    /// The running stream, which the first reader takes over.
    pub(crate) live: Mutex<Option<Live<T>>>,
}

pub(crate) fn continued<T: Send + 'static>(input: Plan<T>, begun: Begun<T>) -> Plan<T> {
    // The count differs between this pass and later ones.
    let node = Node::new("continue", &[&input.node]).params(format!("from={}", begun.position));
    let node = node.count(|inputs| inputs[0].map(|_| None));
    Plan::new(node, move |stage, start| {
        let mut input = if stage.epoch == begun.epoch {
            let live = lock(&begun.live).take_if(|_| start == 0);
            match live {
                Some((input, log, meter)) if stage.log.adopt(log.clone(), begun.position) => {
                    stage.exec.meter.input(0, meter.name, || meter);
                    input
                }
                _ => {
                    stage.log.adopt(ResumeLog::restore(&begun.saved.clone()?), begun.position);
                    let outermost = stage.with(|stage| (stage.scope, stage.lane) = (0, 0));
                    outermost.input(&input, begun.position + start)
                }
            }
        } else {
            stage.input(&input, start)
        };
        Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
            input.poll_forward(cx, out, max)
        }))
    })
}
