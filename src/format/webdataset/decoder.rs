//! Groups the members of a tar file into samples.

use super::{
    Reader, Sample,
    member::{self, BLOCK, END_MARKER, Kind, Member},
    strays::Strays,
};
use crate::{
    Error, Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

pub(super) struct Samples {
    options: Reader,
    sample: Option<Partial>,
    body: Option<Body>,
    strays: Strays,
    /// Whether an end marker has been read, and no member since.
    ended: bool,
}

/// A sample that may have more members.
struct Partial {
    sample: Sample,
    /// The key as it is stored, which need not be UTF-8.
    key: Vec<u8>,
    offset: u64,
    size: u64,
    fault: Option<Error>,
}

/// The data of the member that is being read.
struct Body {
    /// `None` if the member is skipped.
    field: Option<(String, Vec<u8>)>,
    data_left: u64,
    /// The same, with the padding.
    left: u64,
}

impl Samples {
    pub(super) fn new(options: Reader) -> Self {
        Self { options, sample: None, body: None, strays: Strays::default(), ended: false }
    }

    /// Reads what lies between members. Returns `None` if more bytes are needed.
    fn read_header(
        &mut self,
        window: ByteWindow<'_>,
        out: &mut Sink<Sample>,
    ) -> Result<Option<usize>> {
        let zeros = window.bytes.iter().take(END_MARKER).take_while(|&&byte| byte == 0).count();
        if self.ended && (zeros >= BLOCK || (window.last && zeros == window.bytes.len())) {
            return Ok(Some(zeros.min(BLOCK)));
        }
        if zeros == END_MARKER {
            self.emit(out);
            (self.strays, self.ended) = (Strays::default(), true);
            return Ok(Some(zeros));
        }
        if zeros == window.bytes.len() {
            return Ok(None);
        }
        let Some(member) = member::parse(window.bytes)? else { return Ok(None) };
        let place = member.place();
        if let Some((partial, (key, _))) = self.sample.as_ref().zip(place.as_ref())
            && partial.key != *key
        {
            // The header is read again, so that a resume can start between two samples.
            self.emit(out);
            return Ok(Some(0));
        }
        let field = match place {
            Some((key, field)) => {
                self.admit(&member, key, &field, window.offset, out)?;
                Some((field, Vec::new()))
            }
            None => None,
        };
        let left = member.size.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX);
        (self.body, self.ended) = (Some(Body { field, data_left: member.size, left }), false);
        Ok(Some(member.header_len))
    }

    /// Checks a member, and starts its sample if it is the first.
    fn admit(
        &mut self,
        member: &Member,
        key: &[u8],
        field: &str,
        offset: u64,
        out: &Sink<Sample>,
    ) -> Result<()> {
        let partial = self.sample.get_or_insert_with(|| {
            let sample = Sample {
                key: String::from_utf8_lossy(key).into_owned(),
                fields: Default::default(),
                origin: Some((out.file().clone(), out.record())),
                max_bytes: self.options.max_sample_bytes,
            };
            Partial { sample, key: key.to_vec(), offset, size: 0, fault: None }
        });
        let (sample, limit) = (&partial.sample, self.options.max_sample_bytes);
        if self.strays.is_stray(key, field) {
            return Err(Error::damaged(format!(
                "the field {field:?} of the sample {:?} lies apart from its other members, so \
                 samples are incomplete: make the archive again with `tar --sort=name`",
                sample.key
            )));
        }
        partial.size = (partial.size + member.header_len as u64).saturating_add(member.size);
        if partial.size > limit.min(isize::MAX as usize) as u64 {
            return Err(Error::damaged(format!(
                "the sample {:?} has {} bytes or more, and the limit is {limit}: raise it with \
                 `webdataset::Reader::max_sample_bytes`",
                sample.key, partial.size
            )));
        }
        let fault = if member.kind == Kind::Link {
            "as a link: make the archive again with `tar --dereference --hard-dereference`"
        } else if sample.fields.contains_key(field) {
            "twice: give each sample a key of its own, before the first dot of its names"
        } else {
            return Ok(());
        };
        partial
            .fault
            .get_or_insert_with(|| sample.bad(&format!("has the field {field:?} {fault}")));
        Ok(())
    }

    fn emit(&mut self, out: &mut Sink<Sample>) {
        let Some(Partial { sample, key, offset, fault, .. }) = self.sample.take() else { return };
        self.strays.remember(&key, sample.iter().map(|(name, _)| name));
        let missing = || self.options.required.iter().find_map(|name| sample.field(name).err());
        match fault.or_else(missing) {
            Some(error) => out.push_error(error.with_offset(offset)),
            None => out.push(sample),
        }
    }

    /// Stores a member whose data has all been read.
    fn close_member(&mut self) {
        if let Some(Body { field, .. }) = self.body.take_if(|body| body.left == 0)
            && let Some(((name, data), partial)) = field.zip(self.sample.as_mut())
        {
            partial.sample.fields.insert(name, data.into());
        }
    }

    /// The sample that was being read is not emitted, because it may have had more members.
    fn cut(&self) -> Error {
        let place = match &self.sample {
            Some(partial) => format!(" in or after the sample {:?}", partial.sample.key),
            None => String::new(),
        };
        Error::damaged(format!(
            "the file ends{place} without tar's end marker, so it is cut short or is not a tar \
             file: check its format, or copy it again"
        ))
    }
}

impl Body {
    fn read(&mut self, bytes: &[u8]) -> usize {
        let used = self.left.min(bytes.len() as u64);
        let data = &bytes[..self.data_left.min(used) as usize];
        if let Some((_, kept)) = &mut self.field {
            // Memory follows the bytes that have come, not the size that the header claims.
            if kept.capacity() - kept.len() < data.len() {
                let step = kept.len().max(data.len()).max(1 << 20);
                kept.reserve_exact(step.min(self.data_left as usize));
            }
            kept.extend_from_slice(data);
        }
        self.data_left -= data.len() as u64;
        self.left -= used;
        used as usize
    }
}

impl Decoder for Samples {
    type Item = Sample;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Sample>) -> Result<usize> {
        let used = match &mut self.body {
            Some(body) => Ok(Some(body.read(window.bytes)).filter(|&used| used > 0)),
            None => self.read_header(window, out),
        };
        self.close_member();
        match used.map_err(|error| error.with_offset(window.offset))? {
            None if window.last => Err(self.cut().with_offset(window.offset)),
            used => Ok(used.unwrap_or(0)),
        }
    }

    fn save(&self) -> Option<Vec<u64>> {
        let is_between = self.sample.is_none() && self.body.is_none();
        is_between.then(|| [&[self.ended.into()], self.strays.words()].concat())
    }

    fn restore(&mut self, state: &[u64]) {
        let (ended, strays) = state.split_first().unwrap_or((&0, &[]));
        (self.sample, self.body) = (None, None);
        (self.ended, self.strays) = (*ended != 0, Strays::from_words(strays));
    }

    fn is_plain(&self, head: &[u8]) -> bool {
        head.first_chunk().is_some_and(member::is_header)
    }
}
