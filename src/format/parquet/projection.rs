//! The columns that are read of a file.

use std::sync::Arc;

use foldhash::HashMap;
use parquet::{
    arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels},
    schema::types::SchemaDescriptor,
};

use super::contain;
use crate::{Error, Result};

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

pub(super) struct Projection {
    pub(super) levels: FieldLevels,
    /// The stored columns that make up the chosen ones, in the file's order.
    pub(super) leaves: Vec<usize>,
    /// For each chosen column, its place among the decoded ones, unless that is its own.
    pub(super) order: Option<Vec<usize>>,
    pub(super) places: Arc<Places>,
}

impl Projection {
    pub(super) fn new(schema: &SchemaDescriptor, choice: &Choice) -> Result<Self> {
        let fields = schema.root_schema().get_fields();
        let names = || fields.iter().map(|field| field.name());
        let chosen: Vec<_> = match choice {
            Choice::All => (0..fields.len()).collect(),
            Choice::Named(wanted) => {
                let known = places(names());
                let find = |name| known.get(name).copied().ok_or_else(|| no_column(name, names()));
                wanted.iter().map(String::as_str).map(find).collect::<Result<_>>()?
            }
            Choice::Fields(wanted) => {
                let known = names().enumerate().filter(|(_, name)| wanted.contains(name));
                let chosen: Vec<_> = known.map(|(index, _)| index).collect();
                if chosen.is_empty() {
                    return Err(no_column(wanted.first().unwrap_or(&""), names()));
                }
                chosen
            }
        };
        let places = Arc::new(places(chosen.iter().map(|&root| fields[root].name())));
        let mut sorted = chosen.clone();
        sorted.sort_unstable();
        let place = |root| sorted.partition_point(|other| other < root);
        let order = (sorted != chosen).then(|| chosen.iter().map(place).collect());
        let mask = ProjectionMask::roots(schema, sorted);
        let leaves = (0..schema.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
        let levels = contain(|| parquet_to_arrow_field_levels(schema, mask, None))?;
        Ok(Self { levels, leaves, order, places })
    }
}

fn places<'a>(names: impl ExactSizeIterator<Item = &'a str> + DoubleEndedIterator) -> Places {
    names.enumerate().rev().map(|(place, name)| (name.to_owned(), place)).collect()
}

pub(super) fn no_column<'a>(name: &str, present: impl ExactSizeIterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 40;
    let more = present.len().saturating_sub(SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let present: Vec<_> = present.take(SHOWN).collect();
    Error::invalid(format!("there is no column `{name}`: choose from {present:?}{more}"))
}
