"""Writes the files beside this one. `picture` in ../samples.rs is the same picture."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

HERE = Path(__file__).parent


def write_plain_cmyk(picture: Image.Image) -> None:
    """Without Adobe's marker, so 0 is no ink. Pillow inverts the inks, and adds the marker."""
    light = np.dstack([np.asarray(picture) / 235 * 255, np.full((75, 101), 235)])
    file = io.BytesIO()
    Image.frombytes("CMYK", picture.size, light.round().astype(np.uint8).tobytes()).save(
        file, "JPEG", quality=95
    )
    before, after = file.getvalue().split(b"\xff\xee\x00\x0eAdobe")
    (HERE / "plain_cmyk.jpg").write_bytes(before + after[7:])


def write_other_formats(picture: Image.Image) -> None:
    gray, exif = picture.convert("L"), Image.Exif()
    exif[0x112] = 6
    picture.save(HERE / "lossless.webp", lossless=True, exif=exif)
    picture.save(HERE / "lossy.webp", quality=100)
    Image.merge("RGBA", (*picture.split(), gray)).save(HERE / "alpha.webp", quality=100)
    second = [Image.new("RGB", picture.size)]
    picture.save(HERE / "animated.webp", quality=100, save_all=True, append_images=second)
    gray.save(HERE / "animated.gif", save_all=True, append_images=[Image.new("L", picture.size)])
    gray.save(HERE / "transparent.gif", transparency=38, optimize=False)
    gray.save(HERE / "gray.bmp")


def main() -> None:
    y, x = np.mgrid[:75, :101]
    picture = Image.fromarray(np.dstack([2 * x + 20, 3 * y + 10, 230 - x - y]).astype(np.uint8))
    picture.save(HERE / "baseline.jpg", quality=95, subsampling="4:2:0")
    picture.save(HERE / "progressive.jpg", quality=95, subsampling="4:2:0", progressive=True)
    picture.save(HERE / "restarts.jpg", quality=95, subsampling="4:2:2", restart_marker_blocks=5)
    picture.save(HERE / "rgb.jpg", quality=95, keep_rgb=True)
    picture.convert("L").save(HERE / "gray.jpg", quality=95)
    picture.convert("CMYK").save(HERE / "cmyk.jpg", quality=95)
    write_plain_cmyk(picture)
    write_other_formats(picture)

    table = pa.table({"id": [1, 2, 3], "x": [0.5, float("nan"), None], "raw": [b"a", b"", b"\xff"]})
    pq.write_table(table, HERE / "checksums.parquet", write_page_checksum=True, store_schema=False)


if __name__ == "__main__":
    main()
