//! What a stage is before it runs.

mod files;
pub(super) mod node;
mod rows;

pub(crate) use self::{
    files::{FileId, Files},
    node::{Node, SourceFiles},
    rows::Rows,
};
