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
    /// In a mix by size: a running mean of the sizes, by which a dataset may be ahead and still be
    /// drawn. With no such slack, the second draw would always go to a dataset of little weight.
    slack: f64,
}

struct Share {
    key: usize,
    weight: f64,
    /// In a mix by size: how far it is behind its share of all that these weights have given.
    owed: f64,
}

impl Weighting {
    /// `balance` is what [`Self::balance`] gave at `position`.
    pub(super) fn all_from(
        position: u64,
        balance: &[u64],
        stage: &StageContext,
        present: &[f64],
    ) -> Result<Vec<Self>> {
        let earlier = stage.earlier().filter_map(|(until, setting)| match setting {
            Setting::Weights(bits) => {
                Some((until, bits.iter().map(|&w| f64::from_bits(w)).collect()))
            }
            _ => None,
        });
        let (mut all, mut from, mut balance) = (Vec::new(), position, balance.iter());
        for (until, weights) in earlier.chain([(u64::MAX, present.to_vec())]) {
            // New weights start even, so the balance is lost with any that end right here.
            if until == position {
                balance = [].iter();
            }
            if until <= from {
                continue;
            }
            if weights.len() != present.len() {
                return Err(Error::checkpoint(
                    "a corpus has been removed whose elements a later stage still holds: list it \
                     with a weight of 0 for longer",
                ));
            }
            let live = keys_by_place(present).into_iter().zip(weights).filter(|&(_, w)| w > 0.0);
            let mut words = std::mem::take(&mut balance).copied();
            let mut next = || words.next().map_or(0.0, f64::from_bits);
            let slack = next();
            let shares = live.map(|(key, weight)| Share { key, weight, owed: next() }).collect();
            all.insert(0, Self { until, shares, slack });
            from = until;
        }
        Ok(all)
    }

    /// Draws by weight among the datasets that are open and not too far ahead of their share.
    pub(super) fn pick(&self, fraction: f64, is_open: impl Fn(usize) -> bool) -> Option<usize> {
        let open = self.shares.iter().filter(|share| is_open(share.key));
        let least = match self.slack {
            // Nothing has been charged, as in every mix that is not by size.
            0.0 => f64::MIN,
            // All can be ahead, once one that was behind has ended.
            slack => open.clone().map(|share| share.owed).fold(f64::MIN, f64::max).min(-slack),
        };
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
        self.slack = if self.slack == 0.0 { size } else { self.slack + (size - self.slack) / 16.0 };
        let open = self.shares.iter().filter(|share| is_open(share.key));
        let total: f64 = open.map(|share| share.weight).sum();
        for share in self.shares.iter_mut().filter(|share| is_open(share.key)) {
            share.owed += size * (share.weight / total) - if share.key == key { size } else { 0.0 };
        }
    }

    /// The form that marks store. It is empty until the first charge, and once these weights have ended.
    pub(super) fn balance(&self, position: u64) -> Vec<u64> {
        let all = [self.slack].into_iter().chain(self.shares.iter().map(|share| share.owed));
        all.filter(|_| self.slack > 0.0 && position < self.until).map(f64::to_bits).collect()
    }
}
