//! The argument of `pack` and `packed_batch`.

use std::collections::BTreeMap;

use crate::{PadValue, Padding};

/// What [`Packing::whole`] does with a sequence that is longer than a row. The
/// [stats](crate::Stats::cut_sequences) count those that are cut or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlong {
    /// Cuts it into pieces of a row's length and a shorter last one, each a segment of its own.
    Split,
    /// Keeps as much of its start as fills a row.
    Truncate,
    /// Leaves it out.
    Drop,
    /// Yields a bad-element error for it, and goes on.
    Error,
}

/// How [`pack`](crate::DatasetExt::pack) and [`packed_batch`](crate::DatasetExt::packed_batch) fill
/// their rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct Packing {
    pub(super) row_len: usize,
    /// `None` if any sequence may be cut.
    pub(super) overlong: Option<Overlong>,
    pub(super) open_rows: usize,
    pub(super) best_fit: bool,
    pad: PadValue,
    field_pads: BTreeMap<String, PadValue>,
    pub(super) drop_remainder: bool,
}

impl Packing {
    /// Lays the sequences end to end and cuts after every `row_len` tokens. No token is lost, only
    /// the last row is padded, and the rest of a cut sequence is a new segment in the next row.
    ///
    /// # Panics
    /// If `row_len` is zero.
    #[track_caller]
    pub fn concatenated(row_len: usize) -> Self {
        assert!(row_len > 0, "a row's length must be at least 1");
        Self {
            row_len,
            overlong: None,
            open_rows: 1,
            best_fit: false,
            pad: PadValue::blank(),
            field_pads: BTreeMap::new(),
            drop_remainder: false,
        }
    }

    /// Keeps each sequence of up to `row_len` tokens in one piece. One that does not fit starts the
    /// next row, and the last row is padded. `overlong` says what happens to a longer one.
    ///
    /// # Panics
    /// If `row_len` is zero.
    #[track_caller]
    pub fn whole(row_len: usize, overlong: Overlong) -> Self {
        Self { overlong: Some(overlong), ..Self::concatenated(row_len) }
    }

    /// Fills up to `count` rows at a time, which needs less padding and reorders the sequences.
    /// Each goes into the first row that has room, and when none has, all are yielded. The default
    /// is 1. Concatenated rows have no gaps to fill, so it changes nothing for them.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    #[doc(alias = "num_packing_bins")]
    pub fn open_rows(self, count: usize) -> Self {
        assert!(count > 0, "the number of open rows must be at least 1");
        Self { open_rows: self.overlong.map_or(1, |_| count), ..self }
    }

    /// Puts each sequence into the [open row](Self::open_rows) that it leaves the least room in,
    /// and not into the first that has room.
    ///
    /// ```
    /// # use tensorfeed::{Overlong, Packing, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 1], vec![2, 2, 2], vec![3], vec![4, 4]]);
    /// let packing = Packing::whole(4, Overlong::Error).open_rows(2).best_fit();
    /// let batches = sentences.packed_batch(packing, 8).to_vec().await?;
    /// assert_eq!(batches, [array![[1, 1, 4, 4], [2, 2, 2, 3]]]);
    /// # Ok(()) });
    /// ```
    pub fn best_fit(self) -> Self {
        Self { best_fit: true, ..self }
    }

    /// Pads with this token instead of zero, in every field that has no
    /// [value of its own](Self::field_pad_value).
    pub fn pad_value(self, value: impl Into<PadValue>) -> Self {
        Self { pad: value.into(), ..self }
    }

    /// Pads one field with this value, as [`packed_batch`](crate::DatasetExt::packed_batch) shows.
    ///
    /// `name` is a tuple's index or a struct's field. One that the elements lack ends the pass with an
    /// error.
    #[allow(clippy::needless_pass_by_value)]
    pub fn field_pad_value(mut self, name: impl ToString, value: impl Into<PadValue>) -> Self {
        self.field_pads.insert(name.to_string(), value.into());
        self
    }

    /// Drops the last row of a pass unless it is full.
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }
    }

    /// The pad values. Its shapes mean nothing.
    pub(super) fn padding(&self) -> Padding {
        let with = |value: &PadValue| Padding::longest().pad_value(value.clone());
        let fields = self.field_pads.iter();
        fields.fold(with(&self.pad), |all, (name, value)| all.field(name, with(value)))
    }

    /// The pad values, in the form that checkpoints store.
    pub(super) fn describe_padding(&self) -> String {
        self.field_pads.iter().fold(format!("pad={}", self.pad.describe()), |all, (name, value)| {
            format!("{all}, {}=({})", name.as_bytes().escape_ascii(), value.describe())
        })
    }

    /// What decides the rows, in the form that checkpoints store.
    pub(super) fn describe(&self) -> String {
        let mode = match self.overlong {
            None => "concatenated",
            Some(Overlong::Split) => "overlong=split",
            Some(Overlong::Truncate) => "overlong=truncate",
            Some(Overlong::Drop) => "overlong=drop",
            Some(Overlong::Error) => "overlong=error",
        };
        let remainder = if self.drop_remainder { ", drop_remainder" } else { "" };
        let fit = if self.best_fit && self.open_rows > 1 { ", best_fit" } else { "" };
        format!("len={}, {mode}, open_rows={}{fit}{remainder}", self.row_len, self.open_rows)
    }
}
