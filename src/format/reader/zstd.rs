//! Zstandard, whose windows pass from one file to the next.

use std::sync::{Arc, Mutex};

use zstd::zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, ResetDirective, get_error_name};

use super::progress::{Fault, MOST_WINDOW_BITS, Progress, WINDOW_TOO_LARGE};
use crate::engine::{Executor, Lease, lock};

/// Enough for the window of any level up to 19.
const MOST_KEPT_BYTES: usize = 10 << 20;

/// Contexts of a pipeline's finished files. Were a window freed, records would take pieces of its
/// place, so that the next would make the heap grow.
type Spares = Mutex<Vec<(DCtx<'static>, Lease)>>;

/// What zstd writes before it finds a fault depends on how its input is divided, and a call that
/// fails does not say what it wrote. So it is given exactly the amounts that it asks for, and no
/// call both reads and writes.
pub(super) struct Zstd {
    context: DCtx<'static>,
    home: Option<(Executor, Arc<Spares>)>,
    gathered: Vec<u8>,
    wanted: usize,
    flushing: bool,
}

impl Zstd {
    /// No frame is shorter. At a frame's start zstd may ask for more than there is.
    const LEAST_FRAME: usize = 8;
    /// More than any block. Only a frame that is skipped asks for more.
    const MOST_WANTED: usize = 256 << 10;

    pub(super) fn new() -> Self {
        let home = Executor::current().map(|exec| (exec.clone(), exec.shared::<Spares>()));
        let spare = home.as_ref().and_then(|(_, spares)| lock(spares).pop());
        let mut context = spare.map_or_else(DCtx::create, |(context, _)| context);
        (context.reset(ResetDirective::SessionOnly))
            .and_then(|_| context.set_parameter(DParameter::WindowLogMax(MOST_WINDOW_BITS)))
            .expect("a context at its start takes any window that zstd allows");
        Self { context, home, gathered: Vec::new(), wanted: Self::LEAST_FRAME, flushing: false }
    }

    pub(super) fn run(&mut self, input: &[u8], output: &mut [u8]) -> Progress {
        let (mut progress, room) = (Progress::default(), output.len());
        let (input, output) = if self.flushing {
            (&[][..], output)
        } else {
            progress.read = self.wanted.saturating_sub(self.gathered.len()).min(input.len());
            self.gathered.extend_from_slice(&input[..progress.read]);
            if self.gathered.len() < self.wanted {
                return Progress { hungry: true, ..progress };
            }
            (&self.gathered[..], &mut [][..])
        };
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        let remaining = match self.context.decompress_stream(&mut output, &mut input) {
            Ok(remaining) => remaining,
            Err(code) => {
                let fault = match get_error_name(code) {
                    text if text.contains("too much memory") => WINDOW_TOO_LARGE,
                    text if text.contains("Dictionary mismatch") => {
                        Fault::Unsupported("a dictionary that is kept elsewhere")
                    }
                    text => Fault::Damage(text.into()),
                };
                return Progress { fault: Some(fault), ..progress };
            }
        };
        let (read, written, ended) = (input.pos(), output.pos(), remaining == 0);
        self.gathered.drain(..read);
        self.flushing = !ended && (!self.flushing || written == room);
        self.wanted = if ended { Self::LEAST_FRAME } else { remaining.min(Self::MOST_WANTED) };
        Progress { written, ended, ..progress }
    }
}

impl Drop for Zstd {
    fn drop(&mut self) {
        let bytes = self.context.sizeof();
        if let Some((exec, spares)) = &self.home
            && bytes <= MOST_KEPT_BYTES.min(exec.resources().memory_free() / 8)
        {
            let context = std::mem::take(&mut self.context);
            lock(spares).push((context, exec.resources().lease(bytes)));
        }
    }
}
