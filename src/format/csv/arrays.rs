//! Splitting and parsing a batch of rows in one pass over their bytes.

use std::sync::Arc;

use memchr::memchr;
use ndarray::{Array1, Array2};

use super::{
    Columns, Row, Value,
    columns::{Choice, Classes, Label},
    de::choose,
    header::{fold, list},
    split::as_text,
};
use crate::{
    Error, Result,
    engine::{warm, warm_head},
    format::text::excerpt,
};

pub(super) fn parse<X: Value, Y: Value>(
    columns: &Columns<X>,
    label: Option<&Label<Y>>,
    rows: &[Row],
) -> Result<(Array2<X>, Array1<Y>)> {
    let mut width = match &columns.choice {
        Choice::These(chosen) => chosen.len(),
        Choice::Except(_, seen) => seen.get().map_or(0, Vec::len),
    };
    let mut features = Vec::new();
    let mut labels = Vec::with_capacity(if label.is_some() { rows.len() } else { 0 });
    let mut plans: Vec<(&Row, Plan<X>)> = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if index % WARM_ROWS == 0 {
            warm_rows(&rows[index..rows.len().min(index + WARM_ROWS)]);
        }
        // Rows from no file have no other place to be named by.
        let place = |e: Error| if row.file().is_none() { e.with_record(index as u64) } else { e };
        let known = (plans.iter())
            .position(|(like, _)| {
                Arc::ptr_eq(like.header(), row.header()) && like.width == row.width
            })
            .or_else(|| plans.iter().position(|(like, _)| row.line == 0 && is_alike(like, row)));
        if known.is_none() {
            plans.push((row, Plan::new(columns, label, row).map_err(|e| place(row.place(e)))?));
        }
        let plan = &plans[known.unwrap_or(plans.len() - 1)].1;
        if index == 0 {
            width = plan.defaults.len();
            features = vec![X::default(); rows.len() * width];
        }
        let out = &mut features[index * width..][..width];
        plan.read(row, out, label, &mut labels).map_err(place)?;
    }
    let features = Array2::from_shape_vec((rows.len(), width), features);
    Ok((
        features.map_err(|e| Error::invalid("the batch is too large").with_source(e))?,
        labels.into(),
    ))
}

const WARM_ROWS: usize = 64;

/// After a shuffle, waiting for each row in turn took as long as parsing it.
fn warm_rows(rows: &[Row]) {
    // A row's place is known only once its group's first bytes have arrived.
    rows.iter().for_each(|row| warm(Arc::as_ptr(&row.group)));
    rows.iter().for_each(|row| warm_head(row.bytes(), 256));
}

/// Whether one plan serves both rows, though their headers were made apart.
fn is_alike(a: &Row, b: &Row) -> bool {
    let mark = |row: &Row| row.header().notation.plain_mark();
    a.width == b.width && a.names() == b.names() && mark(a) == mark(b)
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Skip,
    Feature(usize),
    Label,
}

/// Where each field goes, for the rows of one file.
struct Plan<X> {
    /// Ends at the last field that is needed.
    targets: Vec<Target>,
    /// One for each feature.
    defaults: Vec<Option<X>>,
    mark: Option<u8>,
}

impl<X: Value> Plan<X> {
    fn new<Y>(columns: &Columns<X>, label: Option<&Label<Y>>, row: &Row) -> Result<Self> {
        let (header, width) = (row.header(), row.width as usize);
        let mut targets = vec![Target::Skip; width];
        if let Some(label) = label {
            targets[header.find(&label.column, width)?] = Target::Label;
        }
        let positions = match &columns.choice {
            Choice::These(chosen) => {
                chosen.iter().map(|c| header.find(c, width)).collect::<Result<_>>()?
            }
            Choice::Except(left_out, seen) => {
                let mut wanted: Vec<_> =
                    targets.iter().map(|&target| target == Target::Skip).collect();
                for column in left_out {
                    wanted[header.find(column, width)?] = false;
                }
                let positions: Vec<_> = (0..width).filter(|&position| wanted[position]).collect();
                check_same_columns(row, &positions, seen)?;
                positions
            }
        };
        for (index, &position) in positions.iter().enumerate() {
            let role = match std::mem::replace(&mut targets[position], Target::Feature(index)) {
                Target::Skip => continue,
                Target::Feature(_) => "chosen twice",
                Target::Label => "both the label and a feature",
            };
            let column = header.describe(position);
            return Err(Error::invalid(format!("{column} is {role}; choose each column once")));
        }
        let mut defaults = vec![columns.default; positions.len()];
        for (column, value) in &columns.defaults {
            let Target::Feature(index) = targets[header.find(column, width)?] else {
                return Err(Error::invalid(format!(
                    "column {column} has a default, but is not one of the features"
                )));
            };
            defaults[index] = Some(*value);
        }
        targets.truncate(
            targets.iter().rposition(|&target| target != Target::Skip).map_or(0, |last| last + 1),
        );
        Ok(Self { targets, defaults, mark: header.notation.plain_mark() })
    }

