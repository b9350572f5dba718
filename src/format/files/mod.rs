//! Whole files, records of a fixed length, formats of your own, and a file's bytes as a stream.
//!
//! Each reader recognises gzip, zlib, zstd, xz and bzip2 by content, and refuses a Git LFS
//! pointer, unless [`Reader::raw`] is set.
//!
//! ```
//! use tensorfeed::{files, prelude::*};
//! # tensorfeed::__doctest(async {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! std::fs::write(folder.join("a.txt"), "one")?;
//! std::fs::write(folder.join("b.txt"), "two")?;
//!
//! let contents = Dataset::list_files(folder.join("*.txt")).map_async(128, files::load);
//! assert_eq!(contents.to_vec().await?, ["one", "two"]);
//! # Ok(()) });
//! ```

mod fixed;
mod frames;
#[cfg(test)]
mod tests;
mod whole;

use bytes::Bytes;
use futures::TryStreamExt;
use tokio::io::AsyncBufRead;
use tokio_util::{codec::Decoder, io::StreamReader};

use self::{
    fixed::{Fixed, Pieces},
    frames::Frames,
};
use super::reader;
use crate::{
    BoxError, Dataset, Error, Result,
    storage::{File, Upload},
};

/// A dataset of one element: the whole of `file`. It is [`load`] in the form that `interleave` takes.
///
/// # Errors
/// As for [`load`].
pub fn read(file: impl Into<File>) -> Dataset<Bytes> {
    Reader::new().read(file)
}

/// The whole of `file`, in one request unless it is large.
///
/// With `map_async` this fetches many small objects at once. A bucket that answers in 50 ms needs
/// about 128 in flight to give 1,000 or more a second.
///
/// # Errors
/// A file that is over the [limit](Reader::max_file_bytes), or does not decompress, is a
/// [`DamagedFile`](crate::ErrorKind::DamagedFile). One that is missing or has changed ends the pass.
///
/// ```
/// # use tensorfeed::{files, prelude::*, storage::File};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # std::fs::write(folder.path().join("a.txt"), "one")?;
/// let named = Dataset::list_files(folder.path().join("*")).map_async(128, |file: File| async move {
///     files::load(&file).await.map(|bytes| (file.name().to_owned(), bytes))
/// });
/// assert_eq!(named.to_vec().await?, [("a.txt".into(), "one".into())]);
/// # Ok(()) });
/// ```
#[doc(alias = "read_file")]
pub async fn load(file: impl Into<File>) -> Result<Bytes> {
    Reader::new().load(file).await
}

/// Stores `bytes` as the whole of `file`, and returns the file. It is the counterpart of [`load`].
///
/// The file appears only when it is whole, on disk as in a bucket, and missing folders are made.
/// Nothing is compressed. Since [`load`] decompresses by content, read bytes that may start like
/// a compressed file back with [`Reader::raw`].
///
/// # Errors
/// If writing fails. Neither that nor dropping the future leaves part of a file under this name.
///
/// ```
/// # use tensorfeed::{Checkpoint, files, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run/position");
/// let position = Dataset::range(0..10).checkpoint()?;
/// files::write(&path, position.to_bytes()).await?;
/// assert_eq!(Checkpoint::from_bytes(&files::load(&path).await?)?, position);
/// # Ok(()) });
/// ```
#[doc(alias = "write_file")]
pub async fn write(file: impl Into<File>, bytes: impl Into<Bytes>) -> Result<File> {
    let (file, bytes) = (file.into(), bytes.into());
    Upload::whole(&file, bytes).await
}

/// The records of a file in which each takes `record_bytes`, in order.
///
/// It reads ahead and resumes as [`tfrecord::read`](crate::tfrecord::read) does. [`Reader`] can
/// skip a header and a footer.
///
/// # Errors
/// If the file does not end after a whole record, the last item is a
/// [`DamagedFile`](crate::ErrorKind::DamagedFile) error.
///
/// # Panics
/// If `record_bytes` is 0.
///
/// ```
/// # use tensorfeed::{files, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.bin");
/// std::fs::write(&path, "HEADaabbcc")?;
/// let records = files::Reader::new().header_bytes(4).records(&path, 2);
/// assert_eq!(records.to_vec().await?, ["aa", "bb", "cc"]);
/// # Ok(()) });
/// ```
#[doc(alias = "FixedLengthRecordDataset")]
#[track_caller]
pub fn records(file: impl Into<File>, record_bytes: usize) -> Dataset<Bytes> {
    Reader::new().records(file, record_bytes)
}

