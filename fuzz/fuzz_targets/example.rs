//! The view and every kind of spec for `Example`, against prost and each other.
#![no_main]

#[expect(dead_code, reason = "each target checks one of the two messages")]
#[path = "../../tests/example/reference.rs"]
mod reference;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    reference::check_example(&input.to_vec().into());
    reference::check_pair([input, &reference::sibling(input)]);
});
