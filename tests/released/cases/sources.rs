//! Sources in memory, and lists of files.

use futures::stream;
use tensorfeed::{
    ndarray::Array2,
    prelude::*,
    storage::{File, Storage},
};

use crate::pipeline::{direct, shuffled};

pub(super) fn names(files: Dataset<File>) -> Dataset<String> {
    files.map(|file| file.name().to_owned())
}

cases! {
    range: direct(Dataset::range(-5..95));
    range_step: shuffled(Dataset::range_step(500, -7, -3));
    counter: shuffled(Dataset::counter(7, 3).take(200));
    from_items: shuffled(Dataset::from_items((0..90).map(|n| format!("item {n}"))));
    once: direct(Dataset::once(7).with_rng(1).map(|(n, mut rng)| n + rng.below(99)).repeat(90));
    from_slices: {
        let matrix = Array2::from_shape_fn((90, 2), |(row, column)| 2 * row + column);
        shuffled(Dataset::from_slices((matrix, Vec::from_iter(0..90))))
    };
    from_fn: shuffled(Dataset::from_fn(|pass| stream::iter(pass.epoch()..90)));
    try_from_fn: shuffled(Dataset::try_from_fn(|_| {
        stream::iter((0..90).map(|n| if n % 4 == 0 { Err("planted") } else { Ok(n) }))
    }));
    list_files(inputs): shuffled(names(inputs.listed_shards(50, 0)));
    // Past 256 files, a checkpoint holds digests of runs of them.
    list_many_files(inputs): {
        for n in 0..260 {
            inputs.write(&format!("{}/{n}", n % 3), "x".repeat(n));
        }
        shuffled(names(Dataset::list_files(inputs.path("*/*"))))
    };
    from_files(inputs): shuffled(names(Dataset::from_files(inputs.shards(50, 0).iter().rev())));
    files_below_a_root(inputs): {
        inputs.shards(50, 0);
        let storage = Storage::builder().root(inputs.path("")).build().unwrap();
        shuffled(names(storage.from_files(["shard-007"]).chain(storage.list_files("shard-*"))))
    };
    #[cfg(feature = "image")]
    class_folders(inputs): {
        for n in 0..50 {
            inputs.write(&format!("images/class-{}/{n}.jpg", n % 3), "x");
        }
        let folders = tensorfeed::image::ClassFolders::list(inputs.path("images")).await.unwrap();
        shuffled(folders.files().map(|(file, label)| (file.name().to_owned(), label)))
    };
}
