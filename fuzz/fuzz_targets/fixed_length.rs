//! Fixed-length records, whole against re-chunked.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::files::fuzz(input));
