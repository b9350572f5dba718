//! A one-to-one stage that does small copies in place and large ones on worker threads.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use crate::{
    Result,
    engine::{Flow, Items, Node, Opened, Plan, Task, TaskQueue, task},
};

/// A copy of fewer bytes takes little longer than handing it to another thread.
const LARGE: usize = 512 << 10;

/// `weigh` says about how many bytes `copy` will write. The stage holds the item that is awaited
/// and, while a worker is busy with that and the budget allows, the next.
pub(super) fn offload<T: Send + 'static, U: Send + 'static>(
    name: &'static str,
    params: String,
    input: Plan<T>,
    weigh: impl Fn(&T) -> usize + Send + Sync + 'static,
    copy: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> Plan<U> {
    let node = Node::new(name, &[&input.node]).params(params).fallible_if(true);
    let (weigh, copy) = (Arc::new(weigh), Arc::new(copy));
    Plan::new(node, move |stage, start| {
        let (mut input, exec) = (stage.input(&input, start), stage.exec.clone());
        let (weigh, copy) = (weigh.clone(), copy.clone());
        let (mut copies, mut taken) = (TaskQueue::ordered(), Vec::new());
        let (mut weight, mut ending) = (0, None);
        Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<U>, _| {
            if let Poll::Ready(Some(copied)) = copies.poll_next(cx) {
                let (item, _lease) = copied?;
                out.push(item);
                return Poll::Ready(Ok(Flow::More));
            }
            let is_full = match copies.len() {
                0 => false,
                held => held > 1 || !exec.has_room_for(weight),
            };
            if is_full || ending.is_some() {
                return ending.take_if(|_| copies.len() == 0).map_or(Poll::Pending, Poll::Ready);
            }
            let flow = ready!(input.poll_forward(cx, &mut taken, 1));
            let Some(item) = taken.pop() else {
                ending = Some(flow);
                return Poll::Ready(Ok(Flow::More));
            };
            weight = item.as_ref().map_or(0, &*weigh);
            // Without a runtime there is no thread to keep free, and sizes should not decide
            // whether a pipeline works.
            if weight >= LARGE && task::runtime().is_ok() {
                let (copy, lease) = (copy.clone(), Some(exec.resources().lease(weight)));
                copies.push(exec.compute(async move { (item.and_then(&*copy), lease) }));
            } else if copies.len() > 0 {
                copies.push(Task::ready(Some((item.and_then(&*copy), None))));
            } else {
                out.push(item.and_then(&*copy));
            }
            Poll::Ready(Ok(Flow::More))
        }))
    })
}
