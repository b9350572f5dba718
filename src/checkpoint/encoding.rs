//! The stored forms of a checkpoint. docs/resume.md describes them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{Body, Checkpoint, Part};
use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"TFCK";
const LATEST_FORMAT: u32 = 2;
/// Enough for the deepest pipeline, each stage of which is three levels of MessagePack.
const MOST_NESTING: usize = 8192;

/// The serde form. The body is text, so that no format can round its 64-bit numbers.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Checkpoint")]
struct Envelope {
    format: u32,
    data: String,
}

fn damaged(what: &str) -> Error {
    Error::checkpoint(format!("the checkpoint is damaged: {what}; use an earlier one"))
}

fn check_format(format: u32) -> Result<()> {
    if (1..=LATEST_FORMAT).contains(&format) {
        return Ok(());
    }
    Err(Error::checkpoint(format!(
        "the checkpoint has format {format}, and this release of tensorfeed reads formats up to \
         {LATEST_FORMAT}: upgrade tensorfeed"
    )))
}

impl Checkpoint {
    /// The earliest format that holds this checkpoint.
    fn format(&self) -> u32 {
        let fits = |part: &Part| part.saved.fits_format_1() && part.fingerprint.fits_format_1();
        if self.0.parts.iter().all(fits) { 1 } else { 2 }
    }

    /// The checkpoint as bytes, for [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [*MAGIC, self.format().to_le_bytes()].concat();
        rmp_serde::encode::write(&mut bytes, &self.0).expect("numbers and text always encode");
        bytes.extend(crc_fast::crc32_iscsi(&bytes).to_le_bytes());
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    ///
    /// # Errors
    /// If the bytes are damaged, or come from a later release with another format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (content, checksum) =
            bytes.split_last_chunk().ok_or_else(|| damaged("it is empty or cut short"))?;
        let (format, body) =
            (content.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk()))
                .ok_or_else(|| damaged("it does not start as a tensorfeed checkpoint does"))?;
        if crc_fast::crc32_iscsi(content) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum is wrong"));
        }
        check_format(u32::from_le_bytes(*format))?;
        let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
        decoder.set_max_depth(MOST_NESTING);
        let body = Body::deserialize(&mut decoder)
            .map_err(|e| damaged("it cannot be decoded").with_source(e))?;
        Ok(Self(body))
    }
}

impl Serialize for Checkpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Envelope { format: self.format(), data: BASE64_STANDARD.encode(self.to_bytes()) }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Envelope { format, data } = Envelope::deserialize(deserializer)?;
        check_format(format)
            .and_then(|()| {
                BASE64_STANDARD.decode(data).map_err(|_| damaged("its data is not Base64"))
            })
            .and_then(|bytes| Self::from_bytes(&bytes))
            .map_err(D::Error::custom)
    }
}
