"""Encoded photos to upright pixels, in TensorFlow operators alone. Bad bytes give a status, not an error."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from fiqa_tf.imaging.decoding import MAX_PIXELS

_ORIENTATION_TAG = 0x0112
_MAX_TAGS = 256


def _number(data: tf.Tensor, at: tf.Tensor | int, size: int, little_endian: tf.Tensor | bool = False) -> tf.Tensor:
    """The unsigned integer at each offset. Reading past the end gives a wrong number, never an error."""
    places = tf.clip_by_value(
        tf.cast(at, tf.int64)[..., None] + tf.range(size, dtype=tf.int64), 0, tf.size(data, tf.int64) - 1
    )
    weights = tf.constant([256**power for power in range(size)], tf.int64)
    return tf.reduce_sum(
        tf.cast(tf.gather(data, places), tf.int64) * tf.where(little_endian, weights, weights[::-1]), axis=-1
    )


def _is(data: tf.Tensor, at: tf.Tensor | int, magic: bytes) -> tf.Tensor:
    return tf.equal(_number(data, at, len(magic)), int.from_bytes(magic))


def _jpeg_header(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    at, width, height, exif = (tf.constant(value, tf.int64) for value in (2, 0, 0, 0))
    while at < tf.size(data, tf.int64) and _is(data, at, b"\xff") and not _is(data, at, b"\xff\xda"):
        marker = _number(data, at + 1, 1)
        if marker == 0xE1 and exif == 0 and _is(data, at + 4, b"Exif"):
            exif = at + 10
        if marker >= 0xC0 and marker <= 0xC2:
            height, width = _number(data, at + 5, 2), _number(data, at + 7, 2)
        at += tf.where(marker == 0xFF, tf.constant(1, tf.int64), 2 + _number(data, at + 2, 2))
    return width, height, exif


def _chunk(data: tf.Tensor, name: bytes, riff: bool) -> tf.Tensor:
    """Where the payload of a PNG's or a WebP's chunk starts, or 0."""
    at, found = tf.constant(12 if riff else 8, tf.int64), tf.constant(0, tf.int64)
    while at + 8 < tf.size(data, tf.int64) and found == 0:
        length = _number(data, at + 4 * riff, 4, riff)
        if _is(data, at + 4 * (not riff), name):
            found = at + 8
        at += 8 + length + (length % 2 if riff else 4)
    return tf.where(_is(data, found, b"Exif"), found + 6, found)


def _header(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The stored width and height, and where the EXIF block starts. Zero for what is not known."""
    none = tf.constant(0, tf.int64)
    if _is(data, 0, b"\xff\xd8"):
        header = _jpeg_header(data)
    elif _is(data, 0, b"\x89PNG"):
        header = _number(data, 16, 4), _number(data, 20, 4), _chunk(data, b"eXIf", riff=False)
    elif _is(data, 8, b"WEBP"):  # at most 16,383 pixels a side
        header = none, none, _chunk(data, b"EXIF", riff=True)
    elif _is(data, 0, b"GIF"):
        header = _number(data, 6, 2, True), _number(data, 8, 2, True), none
    else:
        header = none, none, none
    return header


def _orientation(data: tf.Tensor, exif: tf.Tensor) -> tf.Tensor:
    little = _is(data, exif, b"II")
    directory = exif + _number(data, exif + 4, 4, little)
    entries = directory + 2 + 12 * tf.range(tf.minimum(_number(data, directory, 2, little), _MAX_TAGS))
    values = tf.where(_number(data, entries, 2, little) == _ORIENTATION_TAG, _number(data, entries + 8, 2, little), 0)
    value = tf.reduce_max(tf.concat([values, [1]], 0))
    return tf.where((exif > 0) & (value <= 8), value, 1)


def _attempt(encoded: tf.Tensor, decoder: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """The pixels, or none. A graph cannot catch an error, but a data set can drop the element that raised one.

    TensorFlow prepares a data set's function anew for each photo, so only the decoder goes in it.
    """
    decoded = tf.data.Dataset.from_tensors(encoded).map(decoder).ignore_errors().with_options(_unoptimised())
    first = iter(decoded).get_next_as_optional()
    return tf.cond(first.has_value(), first.get_value, lambda: tf.zeros((0, 0, 3), tf.uint8))


def _pixels(encoded: tf.Tensor, data: tf.Tensor, halvings: tf.Tensor) -> tf.Tensor:
    if _is(data, 0, b"\xff\xd8"):
        jpegs = [partial(tf.io.decode_jpeg, channels=3, ratio=2**n, dct_method="INTEGER_ACCURATE") for n in range(4)]
        pixels = tf.switch_case(halvings, [partial(_attempt, encoded, decoder) for decoder in jpegs])
    else:
        if _is(data, 0, b"\x89PNG"):
            stored = _attempt(encoded, partial(tf.io.decode_png, channels=4))
        else:
            stored = _attempt(encoded, partial(tf.io.decode_image, expand_animations=False))
        stored = tf.cast(tf.ensure_shape(stored, (None, None, None)), tf.float32)
        if tf.shape(stored)[2] == 4:
            stored = 255 + (stored[..., :3] - 255) * stored[..., 3:] / 255
        pixels = tf.cast(tf.broadcast_to(stored, tf.concat([tf.shape(stored)[:2], [3]], 0)) + 0.5, tf.uint8)
    return tf.ensure_shape(pixels, (None, None, 3))


def _unoptimised() -> tf.data.Options:
    """Tuning a pipeline of one element, for each photo, takes far longer than decoding it."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return options


def decode(encoded: tf.Tensor, short_side: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """A status, upright pixels, and how many times smaller they are than the photo. As `imaging.decoding.decode`."""
    data = tf.io.decode_raw(tf.strings.join([encoded, "\0"]), tf.uint8)
    width, height, exif = _header(data)
    status, pixels, halvings = tf.constant("too_large"), tf.zeros((1, 1, 3), tf.uint8), 0
    if tf.cast(width, tf.float64) * tf.cast(height, tf.float64) <= MAX_PIXELS:
        if _is(data, 0, b"\xff\xd8"):
            halvings = tf.reduce_sum(
                tf.cast(tf.minimum(width, height) >= tf.cast(short_side, tf.int64) * [2, 4, 8], tf.int32)
            )
        pixels = _pixels(encoded, data, halvings)
        status = tf.where(tf.size(pixels) > 0, "ok", "unreadable")
    orientation = _orientation(data, exif)
    if orientation >= 5:
        pixels = tf.transpose(pixels, (1, 0, 2))
    if tf.reduce_any(orientation == [2, 3, 6, 7]):
        pixels = tf.reverse(pixels, [1])
    if tf.reduce_any(orientation == [3, 4, 7, 8]):
        pixels = tf.reverse(pixels, [0])
    return status, tf.ensure_shape(pixels, (None, None, 3)), 2.0 ** tf.cast(halvings, tf.float32)
