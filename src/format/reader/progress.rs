//! What every decompressor reports, and the limit that they share.

/// A zstd window or an xz dictionary may have up to 2 GiB, where the address space allows.
pub(super) const MOST_WINDOW_BITS: u32 = if usize::BITS > 32 { 31 } else { 30 };
pub(super) const WINDOW_TOO_LARGE: Fault = Fault::Unsupported("a window of more than 2 GiB");

/// What one call of a codec did.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) read: usize,
    pub(super) written: usize,
    /// Whether it can do no more without more input.
    pub(super) hungry: bool,
    pub(super) ended: bool,
    pub(super) fault: Option<Fault>,
}

pub(super) enum Fault {
    Damage(String),
    /// What a stream that may well be whole asks for.
    Unsupported(&'static str),
}
