//! Waits for Rust from Python, without the GIL and with an ear for Ctrl-C.
//!
//! `blocking_iter` cannot be interrupted, so this has a runtime of its own.

use std::{pin::pin, process, sync::Mutex, time::Duration};

use pyo3::{
    exceptions::{PyFileNotFoundError, PyOSError, PyPermissionError, PyRuntimeError, PyValueError},
    prelude::*,
};
use tensorfeed::{Error, ErrorKind, Result};
use tokio::{runtime::Runtime, time::timeout};

/// The longest that a signal goes unanswered.
const SLICE: Duration = Duration::from_millis(50);

/// Waits for all of `future`. A signal handler that raises cancels it.
pub fn wait<T: Send>(
    py: Python<'_>,
    future: impl Future<Output = Result<T>> + Send,
) -> PyResult<T> {
    let mut future = pin!(future);
    in_slices(py, || wait_a_slice(py, &mut future))
}

/// Calls `attempt` until it has a result. Python runs its signal handlers only when it is asked to,
/// and they come first, so that one that raises costs no batch.
pub fn in_slices<T>(
    py: Python<'_>,
    mut attempt: impl FnMut() -> PyResult<Option<T>>,
) -> PyResult<T> {
    loop {
        py.check_signals()?;
        if let Some(output) = attempt()? {
            return Ok(output);
        }
    }
}

/// `None` if `future` is not ready in time. Other Python threads run meanwhile.
pub fn wait_a_slice<T: Send>(
    py: Python<'_>,
    future: impl Future<Output = Result<T>> + Send,
) -> PyResult<Option<T>> {
    let runtime = runtime(py)?;
    let output = py.detach(|| runtime.block_on(async { timeout(SLICE, future).await }));
    output.ok().transpose().map_err(raise)
}

/// One for each process, since a forked child has none of its parent's threads. None is ever
/// dropped. The lock is taken only with the GIL, so `os.fork` never finds it held.
fn runtime(_: Python<'_>) -> PyResult<&'static Runtime> {
    static LATEST: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let (mut latest, id) = (LATEST.lock().unwrap(), process::id());
    match *latest {
        Some((owner, runtime)) if owner == id => Ok(runtime),
        _ => Ok(latest.insert((id, Box::leak(Box::new(Runtime::new()?)))).1),
    }
}

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::PermissionDenied => PyPermissionError::new_err(message),
        ErrorKind::Io | ErrorKind::Changed => PyOSError::new_err(message),
        ErrorKind::Runtime => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
