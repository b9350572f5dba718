use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    task::{Context, Poll, ready},
};

use super::{open_input, warn_of_error};
use crate::{
    Dataset, Result,
    engine::{
        Flow, Identity, Items, Node, Opened, PerProcess, Plan, ReadRows, Reliance, each, lock,
    },
    ops::{
        fixed_input::{fix_input, warn_if_random},
        routed::routed,
    },
    source::{chosen, in_memory},
};

/// The detail of a stage that holds every element of a pass in memory.
pub(crate) struct HeldInMemory;

struct Store<T> {
    pass: OnceLock<Vec<T>>,
    /// Those that were read by random access.
    rows: PerProcess<Mutex<HashMap<u64, T>>>,
}

impl<T> Store<T> {
    fn with_row<R>(&self, row: u64, access: impl FnOnce(Option<&T>) -> R) -> R {
        match self.pass.get().and_then(|all| all.get(usize::try_from(row).ok()?)) {
            Some(element) => access(Some(element)),
            None => access(lock(&self.rows).get(&row)),
        }
    }
}

pub(crate) fn cache<T: Clone + Send + Sync + 'static>(input: Dataset<T>) -> Dataset<T> {
    input.then(|input| {
        warn_if_random("cache", &input.node);
        let store = Arc::new(Store { pass: OnceLock::new(), rows: PerProcess::new() });
        let read_rows =
            input.read_rows.is_some().then(|| cached_rows(input.clone(), store.clone()));
        let mut node = Node::new("cache", &[&input.node]).in_one_order().skipped_in_order(true);
        node.detail = Some(Arc::new(HeldInMemory));
        let plan = Plan::new(node.relying_on(Reliance::Elements), move |stage, start| {
            let store = store.clone();
            if let Some(len) = store.pass.get().map(|all| all.len() as u64) {
                let row = move |row| Ok(store.pass.wait()[row as usize].clone());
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
                    store.pass.get_or_init(|| all);
                }
                Poll::Ready(Ok(flow))
            }))
        });
        plan.with_rows(read_rows)
    })
}

/// Asks the input only for rows that have not been read, and keeps each that is good.
fn cached_rows<T: Clone + Send + Sync + 'static>(
    input: Plan<T>,
    store: Arc<Store<T>>,
) -> Arc<ReadRows<T>> {
    let (filled, read) = (store.clone(), store.clone());
    let node = Node::new("cache_misses", &[&input.node]).seen_as(Identity::Unseen);
    let misses = each(node, input, move |stage| {
        fix_input(stage);
        let store = filled.clone();
        move |row, element: T| {
            lock(&store.rows).insert(row, element.clone());
            Ok(element)
        }
    });
    let hits = in_memory(Node::new("cache_hits", &[]), u64::MAX, usize::MAX, move |row| {
        Ok(read.with_row(row, |element| element.expect("rows are never removed").clone()))
    });
    let inputs = Arc::new(vec![misses, hits]);
    Arc::new(move |stage, rows| {
        let store = store.clone();
        let route = move |row| (store.with_row(row, |element| element.is_some().into()), row);
        Ok(routed(stage, inputs.clone(), rows, route))
    })
}
