//! What a resume must know of a stage to take a changed pipeline.

use std::sync::Arc;

/// How checkpoints and caches see a stage.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Identity {
    /// By its name and parameters.
    #[default]
    Own,
    /// As a `map`, wherever its closure runs.
    Map,
    /// Not at all. It keeps every position, and shares its input's log.
    Unseen,
    /// It goes on with a pass that had begun. Only that pass's log shows it.
    Continuation,
}

/// What the keys of a stage's inputs stand for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Keys {
    /// Places among its inputs.
    #[default]
    Inputs,
    /// Passes over its one input, each in another epoch, from this one on.
    Passes { first_epoch: u64 },
    /// The same pass over its one input, again and again.
    Rereads,
    /// 0 is its input, and the rest are inner datasets.
    Inner,
}

impl Keys {
    /// The place of the input with this key, unless it is an inner dataset.
    pub(crate) fn input(self, key: u64) -> Option<usize> {
        match self {
            Self::Inputs => key.try_into().ok(),
            Self::Passes { .. } | Self::Rereads => Some(0),
            Self::Inner => (key == 0).then_some(0),
        }
    }
}

/// The parameter of a stage that may differ after a resume.
#[derive(Clone)]
pub(crate) enum Variable {
    BatchSizes,
    /// The batch size of an earlier stage, which this one only names.
    NamedBatchSize,
    Count(u64),
    /// In the user's order, zeros included.
    Weights(Arc<[f64]>),
}

/// For each key of a mix, the place of its weight. Corpora of weight 0 have the last keys.
pub(crate) fn places_by_key(weights: &[f64]) -> Vec<usize> {
    let mut places = Vec::from_iter(0..weights.len());
    places.sort_by_key(|&place| weights[place] == 0.0);
    places
}

/// The inverse of `places_by_key`.
pub(crate) fn keys_by_place(weights: &[f64]) -> Vec<usize> {
    let mut keys = vec![0; weights.len()];
    places_by_key(weights).into_iter().enumerate().for_each(|(key, place)| keys[place] = key);
    keys
}

/// What a stage takes for granted of a pass over its input, so that it cannot change in mid-pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reliance {
    /// Other ranks see the same order.
    SharedOrder,
    /// Another dataset sees the same order.
    Order,
    Count,
    Elements,
}
