//! The benchmark's own process: its arguments and its memory.

/// The arguments, without the flag that `cargo bench` adds.
pub(crate) fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

/// A figure that Linux keeps in kB, such as `VmHWM` for peak memory, in MB.
pub(crate) fn memory_mb(name: &str) -> Option<u64> {
    Some(status(name)? / 1024)
}

/// A number that Linux keeps about the process, such as `Threads`.
pub(crate) fn status(name: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    line.trim().trim_end_matches(" kB").parse().ok()
}
