//! CSV rows, typed columns and single lines, whole against re-chunked.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::csv::fuzz(input));
