"""One epoch of the workload `vectors`: `python throughput.py vectors DIR` prints a line of JSON."""

import json
import sys
import time

import numpy  # noqa: F401  # Otherwise the first batch would import it, inside the timed loop.
import tensorfeed_example as feed


def main(workload: str, root: str) -> None:
    start, elements, label_sum = time.perf_counter(), 0, 0
    for _, labels in {"vectors": feed.vectors}[workload](f"{root}/{workload}-*"):
        elements += len(labels)
        label_sum += int(labels.sum())
    seconds = time.perf_counter() - start
    print(json.dumps({"elements": elements, "label_sum": label_sum, "seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
