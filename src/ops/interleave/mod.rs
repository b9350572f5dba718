//! `interleave`, and `flat_map` and `flatten`, which are its cycle of one.

pub(crate) mod counts;
mod cycle;
mod opener;
mod options;
mod unordered;

use std::sync::Arc;

pub use self::options::Interleave;
use self::{
    cycle::Cycle,
    opener::{Make, Opener},
    unordered::Unordered,
};
use super::map::MOVE_TO_WORKERS;
use crate::{
    Dataset, DatasetExt,
    engine::{Cursor, Keys, Node, Opened, Plan},
};

impl<T: Send + 'static> Dataset<T> {
    /// All the items of `f(element)` for each element in turn. `f` returns a dataset or any
    /// fallible stream. The next file opens before the one in hand ends.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let counts = Dataset::range(1..4).flat_map(|n| Dataset::range(0..n));
    /// assert_eq!(counts.to_vec().await?, [0, 0, 1, 0, 1, 2]);
    /// # Ok(()) });
    /// ```
    pub fn flat_map<U: Send + 'static, S: DatasetExt<U>>(
        self,
        f: impl Fn(T) -> S + Send + Sync + 'static,
    ) -> Dataset<U> {
        let make = Arc::new(move |element| f(element).into_dataset());
        self.then(|input| plan(input, None, make))
    }

    /// Joins a dataset of datasets or streams. For a dataset of `Vec`s or arrays, use
    /// [`unbatch`](DatasetExt::unbatch).
    pub fn flatten<U: Send + 'static>(self) -> Dataset<U>
    where
        T: DatasetExt<U>,
    {
        self.flat_map(|inner| inner)
    }
}

pub(crate) fn interleave<T: Send + 'static, U: Send + 'static, S: DatasetExt<U>>(
    input: Dataset<T>,
    options: Interleave,
    f: impl Fn(T) -> S + Send + Sync + 'static,
) -> Dataset<U> {
    let make = Arc::new(move |element| f(element).into_dataset());
    input.then(|input| plan(input, Some(options), make))
}

fn plan<T: Send + 'static, U: Send + 'static>(
    input: Plan<T>,
    options: Option<Interleave>,
    make: Make<T, U>,
) -> Plan<U> {
    let node = match options {
        Some(Interleave { cycle, block, unordered }) => Node::new("interleave", &[&input.node])
            .params(format!("cycle={cycle}, block={block}"))
            .unordered_if(unordered),
        None => Node::new("flat_map", &[&input.node]).advice(MOVE_TO_WORKERS),
    };
    // What the inner datasets will do is not known yet.
    let node = node.uncounted().fallible_if(true).keyed_by(Keys::Inner);
    let mut node = counts::counted(node, &input, &make);
    node.background = true;
    let spawns = options.is_some();
    let options = options.unwrap_or(Interleave::cycle(1).block(usize::MAX));
    Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        let outer = stage.with(|stage| stage.end_signal = None).input(&input, mark.input(0).from);
        let opener = Opener::new(stage, Cursor::new(outer), make.clone(), spawns);
        Ok(match options.unordered {
            true => Opened::at(0, Unordered::new(options, opener, marker)),
            false => Opened::at(mark.at, Cycle::new(options, opener, marker, mark)),
        })
    })
}
