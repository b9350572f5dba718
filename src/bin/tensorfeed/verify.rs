//! `tensorfeed verify`.

use std::io::Write;

use futures::StreamExt;
use indicatif::ProgressBar;
use tensorfeed::{Error, storage::File};

use crate::{
    Result,
    count::indexed_count,
    format::Format,
    input::{Input, each_file},
    terminal::{self, Escaped},
};

pub(crate) async fn run(mut input: Input, out: &mut impl Write) -> Result {
    // The shards of a set that is not whole are still worth checking.
    let (files, broken_set) = match input.list().await {
        Ok(files) => (files, None),
        Err(error) => {
            input.ignore_manifests = true;
            (input.list().await?, Some(error))
        }
    };
    let bar = terminal::record_bar("verifying", &files);
    let check = async |file: &File| check(&input, file, &bar).await;
    let (mut checks, mut records, mut damaged) = (each_file(&files, &check), 0, 0);
    while let Some((file, outcome)) = checks.next().await {
        match outcome {
            Ok(count) => records += count,
            Err(fault) => {
                damaged += 1;
                let line = format!("damaged\t{}\t{}", Escaped(file), Escaped(fault));
                // With a closed pipe there is no use in going on, and the verdict stands.
                if bar.suspend(|| writeln!(out, "{line}").and_then(|()| out.flush())).is_err() {
                    break;
                }
            }
        }
    }
    bar.finish_and_clear();
    match (broken_set, damaged) {
        (Some(error), _) => Err(error.into()),
        (None, 0) => Ok(writeln!(out, "whole: {} files, {records} records", files.len())?),
        (None, _) => Err(format!("damaged: {damaged} of {} files", files.len()).into()),
    }
}

/// The number of records, or the first fault.
async fn check(input: &Input, file: &File, bar: &ProgressBar) -> Result<u64> {
    let format = input.format_of(file).await?;
    let (mut elements, mut count) = (format.decode(file.clone(), &input.text.readers()), 0);
    let (mut first, mut more) = (None::<Error>, 0);
    while let Some(item) = elements.next().await {
        match item {
            Ok(records) => {
                count += records;
                bar.inc(records);
            }
            Err(_) if first.is_some() => more += 1,
            Err(error) => first = Some(error),
        }
    }
    if let Some(first) = first {
        let more = if more > 0 { format!(" (and {more} more errors)") } else { String::new() };
        return Err(format!("{first}{more}").into());
    }
    let indexed = if format == Format::Tfrecord { indexed_count(file).await? } else { None };
    for (source, stated) in [("manifest", file.records()), ("index", indexed)] {
        if let Some(stated) = stated.filter(|&stated| stated != count) {
            return Err(format!("it has {count} records, and its {source} says {stated}").into());
        }
    }
    Ok(count)
}
