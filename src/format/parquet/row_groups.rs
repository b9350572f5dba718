//! The row groups of many files as one dataset, which knows its length and can be shared out.

use std::{
    fmt,
    ops::Range,
    sync::{Arc, Mutex},
};

use super::{
    footer::{DEFAULT_LIMIT, Footer},
    scan::Segment,
};
use crate::{
    Cardinality, Dataset, DatasetExt, Error, Interleave,
    engine::{
        Items, Machine, Node, PerProcess, Plan, Restart, StageContext, Words, lock, machine,
        mark_state,
    },
    format::{
        hive::is_marker,
        reader::{Catalog, Contents},
    },
    ops::shard::{Share, make_common},
    source::chosen,
    storage::File,
};

/// Which row groups [`read_all`](super::read_all) reads, and in which order. A dataset of files
/// converts to this.
///
/// The footers of all the files are fetched before the first row. Clones share them, and they
/// take 48 bytes for each column of each row group.
///
/// ```no_run
/// use tensorfeed::{parquet, prelude::*};
///
/// # let (world_size, rank) = (8, 3);
/// let files = Dataset::list_files("s3://bucket/train-*.parquet");
/// let share = parquet::RowGroups::new(files).shuffle(7).shard(world_size, rank).interleave(8);
/// let batches = parquet::read_all(share).shuffle_rows(10_000, 512, 7).pad_to_even();
/// ```
#[derive(Clone)]
#[must_use]
pub struct RowGroups {
    catalog: Arc<Catalog<Groups>>,
    seed: Option<u64>,
    share: Option<Share>,
    turns: Interleave,
}

impl RowGroups {
    /// All the row groups of `files` in order, four of which take turns.
    pub fn new(files: Dataset<File>) -> Self {
        let latest_schema = Arc::new(PerProcess::<Mutex<Option<_>>>::new());
        let catalog = Catalog::<Groups>::new(files, move |file| {
            let latest_schema = latest_schema.clone();
            async move {
                if is_marker(&file).await? {
                    return Ok((file, None));
                }
                let loaded = Footer::load(&file, DEFAULT_LIMIT).await;
                let mut footer = loaded.map_err(|error| refuse(error, &file))?;
                // Files mostly have one schema, which would otherwise be held for each.
                let mut latest = lock(&latest_schema);
                latest.take_if(|latest| *latest != footer.schema);
                footer.schema = latest.get_or_insert(footer.schema).clone();
                Ok((file, Some(Arc::new(footer))))
            }
        });
        Self { catalog, seed: None, share: None, turns: Interleave::cycle(4) }
    }

    /// Reads the row groups of all the files in a random order, which changes with the epoch and is
    /// the same on every rank.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Reads only the share `index` of `count`: a run of neighbouring row groups, after any shuffle.
    ///
    /// Shares differ by at most one row, however few the files are, because a row group in which
    /// a share ends is read by the next one too. As after [`shard`](DatasetExt::shard), later random
    /// stages draw differently on each rank, and `pad_to_even` and `drop_to_even` work.
    ///
    /// # Panics
    /// If `index` is not below `count`, or there is a share already.
    #[track_caller]
    pub fn shard(self, count: usize, index: usize) -> Self {
        assert!(self.share.is_none(), "these row groups are a share already: multiply the counts");
        Self { share: Some(Share::new(count, index)), ..self }
    }

    /// How row groups take turns. A turn is one row, or as many whole tables as have up to 4,096
    /// rows and 2 MiB. The groups are decoded side by side, so a longer cycle uses more cores, mixes
    /// better and takes more memory. With 1, rows keep their order.
    ///
    /// # Panics
    /// If the number is 0.
    #[track_caller]
    pub fn interleave(self, turns: impl Into<Interleave>) -> Self {
        Self { turns: turns.into(), ..self }
    }

