//! `tensorfeed convert`. Each target has a file that makes its records of values.

mod arguments;
mod example;
mod folders;
mod lines;
mod sample;
mod source;
mod table;

use std::{io::Write, path::Path};

use tensorfeed::{Auto, DatasetExt, jsonl, parquet, storage::File, tfrecord, webdataset};

pub(crate) use self::arguments::Arguments;
use self::{arguments::Target, source::Source};
use crate::{Result, format::Format, terminal::Escaped};

pub(crate) async fn run(arguments: Arguments, out: &mut impl Write) -> Result {
    let (to, stem) = (arguments.to, File::from(&arguments.stem));
    if arguments.index && to != Target::Tfrecord {
        return Err("only TFRecord has an index: leave out --index".into());
    }
    let source = Source::open(&arguments).await?;
    refuse_own_input(source.files(), &stem, to)?;

    // The writers have the same methods, and no trait in common.
    macro_rules! write_with {
        ($writer:expr, $records:expr) => {{
            let mut writer = $writer.replace(arguments.replace);
            if let Some(compression) = arguments.compression {
                writer = writer.compression(compression.into());
            }
            if let Some(records) = arguments.shard_records {
                writer = writer.shard_records(records.get());
            }
            if let Some(bytes) = arguments.shard_bytes {
                writer = writer.shard_bytes(bytes.get());
            }
            writer
                .write_or_resume(stem, $records.version(&arguments.version(source.files())))
                .await?
        }};
    }

    let shards = match to {
        Target::Tfrecord => {
            let records = match source.is_all(Format::Tfrecord) {
                true => source.unchanged(tfrecord::read, |_| 1),
                false => {
                    let (shape, rounds) = (source.survey().await?.shape, arguments.round_floats);
                    source.converted(move |value, _| example::encode(value, &shape, rounds))
                }
            };
            let writer = tfrecord::Writer::new();
            write_with!(if arguments.index { writer.index() } else { writer }, records)
        }
        Target::Parquet => {
            let tables = match source.is_all(Format::Parquet) {
                true => {
                    let reader = source.parquet_reader();
                    source.unchanged(move |file| reader.read(file), parquet::Table::len)
                }
                false => {
                    let survey = source.survey().await?;
                    let (columns, size) = (table::columns(&survey.shape)?, survey.table_rows());
                    let rows = source.converted(move |value, _| table::row(value, &survey.shape));
                    rows.chunks(size).try_par_map(Auto, move |rows| table::build(&columns, &rows))
                }
            };
            write_with!(parquet::Writer::new(), tables)
        }
        Target::Jsonl => {
            source.check_columns().await?;
            write_with!(jsonl::Writer::new(), source.converted(|value, _| lines::checked(value)))
        }
        Target::Tar => {
            let samples = match source.is_all(Format::Tar) {
                true => source.unchanged(webdataset::read, |_| 1),
                false => {
                    let shape = source.survey().await?.shape;
                    source.converted(move |value, number| sample::build(value, &shape, number))
                }
            };
            write_with!(webdataset::Writer::new(), samples)
        }
    };
    for shard in shards {
        writeln!(out, "{}\t{}", shard.records().unwrap_or_default(), Escaped(&shard))?;
    }
    Ok(())
}

/// New shards would take the place of files that are still to be read.
fn refuse_own_input(inputs: &[File], stem: &File, to: Target) -> Result {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let start = format!("{stem}-");
    let start = Path::new(&start);
    let folder = start.parent().map(|folder| real(&folder.join(".")));
    let prefix = start.file_name().unwrap_or_default().to_string_lossy();
    let is_shard = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let end = name.strip_prefix(&*prefix).map(|end| end.trim_start_matches(char::is_numeric));
        path.parent().map(|own| real(&own.join("."))) == folder
            && end.is_some_and(|end| end.starts_with(to.extension()))
    };
    let is_output =
        |file: &&File| is_shard(file.path().as_ref()) || is_shard(&real(file.path().as_ref()));
    match inputs.iter().find(is_output) {
        Some(file) => Err(format!("{file} is both read and written: choose another stem").into()),
        None => Ok(()),
    }
}
