use std::{any::Any, sync::Arc};

use super::reindex::strided;
use crate::{
    Cardinality, Dataset, Error,
    engine::{Node, Opened, Plan, Reliance, StageContext, random},
    storage::File,
};

/// The detail of a `shard`'s node.
pub(super) struct ShardDetail {
    pub(super) share: Share,
    /// Its input, if that is of files.
    pub(super) files: Option<Plan<File>>,
}

impl ShardDetail {
    pub(super) fn of(node: &Node) -> Option<&Self> {
        node.detail.as_ref()?.downcast_ref()
    }
}

#[track_caller]
pub(crate) fn shard<T: Send + 'static>(
    input: Dataset<T>,
    count: usize,
    index: usize,
) -> Dataset<T> {
    let share = Share::new(count, index);
    input.then(|input| {
        let files = (&input as &dyn Any).downcast_ref::<Plan<File>>().cloned();
        let (is_of_files, mut node) = (files.is_some(), share.node("shard", &input.node));
        node.detail = Some(Arc::new(ShardDetail { share, files }));
        let plan = strided(node, input, (share.index, count), make_common);
        if is_of_files { check_files(plan, share.count) } else { plan }
    })
}

/// One of several shards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub(crate) count: u64,
    pub(crate) index: u64,
}

impl Share {
    #[track_caller]
    pub(crate) fn new(count: usize, index: usize) -> Self {
        assert!(count > 0, "the number of shards must not be 0");
        assert!(index < count, "there is no shard {index} of {count}: the count comes first");
        Self { count: count as u64, index: index as u64 }
    }

    /// A stage that keeps this share of `input`.
    pub(crate) fn node(self, name: &'static str, input: &Arc<Node>) -> Node {
        let Self { count, index } = self;
        let mut node = Node::new(name, &[input])
            .params(format!("{count}, {index}"))
            .relying_on(Reliance::SharedOrder)
            .count(move |inputs| shard_len(inputs[0], count, index));
        node.detail = Some(Arc::new(ShardDetail { share: self, files: None }));
        node.share = random::hash([node.share, index]) | 1;
        node
    }
}

pub(super) fn shard_len(whole: Cardinality, count: u64, index: u64) -> Cardinality {
    whole.map(|len| Some(len.saturating_sub(index).div_ceil(count)))
}

/// The shards make up the whole only if all of them see it in one order.
pub(crate) fn make_common(stage: &mut StageContext) {
    (stage.lane, stage.scope, stage.needs_order) = (0, 0, Some("shard"));
}

/// Fails on every rank alike if some rank would get no file.
fn check_files<T: 'static>(plan: Plan<T>, count: u64) -> Plan<T> {
    let (files, open) = (plan.node.inputs[0].clone(), plan.open);
    let checked = move |stage: &StageContext, start| {
        let (files, open) = (files.clone(), open.clone());
        Ok(Opened::after_loading(stage, move |stage, _| match files.cardinality() {
            Cardinality::Exact(len) if len < count => Err(Error::invalid(format!(
                "{len} {} cannot be shared among {count} shards: shard by record, with `shard` \
                 after the files have been read, or write more files",
                if len == 1 { "file" } else { "files" }
            ))),
            _ => open(stage, start),
        }))
    };
    Plan { open: Arc::new(checked), ..plan }
}
