//! Text lines in each encoding, whole against re-chunked.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::text::fuzz(input));
