//! `tensorfeed bench`.

use std::{
    io::Write,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use tensorfeed::{StageStats, files, prelude::*};

use crate::{Result, input::Input, terminal};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many files are read at a time
    #[arg(long, default_value = "8")]
    files: NonZeroUsize,
    /// Stops after this long, unless the files end before
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// Only fetches the bytes, and decodes nothing
    #[arg(long)]
    raw: bool,
}

pub(crate) async fn run(arguments: Arguments, out: &mut impl Write) -> Result {
    let Arguments { input, files: at_once, seconds, raw } = arguments;
    let files = input.list().await?;
    let format = if raw { None } else { Some(input.format_of(&files[0]).await?) };
    let readers = input.text.readers();
    let turns = Interleave::cycle(at_once.get()).block(64).unordered();
    let mut elements = Dataset::from_files(&files).interleave(turns, move |file| match format {
        Some(format) => format.decode(file, &readers),
        None => files::Reader::new().raw().stream(file).map(|_| 0),
    });

    let (bar, started) = (terminal::bar("reading", None), Instant::now());
    let mut records = 0;
    let reading = async {
        while let Some(count) = elements.try_next().await? {
            records += count;
            if records % 1024 < count {
                bar.set_position(records);
            }
        }
        tensorfeed::ok(())
    };
    tokio::time::timeout(Duration::from_secs(seconds), reading).await.unwrap_or(Ok(()))?;
    let (time, stats) = (started.elapsed().as_secs_f64(), elements.stats());
    bar.finish_and_clear();

    let megabytes = stats.stages().map(StageStats::bytes).sum::<u64>() as f64 / 1e6;
    writeln!(out, "{megabytes:.1} MB in {time:.2} s: {:.1} MB/s", megabytes / time)?;
    if !raw {
        writeln!(out, "{records} records: {:.0} records/s", records as f64 / time)?;
    }
    Ok(())
}
