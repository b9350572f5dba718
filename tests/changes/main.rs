//! A run that is changed between a checkpoint and its resume.

mod added_stages;
mod batch_sizes;
mod files;
#[path = "../support/log.rs"]
mod log;
mod mixes;
mod mixes_by_size;
mod origins;
mod random;
mod refusals;
mod tuning;

use std::{fs, ops::Range, path::Path};

use tensorfeed::{Checkpoint, Error, prelude::*, text};

async fn all<T: Send + 'static>(dataset: Dataset<T>) -> Vec<T> {
    dataset.to_vec().await.unwrap()
}

/// The checkpoint as another process gets it.
fn save<T: Send + 'static>(dataset: &Dataset<T>) -> Checkpoint {
    Checkpoint::from_bytes(&dataset.checkpoint().unwrap().to_bytes()).unwrap()
}

/// The next `count` elements, and the checkpoint after them, once stages have had time to read ahead.
async fn read<T: Send + 'static>(mut dataset: Dataset<T>, count: usize) -> (Vec<T>, Checkpoint) {
    let mut elements = Vec::new();
    for _ in 0..count {
        elements.push(dataset.try_next().await.unwrap().expect("another element"));
    }
    for _ in 0..20 {
        tokio::task::yield_now().await;
    }
    (elements, save(&dataset))
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn write_numbers(path: impl AsRef<Path>, numbers: Range<i64>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, String::from_iter(numbers.map(|n| format!("{n}\n")))).unwrap();
}

fn read_numbers(files: Dataset<tensorfeed::storage::File>) -> Dataset<i64> {
    files.interleave(2, text::read).map(|line| line.parse().unwrap())
}

#[track_caller]
fn assert_says(error: &Error, words: &[&str]) {
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(message.len() < 600, "{message}");
}
