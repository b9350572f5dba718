//! The function `zip`, as a fold of the method.

use crate::Dataset;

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

/// What [`zip()`] accepts: a tuple or a `Vec` of datasets. The trait is sealed.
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
