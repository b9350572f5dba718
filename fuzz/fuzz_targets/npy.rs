//! The header and rows of a `.npy` file, whole against re-chunked.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::npy::fuzz(input));
