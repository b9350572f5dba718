//! The checks of footers and page headers that guard the parquet crate.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::parquet::fuzz(input));
