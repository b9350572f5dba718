//! What a mix picks its datasets by: given indexes, or weights that may have changed at a resume.

use crate::{
    Error, Result,
    engine::{Cursor, Setting, StageContext, keys_by_place, random::Draws},
};

pub(super) enum Picker {
    Given(Cursor<usize>),
    /// The weights that are still to be used, those in force last.
    Drawn(Draws, Vec<Weighting>),
}

impl Picker {
    pub(super) fn may_pick(&self, key: usize) -> bool {
        let Self::Drawn(_, weightings) = self else { return true };
        weightings.iter().any(|weighting| weighting.weights.iter().any(|&(of, _)| of == key))
    }
}

pub(super) struct Weighting {
    /// The position at which the next takes over.
    pub(super) until: u64,
    /// The key of each dataset whose weight is above 0, and that weight, in the user's order.
    pub(super) weights: Vec<(usize, f64)>,
}

impl Weighting {
    pub(super) fn all_from(
        position: u64,
        stage: &StageContext,
        present: &[f64],
    ) -> Result<Vec<Self>> {
        let earlier = stage.earlier().filter_map(|(until, setting)| match setting {
            Setting::Weights(bits) => {
                Some((until, bits.iter().map(|&w| f64::from_bits(w)).collect()))
            }
            _ => None,
        });
        let (mut all, mut from) = (Vec::new(), position);
        for (until, weights) in earlier.chain([(u64::MAX, present.to_vec())]) {
            if until <= from {
                continue;
            }
            if weights.len() != present.len() {
                return Err(Error::checkpoint(
                    "a corpus has been removed whose elements a later stage still holds: list it \
                     with a weight of 0 for longer",
                ));
            }
            let weights = keys_by_place(present).into_iter().zip(weights);
            all.insert(0, Self { until, weights: weights.filter(|&(_, w)| w > 0.0).collect() });
            from = until;
        }
        Ok(all)
    }
}
