//! Keeps glibc from returning a batch's memory to the system just before it is needed again.

use std::sync::Once;

/// glibc gives free memory back once it has twice as much as the largest mapping that the program
/// has freed. A few batches reach that, and then each new one is faulted in page by page, which
/// doubled the time of some pipelines. Freeing one larger block, which is never touched, raises the
/// mark as any program's large buffer would. It overrides no setting that the user has made.
pub(super) fn keep_free_memory() {
    static ONCE: Once = Once::new();
    if cfg!(target_env = "gnu") {
        ONCE.call_once(|| {
            let mut block = Vec::<u8>::new();
            let _ = block.try_reserve_exact(30 << 20);
            std::hint::black_box(block);
        });
    }
}
