//! Choosing columns to read into arrays.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use super::{Column, Value};

/// Reads chosen columns from a batch of rows straight into an array of shape `(rows, columns)`.
///
/// This is the fast way through a table: call [`parse`](Self::parse) in a `try_par_map` after
/// `batch`. Names are looked up in each row's own header, so files may order their columns
/// differently. Add a [`label`](Self::label) or [`classes`](Self::classes) to get a second array.
///
/// ```
/// use tensorfeed::{csv, ndarray::array};
///
/// let reader = csv::Reader::new().names(["id", "height", "weight", "label"]);
/// let rows = [reader.parse_line("a,1.5,60,1")?, reader.parse_line("b,1.75,,0")?];
///
/// let columns = csv::Columns::<f32>::new(["height", "weight"])
///     .default_for("weight", 70.0)
///     .label::<i64>("label");
/// let (features, labels) = columns.parse(&rows)?;
/// assert_eq!(features, array![[1.5, 60.0], [1.75, 70.0]]);
/// assert_eq!(labels, array![1, 0]);
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[doc(alias("decode_csv", "make_csv_dataset", "select_cols"))]
#[derive(Clone, Debug)]
#[must_use]
pub struct Columns<X> {
    pub(super) choice: Choice,
    pub(super) default: Option<X>,
    pub(super) defaults: Vec<(Column, X)>,
}

#[derive(Clone, Debug)]
pub(super) enum Choice {
    These(Vec<Column>),
    /// With the names that the first rows had, which all others must have too.
    Except(Vec<Column>, Arc<OnceLock<Vec<String>>>),
}

impl<X: Value> Columns<X> {
    /// These columns, in this order: names such as `["age", "fare"]`, or positions such as `0..4`.
    pub fn new(columns: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self::of(Choice::These(columns.into_iter().map(Into::into).collect()))
    }

    /// Every column but the label, in the file's order.
    ///
    /// No file's order is more right than another's, so rows whose columns differ from the first
    /// ones parsed end the pass with an error. Name the columns to read such files together.
    pub fn all() -> Self {
        Self::all_except::<usize>([])
    }

    /// As [`all`](Self::all), without these columns.
    pub fn all_except<C: Into<Column>>(columns: impl IntoIterator<Item = C>) -> Self {
        Self::of(Choice::Except(columns.into_iter().map(Into::into).collect(), Arc::default()))
    }

    fn of(choice: Choice) -> Self {
        Self { choice, default: None, defaults: Vec::new() }
    }

    /// The value for a cell that is empty or marks a [missing](super::Reader::missing) value, in
    /// any column but the label. Without a default, such a cell is an error.
    #[doc(alias = "record_defaults")]
    pub fn default(mut self, value: X) -> Self {
        self.default = Some(value);
        self
    }

    /// The [`default`](Self::default) for one of the chosen columns.
    pub fn default_for(mut self, column: impl Into<Column>, value: X) -> Self {
        self.defaults.push((column.into(), value));
        self
    }

    /// Also reads a column of numbers, into an array of its own.
    #[doc(alias = "label_name")]
    pub fn label<Y: Value>(self, column: impl Into<Column>) -> Labeled<X, Y> {
        Labeled {
            features: self,
            label: Label { column: column.into(), default: None, classes: None },
        }
    }

    /// Also reads a column of class names, each as its position in `names`.
    ///
    /// Spaces around a cell are ignored, and so is its letter case unless two classes differ only
    /// in that. Any other text is an error.
    ///
    /// # Panics
    ///
    /// If a name is listed twice.
    #[track_caller]
    pub fn classes(
        self,
        column: impl Into<Column>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Labeled<X, i64> {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let mut values = HashMap::new();
        for (name, value) in names.iter().zip(0..) {
            assert!(values.insert(name.clone(), value).is_none(), "class {name:?} is listed twice");
        }
        let mut labeled = self.label(column);
        labeled.label.classes = Some(Classes { names, values });
        labeled
    }
}

/// [`Columns`] of features, and a label that is read apart from them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Labeled<X, Y> {
    pub(super) features: Columns<X>,
    pub(super) label: Label<Y>,
}

#[derive(Clone, Debug)]
pub(super) struct Label<Y> {
    pub(super) column: Column,
    pub(super) default: Option<Y>,
    pub(super) classes: Option<Classes<Y>>,
}

#[derive(Clone, Debug)]
pub(super) struct Classes<Y> {
    pub(super) names: Vec<String>,
    pub(super) values: HashMap<String, Y>,
}

impl<X: Value, Y: Value> Labeled<X, Y> {
    /// The label for a cell that is empty or marks a missing value, which is otherwise an error.
    pub fn default_label(mut self, value: Y) -> Self {
        self.label.default = Some(value);
        self
    }
}
