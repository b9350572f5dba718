"""One epoch of `parquet` in polars or of `corpus` in Hugging Face's datasets.

`python loaders.py WORKLOAD DIR` prints a line of JSON. Each loader is the fastest found for its
workload, in its fastest form, and imports and sets up off the clock.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Batch: TypeAlias = tuple[Any, ...]  # Arrays, of which the last has the labels or the tokens.
Stream: TypeAlias = Iterator[list[Batch]]  # One worker's batches, a block at a time.
WORKERS, BUFFER, ROW = len(os.sched_getaffinity(0)), 10_000, 2_048
DENSE, IDS = [f"f{i}" for i in range(13)], [f"c{i}" for i in range(26)]
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "POLARS_MAX_THREADS": str(WORKERS),
}


def slices(arrays: Batch, size: int) -> list[Batch]:
    return [tuple(a[at : at + size] for a in arrays) for at in range(0, len(arrays[0]), size)]


def parquet(paths: list[str]) -> Iterable[Batch]:
    """Permutes blocks of 10,240 consecutive rows."""
    import polars as pl

    def run() -> Iterable[Batch]:
        rng = np.random.default_rng(1)
        for block in pl.scan_parquet(paths).collect_batches(chunk_size=10_240):
            dense, ids = (block.select(names).to_numpy(order="c") for names in (DENSE, IDS))
            arrays = dense, ids, block["label"].to_numpy()
            order = rng.permutation(len(block))
            yield from slices(tuple(array.take(order, axis=0) for array in arrays), 512)

    return run()


def in_threads(streams: Iterable[Stream]) -> Iterable[Batch]:
    """Runs each stream on a thread of its own, one block of batches ahead of the consumer."""
    with ThreadPoolExecutor(WORKERS) as pool:
        running: dict[Future[list[Batch]], Stream]
        running = {pool.submit(next, stream, []): stream for stream in streams}
        while running:
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                stream = running.pop(done)
                if block := done.result():
                    running[pool.submit(next, stream, [])] = stream
                    yield from block


def pack(texts: list[bytes]) -> list[Batch]:
    """Runs the texts on from row to row, and pads the last row with zeros."""
    padding = bytes(-sum(map(len, texts)) % ROW)
    tokens = np.frombuffer(b"".join([*texts, padding]), np.uint8).reshape(-1, ROW)
    return slices((tokens,), 8)


def corpus(paths: list[str]) -> Iterable[Batch]:
    """Each worker streams shuffled Arrow tables from its share of the files."""
    from datasets import load_dataset

    def shuffled(share: list[str]) -> Any:
        rows = load_dataset("json", data_files=share, split="train", streaming=True)
        return rows.with_format("arrow").shuffle(1, buffer_size=BUFFER, max_buffer_input_shards=1)

    def blocks(rows: Any) -> Stream:
        return (pack(table["text"].cast("binary").to_pylist()) for table in rows.iter(500))

    shares = [shuffled(paths[worker::WORKERS]) for worker in range(min(WORKERS, len(paths)))]
    return in_threads(map(blocks, shares))


def count(workload: str, last: np.ndarray) -> tuple[int, int]:
    """The elements and their labels' sum. A corpus has tokens, and spaces stand in for labels."""
    if workload == "corpus":
        return int(np.count_nonzero(last)), int(np.count_nonzero(last == ord(" ")))
    return len(last), int(last.sum())


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main(workload: str, root: str) -> None:
    os.environ.update(ENVIRONMENT)
    load = {"parquet": parquet, "corpus": corpus}[workload]
    # Setting up a stream already reads from its first file, so memory is taken before that.
    __import__({"parquet": "polars", "corpus": "datasets"}[workload])
    idle_mb = peak_mb()
    batches = load(sorted(map(str, Path(root).glob(f"{workload}-*"))))
    elements = label_sum = 0
    start = time.perf_counter()
    for batch in batches:
        size, labels = count(workload, np.asarray(batch[-1]))
        elements, label_sum = elements + size, label_sum + labels
    result = {"elements": elements, "label_sum": label_sum, "seconds": time.perf_counter() - start}
    print(json.dumps(result | {"peak_mb": peak_mb(), "idle_mb": idle_mb}))


if __name__ == "__main__":
    main(*sys.argv[1:])
