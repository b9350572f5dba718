"""Measure the peak memory of `tensorfeed convert` on some data, and on ten times as much."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

BUILD = "cargo build --quiet --release --features cli --bin tensorfeed"
CASES = [
    ("corpus-00.jsonl.zst", "parquet"),
    ("corpus-00.jsonl.zst", "tar"),
    ("clicks-00.tfrecord", "parquet"),
    ("vectors-00.tfrecord", "jsonl"),
    ("parquet-00.parquet", "parquet"),
    ("parquet-00.parquet", "tfrecord"),
    ("images-00.tfrecord", "parquet"),
]


def peak_megabytes(command: Path, source: Path, target: str, copies: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies):
            Path(folder, f"in-{copy}-{source.name}").symlink_to(source)
        arguments = [str(command), "convert", f"{folder}/in-*", f"{folder}/out", "--to", target]
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"{arguments} failed")
        return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that peers/make_data.py wrote")
    parser.add_argument("--command", type=Path, help="a built command, in place of building one")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if args.command is None:
        subprocess.run(BUILD.split(), check=True)
    command = args.command or Path("target/release/tensorfeed")
    for name, target in CASES:
        source = args.root.resolve() / name
        once, tenfold = (
            median(peak_megabytes(command, source, target, copies) for _ in range(args.runs))
            for copies in (1, 10)
        )
        size = source.stat().st_size / 1e6
        print(f"{name} ({size:.0f} MB) to {target}: {once:.0f} and {tenfold:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
