"""Building a network by name, and moving its weights to and from a checkpoint."""

from collections.abc import Callable, Iterator
from pathlib import Path

import keras
import numpy as np

from fiqa_tf.checkpoint import Checkpoint
from fiqa_tf.errors import UsageError
from fiqa_tf.models.compact import compact
from fiqa_tf.models.detector import detector
from fiqa_tf.models.fields import Tensors, fields
from fiqa_tf.models.scorers import alexnet, four_way_lstm, lstm
from fiqa_tf.models.vector import vector

_TRAINING_ONLY = "head_embedding"


def build(model: str, stem: str = "", unroll: bool = False) -> keras.Model:
    """An untrained network. TFLite's built-in operators can hold an LSTM only if it is unrolled."""
    if model == "vector":
        return vector(stem)
    if model in ("lstm", "four_way_lstm"):
        return (lstm if model == "lstm" else four_way_lstm)(unroll)
    return {"compact": compact, "detector": detector, "alexnet": alexnet}[model]()


def _stored_weights(model: keras.Model) -> Iterator[tuple[str, keras.Variable]]:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from _stored_weights(layer)
        elif layer.name != _TRAINING_ONLY:
            yield from ((f"{layer.name}/{weight.name}", weight) for weight in layer.weights)


def save_weights(model: keras.Model, file: Path) -> None:
    """Kernels are stored as int8 with a scale per output, which is what TFLite runs; the heads' as float16."""
    arrays = {}
    for name, weight in _stored_weights(model):
        arrays[name] = values = weight.numpy()
        if values.ndim > 1 and name.startswith("head_"):
            arrays[name] = values.astype(np.float16)
        elif values.ndim > 1:
            scale = np.maximum(np.abs(values).max(axis=tuple(range(values.ndim - 1))), 1e-12) / 127
            arrays |= {name: np.rint(values / scale).astype(np.int8), f"{name}/scale": scale}
    np.savez_compressed(file, allow_pickle=False, **arrays)


def load_weights(model: keras.Model, file: Path) -> None:
    with np.load(file) as arrays:
        for name, weight in _stored_weights(model):
            if name not in arrays:
                raise UsageError(f"{file} is not a {model.name} model's weights: it lacks {name}")
            weight.assign(arrays[name] * arrays.get(f"{name}/scale", np.float32(1)))


def load_network(checkpoint: Checkpoint, unroll: bool = False) -> keras.Model:
    model = build(checkpoint.config["model"], checkpoint.config.get("stem", ""), unroll)
    load_weights(model, checkpoint.weights)
    return model


def field_function(checkpoint: Checkpoint, network: keras.Model) -> Callable[[keras.KerasTensor], Tensors]:
    """From a batch of 0-255 images, of any type, to the checkpoint's fields."""
    return lambda images: fields(network(keras.ops.cast(images, "float32")), **checkpoint.config["calibration"])
