//! Keeps a whole pass, in memory or on disk.

mod file;
pub(crate) mod memory;
pub(crate) mod on_disk;

use super::split::fix_input;
use crate::engine::{Context, Input, Plan};

fn open_input<T>(cx: &Context, input: &Plan<T>, start: u64) -> Input<T> {
    let cx = cx.with(|cx| {
        fix_input(cx);
        // The next epoch would find no cache if it opened before this one has ended.
        cx.end_signal = None;
    });
    cx.input(input, start)
}

fn warn_of_error() {
    tracing::warn!(
        "a pass with an error in it is not cached, so the next one reads the input again: put \
         `ignore_errors` before the cache"
    );
}
