//! Follows the waiting upstream from the consumer, to the stage that causes it.

use std::{fmt, time::Duration};

use serde::Serialize;

use super::StageStats;
use crate::engine::Role;

/// What sort of work holds a pipeline back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BottleneckKind {
    /// The pipeline keeps up, and the loop that reads it sets the pace.
    Consumer,
    /// Storage, the decoding of files, or a stream that feeds the pipeline.
    Reading,
    /// A map or another stage that computes.
    Processing,
    /// The memory budget of the pipeline's [`Resources`](crate::Resources), which keeps a stage from
    /// working ahead.
    Memory,
}

/// What holds a pipeline back. `Display` gives the finding and what to try.
#[derive(Clone, Debug, Serialize)]
pub struct Bottleneck {
    kind: BottleneckKind,
    stage: Option<&'static str>,
    advice: &'static str,
}

impl Bottleneck {
    /// The sort of work.
    pub fn kind(&self) -> BottleneckKind {
        self.kind
    }

    /// The stage's name, unless it is the consumer.
    pub fn stage(&self) -> Option<&str> {
        self.stage
    }

    /// What to try. The wording may change.
    pub fn advice(&self) -> &str {
        self.advice
    }

    pub(super) fn of(root: &StageStats, threads: usize) -> Option<Self> {
        if root.elements == 0 {
            return None;
        }
        let share = root.delay().div_duration_f64(root.elapsed);
        let has_prefetch = root.role != Role::Inline;
        // Behind a buffer, any long wait means that the pipeline is the slower side.
        if share < if has_prefetch { 0.1 } else { 0.5 } {
            let advice = match share < 0.1 {
                true => "the pipeline keeps up, so only a faster training step would help",
                false => "end the pipeline with `prefetch`, so that it works during each step",
            };
            return Some(Self { kind: BottleneckKind::Consumer, stage: None, advice });
        }
        let path: Vec<_> = std::iter::successors(Some(root), |stage| slower_input(stage)).collect();
        // What a stage that keeps up is refused does no harm, nor does it stop a stage upstream.
        let mut upstream = path.iter().rev().take_while(|stage| stage.role != Role::Prefetch);
        match upstream.find(|stage| stage.lacks_memory) {
            Some(stage) => Some(Self {
                kind: BottleneckKind::Memory,
                stage: Some(stage.name),
                advice: "the memory budget keeps it from working ahead: raise `Resources::memory_bytes`",
            }),
            None => Some(Self::at(path.last()?, threads)),
        }
    }

    fn at(stage: &StageStats, threads: usize) -> Self {
        use BottleneckKind::{Processing, Reading};
        let has_spare_cores = stage.parallelism.is_some_and(|count| count < threads as u64);
        let (kind, advice) = match stage.role {
            Role::Reader if stage.bytes == 0 => {
                (Reading, "speed up this source, or read several at once with `interleave`")
            }
            Role::Reader if stage.working * 2 > stage.elapsed => (
                Reading,
                "decoding sets the pace: read more files at once with a longer `interleave` cycle, \
                 or store them with a lighter compression",
            ),
            Role::Reader => (
                Reading,
                "read more files at once with a longer `interleave` cycle, raise the storage's \
                 budget, or cache the data",
            ),
            Role::Parallel if has_spare_cores => {
                (Processing, "raise its parallelism, or pass `Auto`")
            }
            Role::Parallel => (
                Processing,
                "it uses every core: make the closure cheaper, map whole batches, or `cache` its \
                 results; if the closure waits, raise its parallelism or pass `Auto`",
            ),
            _ if stage.working * 2 > stage.own_time => (
                Processing,
                "its copies run on worker threads: use fewer fields, or narrower types",
            ),
            _ => (Processing, "it runs on one task: put `prefetch` before it to give it a core"),
        };
        Self { kind, stage: Some(stage.name), advice: stage.advice.unwrap_or(advice) }
    }
}

/// The input that this stage mostly waits for, unless it mostly waits for its own work.
fn slower_input(stage: &StageStats) -> Option<&StageStats> {
    let input = stage.inputs.iter().max_by_key(|input| input.delay())?;
    let workers = u32::try_from(stage.parallelism.unwrap_or(1)).unwrap_or(u32::MAX);
    let is_own = match stage.role {
        Role::Prefetch => false,
        _ if stage.working > Duration::ZERO => {
            stage.working / workers > stage.elapsed.mul_f64(0.7).min(input.delay() * 2)
        }
        Role::Reader => stage.delay() > input.delay() * 2,
        _ => stage.own_time > input.delay(),
    };
    (!is_own).then_some(input)
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Some(stage) => write!(f, "the bottleneck is `{stage}`: {}", self.advice),
            None => write!(f, "the bottleneck is the consumer: {}", self.advice),
        }
    }
}
