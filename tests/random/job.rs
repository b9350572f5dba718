//! One way to step, resume and clone both a dataset and the ranks of a job in lanes.

use tensorfeed::{Checkpoint, Dataset, Lanes, Rank, Result};

use crate::{
    builder::Builder,
    case::{Case, Restart, Sharing},
};

/// An element, or a global step with one element of each lane.
pub(crate) type Item = Result<Vec<i64>>;

pub(crate) enum Job {
    Alone(Box<Dataset<i64>>),
    InLanes(Ranks),
}

impl Job {
    pub(crate) fn start(case: &Case, builder: &Builder) -> Self {
        Self::start_with(case, builder, |dataset| dataset)
    }

    /// `finish` adds stages to the pipeline, or to that of each lane.
    pub(crate) fn start_with(
        case: &Case,
        builder: &Builder,
        finish: fn(Dataset<i64>) -> Dataset<i64>,
    ) -> Self {
        let Some(sharing) = case.lanes else {
            return Self::Alone(Box::new(finish(builder.pipeline(&case.pipeline))));
        };
        let lanes = builder.lanes(&case.pipeline, sharing);
        let rank = Lanes::new(sharing.lanes, Rank::new(1, 0), |lane| finish(lanes[lane].clone()));
        Self::InLanes(Ranks { all: vec![rank.unwrap()], turn: 0, step: Vec::new(), failed: false })
    }

    pub(crate) async fn next(&mut self) -> Option<Item> {
        match self {
            Self::Alone(dataset) => Some(dataset.next().await?.map(|element| vec![element])),
            Self::InLanes(ranks) => ranks.next().await,
        }
    }

    pub(crate) async fn restart(self, by: Restart, case: &Case, builder: &Builder) -> Result<Self> {
        Ok(match (self, by) {
            (Self::Alone(dataset), Restart::Clone) => Self::Alone(dataset.clone()),
            (Self::Alone(dataset), _) => {
                let saved = stored(dataset.checkpoint()?)?;
                drop(dataset);
                Self::Alone(Box::new(builder.pipeline(&case.pipeline).resume(&saved).await?))
            }
            (Self::InLanes(ranks), by) => Self::InLanes(ranks.restart(by, case, builder).await?),
        })
    }
}

/// The ranks take each step in turn. Errors then come in the order of the lanes and before their
/// step, as on one rank, so the items are the same on every world size.
#[derive(Clone)]
pub(crate) struct Ranks {
    all: Vec<Lanes<i64>>,
    /// The number of ranks that have given their part of `step`.
    turn: usize,
    step: Vec<i64>,
    /// An error that ends one rank's pass ends the job.
    failed: bool,
}

impl Ranks {
    async fn next(&mut self) -> Option<Item> {
        if self.failed {
            return None;
        }
        while let Some(rank) = self.all.get_mut(self.turn) {
            match rank.try_next().await {
                Ok(part) => self.step.extend(part.into_iter().flatten()),
                Err(error) => {
                    self.failed = !error.kind().is_skippable();
                    return Some(Err(error));
                }
            }
            self.turn += 1;
        }
        self.turn = 0;
        (!self.step.is_empty()).then(|| Ok(std::mem::take(&mut self.step)))
    }

    async fn restart(self, by: Restart, case: &Case, builder: &Builder) -> Result<Self> {
        let sharing @ Sharing { lanes: count, .. } = case.lanes.unwrap();
        if let Restart::Clone = by {
            return Ok(Self { failed: false, ..self.clone() });
        }
        let mut saves = Vec::new();
        for rank in self.all {
            saves.push(stored(rank.checkpoint()?)?);
        }
        // Checkpoints merge only if every rank has taken the same steps.
        if matches!(by, Restart::ResumeOnOtherRanks) && self.turn == 0 {
            let larger = (saves.len() + 1..=count).find(|&size| count.is_multiple_of(size));
            saves = vec![stored(Checkpoint::merge(saves)?)?; larger.unwrap_or(1)];
        }
        let mut all = Vec::new();
        for (index, saved) in saves.iter().enumerate() {
            let (rank, lanes) =
                (Rank::new(saves.len(), index), builder.lanes(&case.pipeline, sharing));
            all.push(Lanes::new(count, rank, |lane| lanes[lane].clone())?.resume(saved).await?);
        }
        Ok(Self { all, turn: self.turn, step: self.step, failed: false })
    }
}

fn stored(saved: Checkpoint) -> Result<Checkpoint> {
    Checkpoint::from_bytes(&saved.to_bytes())
}
