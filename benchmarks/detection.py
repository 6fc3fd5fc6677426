"""How many faces the detector finds, how many it imagines, and what its alignment costs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import scorecard
from benchmarks.places import BENCH, DATA
from benchmarks.tables import target_row, targets, write_page
from fiqa_tf import Assessor, Result
from fiqa_tf.imaging.listing import photos_in

PERCENT = "{:.1%}"


def share_with_a_face(files: Iterable[str | Path]) -> float:
    return float(np.mean([result.status == "ok" for result in Assessor().assess_many(files)]))


def _is_on(result: Result, face: pd.Series) -> bool:
    if result.status != "ok":
        return False
    left, top, width, height = np.array([result.face_x, result.face_y, result.face_width, result.face_height], float)
    return (
        np.hypot(
            (left + width / 2 - face["cx"]) / face["half_width"], (top + height / 2 - face["cy"]) / face["half_height"]
        )
        < 1
    )


def largest_face_found() -> float:
    faces, assessor = pd.read_csv(BENCH / "photos.csv"), Assessor()
    return float(np.mean([_is_on(assessor.assess(BENCH / face["file"]), face) for _, face in faces.iterrows()]))


def source_of(origin: str) -> Path:
    """Where a benchmark crop's photo is in the data folder."""
    if origin.startswith("images_"):
        return DATA / "lfw" / origin
    return DATA / origin.replace("cfp-dataset", "cfp").replace("ROF", "rof")


def area_lost(listed: pd.DataFrame, sets: tuple[str, ...]) -> float:
    """LFW's subject is the face in the middle; elsewhere it is the largest."""
    assessor, on_photos = Assessor(), np.full(len(listed), np.nan)
    for row in np.flatnonzero(listed["set"].isin(sets)):
        results = [
            r
            for r in assessor.assess_faces(source_of(listed["origin"][row]), listed["set"][row] == "lfw")
            if r.status == "ok"
        ]
        centres = [
            np.array([r.face_x, r.face_y], float) + np.array([r.face_width, r.face_height], float) / 2 for r in results
        ]
        if results:
            on_photos[row] = results[np.linalg.norm(np.array(centres) - 125, axis=1).argmin()].quality
    return scorecard.areas(on_photos, sets).mean() - scorecard.areas(scorecard.crop_results()["quality"], sets).mean()


def main() -> None:
    listed = scorecard.images()
    profiles = [file for file in photos_in(DATA / "cfp") if Path(file).parent.name == "profile"]
    masked = [source_of(origin) for origin in listed["origin"][listed["condition"] == "masked"]]
    all_masked = list(photos_in(masked[0].parent.parent))
    no_faces = list(photos_in(DATA / "held_out_no_faces"))
    rows = [
        target_row("largest face found, 150 FDDB photos", largest_face_found(), PERCENT, at_least=0.985),
        target_row(f"face found, {len(profiles)} CFP profiles", share_with_a_face(profiles), PERCENT, at_least=0.97),
        target_row(
            f"face found, {len(all_masked)} ROF photos with real masks",
            share_with_a_face(all_masked),
            PERCENT,
            at_least=0.93,
        ),
        target_row(
            f"given a face, {len(no_faces)} unseen pets, scenes and textures",
            share_with_a_face(no_faces),
            PERCENT,
            at_most=0.02,
        ),
    ]
    for kind in ("pet", "scene", "texture"):
        files = [file for file in no_faces if Path(file).name.startswith(kind)]
        rows.append(
            target_row(
                f"of those, {len(files)} {kind}s (a few show people too)"
                if kind != "texture"
                else f"of those, {len(files)} textures",
                share_with_a_face(files),
                PERCENT,
            )
        )
    lost = area_lost(listed, ("lfw", "cfp", "rof"))
    rows.append(
        target_row("partial area lost by our detection and alignment (LFW, CFP, ROF)", lost, "{:+.3f}", at_most=0.02)
    )
    write_page("detection", "Detection", targets(rows))


if __name__ == "__main__":
    main()
