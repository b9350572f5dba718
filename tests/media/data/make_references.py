"""Writes references.json: what torchvision 0.28 and Pillow 12.3 give for fixed parameters.

Also writes the files that need a writer which the Rust tests lack.
"""

import itertools
import json
import struct
import zlib
from pathlib import Path
from typing import Any
from unittest import mock

import ml_dtypes
import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

HERE = Path(__file__).parent
Json = dict[str, Any]

# Black, white, grey, two ties for the largest channel, and a colour from each sixth of the wheel.
COLORS = torch.tensor(
    [
        [[0, 0, 0], [255, 255, 255], [90, 90, 90], [200, 200, 10]],
        [[3, 140, 140], [250, 120, 30], [110, 230, 5], [20, 180, 70]],
        [[60, 130, 240], [80, 40, 160], [220, 15, 150], [255, 0, 1]],
    ]
)
FACTORS = {
    "brightness": [1.3, 0.6, 0.0],
    "contrast": [1.4, 0.5, 0.0],
    "saturation": [1.7, 0.3, 0.0],
    "hue": [0.1, -0.07, 0.5, -0.5, 0.35],
}
# A seed and an alpha, and what tensorfeed draws from them: a weight, and a centre's row and column.
MIXING_DRAWS = [
    (1, 1.0, 0.4685389, 4, 6),
    (2, 0.3, 0.9943493, 3, 4),
    (3, 1.0, 0.2890236, 3, 4),
    (4, 4.0, 0.4958727, 1, 5),
    (5, 0.8, 0.1171470, 2, 6),
]


def flat(values: torch.Tensor) -> list[float]:
    return [round(value, 5) for value in values.flatten().tolist()]


def adjusted(image: torch.Tensor, changes: tuple[tuple[str, float], ...]) -> list[float]:
    for name, factor in changes:
        image = getattr(F, f"adjust_{name}")(image, factor)
    return flat(image)


def jitter() -> Json:
    rgb = COLORS.permute(2, 0, 1) / 255
    singles = [(name, factor) for name, factors in FACTORS.items() for factor in factors]
    firsts = [(name, factors[0]) for name, factors in FACTORS.items()]
    return {
        "colors": COLORS.flatten().tolist(),
        "singles": [[*one, adjusted(rgb, (one,)), adjusted(rgb[:1], (one,))] for one in singles],
        "orders": [adjusted(rgb, order) for order in itertools.permutations(firsts)],
    }


def erasing() -> Json:
    """The mean height and width of many rectangles, and one erased after normalising."""
    torch.manual_seed(0)
    erase, blank = v2.RandomErasing(), [torch.zeros(1, 40, 40)]
    drawn = [erase.make_params(blank) for _ in range(20_000)]
    normal = F.normalize(COLORS.permute(2, 0, 1) / 255, [0.4, 0.5, 0.6], [0.2, 0.3, 0.25])
    return {
        "mean_sides": [round(np.mean([one[side] for one in drawn]), 2) for side in "hw"],
        "erased": flat(F.erase(normal, i=1, j=2, h=2, w=2, v=torch.tensor(0.0))),
    }


def mixing(seed: int, alpha: float, weight: float, row: int, column: int) -> Json:
    images, labels = torch.arange(105.0).reshape(3, 1, 5, 7), torch.tensor([2, 0, 2])
    case: Json = {"seed": seed, "alpha": alpha}
    for name, kind in [("mixup", v2.MixUp), ("cutmix", v2.CutMix)]:
        mixer = kind(alpha=alpha, num_classes=4)
        with (
            mock.patch.object(mixer._dist, "sample", return_value=weight),
            mock.patch("torch.randint", side_effect=[torch.tensor(column), torch.tensor(row)]),
        ):
            case[name] = [flat(result) for result in mixer(images, labels)]
    return case


def boxes() -> Json:
    given = [[0, 0, 60, 40], [2, 3, 9, 9], [10, 8.5, 30.25, 20], [40, 20, 59, 39], [0, 9, 15, 20]]
    moved = tv_tensors.BoundingBoxes(torch.tensor(given), format="XYXY", canvas_size=(40, 60))
    moved = F.resize(F.center_crop(F.horizontal_flip(moved), [30, 30]), [45, 20])
    remaining, kept = F.sanitize_bounding_boxes(F.clamp_bounding_boxes(moved))
    return {"given": given, "moved": flat(remaining), "kept": kept.nonzero().flatten().tolist()}


def nearest() -> list[Any]:
    """A width, that of a central crop, the resized one, and the columns that Pillow picks."""
    cases = []
    for width, crop, resized in [(12, 12, 13), (64, 64, 48), (101, 80, 60), (50, 20, 70)]:
        left = (width - crop) // 2
        row = Image.fromarray(np.arange(width, dtype=np.uint8)[None])
        row = row.crop((left, 0, left + crop, 1)).resize((resized, 1), Image.Resampling.NEAREST)
        cases.append([width, crop, resized, list(row.tobytes())])
    return cases


def write_interlaced_mask() -> None:
    """Palette indexes of two bits, in the seven passes of Adam7."""
    y, x = np.mgrid[:9, :11]
    mask, rows = ((x + y * y) % 4).astype(np.uint8), b""
    passes = zip([0, 0, 4, 0, 2, 0, 1], [0, 4, 0, 2, 0, 1, 0], strict=True)
    steps = zip([8, 8, 8, 4, 4, 2, 2], [8, 8, 4, 4, 2, 2, 1], strict=True)
    for (top, left), (down, across) in zip(passes, steps, strict=True):
        for row in mask[top::down, left::across]:
            rows += b"\0" + np.packbits(np.unpackbits(row[:, None], axis=1)[:, 6:]).tobytes()
    header, file = struct.pack(">II5B", 11, 9, 2, 3, 0, 0, 1), b"\x89PNG\r\n\x1a\n"
    palette, data = bytes(range(100, 112)), zlib.compress(rows)
    for chunk in [b"IHDR" + header, b"PLTE" + palette, b"IDAT" + data, b"IEND"]:
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (HERE / "interlaced_mask.png").write_bytes(file)
    assert (np.asarray(Image.open(HERE / "interlaced_mask.png")) == mask).all()


def main() -> None:
    references = {
        "jitter": jitter(),
        "erasing": erasing(),
        "mixing": [mixing(*draws) for draws in MIXING_DRAWS],
        "boxes": boxes(),
        "nearest": nearest(),
    }
    compact = json.JSONEncoder(separators=(",", ":"))
    lines = [f'"{name}":{compact.encode(part)}' for name, part in references.items()]
    (HERE / "references.json").write_text("{" + ",\n".join(lines) + "}\n")
    write_interlaced_mask()
    np.save(HERE / "bfloat16.npy", np.array([[1, -2.5], [2.0**100, 0.125]], ml_dtypes.bfloat16))


if __name__ == "__main__":
    main()
