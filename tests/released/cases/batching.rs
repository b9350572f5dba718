//! Stages that join or part elements. Those that copy arrays add a `gather` or a `copy_rows`.

use tensorfeed::{
    Buckets, Overlong, Packing, Padding, TokenBudget,
    ndarray::{Array2, array},
    prelude::*,
};

use super::{flaky, sequential};
use crate::pipeline::{Pipeline, direct, shuffled};

/// Sequences of 0 to 10 tokens, some of which fail.
fn rows() -> Dataset<Vec<i64>> {
    flaky(sequential()).map(|n| (0..n * 3 % 11).map(|token| 100 * n + token).collect())
}

fn buckets() -> Buckets {
    Buckets::new([3, 7, 11], [2, 3, 4, 2])
}

fn bucketed(buckets: Buckets) -> Pipeline {
    shuffled(rows().bucket_by_sequence_length(buckets, Vec::len))
}

fn packed(packing: Packing) -> Pipeline {
    shuffled(rows().pack(packing).map(|row| (row.tokens, row.segment_ids, row.positions)))
}

cases! {
    chunks: shuffled(flaky(sequential()).chunks(4));
    chunks_drop_remainder: direct(sequential().chunks(Batch::new(7).drop_remainder()));
    batch_of_numbers: shuffled(flaky(sequential()).batch(4));
    batch_of_strings: shuffled(sequential().map(|n| n.to_string()).batch(4));
    batch_of_arrays: shuffled(flaky(sequential()).map(|n| array![n, -n]).batch(4));
    batch_of_tuples:
        direct(sequential().map(|n| (n, array![n])).batch(Batch::new(7).drop_remainder()));
    padded_batch: shuffled(rows().padded_batch(3));
    padded_batch_fixed:
        shuffled(rows().padded_batch(Batch::new(3).padding(Padding::fixed([12]).pad_value(-1))));
    padded_batch_with_lengths: {
        let batch = Batch::new(3).drop_remainder().padding(Padding::multiple_of([4]));
        shuffled(rows().padded_batch_with_lengths(batch))
    };
    ragged_batch: {
        let batches = rows().ragged_batch(3);
        shuffled(batches.map(|batch| (batch.values().to_vec(), batch.row_splits().to_vec())))
    };

    unbatch_of_vecs: shuffled(rows().unbatch());
    unbatch_of_arrays:
        shuffled(flaky(sequential()).map(|n| Array2::from_elem((n as usize % 3, 2), n)).unbatch());
    rebatch_of_vecs: shuffled(rows().rebatch(4));
    rebatch_of_numbers: shuffled(sequential().batch(7).rebatch(3));
    rebatch_of_arrays: shuffled(sequential().map(|n| array![n, -n]).batch(7).rebatch(3));
    shuffle_rows: shuffled(rows().shuffle_rows(20, 4, 1));
    shuffle_rows_of_arrays: {
        let batches = sequential().map(|n| (n, array![n, -n])).batch(25);
        direct(batches.shuffle_rows(9, Batch::new(7).drop_remainder(), 1))
    };

    buckets_padded: bucketed(buckets());
    buckets_to_boundary: bucketed(buckets().pad_to_boundary().drop_remainder());
    buckets_with_a_value: bucketed(buckets().padding(Padding::longest().pad_value(-1)));
    buckets_unpadded: {
        let same_lengths = sequential().map(|n| vec![n; 1 + 4 * (n as usize % 3)]);
        shuffled(same_lengths.bucket_by_sequence_length(buckets().no_padding(), Vec::len))
    };

    budgeted_batch: shuffled(rows().budgeted_batch(TokenBudget::new(9).window(60).seed(1), Vec::len));
    budgeted_batch_by_default: shuffled(rows().budgeted_batch(10, Vec::len));

    pack_concatenated: packed(Packing::concatenated(7));
    pack_concatenated_drop_remainder: packed(Packing::concatenated(16).drop_remainder());
    pack_split: packed(Packing::whole(8, Overlong::Split).open_rows(3));
    pack_truncate: packed(Packing::whole(8, Overlong::Truncate).pad_value(-1));
    pack_drop: packed(Packing::whole(8, Overlong::Drop).open_rows(2));
    pack_error: packed(Packing::whole(8, Overlong::Error));
    pack_best_fit: packed(Packing::whole(9, Overlong::Split).open_rows(3).best_fit());
    packed_fields: {
        let pairs = rows().map(|tokens| (vec![1u8; tokens.len()], tokens));
        shuffled(pairs.packed_batch(Packing::concatenated(7).field_pad_value(1, -100), 3))
    };
    packed_batch: shuffled(rows().packed_batch(Packing::concatenated(7), 3));
    packed_batch_with_segments: {
        let batches = rows().packed_batch_with_segments(Packing::whole(8, Overlong::Error), 2);
        shuffled(batches.map(|batch| (batch.tokens, batch.segment_ids, batch.positions)))
    };
}
