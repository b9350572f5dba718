//! Formats, sources and stages of a user's own, and random access behind maps.

use futures::TryStreamExt;
use tensorfeed::{BoxError, Stage, codec::LinesCodec, files, ok, prelude::*};

use super::{flaky, numbers, sequential};
use crate::{
    inputs::{MANY, lines},
    pipeline::{direct, shuffled},
};

/// Running sums, with the elements since the last one held back.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Sums {
    total: i64,
    held: Vec<i64>,
}

impl Stage<i64> for Sums {
    type Output = i64;
    type State = Self;

    fn push(&mut self, number: i64, out: &mut Vec<i64>) -> Result<(), BoxError> {
        self.held.push(number);
        if self.held.len() == 3 {
            self.total += self.held.drain(..).sum::<i64>();
            out.push(self.total);
        }
        Ok(())
    }

    fn save(&self) -> Option<Self> {
        Some(self.clone())
    }

    fn restore(&mut self, state: Self) {
        *self = state;
    }
}

fn indexed() -> Dataset<i64> {
    Dataset::from_index_fn(300, |index| async move {
        if index % 7 == 3 { Err("planted") } else { Ok(index as i64) }
    })
}

cases! {
    frames(inputs): {
        let file = inputs.write("a", lines(MANY, |n| format!("line {n}")));
        shuffled(files::frames(&file, LinesCodec::new))
    };
    frames_with_options(inputs): {
        let reader = files::Reader::new().raw().header_bytes(2).footer_bytes(3);
        shuffled(reader.frames(inputs.write("a", lines(MANY, |n| n.to_string())), LinesCodec::new))
    };
    stateful_frames(inputs): {
        let file = inputs.write("a", lines(0..90, |n| n.to_string()));
        let second = files::Reader::new().stateful_frames(&file, LinesCodec::new);
        shuffled(files::stateful_frames(&file, LinesCodec::new).chain(second))
    };
    from_index_fn: shuffled(indexed());
    from_index_fn_shared_out: shuffled(indexed().global_shuffle(4).shard(2, 1));
    from_pages: shuffled(Dataset::from_pages((String::from("start"), 0), |(_, first)| async move {
        let next = (first < 200).then(|| (format!("after {first}"), first + 7));
        ok((Vec::from_iter(first..first + 7), next))
    }));
    from_iter_fn: shuffled(Dataset::from_iter_fn(|pass| pass.epoch()..90));
    try_from_iter_fn: shuffled(Dataset::try_from_iter_fn(|_| (200..290).map(u8::try_from)));
    own_stage: shuffled(flaky(sequential()).stage("sums", |_| Sums::default()));
    through: shuffled(sequential().through(|pass| pass.shuffle(3, 1).try_chunks(3)));
    through_in_inner_datasets:
        shuffled(Dataset::range(0..9).flat_map(|_| numbers().take(9).through(|pass| pass.shuffle(3, 1))));
    batch_with: shuffled(sequential().batch_with(3, |numbers| format!("{numbers:?}")));
    try_batch_with: shuffled(sequential().try_batch_with(3, |numbers| u8::try_from(numbers[0])));

    maps_global_shuffle: {
        let mapped = flaky(numbers()).enumerate().with_rng(1).par_map(2, |(pair, mut rng)| (pair, rng.below(9)));
        shuffled(mapped.shard(2, 1).global_shuffle(4))
    };
    chain_global_shuffle: direct(numbers().take(50).chain(indexed()).global_shuffle(4));
    cache_global_shuffle: direct(numbers().take(90).global_shuffle(1).cache().global_shuffle(4));
    whole_cache_global_shuffle: direct(sequential().take(90).cache().global_shuffle(4));
}
