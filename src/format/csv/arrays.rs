//! Splitting and parsing a batch of rows in one pass over their bytes.

use std::sync::Arc;

use memchr::memchr;
use ndarray::{Array1, Array2};

use super::{
    Column, Columns, Labeled, Row, Value,
    columns::{Choice, Classes, Label},
    de::choose,
    header::{fold, folder_error, list, parse_folder},
    split::as_text,
};
use crate::{
    Error, Result,
    engine::{warm, warm_head},
    format::text::excerpt,
};

impl<X: Value> Columns<X> {
    /// Reads the columns of a batch.
    ///
    /// # Errors
    ///
    /// If a column is absent, or a cell is not an `X` or is missing and has no default. The error
    /// names the file, line and column, and stands for the whole batch.
    pub fn parse(&self, rows: &[Row]) -> Result<Array2<X>> {
        Ok(parse::<X, X>(self, None, rows)?.0)
    }
}

impl<X: Value, Y: Value> Labeled<X, Y> {
    /// Reads the features and the labels of a batch.
    ///
    /// # Errors
    ///
    /// As for [`Columns::parse`], and if the label is also one of the features.
    pub fn parse(&self, rows: &[Row]) -> Result<(Array2<X>, Array1<Y>)> {
        parse(&self.features, Some(&self.label), rows)
    }
}

fn parse<X: Value, Y: Value>(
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
    let mut plans: Vec<(&Row, RowPlan<X, Y>)> = Vec::new();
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
            plans.push((row, RowPlan::new(columns, label, row).map_err(|e| place(row.place(e)))?));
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

/// After a shuffle, waiting for each row in turn takes as long as parsing it.
fn warm_rows(rows: &[Row]) {
    // A row's place is known only once its group's first bytes have arrived.
    rows.iter().for_each(|row| warm(Arc::as_ptr(&row.group)));
    rows.iter().for_each(|row| warm_head(row.bytes(), 256));
}

/// Whether one plan serves both rows, though their headers were made apart.
fn is_alike(a: &Row, b: &Row) -> bool {
    let mark = |row: &Row| row.header().notation.plain_mark(0);
    a.width == b.width && a.names() == b.names() && mark(a) == mark(b)
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Skip,
    Feature(usize),
    Label,
}

/// Where each field goes, for the rows of one file.
struct RowPlan<X, Y> {
    /// With the mark of its plain numbers. It ends at the last field that is needed.
    targets: Vec<(Target, Option<u8>)>,
    /// One for each feature.
    defaults: Vec<Option<X>>,
    /// The features, by their index, and the label that the file's folders give.
    folder_features: Vec<(usize, X)>,
    folder_label: Option<Y>,
}

impl<X: Value, Y: Value> RowPlan<X, Y> {
    fn new(columns: &Columns<X>, label: Option<&Label<Y>>, row: &Row) -> Result<Self> {
        let (header, width) = (row.header(), row.width as usize);
        // Columns that folders give are placed after the row's own.
        let mut folders: Vec<(&Column, &str)> = Vec::new();
        let chosen = match &columns.choice {
            Choice::These(chosen) | Choice::Except(chosen, _) => chosen,
        };
        let labels = label.iter().map(|label| &label.column);
        let with_default = columns.defaults.iter().map(|(column, _)| column);
        for column in chosen.iter().chain(labels).chain(with_default) {
            folders.extend(header.folder_value(column).map(|text| (column, text)));
        }
        let find = |column: &Column| match folders.iter().position(|(own, _)| *own == column) {
            Some(place) => Ok(width + place),
            None => header.find(column, width),
        };
        let mut targets = vec![Target::Skip; width + folders.len()];
        if let Some(label) = label {
            targets[find(&label.column)?] = Target::Label;
        }
        let positions = match &columns.choice {
            Choice::These(chosen) => chosen.iter().map(find).collect::<Result<_>>()?,
            Choice::Except(left_out, seen) => {
                let mut wanted: Vec<_> =
                    targets.iter().map(|&target| target == Target::Skip).collect();
                for column in left_out {
                    wanted[find(column)?] = false;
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
            let column = match position.checked_sub(width) {
                Some(place) => format!("column {}", folders[place].0),
                None => header.describe(position),
            };
            return Err(Error::invalid(format!("{column} is {role}; choose each column once")));
        }
        let mut defaults = vec![columns.default; positions.len()];
        for (column, value) in &columns.defaults {
            let Target::Feature(index) = targets[find(column)?] else {
                return Err(Error::invalid(format!(
                    "column {column} has a default, but is not one of the features"
                )));
            };
            defaults[index] = Some(*value);
        }
        let (mut folder_features, mut folder_label) = (Vec::new(), None);
        for (target, &(column, text)) in targets.drain(width..).zip(&folders) {
            let fault = |why: &str| folder_error(column, why);
            match (target, label) {
                (Target::Feature(index), _) => {
                    let value = parse_folder(column, text)?.or(defaults[index]);
                    folder_features.push((index, value.ok_or_else(|| fault(FEATURE_DEFAULT))?));
                }
                (Target::Label, Some(label)) => {
                    let value = match &label.classes {
                        Some(classes) => classify(row, text, classes).map_err(|why| fault(&why))?,
                        None => parse_folder(column, text)?,
                    };
                    folder_label =
                        Some(value.or(label.default).ok_or_else(|| fault(LABEL_DEFAULT))?);
                }
                _ => {}
            }
        }
        targets.truncate(
            targets.iter().rposition(|&target| target != Target::Skip).map_or(0, |last| last + 1),
        );
        let marks = (0..).map(|position| header.notation.plain_mark(position));
        Ok(Self {
            targets: targets.into_iter().zip(marks).collect(),
            defaults,
            folder_features,
            folder_label,
        })
    }

    #[inline]
    fn read(
        &self,
        row: &Row,
        out: &mut [X],
        label: Option<&Label<Y>>,
        labels: &mut Vec<Y>,
    ) -> Result<()> {
        self.folder_features.iter().for_each(|&(index, value)| out[index] = value);
        labels.extend(self.folder_label);
        let (mut rest, separator) = (row.bytes(), row.separator);
        let is_clear = !is_in_numbers(separator);
        for (position, (target, mark)) in self.targets.iter().enumerate() {
            // A mark that is also the separator would run two fields together.
            let mark = mark.filter(|&mark| mark != separator && is_clear);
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
    let value = row
        .header()
        .notation
        .parse(position, cell)
        .map_err(|why| row.cell_error(position, &why))?;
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
    let value = classify(row, cell, classes).map_err(|why| row.cell_error(position, &why))?;
    Ok((value.or(default).ok_or_else(|| row.cell_error(position, LABEL_DEFAULT))?, cell.len()))
}

/// The cell's class, or `None` if it is missing.
fn classify<Y: Value>(row: &Row, cell: &str, classes: &Classes<Y>) -> Result<Option<Y>, String> {
    let found = classes.values.get(cell).or_else(|| {
        choose(cell, classes.names.iter().map(String::as_str)).map(|name| &classes.values[name])
    });
    if found.is_none() && !row.header().notation.is_missing(cell) {
        return Err(format!(
            "{} is not one of the classes {}",
            excerpt(cell),
            list(&classes.names)
        ));
    }
    Ok(found.copied())
}
