//! One file for each operator.

pub(crate) mod continued;
