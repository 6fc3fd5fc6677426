"""The accuracy benchmark, on our own implementation of its measure."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.places import BENCH
from fiqa_tf import Assessor
from fiqa_tf.evaluation.curves import discard_curve
from fiqa_tf.evaluation.pairs import at_start_error

START_ERROR = 0.05
PEER = "lightqnet_dm100"


def images() -> pd.DataFrame:
    return pd.read_csv(BENCH / "images.csv.gz", dtype={"person": str})


def crop_results(model: str | Path = "compact") -> pd.DataFrame:
    """A row for each of `images()`."""
    files = [BENCH / "crops" / file for file in images()["file"]]
    return pd.DataFrame(result.as_row() for result in Assessor(model, aligned=True).assess_many(files))


def areas(quality: np.ndarray, sets: tuple[str, ...] = ()) -> pd.Series:
    """The normalised partial area on each set, as the mean over its judges. No score is the worst."""
    listed, pairs = images(), pd.read_csv(BENCH / "pairs.csv.gz")
    rows = np.column_stack([pd.Index(listed["file"]).get_indexer(pairs.pop(end)) for end in "ab"])
    pair_quality = np.nan_to_num(np.asarray(quality, float), nan=-np.inf)[rows].min(axis=1)
    result = {}
    for name in sets or listed["set"].unique():
        within = listed["set"].to_numpy()[rows[:, 0]] == name
        failures = (
            at_start_error(rows[within], pairs[judge].to_numpy()[within], START_ERROR).failed for judge in pairs
        )
        result[name] = np.mean(
            [discard_curve(pair_quality[within], failed).areas(START_ERROR)["pauc"] for failed in failures]
        )
    return pd.Series(result)


def area_row(name: str, quality: np.ndarray) -> list[str]:
    ours, peer = areas(quality), areas(images()[PEER])
    return [name, *(f"{area:.3f}" for area in ours), f"{ours.mean():.3f}", f"{ours.mean() / peer.mean():.3f}"]


def area_header() -> list[str]:
    return ["Model", *images()["set"].unique(), "mean", "ratio to LightQNet"]


if __name__ == "__main__":
    for model in sys.argv[1:] or ["compact"]:
        print(*area_row(model, crop_results(model)["quality"]))
