//! A file as one element.

use bytes::Bytes;

use super::suggest_raw;
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{Node, Opened, Plan, Sender, read_ahead, task},
    format::reader::{
        ByteWindow, Compression, Decoder, HEAD, Sink, decode_bytes, refuse_placeholder,
    },
    ops::origin::traced_to,
    storage::File,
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
        Dataset::from_plan(Plan::new(traced_to(node, &file, 1), move |stage, start| {
            let (exec, stage, file) = (&stage.exec, stage.clone(), file.clone());
            let size = file.size().filter(|_| start == 0).unwrap_or(0).min(self.limit as u64);
            let produce = |mut sender: Sender<Bytes>| {
                // Before the next file is opened, so that it is known not to be short.
                sender.hold(size as usize);
                stage.near_end();
                async move {
                    if start == 0 {
                        let content = self.load(file).await?;
                        let bytes = content.len();
                        sender.hold(0);
                        sender.deliver(vec![Ok(content)], bytes).await;
                    }
                    Ok(())
                }
            };
            Ok(Opened::at(start.min(1), read_ahead(exec, produce)))
        }))
    }

    pub(super) async fn load(self, file: File) -> Result<Bytes> {
        let stored = file.read_all(self.limit as u64).await?;
        let head = &stored[..stored.len().min(HEAD)];
        if self.raw {
            return Ok(stored);
        }
        if matches!(Compression::detect(head), Ok(Compression::None)) {
            refuse_placeholder(head).map_err(|error| error.with_file(file.path()))?;
            return Ok(stored);
        }
        let mut items = task::offload(move || decode_bytes(self, file.path(), stored)).await?;
        items.pop().unwrap_or_else(|| Ok(Bytes::new()))
    }
}

/// Emits all that a compressed file holds, or nothing if it is empty.
impl Decoder for Whole {
    type Item = Bytes;

    const TAKES_ANY_BYTES: bool = true;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Bytes>) -> Result<usize> {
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
        out.push_copy(window.bytes);
        Ok(window.bytes.len())
    }

    fn explain_compression(&self, error: Error) -> Error {
        suggest_raw(error)
    }
}
