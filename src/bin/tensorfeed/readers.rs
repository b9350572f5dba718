//! The library's readers, with the settings that their messages may ask for.

use tensorfeed::{csv, jsonl, parquet, text};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct TextOptions {
    /// The encoding of files with no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether the first row of CSV has the columns' names. Without, they are 0, 1 and so on
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,
    /// The character between the cells of CSV
    #[arg(long, value_name = "CHAR", value_parser = mark)]
    delimiter: Option<char>,
    /// The decimal mark in CSV
    #[arg(long, value_name = "CHAR", value_parser = [".", ","])]
    decimal: Option<String>,
    /// The character between thousands in CSV. It implies the decimal mark
    #[arg(long, value_name = "CHAR", value_parser = mark, conflicts_with = "decimal")]
    thousands: Option<char>,
    /// Texts that stand for a missing number in CSV
    #[arg(long, value_delimiter = ',', value_name = "TEXTS")]
    missing: Vec<String>,
}

fn mark(text: &str) -> Result<char, &'static str> {
    let is_mark = |c: &char| c.is_ascii() && !c.is_alphanumeric() && !"\r\n".contains(*c);
    text.parse().ok().filter(is_mark).ok_or("give one ASCII character that is no letter or digit")
}

#[derive(Clone, Default)]
pub(crate) struct Readers {
    pub(crate) csv: csv::Reader,
    pub(crate) jsonl: jsonl::Reader,
    pub(crate) text: text::Reader,
    pub(crate) parquet: parquet::Reader,
}

impl TextOptions {
    pub(crate) fn readers(&self) -> Readers {
        let Readers { mut csv, mut jsonl, mut text, parquet } = Readers::default();
        if let Some(name) = &self.encoding {
            (csv, jsonl, text) = (csv.encoding(name), jsonl.encoding(name), text.encoding(name));
        }
        csv = self.header.into_iter().fold(csv, csv::Reader::header);
        csv = self.delimiter.into_iter().fold(csv, csv::Reader::delimiter);
        csv = self.decimal.iter().flat_map(|mark| mark.chars()).fold(csv, csv::Reader::decimal);
        csv = self.thousands.into_iter().fold(csv, csv::Reader::thousands);
        Readers { csv: csv.missing(&self.missing), jsonl, text, parquet }
    }
}
