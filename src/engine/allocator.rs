//! Two nudges for glibc's allocator. Each frees a block that was never touched, as any program
//! might, so neither overrides a setting or another allocator that the user has chosen.

use std::sync::Once;

/// The bytes of small allocations that one call of [`make_room`] serves.
pub(crate) const ROOM: usize = 4 << 20;

/// glibc gives free memory back once it has twice as much as the largest mapping that the program
/// has freed. A few batches reach that, and then each new one is faulted in page by page, which
/// doubled the time of some pipelines. This raises the mark to 16 MiB.
pub(super) fn keep_free_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| allocate_and_free(2 * ROOM));
}

/// glibc grows a thread's arena a page at a time, with a system call for each. This grows it once.
pub(crate) fn make_room() {
    allocate_and_free(ROOM);
}

fn allocate_and_free(bytes: usize) {
    let mut block = Vec::<u8>::new();
    if cfg!(target_env = "gnu") && block.try_reserve_exact(bytes).is_ok() {
        std::hint::black_box(block);
    }
}
