//! The records that `convert` reads, once to find their types and once to write them.

use std::{collections::HashMap, sync::Arc};

use futures::StreamExt;
use tensorfeed::{Error, ErrorKind, Origin, csv, parquet, prelude::*, storage::File};

use super::{Arguments, folders, lines};
use crate::{
    Result,
    format::Format,
    input::each_file,
    readers::Readers,
    record::{self, Record},
    shape::{Kind, Shape},
    terminal,
    value::{Misfit, Value},
};

#[derive(Clone)]
pub(super) struct Source(Arc<Details>);

struct Details {
    files: Vec<File>,
    /// By path.
    formats: HashMap<String, Format>,
    readers: Readers,
    columns: Vec<String>,
    ints: Vec<String>,
    floats: Vec<String>,
    rounds: bool,
}

/// What all the records have in common.
pub(super) struct Survey {
    pub(super) shape: Shape,
    bytes: usize,
}

impl Survey {
    /// How many records take about a megabyte.
    pub(super) fn table_rows(&self) -> usize {
        let usual = self.bytes / self.shape.count.max(1) as usize;
        // In a table, a record also has each field that it lacks.
        ((1 << 20) / (1 + usual + self.shape.width() * size_of::<Value>())).clamp(1, 1024)
    }
}

impl Source {
    pub(super) async fn open(arguments: &Arguments) -> Result<Self> {
        let Arguments { input, columns, ints, floats, .. } = arguments;
        let mut files = input.list().await?;
        // Spark's markers have no format, and would hide that all the other files have the same.
        files.retain(|file| !(file.name().starts_with('_') && file.size() == Some(0)));
        let (detect, mut formats) =
            (async |file: &File| input.format_of(file).await, HashMap::new());
        let (mut found, bar) =
            (each_file(&files, &detect), terminal::bar("opening files", Some(files.len() as u64)));
        while let Some((file, format)) = found.next().await {
            formats.insert(file.path().to_owned(), format?);
            bar.inc(1);
        }
        drop(found);
        if ints.len() + floats.len() > 0 && formats.values().any(|&format| format != Format::Csv) {
            return Err("--ints and --floats are for CSV, since other formats have types".into());
        }
        if let Some(name) = (1..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            return Err(format!("--columns has `{}` twice", columns[name]).into());
        }
        let mut readers = input.text.readers();
        match columns.is_empty() {
            true => folders::refuse_to_lose(&files)?,
            false => readers.parquet = readers.parquet.columns(columns),
        }
        let rounds = arguments.round_floats;
        let [columns, ints, floats] = [columns, ints, floats].map(Vec::clone);
        Ok(Self(Arc::new(Details { files, formats, readers, columns, ints, floats, rounds })))
    }

    pub(super) fn files(&self) -> &[File] {
        &self.0.files
    }

    /// Whether the reader of this format gives all that is wanted, and nothing else.
    pub(super) fn is_all(&self, format: Format) -> bool {
        self.0.formats.values().all(|&own| own == format)
            && (self.0.columns.is_empty() || format == Format::Parquet)
    }

    pub(super) fn parquet_reader(&self) -> parquet::Reader {
        self.0.readers.parquet.clone()
    }

