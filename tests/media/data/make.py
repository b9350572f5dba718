"""Writes the files beside this one. `picture` in ../samples.rs is the same picture."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

HERE = Path(__file__).parent


def main() -> None:
    y, x = np.mgrid[:75, :101]
    picture = Image.fromarray(np.dstack([2 * x + 20, 3 * y + 10, 230 - x - y]).astype(np.uint8))
    picture.save(HERE / "baseline.jpg", quality=95, subsampling="4:2:0")
    picture.save(HERE / "progressive.jpg", quality=95, subsampling="4:2:0", progressive=True)
    picture.save(HERE / "restarts.jpg", quality=95, subsampling="4:2:2", restart_marker_blocks=5)
    picture.save(HERE / "rgb.jpg", quality=95, keep_rgb=True)
    picture.convert("L").save(HERE / "gray.jpg", quality=95)
    picture.convert("CMYK").save(HERE / "cmyk.jpg", quality=95)

    table = pa.table({"id": [1, 2, 3], "x": [0.5, float("nan"), None], "raw": [b"a", b"", b"\xff"]})
    pq.write_table(table, HERE / "checksums.parquet", write_page_checksum=True, store_schema=False)


if __name__ == "__main__":
    main()
