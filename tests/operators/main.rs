//! The operators, and the rules of order, errors and tasks that they all keep.

mod checked;
#[path = "../support/checker.rs"]
mod checker;
