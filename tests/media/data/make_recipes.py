"""Writes the drawn pictures on which the programs in docs/recipes.md run."""

import io
import tarfile
from pathlib import Path

from PIL import Image, ImageDraw

HERE = Path(__file__).parent / "recipes"


def scene(number: int) -> tuple[Image.Image, Image.Image]:
    """A photo and its palette mask. As in Pascal VOC, the object has an outline of class 255."""
    width, height = [(64, 48), (48, 64), (56, 56)][number % 3]
    photo, mask = Image.new("RGB", (width, height), "gray"), Image.new("P", (width, height))
    mask.putpalette([index * step % 256 for index in range(256) for step in (37, 91, 151)])
    box = (8, 8, width - 8, height - 8)
    ImageDraw.Draw(photo).rectangle(box, fill=(40 * number % 256, 200, 30))
    ImageDraw.Draw(mask).rectangle(box, fill=20 - 5 * (number % 3), outline=255)
    return photo, mask


def write_shards() -> None:
    (HERE / "pets").mkdir(parents=True, exist_ok=True)
    for shard, name in enumerate(["train-0", "train-1", "val-0"]):
        with tarfile.open(HERE / f"pets/{name}.tar", "w") as tar:
            for number in range(3 * shard, 3 * shard + 3):
                jpeg = io.BytesIO()
                scene(number)[0].save(jpeg, "JPEG")
                for field, data in [("cls", b"%d\n" % (4 * number)), ("jpg", jpeg.getvalue())]:
                    member = tarfile.TarInfo(f"{number}.{field}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def write_voc() -> None:
    for folder in ["JPEGImages", "SegmentationClass", "ImageSets/Segmentation"]:
        (HERE / "voc" / folder).mkdir(parents=True, exist_ok=True)
    for number in range(4):
        photo, mask = scene(number)
        photo.save(HERE / f"voc/JPEGImages/{number}.jpg")
        mask.save(HERE / f"voc/SegmentationClass/{number}.png")
    (HERE / "voc/ImageSets/Segmentation/train.txt").write_text("2\n3\n")
    (HERE / "voc/ImageSets/Segmentation/val.txt").write_text("0\n1\n")


if __name__ == "__main__":
    write_shards()
    write_voc()
