//! The place of the numbers in a file with one axis, for readers that cut it into rows of their own.

pub(crate) use super::row::Element;
use super::{
    Row,
    header::{Layout, MAGIC, MOST_HEADER_BYTES},
};
use crate::{Error, Result, storage::File};

pub(crate) struct Vector {
    /// The offset of the first number.
    pub(crate) start: u64,
    pub(crate) is_big_endian: bool,
}

impl Vector {
    /// `None` unless `head`, the start of the file, is that of a `.npy` file. Its numbers must be
    /// `R`s, and fill the file.
    pub(crate) async fn find<R: Row>(file: &File, head: &[u8]) -> Result<Option<Self>> {
        if !head.starts_with(MAGIC) {
            return Ok(None);
        }
        let size = file.load_size().await?;
        let layout = match Layout::parse_vector::<R>(head)? {
            Some(layout) => Some(layout),
            None => {
                let longer = file.read_range(0..size.min(MOST_HEADER_BYTES as u64)).await?;
                Layout::parse_vector::<R>(&longer)?
            }
        };
        match layout.ok_or_else(|| Error::damaged("the file ends in its header"))? {
            layout if layout.end() != size => Err(layout.misfit(size)),
            layout => Ok(Some(Self { start: layout.start, is_big_endian: layout.is_big_endian() })),
        }
    }
}