    /// What `read` makes of each group, and a stage whose cardinality is the number of their rows.
    pub(super) fn read<T: Send + 'static>(
        self,
        read: impl Fn(Segment) -> Dataset<T> + Send + Sync + 'static,
    ) -> (Dataset<T>, Arc<Node>) {
        let Self { catalog, seed, share, turns } = self;
        let mut rows = Arc::new(catalog.node("rows", |all, files| all.before(files).1));
        let node = catalog.node("parquet::row_groups", |all, files| all.before(files).0);
        let source = catalog.clone();
        let mut groups = Dataset::from_plan(Plan::indexed(node, move |stage, places| {
            stage.check_hidden_share(&source.files.plan.node);
            let all = source.get().cloned().unwrap_or_default();
            let segment = move |place| Ok(all.segments[place as usize].clone());
            Ok(Box::new(chosen(places, usize::MAX, Arc::new(segment))))
        }));
        if let Some(seed) = seed {
            groups = groups.global_shuffle(seed);
        }
        if let Some(share) = share {
            let all_rows = rows.clone();
            rows = Arc::new(share.node("shard_rows", &rows));
            groups = groups.then(|all| {
                let node = share.node("shard_rows", &all.node).count(|_| Cardinality::Unknown);
                machine(node, all, move |stage, mark| {
                    make_common(stage);
                    let (stage, rows) = (stage.clone(), all_rows.clone());
                    Sharer { stage, rows, total: None, share, progress: mark.state() }
                })
            });
        }
        (groups.interleave(turns, read), rows)
    }
}

impl From<Dataset<File>> for RowGroups {
    fn from(files: Dataset<File>) -> Self {
        Self::new(files)
    }
}

impl fmt::Debug for RowGroups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("RowGroups").field("seed", &self.seed).field("share", &self.share))
            .field("turns", &self.turns)
            .finish_non_exhaustive()
    }
}

/// Skipped as one item, a damaged footer would hide the loss of every file.
fn refuse(error: Error, file: &File) -> Error {
    let advice = "`read_all` counts the rows of every file, and cannot read this one's footer: \
                  replace it, leave it out with `filter`, or use `interleave` and `parquet::read`";
    let is_damage = error.kind().is_skippable();
    if is_damage { Error::invalid(advice).with_source(error) } else { error }.with_file(file.path())
}

#[derive(Default)]
struct Groups {
    segments: Vec<Segment>,
    rows: u64,
    /// For each file, the number of groups and of rows before it.
    starts: Vec<(u64, u64)>,
}

impl Groups {
    fn before(&self, file: usize) -> (u64, u64) {
        self.starts.get(file).copied().unwrap_or((self.segments.len() as u64, self.rows))
    }
}

impl Contents for Groups {
    /// A marker has no footer.
    type Part = (File, Option<Arc<Footer>>);

    fn from_parts(parts: Vec<Self::Part>) -> Self {
        let mut all = Self::default();
        for (file, footer) in parts {
            all.starts.push(all.before(usize::MAX));
            let groups = footer.iter().flat_map(|footer| &footer.groups);
            for rows in groups.map(|group| group.rows.clone()) {
                all.rows = all.rows.saturating_add(rows.end - rows.start);
                all.segments.push(Segment { file: file.clone(), footer: footer.clone(), rows });
            }
        }
        all
    }

    fn identify((file, footer): &Self::Part) -> (u64, u32) {
        (file.size().unwrap_or(0), footer.as_ref().map_or(0, |footer| footer.checksum))
    }
}

mark_state! { struct Progress { rows_before: u64 } }

/// Keeps a run of the rows. The first shares have one more than the others, as with `shard`.
struct Sharer {
    stage: StageContext,
    /// What counts the rows of all shares, and its count once the footers are loaded.
    rows: Arc<Node>,
    total: Option<u64>,
    share: Share,
    progress: Progress,
}

impl Machine<Segment> for Sharer {
    type Out = Segment;

    fn accept(&mut self, _index: u64, group: Segment, out: &mut Items<Segment>) {
        let total = *self.total.get_or_insert_with(|| self.stage.len_of(&self.rows).unwrap_or(0));
        let Share { count, index } = self.share;
        let (before, Range { start, end }) = (self.progress.rows_before, group.rows);
        let [from, to] = [index, index + 1].map(|index| {
            let bound = total / count * index + index.min(total % count);
            start + bound.saturating_sub(before).min(end - start)
        });
        self.progress.rows_before = before.saturating_add(end - start);
        if from < to {
            out.push(Ok(Segment { rows: from..to, ..group }));
        }
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: read, state: self.progress.clone() })
    }
}
