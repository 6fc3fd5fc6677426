"""Cutting a view out of a photo, without aliasing."""

from typing import Any

import cv2
import numpy as np

from fiqa_tf.imaging.geometry import Array, view_scale

# Photo pixels that one bilinear sample may stand for. Crops are judged on their detail; a search is not.
FINE, COARSE = 1.5, 3.0
MAX_SAMPLES = 6


def supersampled(view: Array, spacing: float, xp: Any = np) -> tuple[Array, Array]:
    """How many samples to average along each side of a view's pixel, and the view of those samples."""
    samples = xp.minimum(xp.ceil(view_scale(view) / spacing), MAX_SAMPLES)
    samples = xp.maximum(samples, 1.0)
    step, start = 1 / samples, 0.5 / samples - 0.5
    rows = [[view[i, 0] * step, view[i, 1] * step, view[i, 2] + (view[i, 0] + view[i, 1]) * start] for i in (0, 1)]
    return samples, xp.array(rows, dtype="float32")


def cut(
    pixels: np.ndarray,
    view: np.ndarray,
    width: int,
    height: int | None = None,
    spacing: float = FINE,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """The view's pixels. What lies outside the photo is black."""
    height = height or width
    samples, dense = supersampled(view, spacing)
    size = (width * int(samples), height * int(samples))
    image = cv2.warpAffine(pixels, dense, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
    return image if samples == 1 else cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
