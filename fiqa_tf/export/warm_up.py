"""The requests that TF Serving plays to a model before it lets clients in."""

from pathlib import Path

import tensorflow as tf

FILE = Path("assets.extra", "tf_serving_warmup_requests")


def _field(number: int, payload: bytes) -> bytes:
    """One length-delimited protobuf field. Four of these spare a dependency that pins TensorFlow's version."""
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def _prediction_log(signature: str, name: str, value: object) -> bytes:
    """A `PredictionLog` whose `predict_log` (6) has a `request` (1) with a `model_spec` (1) and `inputs` (2)."""
    model_spec = _field(3, signature.encode())
    entry = _field(1, name.encode()) + _field(2, tf.make_tensor_proto(value).SerializeToString())
    return _field(6, _field(1, _field(1, model_spec) + _field(2, entry)))


def write_warm_up(folder: Path, requests: list[tuple[str, str, object]]) -> None:
    """Each request is a signature, its input's name and a value."""
    (folder / FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / FILE)) as writer:
        for request in requests:
            writer.write(_prediction_log(*request))