    /// For a target that has the files' own format. `len` gives the records in an element.
    pub(super) fn unchanged<T: Send + 'static>(
        &self,
        read: impl Fn(File) -> Dataset<T> + Send + Sync + 'static,
        len: fn(&T) -> usize,
    ) -> Dataset<T> {
        let bar = terminal::record_bar("writing", self.files());
        Dataset::from_files(self.files())
            .flat_map(read)
            .inspect(move |one| bar.inc(len(one) as u64))
    }

    /// `convert` is also given the number of the record among all.
    pub(super) fn converted<T: Send + 'static>(
        &self,
        convert: impl Fn(Value, u64) -> Result<T, Misfit> + Send + Sync + 'static,
    ) -> Dataset<T> {
        self.mapped("writing", move |value, number, origin| {
            convert(value, number).map_err(|misfit| refusal(&misfit, &origin))
        })
    }

    /// Reads everything, so that no type is guessed from the first records.
    pub(super) async fn survey(&self) -> Result<Survey> {
        let mut values = self.mapped("finding the types", |value, _, origin| Ok((value, origin)));
        let mut survey = Survey { shape: Shape::default(), bytes: 0 };
        while let Some((value, origin)) = values.try_next().await? {
            if !matches!(value, Value::Fields(_)) {
                let cause = format!("found {}, and a record needs named fields", value.kind());
                return Err(refusal(&Misfit::new(cause), &origin).into());
            }
            survey.shape.add(&value).map_err(|misfit| refusal(&misfit, &origin))?;
            survey.bytes += value.weight();
        }
        match &survey.shape.kind {
            Kind::Fields { places, .. } => self.refuse_unknown(|name| places.contains_key(name))?,
            _ => self.refuse_unknown(|_| true)?,
        }
        Ok(survey)
    }

    /// For a target that needs no survey: reads until each chosen column has been seen.
    pub(super) async fn check_columns(&self) -> Result {
        let (mut values, mut unseen) =
            (self.mapped("reading", |v, _, _| Ok(v)), self.0.columns.clone());
        while !unseen.is_empty()
            && let Some(Value::Fields(fields)) = values.try_next().await?
        {
            unseen.retain(|name| fields.iter().all(|(own, _)| own != name));
        }
        self.refuse_unknown(|name| !unseen.contains(name))
    }

    fn refuse_unknown(&self, is_known: impl Fn(&String) -> bool) -> Result {
        match self.0.columns.iter().find(|name| !is_known(name)) {
            Some(name) => Err(format!("no record has `{name}`: see `tensorfeed schema`").into()),
            None => Ok(()),
        }
    }

    fn mapped<T: Send + 'static>(
        &self,
        label: &'static str,
        map: impl Fn(Value, u64, Origin) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Dataset<T> {
        let bar = terminal::record_bar(label, self.files());
        let (reading, mapping) = (self.clone(), self.clone());
        Dataset::from_files(self.files())
            .flat_map(move |file| {
                record::read(file.clone(), reading.0.formats[file.path()], &reading.0.readers)
            })
            .enumerate()
            .try_par_map(Auto, move |(number, (record, origin))| {
                map(mapping.value_of(record, &origin)?, number as u64, origin)
            })
            .inspect(move |_| bar.inc(1))
    }

    fn value_of(&self, record: Record, origin: &Origin) -> Result<Value, Error> {
        let Details { formats, columns, ints, floats, rounds, .. } = &*self.0;
        let mut numbers = HashMap::new();
        if let Record::Row(row) = &record {
            let column = |name: &str| match name.parse::<usize>() {
                Ok(place) if row.names().is_none() => csv::Column::from(place),
                _ => name.into(),
            };
            for name in ints {
                let int = row.parse::<i64>(column(name))?;
                numbers.insert(name, int.map_or(Value::Null, |int| Value::Int(int.into())));
            }
            for name in floats {
                numbers.insert(name, row.parse(column(name))?.map_or(Value::Null, Value::F64));
            }
        }
        let mut value = record.into_value();
        if let Value::Fields(fields) = &mut value {
            for (name, cell) in fields.iter_mut().filter(|_| ints.len() + floats.len() > 0) {
                numbers.remove(name).into_iter().for_each(|number| *cell = number);
            }
            // The reader also finds a column under another spelling.
            if let Some(name) = numbers.keys().min() {
                let misfit = Misfit::new(format!("spell `{name}` as `tensorfeed schema` does"));
                return Err(refusal(&misfit, origin));
            }
            fields.retain(|(name, _)| columns.is_empty() || columns.contains(name));
            folders::complete(fields, columns, origin.file());
        }
        if !rounds && matches!(formats[origin.file()], Format::Jsonl | Format::JsonArray) {
            lines::refuse_long_integers(&value).map_err(|misfit| refusal(&misfit, origin))?;
        }
        Ok(value)
    }
}

fn refusal(misfit: &Misfit, origin: &Origin) -> Error {
    let error = Error::new(ErrorKind::BadElement, misfit.to_string());
    error.with_file(origin.file()).with_record(origin.record())
}
