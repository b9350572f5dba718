//! Image headers, and the decoding and resizing that trust them.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::image::fuzz(input));
