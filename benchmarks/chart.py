"""Draws the results of `matmul.py --json`.

python benchmarks/chart.py results.json docs/performance.svg
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

COLOURS = {"shaderir": "#1f6feb", "ncnn": "#6e7781", "ONNX Runtime": "#c4cad1"}
BAR = 0.27


def main(source, target):
    results = json.loads(Path(source).read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shaderir", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    times = [result["seconds"] for result in results.values()]
    for place, (name, colour) in enumerate(COLOURS.items(), -1):
        speeds = [min(each["ncnn"], each["ONNX Runtime"]) / each[name] for each in times]
        bars = axes.barh(
            [row + place * BAR for row in range(len(times))], speeds, BAR, color=colour, label=name
        )
        if name == "shaderir":
            axes.bar_label(bars, fmt="{:.1f}×", padding=3)
    axes.set_yticks(range(len(times)), [row.replace("x", "×").replace("mlp", "MLP") for row in results])
    axes.invert_yaxis()
    axes.set_xlabel("Speed against the faster peer, f32, NumPy in and out")
    axes.set_title(next(iter(results.values()))["device"], fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="best")
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
