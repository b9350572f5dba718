//! Keeps a whole pass, in memory or on disk.

mod file;
pub(crate) mod memory;
pub(crate) mod on_disk;

use super::fixed_input::fix_input;
use crate::engine::{Input, Plan, StageContext};

fn open_input<T: Send + 'static>(stage: &StageContext, input: &Plan<T>, start: u64) -> Input<T> {
    let stage = stage.with(|stage| {
        fix_input(stage);
        // The next epoch would find no cache if it opened before this one has ended.
        stage.end_signal = None;
    });
    stage.input(input, start)
}

fn warn_of_error() {
    tracing::warn!(
        "a pass with an error in it is not cached, so the next one reads the input again: put \
         `ignore_errors` before the cache"
    );
}
