//! Asks Linux to back a large batch with 2 MiB pages, as NumPy does for its arrays.
//!
//! glibc maps each allocation of over 32 MiB afresh, and each 4 KiB page of it then costs a fault.
//! Those faults are nine tenths of the time to join 64 images.

use std::{mem::MaybeUninit, ops::Range};

const HUGE_PAGE: usize = 2 << 20;

/// Only a hint: where the kernel declines it, the memory works as before.
pub(super) fn advise<T>(memory: &mut [MaybeUninit<T>]) {
    let (start, len) = (memory.as_mut_ptr().cast::<libc::c_void>(), size_of_val(memory));
    if let Some(pages) = whole_pages(start.addr(), len) {
        // SAFETY: the range lies inside `memory`, which is borrowed exclusively, and this advice
        // changes neither its contents nor its protection.
        unsafe { libc::madvise(start.with_addr(pages.start), pages.len(), libc::MADV_HUGEPAGE) };
    }
}

/// The huge pages that lie wholly inside a buffer, if it is large enough to be sure of one.
fn whole_pages(start: usize, len: usize) -> Option<Range<usize>> {
    (len >= 2 * HUGE_PAGE)
        .then(|| start.next_multiple_of(HUGE_PAGE)..(start + len) / HUGE_PAGE * HUGE_PAGE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn advice_stays_inside_the_buffer(start in 1usize..1 << 30, len in 0..8 * HUGE_PAGE) {
            match whole_pages(start, len) {
                Some(pages) => {
                    prop_assert!(start <= pages.start && pages.start < pages.end);
                    prop_assert!(pages.end <= start + len);
                    prop_assert_eq!((pages.start % HUGE_PAGE, pages.end % HUGE_PAGE), (0, 0));
                }
                None => prop_assert!(len < 2 * HUGE_PAGE),
            }
        }
    }
}
