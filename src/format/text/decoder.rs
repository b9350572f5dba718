//! Lines as strings.

use super::{Lines, Reader};
use crate::{
    Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

pub(super) struct TextDecoder {
    lines: Lines,
    skip_blank: bool,
}

impl TextDecoder {
    pub(super) fn new(settings: &Reader) -> Self {
        let lines = Lines::new(settings.lines.clone(), "max_line_bytes", settings.lone_cr);
        Self { lines, skip_blank: settings.skip_blank }
    }
}

impl Decoder for TextDecoder {
    type Item = String;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<String>) -> Result<usize> {
        let lines = &mut self.lines;
        let mut used = lines.start(window)?;
        while lines.is_ready() && !out.is_full() {
            let Some(line) = lines.peek(&window.bytes[used..], window.last, 0)? else { break };
            match lines.charset.decode(line.content) {
                Some(text) if self.skip_blank && text.trim_start().is_empty() => {}
                Some(text) => {
                    // Decoding reserves for the worst case, which a shuffle would keep alive.
                    let mut text = text.into_owned();
                    text.shrink_to_fit();
                    out.push(text);
                }
                None => out.push_error(lines.charset.refusal(line.content).with_line(lines.number)),
            }
            used += line.len;
            lines.number += 1;
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.lines.save()
    }

    fn restore(&mut self, state: &[u64]) {
        self.lines.restore(state);
    }
}
