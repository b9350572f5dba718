//! Keeps items by their position alone, for `skip`, `shard` and `split`.

use crate::{
    Error, ErrorKind, Result,
    engine::{Items, Machine, Restart, disagreement},
    error::Replay,
};

pub(super) struct Select<F> {
    pub(super) keep: F,
    /// How many inputs are sure to be needed for each output.
    pub(super) stride: usize,
}

impl<T: Send + 'static, F: Fn(u64) -> bool + Send + 'static> Machine<T> for Select<F> {
    type Out = T;
    const ALIGNS_ERRORS: bool = true;

    fn demand(&self, wanted: usize) -> usize {
        // What is dropped is alive for a moment too, so not much of it is taken at a time.
        ((wanted - 1).saturating_mul(self.stride).saturating_add(1)).min(wanted.max(256))
    }

    #[inline]
    fn accept(&mut self, index: u64, element: T, out: &mut Items<T>) {
        if (self.keep)(index) {
            out.push(Ok(element));
        }
    }

    fn reject(&mut self, index: u64, error: Error, out: &mut Items<T>) -> Result<()> {
        match ((self.keep)(index), error.kind(), error.replay()) {
            // Damage shifts every later position, so each reader must hear of it.
            (true, ..) | (_, ErrorKind::DamagedFile, Replay::Consistent) => out.push(Err(error)),
            (_, ErrorKind::DamagedFile, _) => {
                return Err(disagreement("a file that was whole is damaged").with_source(error));
            }
            _ => {}
        }
        Ok(())
    }

    fn restart(&self, read: u64) -> Option<Restart> {
        Restart::from(read)
    }
}
