//! One epoch of a workload: `cargo bench --all-features --bench throughput -- WORKLOAD DIR`.
//!
//! `DIR` is a path or a URL. The stats go to standard error, and one line of JSON to standard output.

#[path = "support/process.rs"]
mod process;
#[path = "support/workloads.rs"]
mod workloads;

use std::time::Instant;

use tensorfeed::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [name, root] = &process::arguments()[..] else {
        eprintln!(
            "nothing measured: give clicks, vectors, tokens, table, images or parquet, and the data's folder"
        );
        return Ok(());
    };
    let started = Instant::now();
    let mut batches = workloads::workload(name, root)?;
    let (mut elements, mut label_sum) = (0, 0);
    while let Some(labels) = batches.try_next().await? {
        elements += labels.len();
        label_sum += labels.sum();
    }
    let (seconds, peak_mb) = (started.elapsed().as_secs_f64(), process::memory_mb("VmHWM"));
    eprintln!("{}", batches.stats());
    let result = serde_json::json!({
        "elements": elements, "label_sum": label_sum, "seconds": seconds, "peak_mb": peak_mb,
    });
    println!("{result}");
    Ok(())
}
