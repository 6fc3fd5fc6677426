import struct
from itertools import pairwise

import cv2
import numpy as np
import pytest

from benchmarks.places import REFERENCE
from fiqa_tf import UsageError
from fiqa_tf.workflows.select import select
from tests.support import blurred, csv_rows, fiqa, needs_reference, save


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    return path


def chosen(folder):
    return [row for row in csv_rows(folder / "scores.csv") if row["rank"]]


def test_the_best_of_each_person_is_copied(tmp_path, portrait):
    for person in ("ann", "bob"):
        save(tmp_path / "in" / person / "1.jpg", blurred(portrait))
        best = save(tmp_path / "in" / person / "2.jpg", portrait)
        (tmp_path / "in" / person / "3.jpg").touch()
    fiqa("--mode=select", "--input=in", "--output=out", cwd=tmp_path)
    assert [row["saved_as"] for row in chosen(tmp_path / "out")] == ["ann/2.jpg", "bob/2.jpg"]
    assert (tmp_path / "out" / "bob" / "2.jpg").read_bytes() == best.read_bytes()
    assert (
        "nothing is overwritten" in fiqa("--mode=select", "--input=in", "--output=out", cwd=tmp_path, expect=1).stderr
    )
    assert "inside the input" in fiqa("--mode=select", "--input=in", "--output=in/out", cwd=tmp_path, expect=1).stderr


def test_the_one_sharp_frame_of_each_face_wins(tmp_path, assessor, portrait):
    soft = blurred(portrait, 4)
    frames = [np.hstack([portrait if n == 13 else soft, portrait if n == 4 else soft]) for n in range(20)]
    select(assessor, write_video(tmp_path / "clip.mp4", frames), 1, tmp_path / "out")
    rows = sorted(chosen(tmp_path / "out"), key=lambda row: float(row["face_x"]))
    assert [(row["frame"], row["seconds"]) for row in rows] == [("13", "1.3"), ("4", "0.4")]
    saved = cv2.imread(str(tmp_path / "out" / rows[0]["saved_as"]), cv2.IMREAD_COLOR_RGB)
    assert cv2.norm(saved, frames[13]) < cv2.norm(saved, frames[12])


def test_a_phones_rotation_tag_is_followed(tmp_path, assessor, portrait):
    clip = write_video(tmp_path / "clip.mp4", [np.rot90(portrait)] * 5)
    data = bytearray(clip.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 65536, 0, -65536, 0)
    clip.write_bytes(data)
    select(assessor, clip, 1, tmp_path / "out")
    (row,) = chosen(tmp_path / "out")
    assert row["accept"] == "true"
    assert cv2.imread(str(tmp_path / "out" / row["saved_as"])).shape == portrait.shape


def test_a_file_that_is_no_video_leaves_nothing_behind(tmp_path, assessor):
    (tmp_path / "clip.mp4").write_text("hello")
    with pytest.raises(UsageError, match="readable video"):
        select(assessor, tmp_path / "clip.mp4", 1, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


@needs_reference
@pytest.mark.parametrize("name", ["d10.mp4", "d18.mp4", "yes.mkv", "head-pose-face-detection-female.gif"])
def test_a_real_videos_best_frames_are_not_neighbours(tmp_path, assessor, name):
    select(assessor, REFERENCE / "inputs" / "video" / name, 3, tmp_path / "out")
    frames = sorted(int(row["frame"]) for row in chosen(tmp_path / "out"))
    assert len(frames) == 3
    assert all(later - earlier > 1 for earlier, later in pairwise(frames))
