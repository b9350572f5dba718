//! What a stage is before it runs.

mod files;
pub(super) mod node;
mod outline;
mod rows;
mod traits;

pub(crate) use self::{
    files::{FileId, Files, InnerCounts},
    node::{Node, SourceFiles},
    outline::{Label, Outline, RETIRED, View},
    rows::Rows,
    traits::{Identity, Keys, Reliance, Variable, keys_by_place, places_by_key},
};
