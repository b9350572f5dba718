//! One file for each operator.

pub(crate) mod batching;
pub(crate) mod continued;
