//! The type that a number of values have in common.

use std::{collections::HashMap, fmt};

use crate::value::{Misfit, Value};

/// An object whose keys are data would otherwise grow a shape without end.
const MOST_FIELDS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    /// How many values it has had that were not null.
    pub(crate) count: u64,
    /// For a field: the number of the latest object that had it.
    last_object: u64,
}

#[derive(Default)]
pub(crate) enum Kind {
    #[default]
    Null,
    Bool,
    Int {
        least: i128,
        most: i128,
    },
    F32,
    F64,
    Text,
    /// Some may be text.
    Bytes,
    List {
        items: Box<Shape>,
        shortest: usize,
        longest: usize,
    },
    Fields {
        fields: Vec<(String, Shape)>,
        places: HashMap<String, usize>,
    },
    Mixed,
}

impl Shape {
    /// Widens it to hold `value`. Where nothing would, that part becomes `Mixed`, and the first such
    /// place is the error.
    pub(crate) fn add(&mut self, value: &Value) -> Result<(), Misfit> {
        self.count += u64::from(!matches!(value, Value::Null));
        if matches!(self.kind, Kind::Null) {
            self.kind = Kind::of(value);
        }
        match (&mut self.kind, value) {
            (_, Value::Null)
            | (Kind::Mixed, _)
            | (Kind::Bool, Value::Bool(_))
            | (Kind::F32, Value::F32(_))
            | (Kind::F64, Value::Int(_) | Value::F32(_) | Value::F64(_))
            | (Kind::Text, Value::Text(_))
            | (Kind::Bytes, Value::Text(_) | Value::Bytes(_)) => {}
            (Kind::Int { least, most }, &Value::Int(int)) => {
                (*least, *most) = (int.min(*least), int.max(*most));
            }
            (Kind::Int { .. } | Kind::F32, Value::Int(_) | Value::F32(_) | Value::F64(_)) => {
                self.kind = Kind::F64;
            }
            (Kind::Text, Value::Bytes(_)) => self.kind = Kind::Bytes,
            (Kind::List { items, shortest, longest }, Value::List(values)) => {
                (*shortest, *longest) = (values.len().min(*shortest), values.len().max(*longest));
                return values.iter().map(|value| items.add(value)).fold(Ok(()), Result::and);
            }
            (Kind::Fields { fields, places }, Value::Fields(values)) => {
                let mut outcome = Ok(());
                for (name, value) in values {
                    if !places.contains_key(name) {
                        if fields.len() == MOST_FIELDS {
                            self.kind = Kind::Mixed;
                            return Err(Misfit::new(format!("found over {MOST_FIELDS} names")));
                        }
                        places.insert(name.clone(), fields.len());
                        fields.push((name.clone(), Self::default()));
                    }
                    let field = &mut fields[places[name]].1;
                    let added = match std::mem::replace(&mut field.last_object, self.count) {
                        last if last == self.count => Err(Misfit::new("found the name twice")),
                        _ => field.add(value),
                    };
                    outcome = outcome.and(added.map_err(|misfit| misfit.within(name)));
                }
                return outcome;
            }
            _ => {
                let cause = format!("found {} after values of the type {self}", value.kind());
                self.kind = Kind::Mixed;
                return Err(Misfit::new(cause));
            }
        }
        Ok(())
    }

    /// The number of fields at any depth.
    pub(crate) fn width(&self) -> usize {
        match &self.kind {
            Kind::List { items, .. } => items.width(),
            Kind::Fields { fields, .. } => fields.iter().map(|(_, field)| 1 + field.width()).sum(),
            _ => 0,
        }
    }
}

impl Kind {
    /// The narrowest to which `value` can be added.
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Bool,
            &Value::Int(int) => Self::Int { least: int, most: int },
            Value::F32(_) => Self::F32,
            Value::F64(_) => Self::F64,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::List(_) => {
                Self::List { items: Box::default(), shortest: usize::MAX, longest: 0 }
            }
            Value::Fields(_) => Self::Fields { fields: Vec::new(), places: HashMap::new() },
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Null => f.write_str("null"),
            Kind::Bool => f.write_str("bool"),
            Kind::Int { most, .. } if *most > i64::MAX.into() => f.write_str("uint64"),
            Kind::Int { .. } => f.write_str("int64"),
            Kind::F32 => f.write_str("float32"),
            Kind::F64 => f.write_str("float64"),
            Kind::Text => f.write_str("text"),
            Kind::Bytes => f.write_str("bytes"),
            Kind::Mixed => f.write_str("mixed"),
            Kind::List { items, shortest, longest } if shortest == longest => {
                write!(f, "[{items}; {longest}]")
            }
            Kind::List { items, shortest, longest } => {
                write!(f, "[{items}; {shortest} to {longest}]")
            }
            Kind::Fields { fields, .. } => {
                let fields = fields.iter().map(|(name, shape)| format!("{name}: {shape}"));
                write!(f, "{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
