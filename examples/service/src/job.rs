//! The training loop.

use std::num::NonZeroU64;

use anyhow::{Context, Result};
use serde::Serialize;
use tensorfeed::{Dataset, Monitor};
use tokio::{sync::watch, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::{
    data::{self, Digits},
    model::Model,
    snapshot::Snapshot,
};

#[derive(clap::Args)]
pub struct Settings {
    /// The shards, as a pattern such as 's3://bucket/digits-*'.
    #[arg(long)]
    data: String,
    /// The file that holds the model and the data position. Training goes on from it if it exists.
    #[arg(long)]
    snapshot: String,
    /// The passes over the data, counting those of earlier runs.
    #[arg(long, default_value_t = 20)]
    epochs: u64,
    /// The steps between saves, which is the most that a crash can cost.
    #[arg(long, default_value = "100")]
    save_every: NonZeroU64,
}

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    phase: Phase,
    epoch: u64,
    /// The batches learnt from, counting those of earlier runs.
    step: u64,
    /// The step that this process began at.
    first_step: u64,
    /// The step that a restart would begin at.
    saved_step: u64,
    /// That of the last batch, once this process has had one.
    loss: Option<f32>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    #[default]
    Starting,
    Training,
    Stopped,
    Finished,
}

pub struct Job {
    settings: Settings,
    batches: Dataset<Digits>,
    progress: watch::Sender<Progress>,
}

impl Job {
    /// Does no I/O, so the server can answer from the start.
    pub fn new(settings: Settings) -> Self {
        Self { batches: data::batches(&settings.data), settings, progress: Default::default() }
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// One monitor serves the whole run: a dataset shares its counters with its resumes and epochs.
    pub fn monitor(&self) -> Monitor {
        self.batches.monitor()
    }

    /// Trains until the last epoch ends or `stop` is cancelled, and saves in both cases.
    pub async fn run(&self, stop: &CancellationToken) -> Result<()> {
        let phase = match stop.run_until_cancelled(self.restore()).await {
            Some(restored) => {
                let file = &self.settings.snapshot;
                let (model, batches) =
                    restored.with_context(|| format!("cannot go on from the snapshot {file}"))?;
                self.train(model, batches, stop).await?
            }
            None => Phase::Stopped,
        };
        self.progress.send_modify(|progress| progress.phase = phase);
        Ok(())
    }

    async fn restore(&self) -> Result<(Model, Dataset<Digits>)> {
        let Some(saved) = Snapshot::load(&self.settings.snapshot).await? else {
            return Ok((Model::new()?, self.batches.clone()));
        };
        let batches = self.batches.resume(&saved.position).await?;
        let (epoch, step) = (saved.position.epoch(), saved.step);
        let model = spawn_blocking(move || Model::from_bytes(&saved.model)).await??;
        let progress =
            Progress { epoch, step, first_step: step, saved_step: step, ..Progress::default() };
        self.progress.send_replace(progress);
        Ok((model, batches))
    }

    async fn train(
        &self,
        mut model: Model,
        resumed: Dataset<Digits>,
        stop: &CancellationToken,
    ) -> Result<Phase> {
        self.progress.send_modify(|progress| progress.phase = Phase::Training);
        let Progress { epoch: first_epoch, mut step, .. } = *self.progress.borrow();
        for epoch in first_epoch..self.settings.epochs {
            // The saved epoch goes on where it was, and the later ones are whole.
            let mut batches = resumed.epoch(epoch);
            let stopped = loop {
                // Only the wait for a batch is cancelled, which loses nothing. A batch that has
                // arrived is always learnt from, so the model and the position never disagree.
                let batch = tokio::select! {
                    biased;
                    () = stop.cancelled() => break true,
                    batch = batches.try_next() => batch?,
                };
                let Some(batch) = batch else { break false };
                let loss;
                (model, loss) = with_model(model, move |model| model.step(&batch)).await?;
                step += 1;
                self.progress.send_modify(|progress| {
                    (progress.epoch, progress.step, progress.loss) = (epoch, step, Some(loss));
                });
                if step % self.settings.save_every == 0 {
                    model = self.save(model, &batches, step).await?;
                }
            };
            if stopped || epoch + 1 == self.settings.epochs {
                model = self.save(model, &batches, step).await?;
            }
            if stopped {
                return Ok(Phase::Stopped);
            }
        }
        Ok(Phase::Finished)
    }

    /// The pipeline goes on reading ahead meanwhile, which does not move its position.
    async fn save(&self, model: Model, batches: &Dataset<Digits>, step: u64) -> Result<Model> {
        let (model, bytes) = with_model(model, |model| model.to_bytes()).await?;
        let snapshot = Snapshot { step, position: batches.checkpoint()?, model: bytes.into() };
        snapshot.save(&self.settings.snapshot).await.context("cannot save the snapshot")?;
        self.progress.send_modify(|progress| progress.saved_step = step);
        Ok(model)
    }
}

/// Lends the model to a blocking thread, so that the server and the pipeline keep running.
async fn with_model<T: Send + 'static>(
    mut model: Model,
    work: impl FnOnce(&mut Model) -> Result<T> + Send + 'static,
) -> Result<(Model, T)> {
    spawn_blocking(move || work(&mut model).map(|result| (model, result))).await?
}
