//! Where the benchmark's processor time goes, on Linux.

use std::{fs, path::PathBuf};

use cpu_time::ProcessTime;

/// The threads of this process but the first.
pub(crate) fn others() -> Vec<PathBuf> {
    let all = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    all.map(|entry| entry.path())
        .filter(|path| !path.ends_with(std::process::id().to_string()))
        .collect()
}

/// The part of the process's time on a core that these threads have had.
pub(crate) fn share_of_processor(threads: &[PathBuf]) -> Option<f64> {
    let nanoseconds = |thread: &PathBuf| {
        fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    let own = threads.iter().map(nanoseconds).sum::<Option<f64>>().filter(|&own| own > 0.0)?;
    Some(own / ProcessTime::now().as_duration().as_nanos() as f64)
}
