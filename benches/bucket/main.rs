//! How much a slow or faulty bucket costs a pipeline. docs/storage.md has the method.
//!
//! `cargo bench --bench bucket -- DIR [RUN...]`, where `DIR` holds the `vectors` workload. The
//! server and each run are processes of their own, so that a run's peak memory is its own.

mod runs;
#[path = "../../tests/storage/server/mod.rs"]
mod server;

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, BufRead, BufReader, Read},
    process::{Command, Stdio},
    time::Duration,
};

use bytes::Bytes;
use tensorfeed::BoxError;

use self::{
    runs::{Outcome, SMALL_COUNT, SMALL_SIZE},
    server::{Link, Objects, Server, seeded},
};

const SLOW: Link = Link { delay: Duration::from_millis(50), bytes_a_second: Some(50e6) };

/// Each run's name, the server that it reads from, and how often it is made. The median counts.
const RUNS: [(&str, usize, usize); 7] = [
    ("ceiling", 0, 3),
    ("fast", 0, 3),
    ("slow", 1, 3),
    ("faulty", 2, 3),
    ("small", 1, 3),
    ("plain", 1, 1),
    ("trainer", 1, 1),
];

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--serve", folder] => serve(folder),
        ["--run", name, endpoint] => {
            println!("{}", serde_json::to_string(&runs::run(name, endpoint).await?)?);
            Ok(())
        }
        [folder, ref wanted @ ..] => measure(folder, wanted),
        [] => {
            println!("usage: cargo bench --bench bucket -- DIR [RUN...]");
            Ok(())
        }
    }
}

/// Prints the endpoints of a fast, a slow and a faulty server, and serves until its input closes.
fn serve(folder: &str) -> Result<(), BoxError> {
    let objects = Objects::default();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.starts_with("vectors-") {
            objects.put(&name, fs::read(format!("{folder}/{name}"))?.into());
        }
    }
    let small = Bytes::from(vec![7; SMALL_SIZE]);
    (0..SMALL_COUNT).for_each(|at| objects.put(&format!("small/{at:05}"), small.clone()));

    let servers = [Link::default(), SLOW, SLOW].map(|link| Server::serving(objects.clone(), link));
    servers[2].misbehave(seeded(1, Duration::from_secs(10)));
    println!("{}", servers.each_ref().map(|server| format!("http://{}", server.address)).join(" "));
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

fn measure(folder: &str, wanted: &[&str]) -> Result<(), BoxError> {
    if let Some(name) = wanted.iter().find(|name| RUNS.iter().all(|run| run.0 != **name)) {
        return Err(format!("there is no run `{name}`, only {:?}", RUNS.map(|run| run.0)).into());
    }
    let program = env::current_exe()?;
    let mut server = (Command::new(&program).args(["--serve", folder]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let output = BufReader::new(server.stdout.take().ok_or("the server has no output")?);
    let line = output.lines().next().ok_or("the server did not start")??;
    let endpoints: Vec<_> = line.split(' ').collect();

    // Runs take turns, so that a busy spell of the machine does not fall on one of them.
    let mut outcomes = BTreeMap::<_, Vec<Outcome>>::new();
    for round in 0..3 {
        for (name, endpoint, times) in RUNS {
            if round < times && (wanted.is_empty() || wanted.contains(&name)) {
                let mut run = Command::new(&program);
                let run = run.args(["--run", name, endpoints[endpoint]]).stderr(Stdio::inherit());
                let outcome: Outcome = serde_json::from_slice(&run.output()?.stdout)
                    .map_err(|_| format!("the run `{name}` failed"))?;
                println!("{name:8} {outcome}");
                outcomes.entry(name).or_default().push(outcome);
            }
        }
    }
    drop(server.stdin.take());
    server.wait()?;
    report(outcomes)
}

fn report(mut outcomes: BTreeMap<&str, Vec<Outcome>>) -> Result<(), BoxError> {
    outcomes.values_mut().for_each(|all| all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds)));
    let all = |name| outcomes.get(name).into_iter().flatten();
    let median = |name| outcomes.get(name).map(|all| &all[all.len() / 2]);
    let speed = |name| median(name).map(Outcome::megabytes_a_second);
    let ratio = |one, other| Some(speed(one)? / speed(other)?);
    let peak = all("slow").filter_map(|outcome| outcome.peak_mb).reduce(f64::max);

    println!();
    for (what, figure, target) in [
        ("the server's own MB/s", speed("ceiling"), "at least 1000"),
        ("MB/s from fast", speed("fast"), "set by the cores"),
        ("MB/s from slow", speed("slow"), "set by the read-ahead"),
        ("MB/s of plain GETs", speed("plain"), "the baseline"),
        ("slow over plain GETs", ratio("slow", "plain"), "at least 4"),
        ("peak MB of slow", peak, "at most 384"),
        ("% that the trainer waits", median("trainer").map(Outcome::percent_waited), "under 2"),
        (
            "small objects a second",
            median("small").map(|o| SMALL_COUNT as f64 / o.seconds),
            "at least 1000",
        ),
        ("time of faulty over slow", ratio("slow", "faulty"), "at most 2"),
    ] {
        if let Some(figure) = figure {
            println!("{what:26} {figure:8.2}   ({target})");
        }
    }
    let pipelines = ["fast", "slow", "faulty", "trainer"].into_iter().flat_map(all);
    let digests: Vec<_> = pipelines.map(|outcome| outcome.digest).collect();
    if digests.windows(2).any(|pair| pair[0] != pair[1]) {
        return Err("the runs gave different output".into());
    }
    println!("the output of {} runs of the pipeline was identical", digests.len());
    Ok(())
}
