//! What a stage is before it runs.

mod cardinality;
mod files;
mod label;
mod node;
mod outline;
mod properties;
mod rows;

pub use self::cardinality::Cardinality;
pub(crate) use self::{
    files::{FileId, Files, InnerCounts},
    label::Label,
    node::{Node, SourceFiles},
    outline::{Outline, RETIRED, View},
    properties::{Identity, Keys, Reliance, Variable, keys_by_place, places_by_key},
    rows::Rows,
};
