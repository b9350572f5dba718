"""Writes each target's first inputs into corpus/, beside what earlier runs found.

They are generated here or come from the tests. If TENSORFEED_REAL names a folder of real
files, its small ones are added.
"""

import gzip
import hashlib
import io
import json
import os
import struct
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
RECORDS = TESTS / "oracle/cases/records"
MAX_BYTES = 8192

TEXTS = ["one\ntwo\r\n\nthree", "\ufeffcaf\u00e9\u2028\x0c\rend\r"]
TABLES = [
    'a,b,c\n1,2.5,x\n-3,,"y ""z""\n"\n',
    "Title\r\n\r\na;b\r\n1,5;1.000\r\nNA;true\r\n",
    "sep=;\na;b\n1e9;nan\n",
    '# note\na\tb\r"1\t0\\,2\r',
]
JSON_LINES = ['{"a":[1,-2.5e3,null],"b":{"c":"\\u00e9\\n"}}\n\n[7,"x"]\r\n[1,null]']


def files(folder: Path, *patterns: str) -> Iterator[bytes]:
    for pattern in patterns:
        yield from (path.read_bytes() for path in sorted(folder.rglob(pattern)))


def real(name: str) -> Iterator[bytes]:
    if folder := os.environ.get("TENSORFEED_REAL"):
        yield from files(Path(folder) / name, "*.*")


def examples(*, sequence: bool) -> Iterator[bytes]:
    for line in (RECORDS / "parse.jsonl").read_text().splitlines():
        case = json.loads(line)
        if ("feature_lists" in case) == sequence:
            yield from map(bytes.fromhex, case["records"])
    keys = {b"x": bytes(range(1, 5)), b"i": b"\0\2", b"y": b"\2"}
    for values in (keys, {b"x": b"\x81\x01\x05" * 30 + (b"\xff" * 9 + b"\1") * 3}):
        entries = b""
        for key, run in values.items():
            feature = field(3, field(1, run))
            value = field(1, feature) * 2 if sequence else feature
            entries += field(1, field(1, key) + field(2, value))
        yield field(2 if sequence else 1, entries)


def field(number: int, body: bytes) -> bytes:
    size = len(body)
    length = [size] if size < 128 else [size & 127 | 128, size >> 7]
    return bytes([number << 3 | 2, *length]) + body


def encodings(texts: list[str]) -> Iterator[bytes]:
    for text in texts:
        yield from (text.encode(name) for name in ("utf-8", "utf-16", "utf-16-be"))
        yield gzip.compress(text.encode(), mtime=0)
        yield zstd(text.encode())


def zstd(content: bytes) -> bytes:
    """A frame of one stored block, for up to 255 bytes."""
    block = (len(content) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(content)]) + block + content


def tars() -> Iterator[bytes]:
    for layout in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        for stem in ("a", "d" * 90 + "/" + "\u00e9" * 20):
            out = io.BytesIO()
            with tarfile.open(fileobj=out, mode="w", format=layout) as tar:
                for name in (f"{stem}.jpg", f"{stem}.cls", "b.cls"):
                    member = tarfile.TarInfo(name)
                    member.size = 1
                    tar.addfile(member, io.BytesIO(b"7"))
                end = out.tell() + 1024
            yield out.getvalue()[:end]
            yield gzip.compress(out.getvalue(), mtime=0)


def npys() -> Iterator[bytes]:
    for version, length in ((1, "<H"), (2, "<I"), (3, "<I")):
        for dtype in ("<f4", ">f4", "<i8", "|u1", "|b1", "<f2", ">f8"):
            for fortran, shape in ((False, (3, 2)), (True, (2, 3)), (False, (6,))):
                header = repr(
                    {"descr": dtype, "fortran_order": fortran, "shape": shape}
                )
                start = b"\x93NUMPY" + bytes([version, 0])
                start += struct.pack(length, len(header) + 1) + header.encode() + b"\n"
                yield start + bytes(6 * int(dtype[2]))


def pngs() -> Iterator[bytes]:
    def chunk(body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body) - 4)
            + body
            + struct.pack(">I", zlib.crc32(body))
        )

    for colour, channels in ((0, 1), (2, 3), (4, 2), (6, 4)):
        header = b"IHDR" + struct.pack(">IIBBBBB", 11, 7, 8, colour, 0, 0, 0)
        pixels = b"IDAT" + zlib.compress(bytes(range(11 * channels + 1)) * 7)
        yield b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def parquet_parts() -> Iterator[bytes]:
    """Thrift footers and pages, which the target takes without the rest of a file."""
    yield bytes.fromhex("1502 192c 480173150200 15022500180161 00 1600 190c 00")
    yield bytes.fromhex("1500 1508 1508 2c 1502 1500 1506 1506 00 00 07000000")
    yield bytes.fromhex("8001 04 05 02 02 01000000 05000000")
    for file in real("parquet"):
        footer = int.from_bytes(file[-8:-4], "little")
        yield from (file[-8 - footer : -8], file[4:1000])


def write(target: str, inputs: Iterable[bytes], *settings: bytes) -> None:
    """Some targets take their settings from the first bytes of the input."""
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for content in inputs:
        for data in (prefix + content for prefix in settings or (b"",)):
            if len(data) <= MAX_BYTES:
                (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def main() -> None:
    index = b"TFRINDEX" + struct.pack("<IQQ", 1, 20, 45)
    write("example", examples(sequence=False))
    write("sequence_example", examples(sequence=True))
    write("tfrecord", [*files(RECORDS, "*.tfrecord"), index], b"\0\6", b"\1\0")
    write("text", encodings(TEXTS), b"\0\0", b"\x81\2")
    write("jsonl", encodings(JSON_LINES), b"\0\0", b"\x0c\2")
    write("csv", [*encodings(TABLES), *real("csv")], b"\0\0\0", b"\1\0\4")
    write("tar", [*tars(), *real("tar")])
    write("npy", npys())
    write("tokens", files(TESTS, "*.idx"))
    write("fixed_length", encodings(TEXTS), b"\0", b"\x53")
    write("image", [*pngs(), *files(TESTS, "*.jpg", "*.png"), *real("image")])
    write("parquet", parquet_parts())


if __name__ == "__main__":
    main()
