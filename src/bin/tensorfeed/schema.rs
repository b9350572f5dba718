//! `tensorfeed schema`.

use std::io::Write;

use tensorfeed::parquet;

use crate::{
    Result,
    format::Format,
    input::Input,
    record,
    shape::{Kind, Shape},
    terminal::{self, Escaped},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many records to look at. Parquet has the types that its first file states
    #[arg(short = 'n', long, default_value_t = 1000)]
    records: usize,
}

pub(crate) async fn run(Arguments { input, records }: Arguments, out: &mut impl Write) -> Result {
    let files = input.list().await?;
    if input.format_of(&files[0]).await? == Format::Parquet
        && let Some(table) = parquet::Reader::new().batch_size(1).read(&files[0]).try_next().await?
    {
        for field in table.into_arrow_60().schema().fields() {
            writeln!(out, "{}\t{}", Escaped(field.name()), Escaped(field.data_type()))?;
        }
        return Ok(());
    }
    let (mut records, mut shape) =
        (record::read_all(&input, &files).take(records), Shape::default());
    let bar = terminal::bar("reading", None);
    while let Some(record) = records.try_next().await? {
        // A field whose values differ in type is shown as mixed.
        shape.add(&record.into_value()).ok();
        bar.inc(1);
    }
    bar.finish_and_clear();
    let Kind::Fields { fields, .. } = &shape.kind else {
        return match bar.position() {
            0 => Err("there is no record to take a schema from".into()),
            _ => Ok(writeln!(out, "{}", Escaped(shape))?),
        };
    };
    for (name, field) in fields {
        let share = format!("\tin {} of {} records", field.count, shape.count);
        let share = if field.count < shape.count { &share } else { "" };
        writeln!(out, "{}\t{}{share}", Escaped(name), Escaped(field))?;
    }
    Ok(())
}
