//! A file as one element.

use bytes::Bytes;
use futures::stream;

use super::suggest_raw;
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{Node, Opened, Plan, blocks, task},
    format::reader::{Compression, Decoder, HEAD, Sink, Window, decode_bytes},
    storage::{File, Io},
};

#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub(super) limit: usize,
    pub(super) raw: bool,
}

impl Whole {
    pub(super) fn dataset(self, file: File) -> Dataset<Bytes> {
        let node = Node::new("file", &[]).params(format!("raw={}", self.raw));
        let node = node.reading(file.as_files()).count(|_| Cardinality::Exact(1));
        Dataset::from_plan(Plan::new(node, move |cx, start| {
            let (cx, file) = (cx.clone(), file.clone());
            let loading = async move {
                cx.near_end();
                if start > 0 {
                    return Ok(Vec::new());
                }
                Ok(vec![task::spawn(self.load(Io::new(&cx), file)).await?])
            };
            Ok(Opened::at(start.min(1), blocks(stream::once(loading))))
        }))
    }

    pub(super) async fn load(self, io: Io, file: File) -> Result<Bytes> {
        let stored = io.read_all(&file, self.limit as u64).await?;
        let head = &stored[..stored.len().min(HEAD)];
        if self.raw || matches!(Compression::detect(head), Ok(Compression::None)) {
            return Ok(stored);
        }
        let mut items = task::blocking(move || decode_bytes(self, file.path(), stored)).await?;
        items.pop().unwrap_or_else(|| Ok(Bytes::new()))
    }
}

/// Emits all that a compressed file holds, or nothing if it is empty.
impl Decoder for Whole {
    type Item = Bytes;

    fn decode(&mut self, window: Window<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
        if window.bytes.len() > self.limit {
            return Err(Error::damaged(format!(
                "the file decompresses to more than {} bytes: raise the limit with \
                 `files::Reader::max_file_bytes`",
                self.limit
            )));
        }
        if !window.last || window.bytes.is_empty() {
            return Ok(0);
        }
        let content = out.copy(window.bytes);
        out.push(content);
        Ok(window.bytes.len())
    }

    fn explain_compression(&self, error: Error) -> Error {
        suggest_raw(error)
    }
}
