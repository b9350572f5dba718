//! The cost of each combinator for each element, beside plain futures where they have a twin.
#![allow(clippy::disallowed_methods, missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use tensorfeed::{Error, ok, prelude::*};
use tokio::runtime::Runtime;

const LEN: i64 = 100_000;

fn numbers() -> Dataset<i64> {
    Dataset::range(0..LEN)
}

fn plain() -> impl Stream<Item = Result<i64, Error>> + Unpin {
    stream::iter(0..LEN).map(|x| Ok(black_box(x)))
}

fn time<S: Stream + Unpin>(criterion: &mut Criterion, name: &str, build: impl Fn() -> S) {
    let runtime = Runtime::new().expect("a runtime");
    let mut group = criterion.benchmark_group("combinators");
    group.throughput(Throughput::Elements(LEN as u64)).sample_size(10);
    group.bench_function(name, |bencher| {
        bencher.to_async(&runtime).iter(|| async {
            let mut items = build();
            while let Some(item) = items.next().await {
                black_box(item);
            }
        });
    });
}

fn sequential(c: &mut Criterion) {
    let (scale, keep) = (|x| black_box(x) * 3, |x: &i64| x % 4 != 0);
    time(c, "chain", || numbers().map(scale).filter(keep).map(|x| x + 1));
    time(c, "chain/futures", || {
        plain().map_ok(scale).try_filter(|x| ready(keep(x))).map_ok(|x| x + 1)
    });
    time(c, "chain_batched", || numbers().map(scale).filter(keep).chunks(64));
    time(c, "chain_batched/futures", || {
        plain().map_ok(scale).try_filter(|x| ready(keep(x))).try_chunks(64)
    });
    time(c, "range", numbers);
    time(c, "shuffle", || numbers().shuffle(10_000, 1));
    time(c, "batch", || numbers().batch(256));
    time(c, "interleave", || {
        Dataset::range(0..100).interleave(4, |_| Dataset::range(0..LEN / 100))
    });
}

fn concurrent(c: &mut Criterion) {
    time(c, "par_map", || numbers().par_map(2, black_box));
    time(c, "par_map/auto", || numbers().par_map(Auto, black_box));
    time(c, "par_map/unordered", || numbers().par_map(Parallel::new(2).unordered(), black_box));
    time(c, "par_map/futures", || plain().map(|x| tokio::task::spawn_blocking(|| x)).buffered(2));
    time(c, "map_async", || numbers().map_async(Auto, |x| async move { ok(x) }));
    time(c, "prefetch", || numbers().prefetch(Auto));
}

criterion_group!(benches, sequential, concurrent);
criterion_main!(benches);
