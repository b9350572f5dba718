//! Agreement with prost on valid, cut and corrupt records, within a bound on memory.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use rand::RngExt;
use tensorfeed::{
    bytes::Bytes,
    example::{Example, ExampleView, SequenceExample, SequenceExampleView},
};

use crate::{
    reference::{check_example, check_pair, check_sequence_example, sibling},
    spelling::Speller,
};

thread_local! {
    static LARGEST_REQUEST: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

// SAFETY: both calls go straight to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_REQUEST.set(LARGEST_REQUEST.get().max(layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn check(record: &[u8]) {
    let record = Bytes::copy_from_slice(record);
    LARGEST_REQUEST.set(0);
    check_example(&record);
    check_sequence_example(&record);
    check_pair([&record, &sibling(&record)]);
    // Row ids may ask for 65,536 empty rows in each record.
    assert!(LARGEST_REQUEST.get() < 4 << 20, "{} bytes for {record:?}", LARGEST_REQUEST.get());
}

#[test]
fn every_spelling_reads_as_prost_reads_it() {
    for seed in 0..600 {
        let record = Speller::new(seed).record();
        assert!(SequenceExampleView::new(&record).is_ok(), "seed {seed}");
        check(&record);
    }
}

#[test]
fn records_cut_anywhere_read_as_prost_reads_them() {
    for seed in 0..12 {
        let record = Speller::new(seed).record();
        (0..record.len().min(150)).for_each(|length| check(&record[..length]));
    }
}

#[test]
fn corrupt_records_read_as_prost_reads_them() {
    for seed in 0..400 {
        let mut speller = Speller::new(seed);
        let mut record = [speller.record(), vec![0x78, 0]].concat();
        for _ in 0..3 {
            let place = speller.rng.random_range(..record.len());
            match speller.rng.random_range(0..4) {
                0 => record[place] = speller.rng.random(),
                1 => drop(record.splice(place..place, *b"\xff\xff\xff\xff\x07")),
                _ => record[place] ^= 1 << speller.rng.random_range(0..8),
            }
            check(&record);
        }
    }
}

/// The second record has the first one's length, and so tempts the parser to reuse its layout.
#[test]
fn a_record_reads_the_same_after_one_that_differs_by_a_bit() {
    for seed in 0..24 {
        let mut speller = Speller::new(seed);
        let record = speller.record();
        for place in 0..record.len().min(120) {
            let mut other = record.clone();
            other[place] ^= 1 << speller.rng.random_range(0..8);
            check_pair([&record, &other]);
        }
    }
}

#[test]
fn stored_numbers_never_size_an_allocation() {
    for huge in [1 << 28, 1 << 40, i64::MAX, i64::MIN, -1] {
        for stored in [vec![huge], vec![0, huge], vec![huge, huge], vec![huge, -1, huge]] {
            let example = Example::new().with("x", vec![1; stored.len()]);
            check(&example.with("i", &stored).with("y", &stored).encode());
        }
    }
    let steps = SequenceExample::new().with_list("x", [1; 100]).with_list("i", [65_000; 100]);
    check(&steps.encode());
    check(b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
}

#[test]
fn deeply_nested_groups_do_not_overflow_the_stack() {
    let error = ExampleView::new(&vec![0x7b; 1 << 20]).unwrap_err();
    assert!(error.to_string().contains("nested more than 100 deep"), "{error}");
}
