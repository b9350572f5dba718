//! Jobs that run on several ranks.

mod lanes;
mod launcher;
mod merge;
mod rank;

pub use self::{lanes::Lanes, rank::Rank};
