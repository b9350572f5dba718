use std::ops::Range;

use super::in_memory;
use crate::{
    Cardinality, Dataset,
    engine::{Node, Plan},
};

impl Dataset<i64> {
    /// The numbers of a range.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(2..5).to_vec().await?, [2, 3, 4]);
    /// # Ok(()) });
    /// ```
    pub fn range(range: Range<i64>) -> Self {
        Self::range_step(range.start, range.end, 1)
    }

    /// `start`, `start + step` and so on, up to but without `stop`. `step` may be negative.
    ///
    /// # Panics
    /// If `step` is 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range_step(5, 0, -2).to_vec().await?, [5, 3, 1]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn range_step(start: i64, stop: i64, step: i64) -> Self {
        assert!(step != 0, "the step of a range must not be 0");
        let ascending = step > 0;
        let distance = if (start < stop) == ascending { start.abs_diff(stop) } else { 0 };
        let node = Node::new("range", &[]).params(format!("{start}, {stop}, {step}"));
        Self::from_plan(numbers(node, distance.div_ceil(step.unsigned_abs()), start, step))
    }

    /// `start`, `start + step` and so on without end, wrapping around on overflow.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::counter(10, 5).take(3).to_vec().await?, [10, 15, 20]);
    /// # Ok(()) });
    /// ```
    pub fn counter(start: i64, step: i64) -> Self {
        let node = Node::new("counter", &[]).params(format!("{start}, {step}"));
        let mut plan = numbers(node, u64::MAX, start, step);
        plan.node = Node::clone(&plan.node).count(|_| Cardinality::Infinite).into();
        plan.read_rows = None;
        Self::from_plan(plan)
    }
}

fn numbers(node: Node, len: u64, start: i64, step: i64) -> Plan<i64> {
    in_memory(node, len, usize::MAX, move |row| {
        Ok(start.wrapping_add((row as i64).wrapping_mul(step)))
    })
}
