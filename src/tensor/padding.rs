//! What shape to pad to, and with what.

use super::PadValue;

/// How the arrays and `Vec`s in an element are padded: at the end of each axis, with zero, `false`
/// or the empty string unless another [`pad_value`](Self::pad_value) is given.
///
/// It applies to every such field that has no padding of its own. Numbers, strings and other
/// fields that have no axis are left alone.
///
/// ```
/// use tensorfeed::{Batch, Padding, ndarray::array, prelude::*};
/// # tensorfeed::__doctest(async {
/// let pairs = Dataset::from_items([(vec![1, 2, 3], vec![7]), (vec![4], vec![8, 9])]);
/// let padding = Padding::fixed([4]).field(1, Padding::longest().pad_value(-100));
/// let (inputs, labels) = pairs.padded_batch(Batch::new(2).padding(padding)).to_vec().await?.remove(0);
/// assert_eq!(inputs, array![[1, 2, 3, 0], [4, 0, 0, 0]]);
/// assert_eq!(labels, array![[7, -100], [8, 9]]);
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Padding {
    /// For the leading axes of an element.
    extents: Vec<Extent>,
    value: PadValue,
    /// Sorted by name.
    fields: Vec<(String, Padding)>,
}

#[derive(Clone, Copy, Debug)]
enum Extent {
    Fixed(usize),
    /// The longest in the batch, rounded up to a multiple of this.
    Multiple(usize),
}

impl Padding {
    /// Pads each axis to the longest in the batch. This is the default.
    pub fn longest() -> Self {
        Self { extents: Vec::new(), value: PadValue::blank(), fields: Vec::new() }
    }

    /// Pads the leading axes to these lengths, as in `[128]` or `[None, Some(80)]`. `None`, and any
    /// axis beyond those given, is the longest in the batch.
    ///
    /// Nothing is truncated: a batch with a longer element is an error.
    #[doc(alias = "padded_shapes")]
    pub fn fixed(shape: impl IntoIterator<Item: Into<Option<usize>>>) -> Self {
        let extent = |len: Option<usize>| len.map_or(Extent::Multiple(1), Extent::Fixed);
        Self {
            extents: shape.into_iter().map(|len| extent(len.into())).collect(),
            ..Self::longest()
        }
    }

    /// Pads the leading axes to the longest in the batch, rounded up to these multiples, as in `[8]`
    /// or `[32, 32]`.
    ///
    /// # Panics
    /// If a multiple is zero.
    #[track_caller]
    #[doc(alias = "pad_to_multiple_of")]
    pub fn multiple_of(multiples: impl IntoIterator<Item = usize>) -> Self {
        let multiples: Vec<_> = multiples.into_iter().collect();
        assert!(!multiples.contains(&0), "a multiple to pad to must be at least 1");
        Self { extents: multiples.into_iter().map(Extent::Multiple).collect(), ..Self::longest() }
    }

    /// Pads with `value`. One that does not fit a field's type ends the pass with an error.
    #[doc(alias = "padding_values")]
    pub fn pad_value(self, value: impl Into<PadValue>) -> Self {
        Self { value: value.into(), ..self }
    }

    /// Gives one field a padding of its own, which takes neither shape nor value from this one.
    ///
    /// `name` is a tuple's index, a map's key or a struct's field. For a field within a field, nest
    /// the calls. A name that the elements lack ends the pass with an error.
    #[allow(clippy::needless_pass_by_value)]
    pub fn field(mut self, name: impl ToString, padding: Self) -> Self {
        let name = name.to_string();
        match self.fields.binary_search_by(|(other, _)| other.cmp(&name)) {
            Ok(index) => self.fields[index].1 = padding,
            Err(index) => self.fields.insert(index, (name, padding)),
        }
        self
    }

    pub(super) fn fields(&self) -> &[(String, Self)] {
        &self.fields
    }

    pub(super) fn typed_value<T: 'static>(&self) -> Result<T, String> {
        self.value.get()
    }

    /// The number of axes that have been given a length or a multiple.
    pub(super) fn rank(&self) -> usize {
        self.extents.len()
    }

    pub(super) fn padded_len(&self, axis: usize, longest: usize) -> usize {
        match self.extents.get(axis) {
            Some(&Extent::Fixed(len)) => len,
            // No array is that long, so an overflow is reported as too large for memory.
            Some(&Extent::Multiple(step)) => {
                longest.checked_next_multiple_of(step).unwrap_or(usize::MAX)
            }
            None => longest,
        }
    }

    /// The most that a first axis of `len` is padded to, in any field.
    pub(crate) fn most_padded_len(&self, len: usize) -> usize {
        let fields = self.fields.iter().map(|(_, field)| field.most_padded_len(len));
        fields.fold(self.padded_len(0, len).max(len), usize::max)
    }

    /// The same, as if every field whose first axis is not fixed had a row of `len`.
    pub(crate) fn with_longest(&self, len: usize) -> Self {
        let first = Extent::Fixed(self.padded_len(0, len));
        let fields =
            self.fields.iter().map(|(name, field)| (name.clone(), field.with_longest(len)));
        Self {
            extents: [first].into_iter().chain(self.extents.iter().skip(1).copied()).collect(),
            value: self.value.clone(),
            fields: fields.collect(),
        }
    }

    /// About how many values even the shortest element is padded to.
    pub(crate) fn least_volume(&self) -> usize {
        let own = (0..self.rank()).map(|axis| self.padded_len(axis, 1));
        let fields = self.fields.iter().map(|(_, field)| field.least_volume());
        fields.fold(own.fold(1, usize::saturating_mul), usize::max)
    }

    /// The form that checkpoints store.
    pub(crate) fn describe(&self) -> String {
        let extents = self.extents.iter().map(|extent| match extent {
            Extent::Fixed(len) => len.to_string(),
            Extent::Multiple(1) => "longest".to_owned(),
            Extent::Multiple(step) => format!("{step}n"),
        });
        let shape: Vec<_> = extents.chain(["..".to_owned()]).collect();
        let mut text = format!("shape=[{}], pad={}", shape.join(", "), self.value.describe());
        for (name, field) in &self.fields {
            text += &format!(", {}=({})", name.as_bytes().escape_ascii(), field.describe());
        }
        text
    }
}

impl Default for Padding {
    fn default() -> Self {
        Self::longest()
    }
}