/// The frames that a [tokio codec](tokio_util::codec::Decoder) finds in `file`: a format of your own.
///
/// It reads ahead, decodes on worker threads and resumes as [`tfrecord::read`](crate::tfrecord::read)
/// does. A resume gives a new codec the bytes from the start of a frame, so the codec must keep
/// nothing from one frame to the next. If it does, use [`stateful_frames`].
///
/// A frame that is split off the codec's buffer keeps about 8 KiB alive. Copy it if few are kept for long.
///
/// # Errors
/// An error from the codec, a frame over the [limit](Reader::max_frame_bytes) or a file that is cut
/// short ends the file with a [`DamagedFile`](crate::ErrorKind::DamagedFile) error. To lose only
/// one frame, the codec takes its bytes and returns an [`Error`] of the kind
/// [`BadElement`](crate::ErrorKind::BadElement). Bytes after the last frame make the file cut
/// short, unless they are its [footer](Reader::footer_bytes) or `decode` leaves some for
/// `decode_eof` to take. A codec that skips comments can also give each as a frame to filter out.
///
/// ```
/// # use tensorfeed::{files, prelude::*};
/// use tensorfeed::codec::LengthDelimitedCodec;
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.bin");
/// std::fs::write(&path, b"\0\0\0\x02hi\0\0\0\x03you")?;
/// assert_eq!(files::frames(&path, LengthDelimitedCodec::new).to_vec().await?, ["hi", "you"]);
/// # Ok(()) });
/// ```
#[doc(alias = "FramedRead")]
pub fn frames<C>(
    file: impl Into<File>,
    make_codec: impl Fn() -> C + Send + Sync + 'static,
) -> Dataset<C::Item>
where
    C: Decoder<Item: Send + 'static, Error: Into<BoxError>> + Send + 'static,
{
    Reader::new().frames(file, make_codec)
}

/// As [`frames`], for a codec that keeps state between frames, such as a schema from the file's
/// header. A resume decodes each open file again from its start.
///
/// ```
/// use tensorfeed::{BoxError, bytes::{Buf, BytesMut}, codec::Decoder, files, prelude::*};
///
/// /// Each byte is the step from the number before.
/// #[derive(Default)]
/// struct Steps(u64);
///
/// impl Decoder for Steps {
///     type Item = u64;
///     type Error = BoxError;
///
///     fn decode(&mut self, bytes: &mut BytesMut) -> Result<Option<u64>, BoxError> {
///         let Ok(step) = bytes.try_get_u8() else { return Ok(None) };
///         self.0 += u64::from(step);
///         Ok(Some(self.0))
///     }
/// }
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.bin");
/// std::fs::write(&path, [1, 2, 3])?;
/// assert_eq!(files::stateful_frames(&path, Steps::default).to_vec().await?, [1, 3, 6]);
/// # Ok(()) });
/// ```
pub fn stateful_frames<C>(
    file: impl Into<File>,
    make_codec: impl Fn() -> C + Send + Sync + 'static,
) -> Dataset<C::Item>
where
    C: Decoder<Item: Send + 'static, Error: Into<BoxError>> + Send + 'static,
{
    Reader::new().stateful_frames(file, make_codec)
}

/// The bytes of `file` in pieces of 64 KiB, the last of which may be shorter.
///
/// It reads ahead and resumes as [`tfrecord::read`](crate::tfrecord::read) does.
///
/// # Errors
/// A compressed file that is corrupt or cut short ends with a
/// [`DamagedFile`](crate::ErrorKind::DamagedFile) error.
///
/// ```
/// # use tensorfeed::{files, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.bin");
/// std::fs::write(&path, vec![7; 100_000])?;
/// assert_eq!(files::stream(&path).map(|piece| piece.len()).to_vec().await?, [65_536, 34_464]);
/// # Ok(()) });
/// ```
pub fn stream(file: impl Into<File>) -> Dataset<Bytes> {
    Reader::new().stream(file)
}

impl File {
    /// The file's content for a parser that takes a reader. It is read ahead, and decompressed as
    /// by every reader of [`files`](crate::files). For the bytes as they are stored, use
    /// [`Reader::buf_reader`] after [`raw`](Reader::raw).
    ///
    /// Each `io::Error` holds an [`Error`], which keeps its kind when it comes back into a dataset.
    ///
    /// ```
    /// # use tensorfeed::storage::File;
    /// use tokio::io::AsyncBufReadExt;
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, "one\ntwo\n")?;
    /// let mut lines = File::from(&path).buf_reader().lines();
    /// assert_eq!(lines.next_line().await?.as_deref(), Some("one"));
    /// # Ok(()) });
    /// ```
    #[doc(alias = "open", alias = "AsyncRead")]
    pub fn buf_reader(&self) -> impl AsyncBufRead + Send + Sync + Unpin + use<> {
        Reader::new().buf_reader(self.clone())
    }
}

/// Options for reading.
///
/// ```
/// use tensorfeed::{codec::LinesCodec, files};
///
/// let reader = files::Reader::new().header_bytes(16).max_frame_bytes(1 << 20);
/// let lines = reader.frames("a.log", LinesCodec::new);
/// let always_from_the_start = reader.stateful_frames("a.log", LinesCodec::new);
/// let as_stored = files::Reader::new().raw().buf_reader("a.log.gz");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    raw: bool,
    max_file_bytes: usize,
    max_frame_bytes: usize,
    header_bytes: u64,
    footer_bytes: usize,
}

default_is_new!(Reader);

impl Reader {
    /// The default options.
    pub fn new() -> Self {
        Self {
            raw: false,
            max_file_bytes: 1 << 30,
            max_frame_bytes: 256 << 20,
            header_bytes: 0,
            footer_bytes: 0,
        }
    }

