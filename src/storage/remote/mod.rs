//! Files that a network lies in front of.
//!
//! From the top down: `ahead` decides which ranges to ask for within the `budget`, `fetch` looks in
//! the `cache`, `transfer` retries and hedges one range, and `bucket` or `web` sends one request.
//! A bucket's requests pass through its `client` and the `connector`. The `hub` lists datasets, and reads
//! through `web`. `diagnosis` words each `failure`, and `outage` says when to try again.

mod ahead;
mod bucket;
mod budget;
mod cache;
mod cause;
mod client;
mod cloud;
mod connections;
mod connector;
mod diagnosis;
mod failure;
mod fetch;
mod hub;
mod latency;
mod list;
mod options;
mod outage;
mod pages;
mod parts;
#[cfg(feature = "aws-profile")]
mod profile;
mod redirects;
mod refusal;
mod reply;
mod shares;
mod silence;
mod transfer;
mod web;

pub(super) use self::{
    ahead::Ahead,
    budget::Budget,
    cache::Cache,
    connections::Connections,
    fetch::Fetcher,
    list::{list, list_prefix},
    options::check_option,
    parts::{Parts, remove},
    redirects::KeptTarget,
};
