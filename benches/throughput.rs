//! One epoch of a workload: `cargo bench --all-features --bench throughput -- WORKLOAD DIR`.
//!
//! `DIR` is a path or a URL. The stats go to standard error, and one line of JSON to standard output.

#[path = "support/process.rs"]
mod process;
#[path = "support/workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use tensorfeed::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [name, root] = &process::arguments()[..] else {
        eprintln!("nothing measured: give a workload of docs/performance.md and the data's folder");
        return Ok(());
    };
    let started = Instant::now();
    let mut batches = workloads::workload(name, root)?;
    let (mut elements, mut label_sum) = (0, 0);
    while let Some((count, sum)) = batches.try_next().await? {
        elements += count;
        label_sum += sum;
    }
    let (seconds, peak_mb) = (started.elapsed().as_secs_f64(), process::memory_mb("VmHWM"));
    let stats = batches.stats();
    eprintln!("{stats}");
    // The stages after the last `prefetch` stand for the trainer.
    let stages = stats.stages().skip_while(|stage| stage.name() != "prefetch");
    let serial: Duration = stages.map(|s| s.own_time().saturating_sub(s.worker_time())).sum();
    let serial_share = serial.div_duration_f64(ProcessTime::now().as_duration());
    let result = serde_json::json!({
        "elements": elements, "label_sum": label_sum, "seconds": seconds, "peak_mb": peak_mb,
        "serial_share": serial_share,
    });
    println!("{result}");
    Ok(())
}
