//! Large copies leave the runtime's threads, and small ones do not.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, ThreadId},
};

use tensorfeed::{
    Batch, Packing, Padding,
    ndarray::{Array1, Array2, Array3, Axis, array},
    prelude::*,
};
use tokio::sync::Notify;

use crate::{outcomes, with_gaps};

/// A value of 1 KiB that calls a hook when it is copied.
struct Probe(Arc<dyn Fn() + Send + Sync>, [u8; 1024]);

impl Clone for Probe {
    fn clone(&self) -> Self {
        (self.0)();
        Self(self.0.clone(), self.1)
    }
}

/// Ten arrays of `kib` KiB each, made without a copy.
fn probes(kib: usize, hook: impl Fn() + Send + Sync + 'static) -> Dataset<Array1<Probe>> {
    let hook: Arc<dyn Fn() + Send + Sync> = Arc::new(hook);
    Dataset::range(0..10).map(move |_| (0..kib).map(|_| Probe(hook.clone(), [0; 1024])).collect())
}

async fn copying_thread<T: Send + 'static>(
    kib: usize,
    stages: fn(Dataset<Array1<Probe>>) -> Dataset<T>,
) -> ThreadId {
    let seen = Arc::new(Mutex::new(None));
    let note = seen.clone();
    let source = probes(kib, move || *note.lock().unwrap() = Some(thread::current().id()));
    stages(source).to_vec().await.unwrap();
    seen.lock().unwrap().expect("a copy")
}

#[tokio::test]
async fn only_large_copies_run_on_another_thread() {
    let here = thread::current().id();
    assert_eq!(copying_thread(1, |rows| rows.batch(2)).await, here);
    assert_ne!(copying_thread(300, |rows| rows.batch(2)).await, here);
    assert_ne!(copying_thread(300, |rows| rows.map(|row| (1, row)).batch(2)).await, here);

    let unbatch = |rows: Dataset<Array1<Probe>>| rows.map(|row| row.insert_axis(Axis(0))).unbatch();
    assert_eq!(copying_thread(1, unbatch).await, here);
    assert_ne!(copying_thread(600, unbatch).await, here);
}

#[tokio::test]
async fn shuffled_rows_are_copied_on_workers() {
    let shuffle = |rows: Dataset<Array1<Probe>>| {
        rows.map(|row| row.insert_axis(Axis(0))).shuffle_rows(4, 2, 1)
    };
    assert_ne!(copying_thread(40, shuffle).await, thread::current().id());
}

#[tokio::test]
async fn rows_of_a_usual_length_are_packed_on_workers() {
    let sequences = || Dataset::range(0..600).map(|n| vec![n as u32; 700]);
    let packing = Packing::concatenated(2_048);
    let packed = [
        ("pack", sequences().pack(packing.clone()).map(drop)),
        ("packed_batch", sequences().packed_batch(packing, 8).map(drop)),
    ];
    for (name, mut dataset) in packed {
        while dataset.try_next().await.unwrap().is_some() {}
        assert!(!dataset.stats().find(name).unwrap().worker_time().is_zero(), "{name}");
    }
}

#[tokio::test]
async fn pack_takes_from_a_stream_only_what_it_needs() {
    let pulls = Arc::new(AtomicUsize::new(0));
    let counter = pulls.clone();
    let sequences =
        futures::stream::repeat_with(move || vec![counter.fetch_add(1, Relaxed); 2_048]);
    let rows = Dataset::from_stream(sequences).pack(Packing::concatenated(2_048)).take(3);
    assert_eq!((rows.to_vec().await.unwrap().len(), pulls.load(Relaxed)), (3, 3));
}

#[tokio::test]
async fn the_next_batch_is_gathered_during_a_copy_and_no_more() {
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let (pulls, fourth) = (Arc::new(Mutex::new(0)), Arc::new(Notify::new()));
    let (counter, signal) = (pulls.clone(), fourth.clone());
    let rows = probes(300, move || _ = gate.lock().unwrap().recv()).map(move |row| {
        let mut pulls = counter.lock().unwrap();
        *pulls += 1;
        if *pulls == 4 {
            signal.notify_one();
        }
        row
    });
    let mut batches = rows.batch(2);
    tokio::select! {
        _ = batches.next() => panic!("the copy is held up"),
        () = fourth.notified() => {}
    }
    for _ in 0..20 {
        assert!(futures::poll!(batches.next()).is_pending());
    }
    assert_eq!(*pulls.lock().unwrap(), 4);
    drop(release);
    assert_eq!(batches.to_vec().await.unwrap().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn large_and_small_batches_and_errors_keep_their_order() {
    const LARGE: usize = 1 << 20;
    let lengths = [Some(LARGE), Some(1), None, Some(LARGE + 1), None, Some(LARGE + 2), Some(2)];
    let batches = with_gaps(lengths).map(|len| vec![7u8; len]).padded_batch(1);
    assert_eq!(outcomes(batches.map(|batch| batch.ncols())).await, lengths);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_batch_of_images_has_every_pixel() {
    let image = |n| Array3::from_elem((224, 224, 3), n as f32);
    let batch = Dataset::range(0..12).map(image).batch(12).to_vec().await.unwrap().remove(0);
    assert!((0..).zip(batch.outer_iter()).all(|(n, copy)| copy == image(n)));
}

#[tokio::test]
#[should_panic(expected = "a value that cannot be copied")]
async fn a_panic_on_a_worker_reaches_the_consumer() {
    let _ = probes(300, || panic!("a value that cannot be copied")).batch(2).next().await;
}

#[test]
fn a_large_batch_needs_no_runtime() {
    let batches =
        Dataset::once(vec![1u8]).padded_batch(Batch::new(1).padding(Padding::fixed([1 << 20])));
    let batch: Array2<u8> = futures::executor::block_on(batches.to_vec()).unwrap().remove(0);
    assert_eq!(batch.dim(), (1, 1 << 20));
    assert_eq!(batch.slice(tensorfeed::ndarray::s![0, ..2]), array![1, 0]);
}

#[tokio::test]
async fn large_rows_are_sliced_one_at_a_poll_so_that_the_task_can_yield() {
    let copies = Arc::new(AtomicUsize::new(0));
    let counter = copies.clone();
    let probe = Probe(Arc::new(move || _ = counter.fetch_add(1, Relaxed)), [0; 1024]);
    let rows = Dataset::from_slices(Array2::from_elem((3, 300), probe));
    for rows in [rows.clone(), rows.global_shuffle(1)] {
        copies.store(0, Relaxed);
        let copies = copies.clone();
        let seen = rows.map(move |_| copies.load(Relaxed)).chunks(3);
        assert_eq!(seen.to_vec().await.unwrap(), [[300, 600, 900]]);
    }
}
