use std::any::TypeId;

use super::{remap::Remap, select::Select};
use crate::{
    Cardinality, Dataset, Error,
    engine::{Context, Node, Plan, deferred, machine, random},
    storage::File,
};

#[track_caller]
pub(crate) fn shard<T: Send + 'static>(
    input: Dataset<T>,
    count: usize,
    index: usize,
) -> Dataset<T> {
    assert!(count > 0, "the number of shards must not be 0");
    assert!(index < count, "there is no shard {index} of {count}: the count comes first");
    let (stride, count, index) = (count, count as u64, index as u64);
    input.then(|input| {
        let mut node = Node::new("shard", &[&input.node])
            .params(format!("{count}, {index}"))
            .count(move |inputs| shard_len(inputs[0], count, index));
        node.shards = Some((count, index));
        node.shard_path = random::hash([node.shard_path, index]) | 1;
        let access = Remap::new(&input, move |cx, _| {
            make_common(cx);
            move |row| row * count + index
        });
        let plan = match access {
            Some(access) => access.plan(node),
            None => machine(node, input, move |cx, _| {
                make_common(cx);
                Ok(Select { keep: move |position| position % count == index, stride })
            }),
        };
        if TypeId::of::<T>() == TypeId::of::<File>() { check_files(plan, count) } else { plan }
    })
}

pub(super) fn shard_len(whole: Cardinality, count: u64, index: u64) -> Cardinality {
    whole.map(|len| Some(len.saturating_sub(index).div_ceil(count)))
}

/// The shards make up the whole only if all of them see it in one order.
fn make_common(cx: &mut Context) {
    (cx.lane, cx.scope, cx.needs_order) = (0, 0, Some("shard"));
}

/// Fails on every rank alike if some rank would get no file.
fn check_files<T: 'static>(plan: Plan<T>, count: u64) -> Plan<T> {
    let files = plan.node.inputs[0].clone();
    plan.wrapped(move |_, opened| {
        let files = files.clone();
        deferred(async move {
            files.load().await?;
            match files.cardinality() {
                Cardinality::Exact(len) if len < count => Err(Error::invalid(format!(
                    "{len} {} cannot be shared among {count} shards: shard by record, with `shard` \
                     after the files have been read, or write more files",
                    if len == 1 { "file" } else { "files" }
                ))),
                _ => Ok(opened.run),
            }
        })
    })
}
