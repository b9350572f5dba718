//! A job that saves its model and its place in the data together, and can be killed at any moment.
//!
//! ```sh
//! cargo run --example resume                      # stops, goes on, and compares with an unbroken run
//! cargo run --example resume -- PATTERN STATE.json  # on TFRecord files of numbers; kill it and run it again
//! ```

#[path = "support/job.rs"]
mod job;

use std::path::Path;

use serde::{Deserialize, Serialize};
use tensorfeed::{BoxError, Checkpoint, prelude::*, tfrecord};

const EPOCHS: u64 = 3;

/// Stands in for weights: any element that is lost, repeated or moved changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Model {
    steps: u64,
    digest: i64,
}

async fn train(pattern: &str, state: &Path, last_step: u64) -> Result<Model, BoxError> {
    let mut data = Dataset::list_files(pattern)
        .shuffle(100, 7)
        .interleave(4, tfrecord::read)
        .try_par_map(Auto, job::parse)
        .shuffle(500, 7)
        .batch(256)
        .prefetch(Auto);

    let (mut model, mut first_epoch) = (Model::default(), 0);
    if state.exists() {
        let saved: Checkpoint;
        (model, saved) = job::load(state)?;
        (data, first_epoch) = (data.resume(&saved).await?, saved.epoch());
    }
    for epoch in first_epoch..EPOCHS {
        let mut batches = data.epoch(epoch);
        while let Some(batch) = batches.try_next().await? {
            model.digest = batch.fold(model.digest, |sum, x| sum.wrapping_mul(31).wrapping_add(*x));
            model.steps += 1;
            job::save(state, &(model, batches.checkpoint()?))?;
            println!("epoch {epoch}, step {}: {}", model.steps, model.digest);
            if model.steps == last_step {
                return Ok(model);
            }
        }
    }
    Ok(model)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let model = match &arguments[..] {
        [pattern, state] => train(pattern, state.as_ref(), u64::MAX).await?,
        [] => {
            let folder = tempfile::tempdir()?;
            let pattern = job::write_numbers(folder.path()).await?;
            let [unbroken, broken] = ["unbroken", "broken"].map(|name| folder.path().join(name));
            train(&pattern, &broken, 20).await?;
            let resumed = train(&pattern, &broken, u64::MAX).await?;
            assert_eq!(resumed, train(&pattern, &unbroken, u64::MAX).await?);
            resumed
        }
        _ => return Err("usage: resume [PATTERN STATE.json]".into()),
    };
    println!("finished: {model:?}");
    Ok(())
}
