"""The other side of python.rs: `python read_back.py FOLDER`."""

import sys
from pathlib import Path

import pyarrow.json
import pyarrow.parquet
import tensorflow as tf
import webdataset

NUMBERS = range(3000)


def row(n: int) -> dict[str, object]:
    return {
        "id": 2**64 - 1 - n,
        "score": n / 4,
        "text": "é" * (n % 9),
        "late": n if n >= 2500 else None,
        "tokens": [[n] * (n % 3)] * (n % 4),
        "raw": b"\xff" * (n % 5),
        "tags": [(str(key), key == 1) for key in range(n % 3)],
        "split": "Test" if n % 2 else "Train",
        "place": {"x": float(n)} if n % 5 else None,
    }


def main(folder: Path) -> None:
    def shards(pattern: str) -> list[str]:
        found = sorted(str(path) for path in folder.glob(pattern))
        assert len(found) == 3, pattern
        return found

    for stem in ("plain", "gzip", "zstd"):
        for source in (shards(f"{stem}-*.parquet"), str(folder / f"{stem}.tables")):
            table = pyarrow.parquet.read_table(source)
            assert table.to_pylist() == [row(n) for n in NUMBERS], source
            assert [str(table.schema.field(name).type) for name in ("score", "text")] == [
                "float",
                "string",
            ]
        tables = [pyarrow.json.read_json(shard) for shard in shards(f"{stem}-*.jsonl*")]
        assert pyarrow.concat_tables(tables).to_pylist() == [
            {"n": n, "text": "é\n"} for n in NUMBERS
        ]
    empty = pyarrow.parquet.read_table(folder / "empty")
    assert (empty.num_rows, empty.column_names) == (0, list(row(0)))

    for stem, compression in {"plain": "", "gzip": "GZIP"}.items():
        samples = webdataset.WebDataset(shards(f"{stem}-*.tar*"), shardshuffle=False)
        found = [(sample["__key__"], sample["cls"], sample["a.bin"]) for sample in samples]
        folders = ["a", "é", "long" * 40]
        assert found == [(f"{folders[n % 3]}/{n}", b"%d" % n, b"\xff" * n) for n in NUMBERS], stem

        records = tf.data.TFRecordDataset(shards(f"{stem}-*.tfrecord*"), compression).batch(
            len(NUMBERS) + 1
        )
        parsed = tf.io.parse_example(
            next(iter(records)), {"n": tf.io.FixedLenFeature([], tf.int64)}
        )
        assert parsed["n"].numpy().tolist() == list(NUMBERS), stem


if __name__ == "__main__":
    main(Path(sys.argv[1]))
