"""Figures of an evaluation's results."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fiqa_tf.evaluation.curves import DISCARD_LIMIT

matplotlib.rcParams["text.parse_math"] = False  # names are users' text


def draw_curves(axes: Axes, title: str, section: dict[str, Any]) -> None:
    axes.set(title=title, xlabel="pairs discarded (%)", ylabel="false non-match rate (%)")
    if "note" in section:
        axes.text(
            0.5, 0.5, section["note"].replace("; ", "\n").replace(": ", ":\n"), ha="center", transform=axes.transAxes
        )
        return
    discarded = 100 * np.array(section["discarded"])
    for name, figures in section["models"].items():
        axes.plot(discarded, 100 * np.array(figures["curve"]), label=f"{name} ({figures['pauc']:.2f})", linewidth=1.4)
    axes.plot(discarded, (100 * section["start_error"] - discarded).clip(0), "k:", label="best possible")
    axes.axvspan(0, 100 * DISCARD_LIMIT, color="0.94", zorder=0)
    axes.set(xlim=(0, discarded[-1]), ylim=(0, None))
    axes.legend(title="normalised partial area", fontsize=8, title_fontsize=8)


def save_curves(sections: dict[str, dict[str, Any]], file: Path) -> None:
    columns = min(len(sections), 2)
    rows = -(-len(sections) // columns)
    figure = Figure((5.6 * columns, 4.2 * rows), layout="constrained")
    for number, (title, section) in enumerate(sections.items(), start=1):
        draw_curves(figure.add_subplot(rows, columns, number), title, section)
    figure.savefig(file, dpi=100)


def save_confusions(heads_by_model: dict[str, dict[str, Any]], file: Path) -> None:
    columns = max(map(len, heads_by_model.values()))
    figure = Figure((3.4 * columns, 3.4 * len(heads_by_model)), layout="constrained")
    for row, (model, heads) in enumerate(heads_by_model.items()):
        for column, (head, figures) in enumerate(heads.items()):
            axes = figure.add_subplot(len(heads_by_model), columns, row * columns + column + 1)
            matrix, classes = np.array(figures["matrix"]), figures["classes"]
            shares = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for (y, x), count in np.ndenumerate(matrix):
                axes.text(x, y, str(count), ha="center", va="center", color="white" if shares[y, x] > 0.5 else "black")
            axes.set_xticks(range(len(classes)), classes, rotation=35, ha="right")
            axes.set_yticks(range(len(classes)), classes)
            axes.set(title=f"{model}: {head} {figures['accuracy']:.1%}", xlabel="answer", ylabel="label")
    figure.savefig(file, dpi=100)
