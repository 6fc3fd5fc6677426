"""Converting a trained network to TFLite: int8 inside, with the heads and the fields' arithmetic in float."""

import warnings
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from fiqa_tf.models.fields import Tensors

_FLOAT_LAYERS = ("/face/", "/normalise/", "head_", "raw_")
_SMALLEST_SCALE = 1e-6


def to_tflite(function: Callable[[tf.Tensor], Tensors], scope: str, samples: np.ndarray) -> bytes:
    """`scope` is the network's name.

    `samples` are uint8 images like those that it will see; they set the int8 ranges.
    """
    if scope == "detector":
        spec = tf.TensorSpec((1, None, None, 3), tf.uint8, "image")
    else:
        spec = tf.TensorSpec((1, *samples.shape[1:]), tf.uint8, "crop")
    traced = tf.function(function).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(traced)
    named = tf.function(lambda images: tf.nest.pack_sequence_as(traced.structured_outputs, frozen(images)))
    signature = named.get_concrete_function(spec)

    def converter() -> tf.lite.TFLiteConverter:
        return tf.lite.TFLiteConverter.from_concrete_functions([signature], tf.Module())

    def batches() -> Iterator[list[np.ndarray]]:
        return ([sample[None]] for sample in samples)

    def quantised(in_float: list[str]) -> bytes:
        quantising = converter()
        quantising.optimizations, quantising.representative_dataset = [tf.lite.Optimize.DEFAULT], batches
        options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=in_float)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about its own use of the old interpreter
            debugger = tf.lite.experimental.QuantizationDebugger(
                converter=quantising, debug_dataset=batches, debug_options=options
            )
            return debugger.get_nondebug_quantized_model()

    # 256 levels are too few for an output: scores would tie, and landmarks jump.
    names = [_name(tensors[0]) for tensors in _operator_tensors(converter().convert())]
    in_float = [name for name in names if f"{scope}/" not in name or any(part in name for part in _FLOAT_LAYERS)]
    model = quantised(in_float)
    # A layer that never fired has no range, and XNNPACK crashes on the scale that it gets.
    dead = [_name(tensors[0]) for tensors in _operator_tensors(model) if any(map(_has_no_range, tensors))]
    return quantised(in_float + dead) if dead else model


def to_dynamic_tflite(function: Callable[[tf.Tensor], Tensors], network: keras.Model) -> bytes:
    """int8 kernels, with activations quantised as the model runs.

    For the LSTMs, whose states drift in fixed ranges, and for the vector net, of which `to_tflite` would hold
    over 20 GB of copies.
    """
    owner = tf.Module()
    owner.weights = [weight.value for weight in network.weights]
    spec = tf.TensorSpec((1, *network.input_shape[1:]), tf.uint8, "crop")
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [tf.function(function).get_concrete_function(spec)], owner
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    return converter.convert()


def _operator_tensors(model: bytes) -> list[list[schema.Tensor]]:
    """Each operator's output and first input."""
    graph = schema.Model.GetRootAs(model).Subgraphs(0)
    operators = map(graph.Operators, range(graph.OperatorsLength()))
    return [[graph.Tensors(each.Outputs(0)), graph.Tensors(each.Inputs(0))] for each in operators]


def _name(tensor: schema.Tensor) -> str:
    return tensor.Name().decode()


def _has_no_range(tensor: schema.Tensor) -> bool:
    scales = tensor.Quantization()
    return scales is not None and scales.ScaleLength() == 1 and scales.Scale(0) < _SMALLEST_SCALE
