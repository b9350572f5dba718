//! The cardinality of an `interleave` over shards whose manifests have their counts.
//!
//! The closure is given each file, and the dataset that it returns is asked for its cardinality.

use std::{
    any::Any,
    future::poll_fn,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt, future::BoxFuture};

use super::opener::Make;
use crate::{
    Cardinality, Dataset, Result,
    engine::{Identity, InnerCounts, Keys, Node, Plan, StageContext},
    ops::shard::{ShardDetail, Share, make_common},
    storage::File,
};

/// The detail of an interleave's node.
pub(crate) struct FileCounts {
    /// The files of all ranks, and which of them are this one's.
    files: Plan<File>,
    share: Option<Share>,
    /// Whether a rank has the same files in every epoch.
    is_fixed: bool,
    count: Box<dyn Fn(File) -> Option<u64> + Send + Sync>,
    /// Each rank's count, if that is fixed and has been loaded.
    loaded: OnceLock<Option<RankCounts>>,
}

/// The number of elements on each rank, and that of the files of this one.
pub(crate) struct RankCounts {
    pub(crate) elements: Vec<u64>,
    own_files: u64,
}

/// Gives `node` a count if it reads a list of files that can be gone through a second time.
pub(super) fn counted<T: 'static, U: Send + 'static>(
    node: Node,
    input: &Plan<T>,
    make: &Make<T, U>,
) -> Node {
    let files = (input as &dyn Any).downcast_ref::<Plan<File>>();
    let Some((files, make)) = files.zip((make as &dyn Any).downcast_ref::<Make<File, U>>()) else {
        return node;
    };
    let shard = ShardDetail::of(before_shuffles(&files.node));
    let share = shard.map(|shard| shard.share);
    let files = shard.and_then(|shard| shard.files.as_ref()).unwrap_or(files).clone();
    if files.node.share != 0 || files.node.is_continued || files.node.unordered.is_some() {
        return node;
    }
    let is_fixed = match share {
        Some(_) => files.node.random_stages == 0 || files.node.pinned.is_some(),
        None => before_shuffles(&files.node).random_stages == 0,
    };
    let make = make.clone();
    let count = Box::new(move |file| {
        // A share that is hidden in the closure would give each rank another count.
        Some(make(file).plan.node).filter(|inner| inner.share == 0)?.cardinality().exact()
    });
    let counts = Arc::new(FileCounts { files, share, is_fixed, count, loaded: OnceLock::new() });
    let (mut node, own) = (node, counts.clone());
    node.detail = Some(counts.clone());
    node.inner_counts = Some(counts);
    node.count(move |inputs| match own.fixed() {
        _ if inputs[0] == Cardinality::Exact(0) => inputs[0],
        // After a resume with more files, one pass still reads only the earlier ones.
        Some(counts) if inputs[0].exact().is_none_or(|files| files == counts.own_files) => {
            Cardinality::Exact(counts.elements[own.share.map_or(0, |share| share.index as usize)])
        }
        _ => Cardinality::Unknown,
    })
}

/// The nearest stage upstream that does more than reorder or pass on its input.
fn before_shuffles(mut node: &Node) -> &Node {
    while node.only_reorders || node.identity == Identity::Unseen {
        node = &node.inputs[0];
    }
    node
}

impl FileCounts {
    pub(crate) fn of(node: &Node) -> Option<&Self> {
        node.detail.as_ref()?.downcast_ref()
    }

    pub(crate) fn fixed(&self) -> Option<&RankCounts> {
        self.loaded.get()?.as_ref()
    }

    /// Whether a pass over the files ends, and can give a count. It runs their closures once more.
    fn is_worth_a_pass(&self) -> bool {
        let has_counts =
            |node: &Node| node.source.as_ref().is_some_and(|s| s.files.are_counted_shards());
        let stages = self.files.node.stages();
        !self.files.node.external
            && stages
                .iter()
                .all(|n| n.keys == Keys::Inputs && (!n.inputs.is_empty() || has_counts(n)))
    }

    fn tally(&self, files: Vec<Result<File>>) -> Option<RankCounts> {
        let Share { count, index } = self.share.unwrap_or(Share { count: 1, index: 0 });
        let mut counts = RankCounts { elements: vec![0; count as usize], own_files: 0 };
        for (place, file) in (0..).zip(files) {
            let elements = &mut counts.elements[(place % count) as usize];
            *elements = elements.checked_add((self.count)(file.ok()?)?)?;
            counts.own_files += u64::from(place % count == index);
        }
        Some(counts)
    }

    /// The counts in one pass. `reader` is the context of the stage whose input is all the files.
    async fn load_in(&self, reader: StageContext) -> Result<Option<RankCounts>> {
        let (mut input, mut files) = (reader.with(make_common).aside(&self.files), Vec::new());
        while poll_fn(|cx| input.poll_fill(cx, &mut files, 1024)).await? > 0 {}
        Ok(self.tally(files))
    }
}

impl InnerCounts for FileCounts {
    fn load(&self) -> BoxFuture<'_, ()> {
        async {
            if self.is_fixed && self.loaded.get().is_none() && self.is_worth_a_pass() {
                let files =
                    futures::StreamExt::collect(Dataset::from_plan(self.files.clone())).await;
                self.loaded.get_or_init(|| self.tally(files));
            }
        }
        .boxed()
    }
}

/// The counts of each interleave upstream of `stage` in the pass that it opens, whose files are listed.
pub(crate) async fn load_for_pass(stage: &StageContext) -> Result<Vec<(Arc<Node>, RankCounts)>> {
    let mut loaded = Vec::new();
    // Each with the interleave that it is upstream of, and whether it runs once in a known epoch.
    let mut pending = vec![(stage.clone(), None::<Arc<Node>>, true)];
    while let Some((mut stage, interleave, is_one_epoch)) = pending.pop() {
        let node = stage.node.clone();
        stage.epoch = node.pinned.unwrap_or(stage.epoch);
        let is_one_epoch = (node.pinned.is_some() || (is_one_epoch && node.reshuffles))
            && !matches!(node.keys, Keys::Passes { .. })
            && !node.is_continued;
        let interleave = FileCounts::of(&node).map(|_| node.clone()).or(interleave);
        if let Some(interleave) = &interleave
            && let Some(counts) = FileCounts::of(interleave)
            && node.inputs.iter().any(|input| Arc::ptr_eq(input, &counts.files.node))
        {
            let is_known = counts.is_fixed || (is_one_epoch && counts.share.is_some());
            if is_known && counts.is_worth_a_pass() {
                loaded.extend(counts.load_in(stage).await?.map(|all| (interleave.clone(), all)));
            }
            continue;
        }
        for (key, input) in (0..).zip(node.live_inputs()) {
            pending.push((
                stage.with(|stage| stage.descend(key, input)),
                interleave.clone(),
                is_one_epoch,
            ));
        }
    }
    Ok(loaded)
}
