//! WebDataset tar shards, with and without mended checksums, whole against re-chunked.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::webdataset::fuzz(input));
