//! The name of one stage, as checkpoints store it and messages show it.

use std::fmt;

/// One stage, written as `shuffle(buffer=8, seed=1) -> epoch(2)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub(crate) name: String,
    pub(crate) params: String,
    pub(crate) pinned: Option<u64>,
}

impl Label {
    pub(crate) fn parse(text: &str) -> Self {
        let pin = text.rsplit_once(" -> epoch(").and_then(|(stage, epoch)| {
            Some((stage, epoch.strip_suffix(')')?.parse::<u64>().ok()?))
        });
        let stage = pin.map_or(text, |(stage, _)| stage);
        let call = stage.strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, params) = call.unwrap_or((stage, ""));
        Self { name: name.into(), params: params.into(), pinned: pin.map(|(_, epoch)| epoch) }
    }

    /// The numbers in the first list of the parameters.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let list = self.params.split(['[', ']']).nth(1).unwrap_or_default();
        list.split(", ").filter_map(|weight| weight.parse().ok()).collect()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.params.is_empty() {
            write!(f, "({})", self.params)?;
        }
        self.pinned.map_or(Ok(()), |epoch| write!(f, " -> epoch({epoch})"))
    }
}
