"""Converting a trained network to TFLite: int8 inside, with the heads and the fields' arithmetic in float."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from fiqa_tf.models.fields import Tensors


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

    # 256 levels are too few for an output: scores would tie, and landmarks jump.
    names = _output_names(converter().convert())
    in_float = [name for name in names if f"{scope}/" not in name or "head_" in name or "raw_" in name]
    quantising = converter()
    quantising.optimizations, quantising.representative_dataset = [tf.lite.Optimize.DEFAULT], batches
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=in_float)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about its own use of the old interpreter
        debugger = tf.lite.experimental.QuantizationDebugger(
            converter=quantising, debug_dataset=batches, debug_options=options
        )
        return debugger.get_nondebug_quantized_model()


def _output_names(model: bytes) -> list[str]:
    graph = schema.Model.GetRootAs(model).Subgraphs(0)
    return [graph.Tensors(graph.Operators(i).Outputs(0)).Name().decode() for i in range(graph.OperatorsLength())]
