"""Single faults for aligned crops, made with OpenCV so that they share no code with the ones that training applies."""

from collections.abc import Callable

import cv2
import numpy as np

Change = Callable[[np.ndarray], np.ndarray]

_X = np.arange(112)[:, None]  # broadcasts along a crop's columns


def _levels(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).round().astype(np.uint8)


def jpeg(quality: int) -> Change:
    def change(crop: np.ndarray) -> np.ndarray:
        decoded = cv2.imdecode(
            cv2.imencode(".jpg", crop[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR_RGB
        )
        assert decoded is not None
        return decoded

    return change


def shift(right: int, down: int) -> Change:
    return lambda crop: cv2.warpAffine(
        crop, np.array([[1.0, 0, right], [0, 1, down]]), (112, 112), borderMode=cv2.BORDER_REPLICATE
    )


def stops(count: float) -> Change:
    """A change of exposure, in linear light."""
    return lambda crop: _levels(255 * ((crop / 255) ** 2.2 * 2.0**count) ** (1 / 2.2))


def _back_lit(crop: np.ndarray) -> np.ndarray:
    head = cv2.GaussianBlur(cv2.ellipse(np.zeros((112, 112)), (56, 58), (44, 62), 0, 0, 360, (1,), -1), (0, 0), 2)[
        ..., None
    ]
    return _levels(head * crop * 0.35 + (1 - head) * 245)


# Each fault, and the reasons that rightly name it.
FAULTS: dict[str, tuple[Change, tuple[str, ...]]] = {
    "blur, σ 2.5": (lambda crop: cv2.GaussianBlur(crop, (0, 0), 2.5), ("blur",)),
    "motion, 13 px": (lambda crop: cv2.blur(crop, (13, 1)), ("blur",)),
    "shrunk to 22 px": (
        lambda crop: cv2.resize(cv2.resize(crop, (22, 22), interpolation=cv2.INTER_AREA), (112, 112)),
        ("blur",),
    ),
    "noise, σ 25": (
        lambda crop: _levels(crop + np.random.default_rng(int(crop.sum())).normal(0, 25, crop.shape)),
        ("noise",),
    ),
    "JPEG 8": (jpeg(8), ("compression",)),
    "4 stops under": (stops(-4), ("under_exposed",)),
    "3 stops over": (stops(3), ("over_exposed",)),
    "side light": (lambda crop: _levels(crop * np.interp(_X, (40, 72), (1.05, 0.22))), ("side_lit", "under_exposed")),
    "back light": (_back_lit, ("back_lit", "under_exposed")),
    "a card over one eye and cheek": (
        lambda crop: cv2.rectangle(crop.copy(), (14, 38), (52, 86), (120, 120, 120), -1),
        ("occlusion",),
    ),
}
BAD_LIGHT = ("4 stops under", "3 stops over", "side light", "back light")
