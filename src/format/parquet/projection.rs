//! The columns that are read of a file.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, Schema};
use foldhash::HashMap;
use parquet::{
    arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema},
    basic::Type,
    schema::types::{SchemaDescPtr, SchemaDescriptor},
};

use super::{
    TimeUnit,
    damage::contain,
    folders,
    leaves::{map_leaves, with_wide_offsets},
    origins::Origins,
    time,
};
use crate::{Error, Result, format::hive::Partition};

/// Which columns to read.
#[derive(Clone)]
pub(super) enum Choice {
    All,
    Named(Vec<String>),
    /// Those of a struct's fields that the file has. Serde decides whether the rest may be missing.
    Fields(&'static [&'static str]),
}

/// The place of the first column with each name.
pub(super) type Places = HashMap<String, usize>;

enum Source<'a> {
    /// A top-level column of the file, by its place.
    Stored(usize),
    Folder(&'a str),
}

pub(super) struct Projection {
    /// The file's schema, as its pages are decoded.
    pub(super) schema: SchemaDescPtr,
    pub(super) levels: FieldLevels,
    /// The stored columns that make up the chosen ones, in the file's order.
    pub(super) leaves: Vec<usize>,
    /// Whether each of those is an INT96.
    int96: Vec<bool>,
    timestamps: Option<TimeUnit>,
    /// For each chosen column that is stored, its place among the decoded ones, unless that is its own.
    order: Option<Vec<usize>>,
    /// The places and names of the others, and the file in whose path they stand.
    pub(super) folders: Vec<(usize, String)>,
    file: Origins,
    pub(super) places: Arc<Places>,
}

impl Projection {
    pub(super) fn new(
        stored: &SchemaDescPtr,
        file: &str,
        choice: &Choice,
        timestamps: Option<TimeUnit>,
    ) -> Result<Self> {
        let (fields, chosen) = (stored.root_schema().get_fields(), choose(stored, file, choice)?);
        let places = Arc::new(places(chosen.iter().map(|source| match *source {
            Source::Stored(root) => fields[root].name(),
            Source::Folder(name) => name,
        })));
        let (mut roots, mut folders) = (Vec::new(), Vec::new());
        for (place, source) in chosen.into_iter().enumerate() {
            match source {
                Source::Stored(root) => roots.push(root),
                Source::Folder(name) => folders.push((place, name.to_owned())),
            }
        }
        let mut sorted = roots.clone();
        sorted.sort_unstable();
        let place = |root| sorted.partition_point(|other| other < root);
        let order = (sorted != roots).then(|| roots.iter().map(place).collect());
        let mask = ProjectionMask::roots(stored, sorted);
        let leaves: Vec<_> =
            (0..stored.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
        let types = || leaves.iter().map(|&leaf| stored.columns()[leaf].physical_type());
        let int96: Vec<_> = types().map(|physical| physical == Type::INT96).collect();
        let schema = match int96.contains(&true) {
            true => SchemaDescriptor::new(time::int96_as_bytes(&stored.root_schema_ptr())).into(),
            false => stored.clone(),
        };
        let levels = contain(|| {
            let levels =
                |hint: Option<&_>| parquet_to_arrow_field_levels(&schema, mask.clone(), hint);
            if types().all(|physical| physical != Type::BYTE_ARRAY) {
                return levels(None);
            }
            // An odd column that Arrow lacks leaves the others readable, with narrow offsets.
            let wide =
                parquet_to_arrow_schema(&schema, None).map(|all| with_wide_offsets(all.fields));
            levels(wide.as_ref().ok()).or_else(|_| levels(None))
        })?;
        let file = Origins::Consecutive { file: file.into(), first: 0 };
        Ok(Self { schema, levels, leaves, int96, timestamps, order, folders, file, places })
    }

    /// Makes the chosen columns of the decoded ones.
    pub(super) fn arrange(&self, mut batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
        if self.timestamps.is_some() || self.int96.contains(&true) {
            let mut int96 = self.int96.iter();
            batch = map_leaves(batch, |leaf| {
                time::in_unit(leaf, int96.next() == Some(&true), self.timestamps)
            });
        }
        if let Some(order) = &self.order {
            batch = batch.project(order)?;
        }
        if self.folders.is_empty() {
            return Ok(batch);
        }
        let (schema, mut columns, rows) = batch.into_parts();
        let mut fields = schema.fields().to_vec();
        for (place, name) in &self.folders {
            let column = folders::column(name, &self.file, 0..rows).expect("the folder is there");
            fields.insert(*place, Field::new(name, column.data_type().clone(), true).into());
            columns.insert(*place, column);
        }
        RecordBatch::try_new(Schema::new(fields).into(), columns)
    }
}

fn choose<'a>(
    schema: &SchemaDescriptor,
    file: &str,
    choice: &'a Choice,
) -> Result<Vec<Source<'a>>> {
    let names = || schema.root_schema().get_fields().iter().map(|field| field.name());
    let partition = Partition::of(file);
    let folder = |name: &'a str| partition.get(name).map(|_| Source::Folder(name));
    match choice {
        Choice::All => Ok((0..names().len()).map(Source::Stored).collect()),
        Choice::Named(wanted) => {
            let known = places(names());
            let find = |name: &'a String| {
                let stored = known.get(name).map(|&root| Source::Stored(root));
                stored.or_else(|| folder(name)).ok_or_else(|| no_column(name, names()))
            };
            wanted.iter().map(find).collect()
        }
        Choice::Fields(wanted) => {
            let stored = names().enumerate().filter(|(_, name)| wanted.contains(name));
            let folders = (wanted.iter())
                .filter_map(|&name| folder(name).filter(|_| names().all(|own| own != name)));
            let chosen: Vec<_> =
                stored.map(|(root, _)| Source::Stored(root)).chain(folders).collect();
            if chosen.is_empty() {
                return Err(no_column(wanted.first().unwrap_or(&""), names()));
            }
            Ok(chosen)
        }
    }
}

pub(super) fn places<'a>(
    names: impl ExactSizeIterator<Item = &'a str> + DoubleEndedIterator,
) -> Places {
    names.enumerate().rev().map(|(place, name)| (name.to_owned(), place)).collect()
}

pub(super) fn no_column<'a>(name: &str, present: impl ExactSizeIterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 40;
    let more = present.len().saturating_sub(SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let present: Vec<_> = present.take(SHOWN).collect();
    Error::invalid(format!("there is no column `{name}`: choose from {present:?}{more}"))
}
