//! The index of a Megatron dataset.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tensorfeed::tokens::fuzz(input));
