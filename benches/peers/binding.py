"""Run `vectors` in Rust, from Python through examples/python, and in tf.data, in turn."""

import argparse
import json
import sys
from pathlib import Path
from statistics import median

from compare import OURS, in_turn

HERE = Path(__file__).resolve().parent
KEEP_HEAP = ["env", "MALLOC_TRIM_THRESHOLD_=268435456", "MALLOC_MMAP_THRESHOLD_=33554432"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--ours", default=OURS, help="the command that runs the side in Rust")
    args = parser.parse_args()
    python = [sys.executable, str(HERE.parents[1] / "examples/python/throughput.py")]
    sides = {
        "rust": args.ours.split(),
        "python": python,
        "python, heap kept": KEEP_HEAP + python,
        "tf.data": [sys.executable, str(HERE / "tfdata.py")],
    }
    # tf.data takes ten times as long as the others, whose small differences are in question.
    order = ["rust", "python", "python, heap kept"] * args.turns + ["tf.data"]
    results = in_turn([sides[side] for side in order], "vectors", args.root.resolve(), rounds=1)
    for side in sides:
        runs = [run for name, [run] in zip(order, results, strict=True) if name == side]
        speeds = [round(run["elements"] / run["seconds"]) for run in runs]
        print(json.dumps({"side": side, "per_second": median(speeds), "runs": speeds}))


if __name__ == "__main__":
    main()
