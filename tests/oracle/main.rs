//! Cases whose results come from TensorFlow. `ORACLE_CASES=DIR` reads another folder of them.

mod files;
mod parse;
mod pipelines;

use std::path::{Path, PathBuf};

fn cases() -> PathBuf {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracle/cases");
    std::env::var_os("ORACLE_CASES").map_or_else(own, PathBuf::from)
}
