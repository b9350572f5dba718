//! `tensorfeed index`.

use std::io::Write;

use futures::StreamExt;
use tensorfeed::{storage::File, tfrecord};

use crate::{
    Result,
    format::Format,
    input::{Input, each_file},
    terminal::{self, Escaped},
};

pub(crate) async fn run(input: Input, out: &mut impl Write) -> Result {
    let files = input.list().await?;
    let bar = terminal::bar("indexing files", Some(files.len() as u64));
    let build = async |file: &File| -> Result<u64> {
        match input.format_of(file).await? {
            Format::Tfrecord => Ok(tfrecord::build_index(file).await?),
            _ => Err(format!("{file} is no TFRecord file, and only those have an index").into()),
        }
    };
    // The work is finished before a closed pipe could end it.
    let (mut built, mut lines) = (each_file(&files, &build), String::new());
    while let Some((file, records)) = built.next().await {
        lines += &format!("{}\t{}\n", records?, Escaped(file));
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok(out.write_all(lines.as_bytes())?)
}
