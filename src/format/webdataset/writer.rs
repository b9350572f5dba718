//! Writes samples as the members of tar files.

use bytes::Bytes;
use tar::{EntryType, Header};

use super::{
    Sample,
    member::{BLOCK, END_MARKER, place_of},
};
use crate::{
    Compression, Error, Result,
    format::writer::{Format, Joined, Sharding, writer_methods},
};

/// Writes [`Sample`]s, each field as a member `KEY.FIELD`.
///
/// A sample that would not read back as it is fails the write with a
/// [bad element](crate::ErrorKind::BadElement): one with no field, with the key of the one before
/// it, or with a dot after its key's last slash. So does a key that would unpack outside its folder.
///
/// ```
/// use tensorfeed::{Compression, prelude::*, webdataset::{self, Sample}};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
///
/// let samples = Dataset::range(0..5).map(|n| Sample::new(format!("{n:06}")).with("txt", "reed"));
/// let writer = webdataset::Writer::new().compression(Compression::Gzip).shard_records(3);
/// let shards = writer.write_shards(folder.join("train"), samples.clone()).await?;
/// assert_eq!(webdataset::read(&shards[1]).to_vec().await?[0].key(), "000003");
/// writer.write(folder.join("all.tar.gz"), samples.clone()).await?;
///
/// // The second of two ranks writes its share. Run again after a kill, it goes on.
/// let writer = writer.rank(tensorfeed::Rank::new(2, 1), "job 7").shard_bytes(1 << 20).replace(true);
/// let shards = writer.write_or_resume(folder.join("test"), samples.shard(2, 1)).await?;
/// assert!(shards[0].name().starts_with("test-00001."));
/// # Ok(()) });
/// ```
#[doc(alias = "ShardWriter", alias = "TarWriter")]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Writer {
    compression: Compression,
    sharding: Sharding,
}

impl Writer {
    /// Plain files, in shards of 256 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses each file as a whole, and adds `.gz`, `.zst` or the like to a shard's name.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    writer_methods!("tar", [R: Into<Sample>], |writer: &Self| {
        Result::<_>::Ok(Members { compression: writer.compression, last_key: None })
    });
}

#[derive(Clone)]
struct Members {
    compression: Compression,
    last_key: Option<String>,
}

impl Format for Members {
    type Element = Sample;
    type Encoder = Joined;

    fn extensions(&self) -> (&'static str, &'static str) {
        ("tar", self.compression.extension())
    }

    fn admit(&mut self, sample: &Sample) -> Result<Option<usize>> {
        if self.last_key.replace(sample.key.clone()).as_ref() == Some(&sample.key) {
            return Err(sample.bad("has the key of the one before it, and would merge with that"));
        }
        Ok(Some(sample.iter().map(|(_, data)| BLOCK + data.len()).sum()))
    }

    fn encode(&self, samples: Vec<Sample>) -> Result<Vec<Bytes>, (usize, Error)> {
        let encode = |(place, sample)| members(&sample).map_err(|error| (place, error));
        samples.into_iter().enumerate().map(encode).collect()
    }

    fn new_file(&self) -> Result<Joined> {
        Joined::new(self.compression, END_MARKER)
    }
}

fn members(sample: &Sample) -> Result<Bytes> {
    let key = sample.key();
    if sample.iter().len() == 0 {
        return Err(sample.bad("has no field, and so would have no member"));
    }
    if key.starts_with(['/', '\\']) || key.split(['/', '\\']).any(|segment| segment == "..") {
        return Err(sample.bad("would unpack outside its folder: make its key a relative path"));
    }
    let mut out = Vec::with_capacity(sample.iter().map(|(_, data)| 2 * BLOCK + data.len()).sum());
    for (field, data) in sample.iter() {
        let path = format!("{key}.{field}");
        if path.contains('\0') || place_of(path.as_bytes()) != Some((key.as_bytes(), field.into()))
        {
            return Err(sample.bad(&format!(
                "would not read back with its field {field:?}: a key ends in a name with no dot, is \
                 not under `__name__/` and has no NUL, and a field has no slash"
            )));
        }
        append(&mut out, &path, data);
    }
    Ok(out.into())
}

fn append(out: &mut Vec<u8>, path: &str, data: &[u8]) {
    const NAME_BYTES: usize = 100;
    if path.len() <= NAME_BYTES && path.is_ascii() {
        return append_entry(out, EntryType::Regular, path, data);
    }
    // A PAX record starts with its own length, which counts those digits too.
    let rest = format!(" path={path}\n");
    let with_digits = |length: usize| rest.len() + length.to_string().len();
    let record = format!("{}{rest}", with_digits(with_digits(rest.len())));
    append_entry(out, EntryType::XHeader, "PaxHeader", record.as_bytes());
    append_entry(out, EntryType::Regular, "long-name", data);
}

/// `tar::Builder` would rewrite a name such as `./a.jpg`, and with it the key.
fn append_entry(out: &mut Vec<u8>, kind: EntryType, name: &str, data: &[u8]) {
    let mut header = Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(data.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    out.extend_from_slice(header.as_bytes());
    out.extend_from_slice(data);
    out.resize(out.len().next_multiple_of(BLOCK), 0);
}
