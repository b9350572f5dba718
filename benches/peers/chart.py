"""Draw the README's chart from the output of compare.py: `python chart.py RESULTS OUT.svg`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def main(results: Path, out: Path) -> None:
    runs = [json.loads(line) for line in results.read_text().splitlines()]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tensorfeed"})
    figure, (speed, memory) = plt.subplots(
        1, 2, figsize=(8, 3.9), sharey=True, layout="constrained"
    )
    rows = range(len(runs))
    sides = [
        ("tensorfeed", -0.2, "#c2571a", [run["ratio"] for run in runs], "peak_mb"),
        ("fastest peer", 0.2, "#a0a0a0", [1.0 for _ in runs], "peer_peak_mb"),
    ]
    for name, shift, colour, ratios, peak in sides:
        places = [row + shift for row in rows]
        bars = speed.barh(places, ratios, 0.38, color=colour, label=name)
        speed.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        bars = memory.barh(places, [run[peak] for run in runs], 0.38, color=colour)
        memory.bar_label(bars, padding=3, fontsize=8)
    speed.set_yticks(rows, [f"{run['workload']}\n({run['peer']})" for run in runs], fontsize=9)
    speed.invert_yaxis()
    speed.legend(frameon=False, loc="lower right")
    for axes, title in [(speed, "Speed, times the peer's"), (memory, "Peak memory, MB")]:
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xticks([])
        axes.margins(x=0.1)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(out, metadata={"Date": None} if out.suffix == ".svg" else None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
