"""Trains on the digits under torchrun, on 1, 2 or 4 ranks.

Kill it at any time and start it again, with any of those numbers of ranks. It goes on from its last
save with the same global batches, whose checksums it prints.
"""

import argparse
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import tensorfeed_example as feed
import torch
import torch.distributed as dist
from torch import nn

SAVE_EVERY = 50


def save(path: Path, steps: feed.Steps, **state: object) -> None:
    """Replaces the model and all ranks' positions in one step, so that a kill cannot part them."""
    positions: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(positions, steps.state_dict())
    if dist.get_rank() == 0:
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            torch.save(state | {"data": feed.merge_states(positions)}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def train(model: nn.Module, folder: Path, total: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    steps, path, first = feed.digit_lanes(folder / "train-*"), folder / "state.pt", 0
    if path.exists():
        saved = torch.load(path)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        steps.load_state_dict(saved["data"])
        first = saved["step"]

    parallel = nn.parallel.DistributedDataParallel(model)
    for step in range(first, total):
        batches = next(steps)
        images, labels = (
            torch.cat([torch.from_numpy(b[part]) for b in batches]) for part in (0, 1)
        )
        optimizer.zero_grad()
        nn.functional.cross_entropy(parallel(images), labels).backward()
        optimizer.step()

        checksums = " ".join(f"{zlib.crc32(x.tobytes() + y.tobytes()):08x}" for x, y in batches)
        # One write keeps the ranks' lines apart.
        sys.stdout.write(f"step {step} rank {dist.get_rank()}: {checksums}\n")
        if (step + 1) % SAVE_EVERY == 0:
            weights, moments = model.state_dict(), optimizer.state_dict()
            save(path, steps, step=step + 1, model=weights, optimizer=moments)


def accuracy(model: nn.Module, folder: Path) -> float:
    hits = [
        model(torch.from_numpy(images)).argmax(1) == torch.from_numpy(labels)
        for images, labels in feed.digits(folder / "test-*")
    ]
    return float(torch.cat(hits).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that write_digits.py wrote")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--init-method", default="env://", help="where the ranks meet")
    args = parser.parse_args()

    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", args.init_method, rank=rank, world_size=world_size)
    torch.manual_seed(7)
    model = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 10))
    train(model, args.folder, args.steps)
    dist.barrier()
    if rank == 0:
        print(f"accuracy: {accuracy(model, args.folder):.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
