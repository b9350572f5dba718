"""Run `vectors` in Rust, from Python through examples/python, and in tf.data, in turn."""

import argparse
import json
import sys
from pathlib import Path
from statistics import median

from compare import OURS, in_turn

HERE = Path(__file__).resolve().parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--ours", default=OURS, help="the command that runs the side in Rust")
    args = parser.parse_args()
    sides = {
        "rust": args.ours.split(),
        "python": [sys.executable, str(HERE.parents[1] / "examples/python/throughput.py")],
        "tf.data": [sys.executable, str(HERE / "tfdata.py")],
    }
    # tf.data takes ten times as long as the two whose small difference is in question.
    order = ["rust", "python"] * args.pairs + ["tf.data"]
    results = in_turn([sides[side] for side in order], "vectors", args.root.resolve(), rounds=1)
    for side in sides:
        runs = [run for name, [run] in zip(order, results, strict=True) if name == side]
        speeds = [round(run["elements"] / run["seconds"]) for run in runs]
        print(json.dumps({"side": side, "per_second": median(speeds), "runs": speeds}))


if __name__ == "__main__":
    main()
