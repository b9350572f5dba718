use std::task::{Context as TaskContext, Poll, ready};

use crate::{
    Cardinality::{Exact, Infinite, Unknown},
    Dataset, DatasetExt, ErrorKind, Result,
    engine::{Cursor, Flow, Items, Node, Opened, Plan, Polled, Run, each},
};

impl<T: Send + 'static> Dataset<T> {
    /// Pairs the items of two datasets until one of them ends.
    ///
    /// An error on either side takes the place of its pair, so later elements keep their partners.
    /// The function [`zip`](crate::zip) joins more than two.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let pairs = Dataset::range(0..9).zip(Dataset::from_items(['a', 'b']));
    /// assert_eq!(pairs.to_vec().await?, [(0, 'a'), (1, 'b')]);
    /// # Ok(()) });
    /// ```
    pub fn zip<U: Send + 'static>(self, other: impl DatasetExt<U>) -> Dataset<(T, U)> {
        let right = other.into_dataset().into_plan(self.outer_epoch());
        self.then(|left| zip_plans(left, right))
    }
}

fn zip_plans<T: Send + 'static, U: Send + 'static>(left: Plan<T>, right: Plan<U>) -> Plan<(T, U)> {
    let node = Node::new("zip", &[&left.node, &right.node]);
    let node = node.count(|inputs| match (inputs[0], inputs[1]) {
        (Exact(0), _) | (_, Exact(0)) => Exact(0),
        (Exact(left), Exact(right)) => Exact(left.min(right)),
        (Infinite, other) | (other, Infinite) => other,
        _ => Unknown,
    });
    let access = left.gather.clone().zip(right.gather.clone());
    let plan = Plan::new(node, move |cx, start| {
        let mut left = Cursor::new(cx.open(0, 0, &left, start));
        let mut right = Cursor::new(cx.open(1, 1, &right, start));
        let mut waiting = None;
        Ok(Opened::at(
            start,
            move |cx: &mut TaskContext<'_>, out: &mut Items<(T, U)>, max: usize| {
                let max = max.min(256);
                for wanted in (1..=max).rev() {
                    if waiting.is_none() {
                        let Poll::Ready(first) = left.poll_next(cx, wanted) else {
                            let _ = right.poll_ready(cx, wanted);
                            return Poll::Pending;
                        };
                        waiting = first?;
                    }
                    let second = match waiting {
                        Some(_) => ready!(right.poll_next(cx, wanted))?,
                        None => None,
                    };
                    match waiting.take().zip(second) {
                        Some((first, second)) => out.push(pair(first, second)),
                        None => return Poll::Ready(Ok(Flow::End)),
                    }
                }
                Poll::Ready(Ok(Flow::More))
            },
        ))
    });
    let Some((left, right)) = access else { return plan };
    plan.with_gather(move |cx, rows| {
        Ok(Box::new(gathered(left(cx, rows.clone())?, right(cx, rows)?)))
    })
}

/// Pairs two sides that have been asked for the same rows, and so are equally long.
fn gathered<T: Send, U: Send>(left: Box<dyn Run<T>>, right: Box<dyn Run<U>>) -> impl Run<(T, U)> {
    fn refill<T>(
        run: &mut Option<Box<dyn Run<T>>>,
        items: &mut Items<T>,
        cx: &mut TaskContext<'_>,
        max: usize,
    ) -> Polled {
        let Some(open) = run.as_mut().filter(|_| items.is_empty()) else {
            return Poll::Ready(Ok(if items.is_empty() { Flow::End } else { Flow::More }));
        };
        if ready!(open.poll_fill(cx, items, max))? == Flow::End {
            *run = None;
        }
        Poll::Ready(Ok(Flow::More))
    }
    let (mut left, mut right, mut firsts, mut seconds) = (Some(left), Some(right), vec![], vec![]);
    move |cx: &mut TaskContext<'_>, out: &mut Items<(T, U)>, max: usize| {
        let first = refill(&mut left, &mut firsts, cx, max)?;
        let second = refill(&mut right, &mut seconds, cx, max)?;
        let count = firsts.len().min(seconds.len()).min(max);
        out.extend(firsts.drain(..count).zip(seconds.drain(..count)).map(|(a, b)| pair(a, b)));
        let flows = [ready!(first), ready!(second)];
        Poll::Ready(Ok(if flows.contains(&Flow::End) { Flow::End } else { Flow::More }))
    }
}

