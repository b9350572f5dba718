//! The model and the data position, saved as one.
//!
//! With two files, a crash between the writes would pair a model with another step's position.
//! So both go into one TFRecord file, which has checksums and appears only when it is whole, on
//! disk as in a bucket.

use anyhow::{Result, bail};
use tensorfeed::{
    Checkpoint, ErrorKind,
    bytes::Bytes,
    example::{Example, FixedLen, Schema},
    prelude::*,
    tfrecord,
};

pub struct Snapshot {
    /// The batches that the model has learnt from, over all epochs.
    pub step: u64,
    /// The place just after the last of them.
    pub position: Checkpoint,
    pub model: Bytes,
}

impl Snapshot {
    /// Replaces `file`, or leaves it as it was.
    pub async fn save(self, file: &str) -> Result<()> {
        let record = Example::new()
            .with("step", i64::try_from(self.step)?)
            .with("position", Bytes::from(self.position.to_bytes()))
            .with("model", self.model)
            .encode();
        tfrecord::write(file, Dataset::from_items([record])).await?;
        Ok(())
    }

    /// `None` if nothing has been saved. Any other failure is an error, since starting afresh
    /// would overwrite the work that is there.
    pub async fn load(file: &str) -> Result<Option<Self>> {
        let records = match tfrecord::read(file).take(2).to_vec().await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            records => records?,
        };
        let [record] = &records[..] else { bail!("a snapshot has exactly one record") };
        let schema = Schema::new((
            FixedLen::<i64>::new("step"),
            FixedLen::<Bytes>::new("position"),
            FixedLen::<Bytes>::new("model"),
        ));
        let (step, position, model) = schema.parse(record)?;
        let position = Checkpoint::from_bytes(&position)?;
        Ok(Some(Self { step: step.try_into()?, position, model }))
    }
}