    #[inline]
    fn read<Y: Value>(
        &self,
        row: &Row,
        out: &mut [X],
        label: Option<&Label<Y>>,
        labels: &mut Vec<Y>,
    ) -> Result<()> {
        let (mut rest, separator) = (row.bytes(), row.separator);
        // A mark that is also the separator would run two fields together.
        let mark = self.mark.filter(|&mark| mark != separator && !is_in_numbers(separator));
        for (position, target) in self.targets.iter().enumerate() {
            let len = match (*target, label) {
                (Target::Feature(index), _) => {
                    let (value, len) = match plain(rest, mark, separator) {
                        Some(found) => found,
                        None => other(row, position, rest, self.defaults[index], FEATURE_DEFAULT)?,
                    };
                    out[index] = value;
                    len
                }
                (Target::Label, Some(label)) => {
                    let (value, len) = match &label.classes {
                        Some(classes) => class(row, position, rest, classes, label.default)?,
                        None => match plain(rest, mark, separator) {
                            Some(found) => found,
                            None => other(row, position, rest, label.default, LABEL_DEFAULT)?,
                        },
                    };
                    labels.push(value);
                    len
                }
                _ => field(rest, separator).len(),
            };
            rest = rest.get(len + 1..).unwrap_or_default();
        }
        Ok(())
    }
}

fn is_in_numbers(byte: u8) -> bool {
    matches!(byte, b'-' | b'+') || byte.is_ascii_alphanumeric()
}

/// Stops `Columns::all` from mixing up columns that files order differently.
fn check_same_columns(
    row: &Row,
    positions: &[usize],
    seen: &std::sync::OnceLock<Vec<String>>,
) -> Result<()> {
    let name = |&position: &usize| match row.names() {
        Some(names) if names[position].is_empty() => Err(Error::invalid(format!(
            "column {position} has no name, like the index that pandas and R write; leave it out \
             with `Columns::all_except([{position}])`, or choose columns with `Columns::new`"
        ))),
        Some(names) => Ok(names[position].clone()),
        None => Ok(position.to_string()),
    };
    let names = positions.iter().map(name).collect::<Result<Vec<_>>>()?;
    let first = seen.get_or_init(|| names.clone());
    if first.len() == names.len()
        && first.iter().zip(&names).all(|(a, b)| a == b || fold(a) == fold(b))
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the {} columns here ({}) are not the {} of other rows ({}); choose the columns by name \
         with `Columns::new`",
        names.len(),
        list(&names),
        first.len(),
        list(first),
    )))
}

#[inline]
fn field(rest: &[u8], separator: u8) -> &[u8] {
    &rest[..memchr(separator, rest).unwrap_or(rest.len())]
}

/// The value and length of a field that holds a plain number and nothing else.
#[inline(always)]
fn plain<T: Value>(rest: &[u8], mark: Option<u8>, separator: u8) -> Option<(T, usize)> {
    T::prefix(rest, mark?).filter(|&(_, len)| rest.get(len).is_none_or(|&next| next == separator))
}

const FEATURE_DEFAULT: &str = "the value is missing; set `Columns::default` or `default_for`";
const LABEL_DEFAULT: &str = "the label is missing; filter such rows out, or set `default_label`";

/// The value and length of any other field.
#[inline(never)]
fn other<T: Value>(
    row: &Row,
    position: usize,
    rest: &[u8],
    default: Option<T>,
    no_default: &str,
) -> Result<(T, usize)> {
    let cell = as_text(field(rest, row.separator));
    let value = row.header().notation.parse(cell).map_err(|why| row.cell_error(position, &why))?;
    Ok((value.or(default).ok_or_else(|| row.cell_error(position, no_default))?, cell.len()))
}

fn class<Y: Value>(
    row: &Row,
    position: usize,
    rest: &[u8],
    classes: &Classes<Y>,
    default: Option<Y>,
) -> Result<(Y, usize)> {
    let cell = as_text(field(rest, row.separator));
    let found = classes.values.get(cell).or_else(|| {
        choose(cell, classes.names.iter().map(String::as_str)).map(|name| &classes.values[name])
    });
    let value = match found {
        Some(&value) => value,
        None if row.header().notation.is_missing(cell) => {
            default.ok_or_else(|| row.cell_error(position, LABEL_DEFAULT))?
        }
        None => {
            let why =
                format!("{} is not one of the classes {}", excerpt(cell), list(&classes.names));
            return Err(row.cell_error(position, &why));
        }
    };
    Ok((value, cell.len()))
}
