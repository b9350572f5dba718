use std::sync::Arc;

use crate::{
    Dataset, Error, Result,
    engine::{Flow, Items, Machine, Meter, Node, Restart, Words, machine, mark_state, replay},
};

pub(crate) fn ignore_errors<T: Send + 'static>(
    input: Dataset<T>,
    limit: Option<u64>,
) -> Dataset<T> {
    input.then(|input| {
        let mut node = Node::new("ignore_errors", &[&input.node]).keeping_rows().in_step();
        node.shows_errors = false;
        // The limit changes no position, so a job that reached it can resume with a higher one.
        machine(node, input, move |stage, mark| {
            let Progress { skipped } = mark.state();
            IgnoreErrors { limit, skipped, meter: stage.exec.meter.clone() }
        })
    })
}

mark_state! { struct Progress { skipped: u64 } }

struct IgnoreErrors {
    limit: Option<u64>,
    skipped: u64,
    meter: Arc<Meter>,
}

impl<T: Send + 'static> Machine<T> for IgnoreErrors {
    type Out = T;

    #[inline]
    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        out.push(Ok(element));
    }

    fn reject(&mut self, _: u64, error: Error, out: &mut Items<T>) -> Result<()> {
        if let Some(error) = replay::reveal(error.clone()) {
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
        out.extend(replay::skip(error).map(Err));
        Ok(())
    }

    fn keeps_place(&self, _: u64, _: &Error) -> bool {
        true
    }

    fn finish(&mut self, len: u64, _: &mut Items<T>) -> Flow {
        if len > 0 && self.skipped == len {
            tracing::warn!("all {len} items of this pass were errors, and have been skipped");
        }
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: read, state: Progress { skipped: self.skipped } })
    }
}
