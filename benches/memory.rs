//! What `Auto` buffers and lanes take: `cargo bench --bench memory -- CASE`.
//!
//! Each case needs a process of its own, whose peak it prints.
//!
//! - `prefetch`, `par_map` and `map_async` make elements of 8 MB within a budget of 256 MB, and
//!   `par_map_inputs` and `map_async_inputs` are handed such elements. The consumer takes turns at
//!   waiting for them, which gives `Auto` cause to grow, and at stalling, which fills what has grown.
//! - `lanes N` reads TFRecord files in that many lanes.

#[path = "support/process.rs"]
mod process;

use std::time::Duration;

use tensorfeed::{BoxError, Lanes, Rank, Resources, bytes::Bytes, ok, prelude::*, tfrecord};
use tokio::time::sleep;

const WAIT: Duration = Duration::from_millis(40);

fn element(_: i64) -> Vec<u8> {
    vec![1; 8 << 20]
}

fn after_a_wait<T>(element: T) -> T {
    std::thread::sleep(WAIT);
    element
}

fn buffer(case: &str) -> Option<Dataset<Vec<u8>>> {
    let numbers = Dataset::counter(0, 1);
    Some(match case {
        "prefetch" => numbers.map(element).prefetch(Auto),
        "par_map" => numbers.par_map(Auto, |n| element(after_a_wait(n))),
        "par_map_inputs" => numbers.map(element).par_map(Auto, after_a_wait),
        "map_async" => numbers.map_async(Auto, |n| async move {
            sleep(WAIT).await;
            ok(element(n))
        }),
        "map_async_inputs" => numbers.map(element).map_async(Auto, |element| async move {
            sleep(WAIT).await;
            ok(element)
        }),
        _ => return None,
    })
}

async fn stall(buffer: Dataset<Vec<u8>>) -> Result<(), BoxError> {
    let mut elements = buffer.with_resources(&Resources::new().memory_bytes(256 << 20));
    for _ in 0..8 {
        for _ in 0..200 {
            elements.try_next().await?;
        }
        sleep(10 * WAIT).await;
    }
    eprintln!("{}", elements.stats());
    Ok(())
}

async fn lanes(count: usize) -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let records = Dataset::once(Bytes::from(vec![1; 180])).repeat(60_000);
    let file = tfrecord::write(folder.path().join("a"), records).await?;
    let files = Dataset::from_files(vec![file; 4 * count]);
    let mut lanes = Lanes::new(count, Rank::new(1, 0), |lane| {
        let records = files.clone().shard(count, lane).interleave(4, tfrecord::read);
        records.repeat_forever().batch(32).prefetch(Auto)
    })?;
    let mut threads = 0;
    for _ in 0..500 {
        lanes.try_next().await?;
        threads = threads.max(process::status("Threads").ok_or("this needs Linux")?);
    }
    println!("at most {threads} threads");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments = process::arguments();
    match (arguments.first().and_then(|case| buffer(case)), &arguments[..]) {
        (Some(buffer), _) => stall(buffer).await?,
        (_, [case, count]) if case == "lanes" => lanes(count.parse()?).await?,
        _ => eprintln!("nothing measured: name a case, as the top of benches/memory.rs lists them"),
    }
    println!("peak: {} MB", process::memory_mb("VmHWM").ok_or("this needs Linux")?);
    Ok(())
}
