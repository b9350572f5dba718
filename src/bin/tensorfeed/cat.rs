//! `tensorfeed cat`.

use std::io::{self, IsTerminal, Write};

use indicatif::ProgressBar;
use tensorfeed::prelude::*;

use crate::{Result, input::Input, json, record, terminal};

pub(crate) async fn run(input: Input, out: &mut impl Write) -> Result {
    let files = input.list().await?;
    let bar = match io::stdout().is_terminal() {
        true => ProgressBar::hidden(),
        false => terminal::record_bar("reading", &files),
    };
    let records = record::read_all(&input, &files);
    let mut lines = records.par_map(Auto, |record| json::line(&record.into_value()));
    while let Some(line) = lines.try_next().await? {
        writeln!(out, "{line}")?;
        bar.inc(1);
    }
    Ok(())
}
