//! The reader that every streaming format shares.
#![allow(dead_code, unused_imports)]

mod decoder;

pub(crate) use self::decoder::{Decoder, Sink, Window};
