use std::{
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
};

use super::{open_input, warn_of_error};
use crate::{
    Dataset, Result,
    engine::{Flow, Items, Node, Opened, Plan, Reliance},
    ops::split::warn_if_random,
    source::chosen,
};

pub(crate) fn cache<T: Clone + Send + Sync + 'static>(input: Dataset<T>) -> Dataset<T> {
    input.then(|input| {
        warn_if_random("cache", &input.node);
        let store = Arc::new(OnceLock::<Vec<T>>::new());
        let node = Node::new("cache", &[&input.node]).in_one_order();
        Plan::new(node.relying_on(Reliance::Elements), move |stage, start| {
            let store = store.clone();
            if let Some(len) = store.get().map(|all| all.len() as u64) {
                let row = move |row| Ok(store.wait()[row as usize].clone());
                stage.log.bypass(&input.node);
                return Ok(Opened::at(
                    start.min(len),
                    chosen(start..len, usize::MAX, Arc::new(row)),
                ));
            }
            let mut input = open_input(stage, &input, start);
            let mut kept = (start == 0).then(Vec::new);
            Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
                let base = out.len();
                let flow = ready!(input.poll_forward(cx, out, max))?;
                if kept.take_if(|_| out[base..].iter().any(Result::is_err)).is_some() {
                    warn_of_error();
                }
                if let Some(kept) = &mut kept {
                    kept.extend(out[base..].iter().flatten().cloned());
                }
                if let Some(mut all) = kept.take_if(|_| flow == Flow::End) {
                    all.shrink_to_fit();
                    store.get_or_init(|| all);
                }
                Poll::Ready(Ok(flow))
            }))
        })
    })
}
