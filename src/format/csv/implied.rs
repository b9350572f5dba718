//! What the settings imply for a table, and the form in which checkpoints store them.

use std::sync::Arc;

use super::{
    Reader,
    header::Header,
    layout::Layout,
    notation::{Marks, Notation, Shown},
    split::Dialect,
};
use crate::format::text::{join_params, param};

impl Reader {
    pub(super) fn has_header(&self) -> bool {
        self.header.unwrap_or(self.names.is_none())
    }

    pub(super) fn dialect(&self, delimiter: u8) -> Dialect {
        Dialect {
            delimiter,
            quote: self.quote.unwrap_or((!matches!(delimiter, b'\t' | b'"')).then_some(b'"')),
            escape: self.escape,
            trim_start: self.trim.unwrap_or(delimiter == b' '),
            trim_end: self.trim == Some(true),
        }
    }

    /// `shown` has the decimal marks that each of the first columns shows.
    pub(super) fn notation(&self, delimiter: u8, shown: &[Shown]) -> Notation {
        let implied = match self.thousands {
            Some('.') => Some(b','),
            Some(',') => Some(b'.'),
            _ => None,
        };
        let all = Shown {
            point: shown.iter().any(|column| column.point),
            comma: shown.iter().any(|column| column.comma),
        };
        let stated = self.decimal.or(implied).map(Marks::only);
        let marks = |own| stated.unwrap_or_else(|| Marks::infer(delimiter, own, all));
        Notation {
            columns: shown.iter().copied().map(marks).collect(),
            others: marks(Shown::default()),
            thousands: self.thousands,
            missing: self.missing.clone(),
        }
    }

    pub(super) fn layout(
        &self,
        dialect: Dialect,
        header: Header,
        width: Option<usize>,
        spare: usize,
    ) -> Layout {
        let (header, &Self { max_field_bytes, max_columns, .. }) = (Arc::new(header), self);
        let quotes_if_evident = self.quote.is_none() && dialect.quote.is_none();
        Layout { dialect, quotes_if_evident, header, width, spare, max_field_bytes, max_columns }
    }

    pub(super) fn params(&self) -> String {
        let missing = Some(&self.missing).filter(|markers| !markers.is_empty());
        let mut params = self.lines.params();
        params.extend([
            param("delimiter", self.delimiter.map(char::from)),
            param(
                "quote",
                self.quote.map(|q| q.map_or("none".into(), |q| char::from(q).to_string())),
            ),
            param("escape", self.escape.map(char::from)),
            param("comment", self.comment),
            param("header", self.header),
            param("names", self.names.as_ref().map(|names| names.join("|"))),
            param("trim", self.trim),
            param("keep_blank_rows", self.keep_blank.then_some(true)),
            param("decimal", self.decimal.map(char::from)),
            param("thousands", self.thousands),
            param("missing", missing.map(|markers| markers.join("|"))),
        ]);
        join_params(params)
    }
}
