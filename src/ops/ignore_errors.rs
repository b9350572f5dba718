use std::sync::Arc;

use crate::{
    Dataset, Error, Result,
    engine::{Items, Machine, Meter, Node, Restart, machine},
    error::Replay,
};

pub(crate) fn ignore_errors<T: Send + 'static>(
    input: Dataset<T>,
    limit: Option<u64>,
) -> Dataset<T> {
    input.then(|input| {
        // The limit changes no position, so a job that reached it can resume with a higher one.
        machine(Node::new("ignore_errors", &[&input.node]), input, move |cx, mark| {
            Ok(IgnoreErrors { limit, skipped: mark.word(0), meter: cx.meter.clone() })
        })
    })
}

struct IgnoreErrors {
    limit: Option<u64>,
    skipped: u64,
    meter: Arc<Meter>,
}

impl<T: Send + 'static> Machine<T> for IgnoreErrors {
    type Out = T;
    const ALIGNS_ERRORS: bool = true;

    fn demand(&self, wanted: usize) -> usize {
        wanted
    }

    #[inline]
    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        out.push(Ok(element));
    }

    fn reject(&mut self, _: u64, error: Error, out: &mut Items<T>) -> Result<()> {
        if error.replay() != Replay::Skipped {
            self.skipped += 1;
            if let Some(limit) = self.limit.filter(|&limit| self.skipped > limit) {
                return Err(Error::invalid(format!(
                    "more than {limit} errors in one pass: mend the data, or raise the limit of \
                     `ignore_errors_up_to`. The last was"
                ))
                .with_source(error));
            }
            self.meter.counts.skipped.add(1);
            if self.skipped <= 10 || self.skipped.is_power_of_two() {
                tracing::warn!(skipped = self.skipped, "skipping an error: {error}");
            } else {
                tracing::debug!(skipped = self.skipped, "skipping an error: {error}");
            }
        }
        // An element that was good before the checkpoint must keep its place, or all would shift.
        if error.replay() != Replay::Consistent {
            out.push(Err(error.with_replay(Replay::Skipped)));
        }
        Ok(())
    }

    fn finish(&mut self, len: u64, _: &mut Items<T>) -> Result<()> {
        if len > 0 && self.skipped == len {
            tracing::warn!("all {len} items of this pass were errors, and have been skipped");
        }
        Ok(())
    }

    fn restart(&self, read: u64) -> Option<Restart> {
        Some(Restart { from: read, state: vec![self.skipped] })
    }
}
