"""The shipped model as a teacher, so that a run on a user's photos needs no other files and forgets no factor."""

import numpy as np

from fiqa_tf.checkpoint import Checkpoint
from fiqa_tf.imaging.geometry import CROP_SIZE
from fiqa_tf.imaging.warping import cut
from fiqa_tf.inference.faces import Face
from fiqa_tf.inference.litert import LiteModel
from fiqa_tf.training.factor_labels import BLINK, SMILE


class ShippedModel:
    def __init__(self) -> None:
        self._network = LiteModel(Checkpoint.open("compact").tflite)

    def describe(self, pixels: np.ndarray, face: Face, crop_view: np.ndarray) -> dict[str, np.ndarray | float]:
        said = self._network(cut(pixels, crop_view, CROP_SIZE))
        return {
            name: said[name] for name in ("axes", "outline", "sunglasses", "mask", "occlusion", "head_covering")
        } | {
            "eye_gap": said["shapes"][0],
            "mouth_gap": said["shapes"][1],
            "blink": float(np.interp(said["eyes_closed"], (0, 1), BLINK)),
            "smile": float(np.interp(said["expression"][1], (0, 1), SMILE)),
            "grimace": 0.0,
        }
