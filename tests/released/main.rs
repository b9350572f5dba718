//! What released versions have stored and yielded, which every later version must match.
//!
//! A failure here means that the change breaks users' runs, so mend the change. Never edit a
//! fixture, or a case that has one, or the files that it reads.
//!
//! To add a case, write a line in a table under `cases/`, and record it for the coming release:
//!
//! ```text
//! TENSORFEED_RECORD=release-2 cargo test --all-features --test released
//! ```
//!
//! That adds what no release has to `tests/fixtures/release-2`, and overwrites nothing.

mod cases;
mod check;
mod coverage;
mod disk_cache;
mod first_format;
mod fixtures;
mod inputs;
mod pipeline;
mod remote_cache;