    /// Gives the bytes as they are stored, and never decompresses them.
    ///
    /// Set this for raw numbers or pixels with no header, which may start like zlib by chance.
    pub fn raw(mut self) -> Self {
        self.raw = true;
        self
    }

    /// The size of the largest file that `read` and `load` accept, before and after decompression.
    /// The default is 1 GiB.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_file_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a file's size must not be 0");
        self.max_file_bytes = bytes;
        self
    }

    /// The most bytes that a codec may take for one frame, or see without giving one. The default
    /// is 256 MiB.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn max_frame_bytes(mut self, bytes: usize) -> Self {
        assert!(bytes > 0, "the limit on a frame's size must not be 0");
        self.max_frame_bytes = bytes;
        self
    }

    /// How many bytes `records` and `frames` skip at the start of a file, after any decompression.
    pub fn header_bytes(mut self, bytes: u64) -> Self {
        self.header_bytes = bytes;
        self
    }

    /// How many bytes `records` and `frames` leave out at the end of a file. That many are held in memory.
    pub fn footer_bytes(mut self, bytes: u64) -> Self {
        self.footer_bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        self
    }

    /// As [`read`], with these options.
    pub fn read(&self, file: impl Into<File>) -> Dataset<Bytes> {
        self.whole().dataset(file.into())
    }

    /// As [`load`], with these options. The future does not borrow the reader.
    ///
    /// # Errors
    /// As for [`load`].
    pub fn load<F: Into<File>>(
        &self,
        file: F,
    ) -> impl Future<Output = Result<Bytes>> + Send + use<F> {
        self.whole().load(file.into())
    }

    /// As [`records`], with these options.
    ///
    /// # Panics
    /// If `record_bytes` is 0.
    #[track_caller]
    pub fn records(&self, file: impl Into<File>, record_bytes: usize) -> Dataset<Bytes> {
        assert!(record_bytes > 0, "a record must have at least one byte");
        let Self { raw, header_bytes: header, footer_bytes: footer, .. } = *self;
        let params = format!("record={record_bytes}, {}", self.layout());
        let make = move || Fixed::new(record_bytes, header, footer, raw);
        reader::read("fixed_length", params, file.into(), make)
    }

    /// As [`frames`], with these options.
    pub fn frames<C>(
        &self,
        file: impl Into<File>,
        make_codec: impl Fn() -> C + Send + Sync + 'static,
    ) -> Dataset<C::Item>
    where
        C: Decoder<Item: Send + 'static, Error: Into<BoxError>> + Send + 'static,
    {
        let options = self.clone();
        let make = move || Frames::new(make_codec(), options.clone(), false);
        reader::read("frames", self.layout(), file.into(), make)
    }

    /// As [`stateful_frames`], with these options.
    pub fn stateful_frames<C>(
        &self,
        file: impl Into<File>,
        make_codec: impl Fn() -> C + Send + Sync + 'static,
    ) -> Dataset<C::Item>
    where
        C: Decoder<Item: Send + 'static, Error: Into<BoxError>> + Send + 'static,
    {
        let options = self.clone();
        let make = move || Frames::new(make_codec(), options.clone(), true);
        reader::read("stateful_frames", self.layout(), file.into(), make)
    }

    /// As [`File::buf_reader`], with these options.
    pub fn buf_reader<F: Into<File>>(
        &self,
        file: F,
    ) -> impl AsyncBufRead + Send + Sync + Unpin + use<F> {
        StreamReader::new(self.stream(file).map_err(Error::into_io))
    }

    /// As [`stream`], with these options.
    pub fn stream(&self, file: impl Into<File>) -> Dataset<Bytes> {
        let raw = self.raw;
        let make = move || Pieces { size: 64 << 10, raw };
        reader::read("file_bytes", format!("raw={raw}"), file.into(), make)
    }

    /// The form that checkpoints store.
    fn layout(&self) -> String {
        format!("header={}, footer={}, raw={}", self.header_bytes, self.footer_bytes, self.raw)
    }

    fn whole(&self) -> whole::Whole {
        whole::Whole { limit: self.max_file_bytes, raw: self.raw }
    }
}

fn suggest_raw(error: Error) -> Error {
    Error::new(error.kind(), "to read the file as it is stored, set `files::Reader::raw`")
        .with_source(error)
}

/// Runs each decoder on all but the first byte, which chooses their sizes. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(input: &[u8]) {
    let [sizes, ref file @ ..] = *input else { return };
    let (size, ends) = (usize::from(sizes & 15) + 1, usize::from(sizes >> 4));
    let block = file.len() as u8 % 61;
    reader::compare_blocks(|| Fixed::new(size, ends as u64 / 4, ends % 4, false), file, block);
    let options = Reader::new().max_frame_bytes(size * 8).footer_bytes(ends as u64 % 4);
    let codec =
        || tokio_util::codec::LengthDelimitedCodec::builder().length_field_length(1).new_codec();
    reader::compare_blocks(|| Frames::new(codec(), options.clone(), false), file, block);
    reader::compare_blocks(|| whole::Whole { limit: 1 << 16, raw: false }, file, block);
}
