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
        weightings.iter().flat_map(|weighting| &weighting.shares).any(|share| share.key == key)
    }
}

pub(super) struct Weighting {
    /// The position at which the next takes over.
    pub(super) until: u64,
    /// The datasets whose weight is above 0, in the user's order.
    shares: Vec<Share>,
}

struct Share {
    key: usize,
    weight: f64,
    /// In a mix by size: how far it is behind its share of all that these weights have given.
    owed: f64,
}

impl Weighting {
    /// `owed` is what [`Self::owed`] gave at `position`.
    pub(super) fn all_from(
        position: u64,
        owed: &[u64],
        stage: &StageContext,
        present: &[f64],
    ) -> Result<Vec<Self>> {
        let earlier = stage.earlier().filter_map(|(until, setting)| match setting {
            Setting::Weights(bits) => {
                Some((until, bits.iter().map(|&w| f64::from_bits(w)).collect()))
            }
            _ => None,
        });
        let (mut all, mut from, mut owed) = (Vec::new(), position, owed.iter());
        for (until, weights) in earlier.chain([(u64::MAX, present.to_vec())]) {
            if until > from {
                if weights.len() != present.len() {
                    return Err(Error::checkpoint(
                        "a corpus has been removed whose elements a later stage still holds: list \
                         it with a weight of 0 for longer",
                    ));
                }
                let live =
                    keys_by_place(present).into_iter().zip(weights).filter(|&(_, w)| w > 0.0);
                let shares = live.map(|(key, weight)| Share {
                    key,
                    weight,
                    owed: owed.next().copied().map_or(0.0, f64::from_bits),
                });
                all.insert(0, Self { until, shares: shares.collect() });
                from = until;
            }
            // New weights start even.
            if until >= position {
                owed = [].iter();
            }
        }
        Ok(all)
    }

    /// Draws by weight among the datasets that are open and not ahead of their share.
    pub(super) fn pick(&self, fraction: f64, is_open: impl Fn(usize) -> bool) -> Option<usize> {
        let open = self.shares.iter().filter(|share| is_open(share.key));
        // All can be ahead, once one that was behind has ended.
        let least = open.clone().map(|share| share.owed).fold(f64::MIN, f64::max).min(0.0);
        let mut due = open.filter(|share| share.owed >= least);
        let mut left = fraction * due.clone().map(|share| share.weight).sum::<f64>();
        let picked = due.clone().find(|share| {
            left -= share.weight;
            left < 0.0
        });
        picked.or_else(|| due.next_back()).map(|share| share.key)
    }

    /// Notes that the dataset with this `key` has given an element of this `size`.
    pub(super) fn charge(&mut self, key: usize, size: f64, is_open: impl Fn(usize) -> bool) {
        let open = self.shares.iter().filter(|share| is_open(share.key));
        let total: f64 = open.map(|share| share.weight).sum();
        for share in self.shares.iter_mut().filter(|share| is_open(share.key)) {
            share.owed += size * (share.weight / total) - if share.key == key { size } else { 0.0 };
        }
    }

    /// The form that marks store. It is empty while all are even, and once these weights have ended.
    pub(super) fn owed(&self, position: u64) -> Vec<u64> {
        let counts = position < self.until && self.shares.iter().any(|share| share.owed != 0.0);
        self.shares.iter().filter(|_| counts).map(|share| share.owed.to_bits()).collect()
    }
}
