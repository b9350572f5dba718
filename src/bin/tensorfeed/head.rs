//! `tensorfeed head`.

use std::{io::Write, path::PathBuf};

use tensorfeed::{files, image};

use crate::{Result, input::Input, json, record, sheet::Sheet, value::Value};

const MOST_CHARACTERS: usize = 80;
const MOST_ITEMS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many records to show
    #[arg(short = 'n', long, default_value_t = 10)]
    records: usize,
    /// Also saves the images in those records side by side, as this PNG file
    #[arg(long, value_name = "FILE")]
    sheet: Option<PathBuf>,
}

pub(crate) async fn run(arguments: Arguments, out: &mut impl Write) -> Result {
    let Arguments { input, records, sheet: target } = arguments;
    let mut records = record::read_all(&input, &input.list().await?).take(records);
    let (mut sheet, mut printed) = (Sheet::default(), Ok(()));
    while let Some(record) = records.try_next().await? {
        let value = record.into_value();
        printed = printed.and_then(|()| writeln!(out, "{}", json::line(&shortened(&value))));
        match target {
            Some(_) => sheet.add_images_of(&value)?,
            None if printed.is_err() => break,
            None => {}
        }
    }
    if let Some(target) = target {
        files::write(target, sheet.into_png()?).await?;
    }
    Ok(printed?)
}

fn shortened(value: &Value) -> Value {
    match value {
        Value::Text(text) if text.chars().nth(MOST_CHARACTERS).is_some() => {
            let start: String = text.chars().take(MOST_CHARACTERS).collect();
            Value::Text(format!("{start}... ({} characters)", text.chars().count()))
        }
        Value::Bytes(bytes) => Value::Text(match image::size(bytes) {
            Ok((height, width)) => format!("<an image of {width}x{height}, {} bytes>", bytes.len()),
            Err(_) => format!("<{} bytes>", bytes.len()),
        }),
        Value::List(items) => {
            let rest = Value::Text(format!("... ({} items)", items.len()));
            let rest = (items.len() > MOST_ITEMS).then_some(rest);
            Value::List(items.iter().take(MOST_ITEMS).map(shortened).chain(rest).collect())
        }
        Value::Fields(fields) => Value::of_fields(fields.iter().map(|(k, v)| (k, shortened(v)))),
        short => short.clone(),
    }
}
