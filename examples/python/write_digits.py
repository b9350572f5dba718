"""Writes the digits as TFRecord shards for the two trainers: `python write_digits.py FOLDER`."""

import sys
from pathlib import Path

import tensorfeed_example as feed

if __name__ == "__main__":
    feed.write_digits(Path(__file__).resolve().parents[1] / "data/digits.csv.gz", sys.argv[1])
