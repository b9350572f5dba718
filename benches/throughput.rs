//! One epoch of a workload: `cargo bench --all-features --bench throughput -- WORKLOAD DIR`.
//!
//! `DIR` is a path or a URL. The stats go to standard error, and one line of JSON to standard output.

#[path = "support/process.rs"]
mod process;
#[path = "support/threads.rs"]
mod threads;
#[path = "support/workloads.rs"]
mod workloads;

use std::time::Instant;

use tensorfeed::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [name, root] = &process::arguments()[..] else {
        eprintln!("nothing measured: give a workload of docs/performance.md and the data's folder");
        return Ok(());
    };
    // No blocking thread has started yet.
    let (workers, started) = (threads::others(), Instant::now());
    let mut batches = workloads::workload(name, root)?;
    let (mut elements, mut label_sum) = (0, 0);
    while let Some((count, sum)) = batches.try_next().await? {
        elements += count;
        label_sum += sum;
    }
    let (seconds, peak_mb) = (started.elapsed().as_secs_f64(), process::memory_mb("VmHWM"));
    let serial_share = threads::share_of_processor(&workers);
    eprintln!("{}", batches.stats());
    let result = serde_json::json!({
        "elements": elements, "label_sum": label_sum, "seconds": seconds, "peak_mb": peak_mb,
        "serial_share": serial_share,
    });
    println!("{result}");
    Ok(())
}
