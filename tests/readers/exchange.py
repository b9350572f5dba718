"""The other side of python.rs: `python exchange.py JOB FOLDER`."""

import io
import sys
import tarfile
from pathlib import Path

import numpy as np


def read_records(folder: Path) -> None:
    import tensorflow as tf  # Slow to load, and only this job needs it.

    def read(name: str, compression: str) -> list[bytes]:
        return list(tf.data.TFRecordDataset(str(folder / name), compression).as_numpy_iterator())

    expected = [b""] + [b"%04d" % n * 250 for n in range(3000)]
    for name, compression in {"plain": "", "gzip": "GZIP", "zlib": "ZLIB"}.items():
        assert read(name, compression) == expected, name
        assert read(f"{name}-empty", compression) == [], name


def write_archives(folder: Path) -> None:
    array = np.arange(8.0).reshape(2, 2, 2)
    for order, dtype in {"little": "<f8", "big": ">f8"}.items():
        for version in (1, 2, 3):
            with (folder / f"{order}-{version}").open("wb") as file:
                np.lib.format.write_array(file, array.astype(dtype), (version, 0))
    with (folder / "fortran").open("wb") as file:
        np.save(file, np.asfortranarray(array))
    halves = np.asfortranarray(array.astype(">f2"))
    np.savez(folder / "stored.npz", c=array, fortran=halves)
    np.savez_compressed(folder / "deflated.npz", c=array, fortran=halves)

    formats = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}
    for name, form in formats.items():
        with tarfile.open(folder / name, "w:gz", format=form, encoding="utf-8") as tar:
            for field in ("cls", "txt"):
                member = tarfile.TarInfo(f"{'d' * 90}/é {'k' * 60}.{field}")
                member.size, member.mtime = len(field), 0.5
                tar.addfile(member, io.BytesIO(field.encode()))


if __name__ == "__main__":
    {"read-records": read_records, "write-archives": write_archives}[sys.argv[1]](Path(sys.argv[2]))