fn pair<T, U>(left: Result<T>, right: Result<U>) -> Result<(T, U)> {
    match right {
        // Of two errors, the one that tells of lost data matters more.
        Err(error) if error.kind() == ErrorKind::DamagedFile => Err(error),
        right => Ok((left?, right?)),
    }
}

impl<A: Send + 'static, B: Send + 'static> Dataset<(A, B)> {
    /// The two halves of each pair, as datasets that stay aligned however they are read.
    ///
    /// Nothing is buffered between them: each runs the pipeline, with the same draws. So the
    /// pipeline must be ordered and repeatable, and an error appears in both.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let (small, large) = Dataset::range(0..3).map(|x| (x, x + 10)).unzip();
    /// assert_eq!(large.to_vec().await?, [10, 11, 12]);
    /// assert_eq!(small.to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    pub fn unzip(self) -> (Dataset<A>, Dataset<B>) {
        let copy = self.clone();
        (self.half("first", |pair| pair.0), copy.half("second", |pair| pair.1))
    }

    fn half<U: Send + 'static>(self, side: &str, pick: fn((A, B)) -> U) -> Dataset<U> {
        self.then(|input| {
            each(Node::new("unzip", &[&input.node]).params(side), input, move |cx| {
                cx.needs_order = Some("unzip");
                move |_, pair| Ok(pick(pair))
            })
        })
    }
}

/// Joins a tuple of two to eight datasets, or a `Vec` of any number, as [`Dataset::zip`] joins two.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// let rows = tensorfeed::zip((Dataset::range(0..2), Dataset::counter(5, 5), Dataset::once('a')));
/// assert_eq!(rows.to_vec().await?, [(0, 5, 'a')]);
/// # Ok(()) });
/// ```
pub fn zip<Z: Zip>(datasets: Z) -> Dataset<Z::Element> {
    datasets.join(Sealed)
}

/// Cannot be named outside the crate, so `Zip` cannot be implemented there.
#[derive(Debug)]
pub struct Sealed;

/// What [`zip`] accepts: a tuple or a `Vec` of datasets. The trait is sealed.
pub trait Zip {
    /// One element of each dataset.
    type Element;

    #[doc(hidden)]
    fn join(self, sealed: Sealed) -> Dataset<Self::Element>;
}

/// No datasets give no elements.
impl<T: Send + 'static> Zip for Vec<Dataset<T>> {
    type Element = Vec<T>;

    fn join(self, _: Sealed) -> Dataset<Vec<T>> {
        let mut datasets = self.into_iter();
        let Some(first) = datasets.next() else { return Dataset::range(0..0).map(|_| Vec::new()) };
        datasets.fold(first.map(|element| vec![element]), |rows, next| {
            rows.zip(next).map(|(mut row, element)| {
                row.push(element);
                row
            })
        })
    }
}

macro_rules! tuples {
    ($($nested:pat => $first:ident $first_type:ident $($rest:ident $type:ident)+;)+) => {$(
        impl<$first_type: Send + 'static, $($type: Send + 'static),+> Zip
            for (Dataset<$first_type>, $(Dataset<$type>),+)
        {
            type Element = ($first_type, $($type),+);

            fn join(self, _: Sealed) -> Dataset<Self::Element> {
                let ($first, $($rest),+) = self;
                $first$(.zip($rest))+.map(|$nested| ($first, $($rest),+))
            }
        }
    )+};
}

tuples! {
    (a, b) => a A b B;
    ((a, b), c) => a A b B c C;
    (((a, b), c), d) => a A b B c C d D;
    ((((a, b), c), d), e) => a A b B c C d D e E;
    (((((a, b), c), d), e), f) => a A b B c C d D e E f F;
    ((((((a, b), c), d), e), f), g) => a A b B c C d D e E f F g G;
    (((((((a, b), c), d), e), f), g), h) => a A b B c C d D e E f F g G h H;
}
