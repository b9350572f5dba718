//! A partly read dataset as the input of a further stage.

use std::{
    sync::{Arc, Mutex},
    task::Context as TaskContext,
};

use crate::{
    Cardinality, Result,
    engine::{Input, Items, Meter, Node, Opened, Plan, Saved, Track, lock},
};

type Live<T> = (Input<T>, Arc<Track>, Arc<Meter>);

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
    let node =
        Node::new("continue", &[&input.node]).params(format!("from={}", begun.position)).count(
            |inputs| {
                if inputs[0] == Cardinality::Infinite { inputs[0] } else { Cardinality::Unknown }
            },
        );
    Plan::new(node, move |cx, start| {
        let mut input = if cx.epoch == begun.epoch {
            let live = lock(&begun.live).take_if(|_| start == 0);
            match live {
                Some((input, track, meter)) if cx.track.adopt(track.clone(), begun.position) => {
                    cx.meter.adopt(&meter);
                    input
                }
                _ => {
                    cx.track.adopt(Track::restore(&begun.saved.clone()?), begun.position);
                    cx.with(|cx| (cx.scope, cx.lane) = (0, 0)).input(&input, begun.position + start)
                }
            }
        } else {
            cx.input(&input, start)
        };
        Ok(Opened::at(start, move |cx: &mut TaskContext<'_>, out: &mut Items<T>, max| {
            input.poll_forward(cx, out, max)
        }))
    })
}
